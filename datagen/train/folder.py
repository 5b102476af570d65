"""A model's folder and the record of the run that it holds. Nothing here needs torch.

The folder is guarded, so that a crash or a rerun loses neither a model, a checkpoint nor a user's own file.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from datagen.llm.model_metadata import TRAINING_RECORD
from datagen.runtime.options import flag
from datagen_formats.credentials import publishable
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.files import LOCK, STAGING, locked, write_whole
from datagen_formats.ownership import leftovers, not_ours, remove

CHECKPOINTS = "checkpoints"
"""The subfolder for the checkpoints, and for all else that only an unfinished run needs."""
FINISHED = "finished"
"""The folder in `CHECKPOINTS` where the finished model is saved before it is moved up."""
FITTED = "fitted"
"""The subfolder that keeps a heuristic as it was before policy gradient."""
_WHOLE = "whole"
"""An empty file that marks a checkpoint as written to its end."""


class LogEntry(Struct, frozen=True, omit_defaults=True):
    """The mean loss and reward over the steps since the previous entry."""

    step: int
    loss: float
    reward: float | None = None
    tool_calls: float | None = None
    """The mean number of calls in a rollout on a question."""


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
        write_whole(
            Path(self.path, TRAINING_RECORD),
            msgspec.json.format(msgspec.json.encode(msgspec.structs.replace(self, path="."))),
        )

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
        if first.tool_calls is not None:
            change += f", tool calls a rollout {first.tool_calls:.2f} to {last.tool_calls:.2f}"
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


@contextmanager
def claim_folder(folder: Path, settings: dict[str, Any], overwrite: bool) -> Iterator[None]:
    """Lock the folder for a run with these `settings`. The run then trains in `working_folder(folder)`.

    An earlier model stays as it is until the one that replaces it is whole.
    """
    with locked(folder):
        _take_over(folder, publishable(msgspec.json.decode(msgspec.json.encode(settings))), overwrite)
        yield
        if (new := TrainingRecord.load(folder / STAGING)) and new.complete:
            _replace_model(folder, new)


def working_folder(folder: Path) -> Path:
    """Return the folder itself, or its staging folder while a model in it is being replaced."""
    return folder / STAGING if (folder / STAGING / TRAINING_RECORD).exists() else folder


def _take_over(folder: Path, settings: dict[str, Any], overwrite: bool) -> None:
    """Leave a record of this run where it will train, or refuse if that would lose something.

    A new folder, or one whose run saved nothing, is used as it is. With `overwrite`, the run trains in the staging
    folder. Otherwise the settings must be those of the earlier run, which this one continues.
    """
    old, staged = TrainingRecord.load(folder), TrainingRecord.load(folder / STAGING)
    if old and staged and not overwrite and staged.settings == settings:
        return
    if old is None:
        if strange := set(folder.iterdir()) - {folder / LOCK, *leftovers(folder, re.escape(TRAINING_RECORD))}:
            raise UsageError(f"{min(strange)} was not written by `datagen train`; use another --out")
        TrainingRecord(path=str(folder), settings=settings).save()
    elif not (old.complete or old.files or last_checkpoint(folder) or (folder / FITTED).exists()):
        _clear_staging(folder)
        remove(folder / CHECKPOINTS)
        TrainingRecord(path=str(folder), settings=settings).save()
    elif overwrite:
        _clear_staging(folder)
        TrainingRecord(path=str(folder / STAGING), settings=settings).save()
    else:
        _refuse_other_settings(folder, publishable(old.settings), settings)
        _clear_staging(folder)
        # A crash can leave our checkpoints beside a whole model. If FINISHED is not among them, they are the user's.
        if old.complete and (folder / CHECKPOINTS / FINISHED).exists():
            remove(folder / CHECKPOINTS)


def _refuse_other_settings(folder: Path, old: dict[str, Any], new: dict[str, Any]) -> None:
    for name in new | old:
        if (before := old.get(name)) != (now := new.get(name)):
            what = "other rows" if name == "data" else f"{flag(name)} {_shown(before)}, not {_shown(now)}"
            raise UsageError(f"{folder} was trained with {what}; use another --out, or --overwrite to replace it")


def _replace_model(folder: Path, new: TrainingRecord) -> None:
    """Move a whole model up from the staging folder. After a crash, the same steps finish the move."""
    staging, old = Path(new.path), TrainingRecord.load(folder)
    assert old is not None
    if (staging / FITTED).exists():
        (new := replace(new, files=tuple(sorted({*new.files, FITTED})))).save()
    ours = set(old.files)
    if old.settings.get("method") == "heuristic":
        ours.add(FITTED)
    if old.settings and not old.complete:
        ours.add(CHECKPOINTS)
    _refuse_to_replace_theirs(folder, {*new.files} - ours)
    # The old record stays until its files are gone, but no longer lets any run go on from them.
    replace(old, complete=False, settings={}, files=tuple(sorted({*ours, *new.files}))).save()
    _move_up(staging, folder, [name for name in new.files if (staging / name).exists()])
    for name in ours - {*new.files}:
        remove(folder / name)
    replace(new, path=str(folder)).save()
    _clear_staging(folder)


def _clear_staging(folder: Path) -> None:
    # The record goes first, so that no run goes on from a folder that is half removed.
    (folder / STAGING / TRAINING_RECORD).unlink(missing_ok=True)
    remove(folder / STAGING)


def last_checkpoint(folder: Path) -> Path | None:
    """Return the newest checkpoint that was written to its end."""
    whole = (marker.parent for marker in (folder / CHECKPOINTS).glob(f"checkpoint-*/{_WHOLE}"))
    return max(whole, key=lambda path: int(path.name.rpartition("-")[2]), default=None)


def seal_checkpoint(checkpoint: Path) -> None:
    """Mark a checkpoint as whole, and only then remove the older ones."""
    _flush(checkpoint)
    (checkpoint / _WHOLE).touch()
    for other in set(checkpoint.parent.glob("checkpoint-*")) - {checkpoint}:
        (other / _WHOLE).unlink(missing_ok=True)
        shutil.rmtree(other)


def publish(record: TrainingRecord, saved: Path) -> None:
    """Move the files of the finished model up from the folder `saved`, and record that the model is complete."""
    folder, files = (
        Path(record.path),
        tuple(sorted(path.name for path in saved.iterdir() if path.name != TRAINING_RECORD)),
    )
    _flush(saved)
    _refuse_to_replace_theirs(folder, {*files} - {*record.files})
    replace(record, files=files).save()
    _move_up(saved, folder, files)
    replace(record, files=files, complete=True).save()
    remove(folder / CHECKPOINTS)


def _flush(folder: Path) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _refuse_to_replace_theirs(folder: Path, names: Iterable[str]) -> None:
    """Raise an error if the folder already has a file of one of these names, which must then be the user's."""
    for name in sorted(names):
        if (folder / name).exists():
            raise not_ours(folder / name)


def _move_up(source: Path, folder: Path, names: Iterable[str]) -> None:
    for name in names:
        remove(folder / name)
        (source / name).replace(folder / name)


def _shown(value: Any) -> str:
    return "left out" if value is None else str(value)
