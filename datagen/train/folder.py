"""A model's folder. It follows the rule of every output: only what datagen wrote is replaced, and only at the end.

A run works in the subfolder `checkpoints`, which holds its own record, the Trainer's checkpoints and at last the new
model. The model then moves up, so an earlier one stays whole until that moment.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from datagen.llm.model_metadata import HEURISTIC, TRAINING_RECORD
from datagen.runtime.options import flag
from datagen.train.record import TrainingRecord
from datagen_formats.credentials import publishable
from datagen_formats.errors import UsageError
from datagen_formats.files import LOCK, STAGING, flush
from datagen_formats.ownership import leftovers, not_ours, remove

CHECKPOINTS = "checkpoints"
FINISHED = "finished"
"""The folder in `CHECKPOINTS` where the new model is saved before it moves up."""
FITTED = "fitted"
"""The subfolder that keeps a heuristic as it was before policy gradient."""


def begin_run(folder: Path, settings: dict[str, Any], overwrite: bool) -> TrainingRecord:
    """Return the record of the run with these settings, be it new, stopped or complete. The folder must be locked."""
    settings, work = publishable(msgspec.json.decode(msgspec.json.encode(settings))), folder / CHECKPOINTS
    old = TrainingRecord.load(folder)
    if old is None and (
        others := {*folder.iterdir()} - {folder / LOCK, *leftovers(folder, re.escape(TRAINING_RECORD))}
    ):
        raise UsageError(f"{min(others)} was not written by `datagen train`; use another --out")
    # An unfinished run of release 0.1 has its record at the top alone.
    stopped = TrainingRecord.load(work) or (None if old is None or old.complete else old)
    if stopped and stopped.settings == settings and not overwrite:
        if stopped.complete:
            return publish(folder, stopped)
        save_progress(folder, stopped)
        return stopped
    if old and not overwrite and (old.complete or last_checkpoint(folder) or (work / FINISHED).exists()):
        _refuse_other_settings(folder, publishable(old.settings), settings)
        if old.complete:
            return old
    if work.exists() and not stopped:
        raise not_ours(work)
    _discard(work)
    save_progress(folder, record := TrainingRecord(path=str(folder), settings=settings))
    return record


def save_progress(folder: Path, record: TrainingRecord) -> None:
    """Save the record of a run that is under way. It also becomes the folder's own, unless a model is there."""
    if not ((old := TrainingRecord.load(folder)) and old.files):
        record.save(folder)
    record.save(folder / CHECKPOINTS)


def last_checkpoint(folder: Path) -> str | None:
    """Return the newest checkpoint that was written to its end. The Trainer writes its state last."""
    whole = {}
    for path in (folder / CHECKPOINTS).glob("checkpoint-*/trainer_state.json"):
        with suppress(ValueError):
            whole[json.loads(path.read_bytes())["global_step"]] = str(path.parent)
    return whole[max(whole)] if whole else None


def publish(folder: Path, record: TrainingRecord) -> TrainingRecord:
    """Move the new model into its folder, in place of any earlier one. After a crash, the same call finishes that."""
    work, saved, old = folder / CHECKPOINTS, folder / CHECKPOINTS / FINISHED, TrainingRecord.load(folder) or record
    if not record.complete:
        for path in filter(Path.is_file, saved.rglob("*")):
            flush(path)
        record = replace(record, files=tuple(sorted(path.name for path in saved.iterdir())), complete=True)
        record.save(work)
    # Release 0.1 did not list a heuristic's first stage.
    ours = {*old.files, *[FITTED] * (old.settings.get("method") == HEURISTIC)}
    for name in record.files:
        if name not in ours and (folder / name).exists():
            raise not_ours(folder / name)
    # The record names each file before it arrives and until it has gone, so a crash leaves none that nobody owns.
    replace(record, complete=False, files=tuple(sorted({*ours, *record.files}))).save(folder)
    for path in list(saved.iterdir()):
        remove(folder / path.name)
        path.replace(folder / path.name)
    for name in ours - {*record.files}:
        remove(folder / name)
    record.save(folder)
    _discard(work)
    return replace(record, path=str(folder))


def _discard(work: Path) -> None:
    """Remove a run's folder. It is renamed first, so that no run goes on from one that is half removed."""
    remove(trash := work.with_name(STAGING))
    if work.exists():
        remove(work.replace(trash))


def _refuse_other_settings(folder: Path, old: dict[str, Any], new: dict[str, Any]) -> None:
    for name in new | old:
        if old.get(name) != new.get(name):
            before, now = (settings.get(name, "left out") for settings in (old, new))
            what = "other rows" if name == "data" else f"{flag(name)} {before}, not {now}"
            raise UsageError(f"{folder} was trained with {what}; use another --out, or --overwrite to replace it")
