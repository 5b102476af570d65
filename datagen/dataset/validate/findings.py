"""What a check reports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Finding:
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
    rows: int
    errors: list[Finding]
    notes: Sequence[str] = ()
    """What was not checked in these rows."""
    traces: int = 0
    """How many traces were read in them."""

    @staticmethod
    def joined(batches: Sequence["Checked"]) -> "Checked":
        return Checked(
            sum(batch.rows for batch in batches),
            [error for batch in batches for error in batch.errors],
            [*dict.fromkeys(note for batch in batches for note in batch.notes)],
            sum(batch.traces for batch in batches),
        )

    def within(self, config: str) -> "Checked":
        return replace(self, errors=[replace(error, config=config) for error in self.errors])

    def starting_at(self, first: int) -> "Checked":
        """The same, for rows that were counted from 0 and come after `first` others."""
        return replace(self, errors=[replace(error, row=first + (error.row or 0)) for error in self.errors])
