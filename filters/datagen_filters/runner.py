"""Runs rules over rows, counts what they drop, and keeps the rejects."""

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


class Funnel(Generic[Row]):
    """A row is dropped for the first rule that gives a reason."""

    def __init__(self, rules: Sequence[Rule[Row]]) -> None:
        self._rules = rules
        self._kept = 0
        self._dropped: Counter[Reason] = Counter()

    @property
    def counts(self) -> Counts:
        return Counts.of(self._kept, self._dropped)

    def judge(self, row: Row) -> Reason | None:
        """Count the row, and give the reason to drop it, if any."""
        for rule in self._rules:
            if reason := rule(row):
                self._dropped[reason] += 1
                return reason
        self._kept += 1
        return None

    def store(self, row: Row, columns: Mapping[str, Any], part: PartWriter, config: str, split: str) -> Reason | None:
        """Judge the row, and write its columns to `config` or, with the reason, to `rejected`."""
        if reason := self.judge(row):
            part.add(REJECTED, split, {**columns, "reason": reason})
        else:
            part.add(config, split, columns)
        return reason
