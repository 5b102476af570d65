"""A model's folder: who may write it, what a rerun keeps, and when it is whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from datagen.runtime.options import flag
from datagen.train.record import RECORD, Training
from datagen_formats.errors import UsageError
from datagen_formats.files import LOCK, PARTIAL, locked

WORK = "checkpoints"
"""Holds all that only an unfinished run needs."""
FITTED = "fitted"
_WHOLE = "whole"


@contextmanager
def claimed(folder: Path, settings: dict[str, Any], overwrite: bool) -> Iterator[None]:
    """Hold the folder, with a record of `settings` in it. What other settings left there is refused or cleared."""
    if folder.is_file():
        raise UsageError(f"{folder} is a file; give --out a folder")
    with locked(folder):
        _take_over(Training(path=str(folder), settings=msgspec.json.decode(msgspec.json.encode(settings))), overwrite)
        yield


def _take_over(new: Training, overwrite: bool) -> None:
    folder = Path(new.path)
    old = Training.load(folder)
    if old is None:
        if strange := [path for path in folder.iterdir() if path.name != LOCK and path.suffix != PARTIAL]:
            raise UsageError(f"{min(strange)} was not written by `datagen train`; use another --out")
    elif overwrite or not (old.complete or last_checkpoint(folder) or (folder / FITTED).exists()):
        # The old record stays until its files are gone, but no longer lets any run go on from them.
        replace(old, complete=False, settings={}).save()
        for name in (*old.files, WORK, FITTED):
            _remove(folder / name)
    else:
        for name in new.settings | old.settings:
            if (before := old.settings.get(name)) != (now := new.settings.get(name)):
                what = "other rows" if name == "data" else f"{flag(name)} {_shown(before)}, not {_shown(now)}"
                raise UsageError(f"{folder} was trained with {what}; use another --out, or --overwrite to replace it")
        if old.complete:
            _remove(folder / WORK)
        return
    new.save()


def last_checkpoint(folder: Path) -> Path | None:
    """The newest that was written to its end."""
    whole = (marker.parent for marker in (folder / WORK).glob(f"checkpoint-*/{_WHOLE}"))
    return max(whole, key=lambda path: int(path.name.rpartition("-")[2]), default=None)


def seal_checkpoint(checkpoint: Path) -> None:
    """Mark it as whole, and only then remove the others."""
    _flush(checkpoint)
    (checkpoint / _WHOLE).touch()
    for other in set(checkpoint.parent.glob("checkpoint-*")) - {checkpoint}:
        (other / _WHOLE).unlink(missing_ok=True)
        shutil.rmtree(other)


def publish(record: Training, saved: Path) -> None:
    """Move the files of the finished model up from `saved`, and declare the folder complete."""
    folder, files = Path(record.path), tuple(sorted(path.name for path in saved.iterdir() if path.name != RECORD))
    _flush(saved)
    replace(record, files=files).save()
    for name in files:
        _remove(folder / name)
        (saved / name).replace(folder / name)
    replace(record, files=files, complete=True).save()
    _remove(folder / WORK)


def _flush(folder: Path) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def _shown(value: Any) -> str:
    return "left out" if value is None else str(value)
