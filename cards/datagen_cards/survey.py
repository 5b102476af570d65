"""Looks at the fields of every row once, and chooses the rows that a page holds. More rows take no more memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import polars as pl

from datagen_cards.fields import FAILURE, MOST_FIELDS, Fields
from datagen_cards.statistics import Table, share
from datagen_cards.views import ListedRow

_MOST_VALUES = 40
_OTHER = "other"
_NAMED_ROWS = 5


class Extreme(NamedTuple):
    value: float
    position: int


@dataclass
class Survey:
    """What is known of all the rows that have been added. It remembers the first `limit` rows of each value."""

    limit: int
    rows: int = 0
    counts: dict[str, Counter[str]] = field(default_factory=dict)
    """For each label, the number of rows that have each value."""
    firsts: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    """For each label, the positions of the first rows that have each value."""
    least: dict[str, Extreme] = field(default_factory=dict)
    most: dict[str, Extreme] = field(default_factory=dict)
    too_varied: set[str] = field(default_factory=set)
    """The labels that turned out to have too many values for a filter."""

    def add(self, fields: Fields) -> None:
        """Count in the rows that follow those that were added before."""
        for name, cells in fields.labels.items():
            has_room = name in self.counts or name == FAILURE or len(self.counts) + len(self.too_varied) < MOST_FIELDS
            if has_room and name not in self.too_varied:
                self._add_label(name, cells)
        for name, cells in fields.numbers.items():
            if name in self.most or len(self.most) < MOST_FIELDS:
                low, high = (
                    Extreme(cells[at or 0], self.rows + (at or 0)) for at in (cells.arg_min(), cells.arg_max())
                )
                self.least[name] = min(self.least.get(name, low), low)
                self.most[name] = max(self.most.get(name, high), high, key=lambda extreme: extreme.value)
        self.rows += fields.rows

    def _add_label(self, name: str, cells: pl.Series) -> None:
        counts, firsts = self.counts.setdefault(name, Counter()), self.firsts.setdefault(name, {})
        found = cells.drop_nulls().unique(maintain_order=True).head(2 * _MOST_VALUES).to_list()
        if len(values := list(dict.fromkeys([*counts, *found]))) > _MOST_VALUES:
            if name != FAILURE:
                self.too_varied.add(name)
                del self.counts[name], self.firsts[name]
                return
            # A column of error messages has no end of values, and its rows must still count as failed.
            cells = cells.set(~cells.is_in(values[:_MOST_VALUES]).fill_null(True), _OTHER)
            found = [*values[:_MOST_VALUES], _OTHER]
        for value in dict.fromkeys(found):
            positions, known = (cells == value).arg_true(), firsts.setdefault(value, [])
            counts[value] += len(positions)
            known += (self.rows + at for at in positions.head(self.limit - len(known)))

    @property
    def failures(self) -> Counter[str]:
        return self.counts.get(FAILURE, Counter())

    @property
    def filters(self) -> dict[str, dict[str, int]]:
        """The counts of each label that tells rows apart. The empty value stands for the rows that lack the label."""
        whole = {
            name: +Counter({**each, "": self.rows - each.total() + each[""]}) for name, each in self.counts.items()
        }
        return {
            name: dict(each) for name, each in whole.items() if len(each) > 1 or (name == FAILURE and self.failures)
        }

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and the greatest value of each number that tells rows apart."""
        pairs = {name: (self.least[name].value, self.most[name].value) for name in self.most}
        return {name: (low, high) for name, (low, high) in pairs.items() if low < high}

    def ranking(self, ordinary: Iterable[int]) -> Iterator[int]:
        """Yield positions in the order in which they deserve a place on the page. Some come more than once.

        First come a row for each kind of failure and the rows with extreme numbers. If all the failed rows fit, they
        are next. Otherwise they take turns with the rest: rows for each value of each label, and then `ordinary` ones.
        """
        kinds = self.firsts.get(FAILURE, {}).values()
        yield from (positions[0] for positions in kinds)
        yield from (extremes[name].position for extremes in (self.most, self.least) for name in self.ranges)
        labels = (self.firsts[name] for name in self.filters if name != FAILURE)
        rarest_first = sorted((positions for label in labels for positions in label.values()), key=len)
        rest = chain(islice(_in_turns(rarest_first), max(len(rarest_first), self.limit // 4)), ordinary)
        both = (_in_turns(kinds), rest)
        yield from chain(*both) if self.failures.total() <= self.limit else _in_turns(both)

    def listed(self, ids: Iterable[str], fields: Fields) -> Iterator[ListedRow]:
        """Yield some of the surveyed rows, each with those of its fields that the page can filter and sort by."""
        labels = {name: fields.labels[name].to_list() for name in self.filters if name in fields.labels}
        numbers = {name: fields.numbers[name].to_list() for name in self.ranges if name in fields.numbers}
        if FAILURE in labels:
            labels[FAILURE] = [kind and (kind if kind in self.failures else _OTHER) for kind in labels[FAILURE]]
        for at, id in enumerate(ids):
            yield ListedRow(
                id,
                {name: cells[at] for name, cells in labels.items() if cells[at] is not None},
                {name: cells[at] for name, cells in numbers.items() if cells[at] is not None},
            )

    def tables(self) -> Iterator[Table]:
        """The failures and the extremes, each with the rows to look at. A table file has no card that says this."""
        failed = [
            [kind, f"{count:,}", share(count, self.rows), ", ".join(map(str, self.firsts[FAILURE][kind][:_NAMED_ROWS]))]
            for kind, count in self.failures.most_common()
        ]
        extremes = [
            [name, *(text for value, at in (self.least[name], self.most[name]) for text in (f"{value:,.10g}", str(at)))]
            for name in self.ranges
        ]
        yield Table("Failed rows", ["Failure", "Rows", "Share", "First rows"], failed)
        yield Table("Extremes", ["Number", "Least", "In row", "Most", "In row"], extremes)


def _in_turns(groups: Iterable[Iterable[int]]) -> Iterator[int]:
    """The first of each group, then the second of each, and so on."""
    return (at for turn in zip_longest(*groups) for at in turn if at is not None)
