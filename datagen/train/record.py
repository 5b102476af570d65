"""What a model's folder says of its training. Reading it needs no torch."""

from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct

from datagen.llm.model_metadata import TRAINING_RECORD
from datagen_formats.errors import DatagenError
from datagen_formats.files import atomic


class LogEntry(Struct, frozen=True, omit_defaults=True):
    """Means over the steps since the entry before."""

    step: int
    loss: float
    reward: float | None = None


class TrainingRecord(Struct, frozen=True, kw_only=True):
    version: int = 1
    path: str
    settings: dict[str, Any]
    """All that decides the weights."""
    complete: bool = False
    files: tuple[str, ...] = ()
    rows: int = 0
    dropped: dict[str, int] = {}
    history: tuple[LogEntry, ...] = ()
    seconds: float = 0.0
    """In the steps of the run that finished it."""
    loading_seconds: float = 0.0
    """The part of `seconds` that went to fetching batches."""

    def save(self) -> None:
        with atomic(Path(self.path, TRAINING_RECORD)) as partial:
            partial.write_bytes(msgspec.json.format(msgspec.json.encode(msgspec.structs.replace(self, path="."))))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (path := folder / TRAINING_RECORD).is_file():
            return None
        try:
            record = msgspec.json.decode(path.read_bytes(), type=cls)
        except msgspec.DecodeError as error:
            raise DatagenError(f"{path} is not datagen's ({error}); restore it, or use another folder") from None
        # These names are deleted by --overwrite, and a model's folder may come from anyone.
        if strange := [name for name in record.files if name in ("", "..") or Path(name).name != name]:
            raise DatagenError(f"{path} names {strange[0]!r}, which is outside its folder; restore it")
        return msgspec.structs.replace(record, path=str(folder))

    def lines(self) -> list[str]:
        first, last = self.history[0], self.history[-1]
        change = f"loss {first.loss:.4f} to {last.loss:.4f}"
        if first.reward is not None:
            change = f"reward {first.reward:.4f} to {last.reward:.4f}"
        dropped = [f"  dropped {count:,}: {reason}" for reason, count in self.dropped.items()]
        return [f"{self.path}: {last.step:,} steps on {self.rows:,} rows, {change}", *dropped]


class TrainingPreview(Struct, frozen=True):
    """What a run would train on."""

    example: str
    """With the trained tokens between ⟦ and ⟧."""
    rows: int
    too_long: int
    summary: str

    def lines(self) -> list[str]:
        return [self.example, "", self.summary]
