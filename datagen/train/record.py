"""What `train_model` returns: the record of a run, or the preview of a dry run. Neither needs torch."""

from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct

from datagen.llm.model_metadata import TRAINING_RECORD
from datagen_formats.errors import DatagenError
from datagen_formats.files import atomic


class LogEntry(Struct, frozen=True, omit_defaults=True):
    """The mean loss and reward over the steps since the previous entry."""

    step: int
    loss: float
    reward: float | None = None


class TrainingRecord(Struct, frozen=True, kw_only=True):
    """The settings and the history of one run. It is saved beside the weights, as `training.json`."""

    version: int = 1
    path: str
    settings: dict[str, Any]
    """All the settings that decide the weights."""
    complete: bool = False
    files: tuple[str, ...] = ()
    """The names of the files that datagen wrote, and may therefore replace."""
    rows: int = 0
    dropped: dict[str, int] = {}
    history: tuple[LogEntry, ...] = ()
    seconds: float = 0.0
    """The time spent in training steps, by the last run if the training was resumed."""
    loading_seconds: float = 0.0
    """The part of `seconds` that went to fetching batches."""

    def save(self) -> None:
        with atomic(Path(self.path, TRAINING_RECORD)) as partial:
            partial.write_bytes(msgspec.json.format(msgspec.json.encode(msgspec.structs.replace(self, path="."))))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """Return the record in a folder, or None if the folder has none."""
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
    """One example, with its trained tokens between ⟦ and ⟧."""
    rows: int
    too_long: int
    summary: str

    def lines(self) -> list[str]:
        return [self.example, "", self.summary]
