"""Finds the broken rows of a table with the checks of `validate`, and gives every row the fields that the page uses."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import polars as pl
import pyarrow as pa

from datagen.dataset.validate.findings import CheckOptions, Finding, TableFile
from datagen.runtime.terminal import progress
from datagen.runtime.workers import start_workers
from datagen_cards.fields import Fields
from datagen_cards.kinds import DatasetKind
from datagen_cards.rows import UNREADABLE, Row, RowReader, Stretch
from datagen_cards.survey import Survey

REPLAYED = "replayed"
"""The label that is false for a trace of an unknown puzzle, of which only the structure can be checked."""


@dataclass(frozen=True)
class _RowsAsTable(TableFile):
    """Hands a checker rows that have already been read."""

    given: Sequence[dict[str, Any]] = ()

    def rows(self, columns: Sequence[str] | None = None) -> Iterator[dict[str, Any]]:
        return iter(self.given)


@dataclass(frozen=True)
class RowChecker:
    """Reads the fields of the rows of one config, and checks the rows if `checks_all` is set."""

    kind: DatasetKind
    checks_all: bool
    are_rounds: bool
    question_fields: pl.DataFrame | None = None
    """For rounds of research: each question's `question_id`, and the labels that its rounds take from it."""

    @property
    def holds_traces(self) -> bool:
        return "completion" in self.kind.columns

    def survey(self, rows: RowReader, limit: int) -> Survey:
        survey = Survey(limit)
        with start_workers() as pool, progress("checking", len(rows)) as advance:
            for fields in pool.map(lambda stretch: self._fields(*stretch), rows.stretches(self._columns_in)):
                survey.add(fields)
                advance(fields.rows)
        return survey

    def fields_of(self, rows: Sequence[Row]) -> Fields:
        return self._fields(None, [row.values | ({"split": row.split} if row.split else {}) for row in rows])

    def findings(self, rows: list[dict[str, Any]]) -> dict[int, Finding]:
        """The first fault of each row that has one, by its place. Traces are left out, as their views replay them."""
        if self.holds_traces or not (self.checks_all and self.kind.file_checker):
            return {}
        results = resolve_name(self.kind.file_checker)(_RowsAsTable(Path(), given=rows), CheckOptions(None, None, 1))
        return {error.row or 0: error for checked in results for error in reversed(checked.errors)}

    def sentence(self, survey: Survey) -> str:
        """Say how the rows were checked, so that nobody takes a page without failures for more than it shows."""
        if not self.checks_all:
            is_partial = self.holds_traces and survey.rows > survey.limit
            return "Only these were replayed for this page; datagen validate checks all." * is_partial
        # A line that cannot be read has no prompt either, but it has failed already.
        unknown = survey.counts.get(REPLAYED, Counter())["false"] - survey.failures[UNREADABLE]
        if unknown > 0:
            return (
                f"Every row was checked, but {unknown:,} for structure alone, for want of a known puzzle's prompt. "
                "Add --plugin for a puzzle of your own."
            )
        return "Every row was replayed." if self.holds_traces else "Every row was checked, as by datagen validate."

    def _columns_in(self, schema: pa.Schema) -> list[str]:
        checked = (*self.kind.columns, *self.kind.optional_columns) if self.checks_all else ()
        return list(dict.fromkeys([*Fields.columns_in(schema), *checked, *["question_id"] * self.are_rounds]))

    def _fields(self, split: str | None, rows: Stretch) -> Fields:
        fields = Fields.of_dicts(rows) if isinstance(rows, list) else Fields.of_arrow(rows)
        if split:
            fields.labels["split"] = pl.repeat(split, len(rows), eager=True)
        if self.question_fields is not None:
            ids = [row["question_id"] for row in rows] if isinstance(rows, list) else rows["question_id"]
            asked = pl.DataFrame({"question_id": ids}).join(
                self.question_fields, "question_id", "left", maintain_order="left"
            )
            fields.labels.update(asked.drop("question_id").cast(pl.String).to_dict())
        fields.judge(self._faults(rows, fields) if self.checks_all else None, self.are_rounds)
        return fields

    def _faults(self, rows: Stretch, fields: Fields) -> pl.Series:
        """The code of each row's first fault. A replay also adds what it measured to `fields`."""
        if not self.holds_traces:
            found = self.findings(rows if isinstance(rows, list) else rows.to_pylist())
            return pl.Series([found[at].code if at in found else None for at in range(len(rows))], dtype=pl.String)
        from datagen.dataset.show.faults import replay_rows

        codes, expansions, is_known = replay_rows(rows)
        fields.numbers["expansions"] = pl.Series(expansions)
        fields.labels[REPLAYED] = pl.Series(is_known).cast(pl.String)
        return pl.Series(codes, dtype=pl.String)
