"""What a check reports."""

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

    def within(self, config: str) -> "Checked":
        return Checked(self.rows, [replace(error, config=config) for error in self.errors])
