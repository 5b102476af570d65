"""The one writer of dataset folders: it owns the lock and the manifest, and decides what a rerun may keep.

Every shard is written in a hidden staging folder, where the run also keeps a manifest of its own. In a new or
unfinished dataset, each part moves into place as it is committed. A run that replaces shards moves nothing until it
has finished, so the earlier dataset stays whole whatever happens to that run.
"""

import logging
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from datagen_formats import __version__
from datagen_formats.credentials import publishable
from datagen_formats.errors import UsageError
from datagen_formats.files import STAGING, locked
from datagen_formats.manifest import CARD, JOURNAL, MANIFEST, REPLIES, Column, Counts, Manifest, Part, Recipe, Shard
from datagen_formats.ownership import is_paid_for, not_ours, remove, remove_leftovers, replaceable
from datagen_formats.reader import Dataset
from datagen_formats.schemas import description_of
from datagen_formats.shards import SHARD_NAME, Layout
from datagen_formats.tables import read_rows

log = logging.getLogger("datagen")

CardWriter = Callable[[Dataset, Manifest | None], Iterable[str]]
"""Takes the dataset and the manifest that its earlier card described, and gives the paths of the card's plots."""


class DatasetWriter:
    """Opens a folder for one run, keeping the sound parts that an earlier run of the same recipe left there.

        with DatasetWriter(layout, recipe) as writer:
            if "all" not in writer.parts:
                with PartWriter(layout, "all") as part:
                    part.add("questions", "train", row)
                    writer.commit(part.close(counts))
            return writer.finish(write_card)

    `extras` names other files or folders that belong to the dataset, such as an index. `reads` are the run's inputs,
    which it must not replace. `scratch` is a place for work that only this run, or its continuation, needs.
    """

    def __init__(
        self,
        layout: Layout,
        recipe: Recipe,
        *,
        overwrite: bool = False,
        extras: Iterable[str] = (),
        reads: Iterable[Path] = (),
    ) -> None:
        self.folder = layout.folder
        self._staging = self.folder / STAGING
        self.scratch = self._staging / ".scratch"
        self._overwrite, self._reads = overwrite, [path.resolve() for path in reads]
        self._staged: set[str] = set()
        self._manifest = Manifest(
            tool_version=__version__,
            recipe=recipe.published(),
            configs={
                config: tuple(Column(field.name, str(field.type), description_of(field)) for field in schema)
                for config, schema in layout.schemas.items()
            },
            extras=tuple(name for name in extras if not is_paid_for(name)),
        )

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(locked(self.folder))
            self._take_over()
            self._lock = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            if not (self._staged or self.scratch.exists()):
                with suppress(OSError):
                    self._clear_staging()

    @property
    def parts(self) -> dict[str, Part]:
        """The committed parts, by name."""
        return {part.name: part for part in self._manifest.parts}

    @property
    def facts(self) -> Mapping[str, Any]:
        """What an earlier run of the same recipe measured."""
        return self._manifest.facts

    @property
    def is_complete(self) -> bool:
        """Whether an earlier run left nothing to do."""
        return self._manifest.complete

    def file(self, shard: Shard) -> Path:
        """Where a committed shard lies for now."""
        return (self._staging if shard.path in self._staged else self.folder) / shard.path

    def rows(self, config: str, columns: Sequence[str] | None = None) -> Iterator[dict[str, Any]]:
        """The rows of one config that have been committed so far."""
        for shard in Dataset(self.folder, self._manifest).shards(config):
            yield from read_rows(self.file(shard), columns)

    def give_up(self) -> None:
        """Remove the shards of a dataset that can never be finished, so that other settings may have the folder."""
        self._manifest.parts, self._staged = [], set()
        self._record()

    def commit(self, part: Part) -> None:
        """Record a part, in place of any of the same name. From here on it survives a crash."""
        manifest = self._manifest
        manifest.parts = [*(other for other in manifest.parts if other.name != part.name), part]
        manifest.complete = False
        self._staged |= {shard.path for shard in part.shards}
        self._record()

    def finish(self, write_card: CardWriter, facts: Mapping[str, Any] | None = None) -> Dataset:
        """Write the card and declare the dataset complete. A dataset that already was keeps its card."""
        manifest = self._manifest
        dataset = Dataset(self.folder, manifest)
        if manifest.complete and (self.folder / CARD).exists():
            return Dataset.open(self.folder)
        manifest.complete = False
        manifest.parts.sort(key=lambda part: part.name)
        manifest.facts = publishable(manifest.facts | msgspec.to_builtins(facts or {}))
        self._save(self._staging)
        self._move_into_place()
        manifest.extras = tuple(dict.fromkeys((*manifest.extras, *write_card(dataset, self._described))))
        manifest.complete = True
        self._save(self.folder)
        self._clear_staging()
        return dataset

    def _take_over(self) -> None:
        """Decide which parts of an earlier run to keep, and refuse if going on would destroy anything else.

        There are up to three manifests: `new` is this run's, `old` is that of the dataset in the folder, and `stopped`
        is that of a run that was interrupted, which lies in the staging folder.
        """
        new, old, stopped = self._manifest, _manifest_in(self.folder), _manifest_in(self._staging)
        self._refuse_to_destroy(old)
        self._ours = replaceable(old, self.folder) if old else set()
        self._described = old if old and old.complete else None
        # Format 1 gave a shard its name before it listed it, so a crash could leave one of ours unlisted.
        self._may_hold_unlisted = bool(old and old.format_version == 1 and not old.complete)
        if old and stopped and not self._overwrite and _same_rows(stopped, new):
            self._keep_sound_parts(stopped)
        else:
            if old and not self._overwrite:
                self._refuse_other_settings(old)
            self._clear_staging()
            if old and not self._overwrite and _same_rows(old, new):
                self._keep_sound_parts(old)
                # Another licence, credit or name of an input changes the card, and no row.
                new.complete = old.complete and (old.parts, old.recipe) == (new.parts, new.recipe)
        kept = self.parts
        self._replacing = bool(old and any(kept.get(part.name) != part for part in old.parts))
        remove_leftovers(self.folder, f"{re.escape(MANIFEST)}|{re.escape(CARD)}")
        for config in old.configs if old else ():
            remove_leftovers(self.folder / config, SHARD_NAME)
        if not new.complete:
            self._record()

    def _refuse_to_destroy(self, old: Manifest | None) -> None:
        """Refuse to write over the run's own input, or over a file or folder that the earlier dataset did not own."""
        names, earlier = _names(self._manifest), _names(old) if old else set()
        owned = [self.folder.resolve() / name for name in (*names, *earlier, STAGING)]
        for path in self._reads:
            if (old and path == self.folder.resolve()) or any(map(path.is_relative_to, owned)):
                raise UsageError(f"writing {self.folder} would replace its own input; use another --out")
        for name in sorted(names - earlier):
            if (self.folder / name).exists():
                raise not_ours(self.folder / name)

    def _refuse_other_settings(self, old: Manifest) -> None:
        """Refuse a folder that was made with other settings, unless that run failed before it made or paid for
        anything.
        """
        if not (difference := old.recipe.difference(self._manifest.recipe)):
            return
        logs = (path for name in (JOURNAL, REPLIES) for path in (self.folder / name).rglob("*.jsonl"))
        if old.parts or old.complete or self.scratch.exists() or any(b'"reply":' in path.read_bytes() for path in logs):
            raise UsageError(
                f"{self.folder} was made with {difference}; use another --out, or --overwrite to replace it"
            )

    def _keep_sound_parts(self, earlier: Manifest) -> None:
        """Take over each part of the `earlier` run whose shards all match their hashes, in staging or in place."""
        self._manifest.facts = earlier.facts
        for part in earlier.parts:
            staged = {shard.path for shard in part.shards if not shard.damage(self._staging)}
            placed = (shard for shard in part.shards if shard.path not in staged)
            damaged = {shard.path: damage for shard in placed if (damage := shard.damage(self.folder))}
            for path, damage in damaged.items():
                log.warning("%s %s, and will be made again", self.folder / path, damage)
            if not damaged:
                self._manifest.parts.append(part)
                self._staged |= staged

    def _record(self) -> None:
        """Save the manifest in staging. Unless an earlier dataset must stay whole for now, also move the new shards
        into place.
        """
        self._save(self._staging)
        if not self._replacing:
            self._move_into_place()

    def _move_into_place(self) -> None:
        """Move the staged shards into the folder, and delete the earlier dataset's files that are no longer listed.

        The manifest is saved first, and names each file before it arrives and until it has gone. So after a crash there
        is no file that nobody owns.
        """
        manifest = self._manifest
        listed = {*manifest.extras, *(shard.path for shard in manifest.shards)}
        arriving = [shard for shard in manifest.shards if shard.path in self._staged]
        for shard in arriving:
            taken = (self.folder / shard.path).exists() and shard.path not in self._ours
            if taken and not self._may_hold_unlisted and shard.damage(self.folder):
                raise not_ours(self.folder / shard.path)
        superseded = tuple(sorted(self._ours - listed))
        self._save(self.folder, superseded)
        for shard in arriving:
            (self.folder / shard.path).parent.mkdir(exist_ok=True)
            shutil.move(self._staging / shard.path, self.folder / shard.path)
        for name in superseded:
            remove(self.folder / name)
        for parent in {Path(name).parent for name in superseded} - {Path()}:
            with suppress(OSError):
                (self.folder / parent).rmdir()
        self._ours, self._staged = listed, set()

    def _clear_staging(self) -> None:
        # The manifest goes first, so that no run goes on from a folder that is half removed.
        (self._staging / MANIFEST).unlink(missing_ok=True)
        remove(self._staging)

    def _save(self, folder: Path, superseded: tuple[str, ...] = ()) -> None:
        self._manifest.counts = sum((part.counts for part in self._manifest.parts), Counts())
        replace(self._manifest, superseded=superseded).save(folder)


def _manifest_in(folder: Path) -> Manifest | None:
    return Manifest.load(folder) if (folder / MANIFEST).exists() else None


def _names(manifest: Manifest) -> set[str]:
    """The names at the top of a folder that this manifest's dataset occupies."""
    return {CARD, *manifest.configs, *manifest.extras, *(Path(name).parts[0] for name in manifest.superseded)}


def _same_rows(old: Manifest, new: Manifest) -> bool:
    """Whether the parts of `old` are those that `new` would make."""
    before, now = (
        {config: [(column.name, column.type) for column in columns] for config, columns in manifest.configs.items()}
        for manifest in (old, new)
    )
    same_recipe = not old.recipe.difference(new.recipe) and old.recipe.published().adjustable == new.recipe.adjustable
    return same_recipe and before == now
