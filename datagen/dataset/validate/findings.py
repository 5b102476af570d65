"""What a checker is given, and what it reports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datagen_formats.errors import DatagenError
from datagen_formats.tables import read_rows
from datagen_formats.text_tables import JSONL, jsonl_lines


@dataclass(frozen=True)
class CheckOptions:
    """The options of `validate`, which documents them."""

    corpus: Any
    max_expansions: int | None
    workers: int | None


@dataclass(frozen=True)
class TableFile:
    """A table that has no manifest. A line of JSONL that cannot be read is an empty row, and its error is kept."""

    path: Path
    unreadable: dict[int, str] = field(default_factory=dict)
    """The error of each such row that has been passed so far, by the row's number."""
    columns: set[str] = field(default_factory=set)
    """The columns that its first rows have."""

    def rows(self, columns: Sequence[str] | None = None) -> Iterator[dict[str, Any]]:
        is_jsonl = self.path.suffix.lower() in JSONL
        for number, row in enumerate(jsonl_lines(self.path) if is_jsonl else read_rows(self.path, columns)):
            if isinstance(row, DatagenError):
                self.unreadable[number] = str(row)
            yield {} if isinstance(row, DatagenError) else row


@dataclass(frozen=True)
class Finding:
    """One fault, with its place."""

    row: int | None
    """Counted from 0, through all of a config's splits. None for a fault of the folder."""
    line: int | None
    """In the completion, counted from 1."""
    code: str
    message: str
    config: str | None = None

    def __str__(self) -> str:
        place = (
            self.config,
            None if self.row is None else f"row {self.row}",
            f"line {self.line}" if self.line else None,
        )
        return ": ".join(filter(None, (", ".join(filter(None, place)), self.code, self.message)))


@dataclass(frozen=True)
class Checked:
    """The result of checking a batch of rows."""

    rows: int
    errors: list[Finding]
    notes: Sequence[str] = ()
    """Sentences that say what was not checked in these rows."""
    traces: int = 0
    """How many traces were read in them."""
