"""Runs filters over rows, counts what they drop, and writes each dropped row to the `rejected` config."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from datagen_formats.manifest import Counts
from datagen_formats.schemas import REJECTED
from datagen_formats.shards import PartWriter

Row = TypeVar("Row")

Reason = str
"""A stable name in snake case, such as `too_few_turns`."""
Rule = Callable[[Row], Reason | None]
"""A filter. It returns the reason to drop a row, or None to keep it."""


def first_reason(rules: Sequence[Rule[Row]], row: Row) -> Reason | None:
    """The reason of the first filter that drops the row. The filters after that one are not run."""
    return next(filter(None, (rule(row) for rule in rules)), None)


class FilterRunner(Generic[Row]):
    """A row is dropped for the first rule that gives a reason."""

    def __init__(self, rules: Sequence[Rule[Row]]) -> None:
        self._rules = rules
        self._kept = 0
        self._dropped: Counter[Reason] = Counter()

    @property
    def counts(self) -> Counts:
        return Counts.of(self._kept, self._dropped)

    def store(self, row: Row, columns: Mapping[str, Any], part: PartWriter, config: str, split: str) -> Reason | None:
        """Filter the row, and write its columns to `config` or, with the reason, to `rejected`."""
        if reason := first_reason(self._rules, row):
            self._dropped[reason] += 1
            part.add(REJECTED, split, {**columns, "reason": reason})
        else:
            self._kept += 1
            part.add(config, split, columns)
        return reason
