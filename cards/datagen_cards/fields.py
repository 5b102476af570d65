"""The fields by which the viewer filters and sorts rows.

A *label* has a few values and gives a filter. A *number* gives an order. Every true-or-false column is a label, and
every numeric column is a number, so a new column needs no code here.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Self

import polars as pl
import pyarrow as pa

from datagen_cards.drops import NO_ERROR, REASON_PATTERN
from datagen_formats.schemas import storable_text

FAILURE = "failure"
"""The label that says what is wrong with a row. It is null if nothing is."""
MOST_FIELDS = 48

# These columns are labels whatever their type. Users' tables often have the last few.
_LABELS = {"split", "error", "reason", "correct", "kind", "domain", "round", "run", "sample", "hops", "drop_level"}
_LABELS |= {"search", "ending", "refused_by", "teacher", "writer", "model", "dataset", "category", "type", "level"}
_IGNORED = {FAILURE, "id", "question_id", "title", "root", "answer", "final_answer", "error_line"}
_MEASURED = {"plan", "question", "text", "completion"}
_LABEL_CHARACTERS = 64
_FALSE = ("false", "0", "0.0")
_FLAGS = {"true": "true", "false": "false"}


@dataclass(frozen=True)
class Fields:
    """The labels and the numbers of some rows, with a series for each."""

    rows: int
    labels: dict[str, pl.Series] = field(default_factory=dict)
    numbers: dict[str, pl.Series] = field(default_factory=dict)

    @staticmethod
    def columns_in(schema: pa.Schema) -> list[str]:
        """The columns that have to be read. Long texts are most of a dataset, so they are left where they are."""
        names = _LABELS | _MEASURED - ({"completion"} if "expansions" in schema.names else set())
        wanted = (each for each in schema if each.name in names or _is_number(each.type) or each.type == pa.bool_())
        return [each.name for each in wanted if each.name not in _IGNORED] or schema.names[:1]

    @classmethod
    def of_arrow(cls, batch: pa.RecordBatch) -> Self:
        fields = cls(batch.num_rows)
        for name, kind in ((each.name, each.type) for each in batch.schema if each.name not in _IGNORED):
            if kind == pa.bool_() or (name in _LABELS and _is_scalar(kind)):
                fields.labels[name] = pl.Series(batch[name]).cast(pl.String).str.slice(0, _LABEL_CHARACTERS)
            if _is_number(kind):
                fields._add_numbers(name, pl.Series(batch[name]))
            elif name in _MEASURED and (cells := pl.Series(batch[name])).dtype in (pl.String, pl.List):
                lengths = cells.str.len_chars() if cells.dtype == pl.String else cells.list.len()
                fields._add_numbers(f"{name}_length", lengths)
        return fields

    @classmethod
    def of_dicts(cls, rows: Sequence[Mapping[str, Any]]) -> Self:
        """Read each cell by itself, since a CSV file holds only text, and a column of JSONL may hold anything."""
        fields = cls(len(rows))
        names = (name for name, _ in Counter(chain.from_iterable(rows)).most_common() if name not in _IGNORED)
        for name in sorted(names, key=lambda name: name not in _LABELS)[:MOST_FIELDS]:
            cells = [row.get(name) for row in rows]
            if name in _MEASURED:
                lengths = [len(cell) if isinstance(cell, str | list) else None for cell in cells]
                fields._add_numbers(f"{name}_length", pl.Series(lengths, dtype=pl.Int64))
                continue
            texts = pl.Series(list(map(_short_text, cells)), dtype=pl.String)
            fields._add_numbers(name, texts)
            labels = texts if name in _LABELS else texts.str.to_lowercase().replace_strict(_FLAGS, default=None)
            if labels.count():
                fields.labels[name] = labels
        return fields

    def _add_numbers(self, name: str, cells: pl.Series) -> None:
        if not cells.dtype.is_integer():
            cells = cells.cast(pl.Float64, strict=False)
            cells = _only(cells, cells.is_finite())
        if cells.count():
            self.numbers[name] = cells

    def judge(self, faults: pl.Series | None, are_rounds: bool) -> None:
        """Add the label `FAILURE`. `faults` has the code of the fault that a check found in each row, if one ran."""
        if (rate := self.numbers.get("pass_rate")) is not None:
            passed = pl.when(rate <= 0).then(pl.lit("never")).when(rate < 1).then(pl.lit("sometimes"))
            self.labels["passed"] = pl.select(passed.when(rate >= 1).then(pl.lit("always"))).to_series()
        if failures := list(self._failures(faults, are_rounds)):
            self.labels[FAILURE] = pl.select(pl.coalesce(failures)).to_series()

    def _failures(self, faults: pl.Series | None, are_rounds: bool) -> Iterator[pl.Series]:
        """Each way in which a row can fail. A row counts under the first that holds."""
        if (reasons := self.labels.pop("reason", None)) is not None:
            yield _only(reasons, reasons.str.contains(REASON_PATTERN))
        # A stored error comes before a check's, since it may be for a budget that the check does not know.
        if (errors := self.labels.pop("error", None)) is not None:
            yield _only(errors, ~errors.str.to_lowercase().is_in(NO_ERROR))
        if faults is not None:
            yield faults
        if (correct := self.labels.get("correct")) is not None:
            wrong = dict.fromkeys(_FALSE, "kept_but_wrong" if are_rounds else "not_correct")
            yield correct.str.to_lowercase().replace_strict(wrong, default=None)
        if (passed := self.labels.get("passed")) is not None:
            yield passed.replace_strict({"never": "never_passed"}, default=None)


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _is_scalar(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return _is_number(kind) or kind in (pa.string(), pa.large_string(), pa.string_view())


def _short_text(cell: Any) -> str | None:
    if isinstance(cell, str):
        return storable_text(cell[:_LABEL_CHARACTERS])
    return str(cell).lower()[:_LABEL_CHARACTERS] if isinstance(cell, int | float) else None


def _only(cells: pl.Series, wanted: pl.Series) -> pl.Series:
    """The cells, with null wherever `wanted` is not true."""
    return pl.select(pl.when(wanted).then(cells)).to_series()
