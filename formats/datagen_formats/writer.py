"""The one writer of dataset folders: it owns the lock and the manifest, and decides what a rerun may keep."""

import logging
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import msgspec

from datagen_formats import __version__
from datagen_formats.errors import UsageError
from datagen_formats.files import PARTIAL, locked
from datagen_formats.manifest import CARD, JOURNAL, MANIFEST, Column, Counts, Manifest, Part, Recipe
from datagen_formats.reader import Dataset
from datagen_formats.schemas import description_of
from datagen_formats.shards import Layout

log = logging.getLogger("datagen")

PLOTS = "plots"
_SHARD_NAME = re.compile(r".+-\d{5,}\.(arrow|parquet)")


class DatasetWriter:
    """Opens a folder for one run, keeping the sound parts that an earlier run of the same recipe left there.

        with DatasetWriter(layout, recipe) as writer:
            if "all" not in writer.parts:
                with PartWriter(layout, "all") as part:
                    part.add("questions", "train", row)
                    writer.commit(part.close(counts))
            return writer.finish(write_card)

    `extras` names other files or folders that the run keeps in the folder. `reads` are the run's inputs, which
    it must not replace.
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
        self._overwrite, self._reads = overwrite, [path.resolve() for path in reads]
        self._manifest = Manifest(
            tool_version=__version__,
            # Through JSON, so that it compares equal to a stored recipe.
            recipe=msgspec.json.decode(msgspec.json.encode(recipe), type=Recipe),
            configs={
                config: tuple(Column(field.name, str(field.type), description_of(field)) for field in schema)
                for config, schema in layout.schemas.items()
            },
            extras=tuple(extras),
        )

    def __enter__(self) -> Self:
        if self.folder.is_file():
            raise UsageError(f"{self.folder} is a file; give --out a folder")
        with ExitStack() as stack:
            stack.enter_context(locked(self.folder))
            self._take_over()
            self._lock = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._lock.close()

    @property
    def parts(self) -> dict[str, Part]:
        """The committed parts, by name."""
        return {part.name: part for part in self._manifest.parts}

    @property
    def is_complete(self) -> bool:
        """Whether an earlier run left nothing to do."""
        return self._manifest.complete

    def give_up(self) -> None:
        """Remove the shards of a dataset that can never be finished, so that other settings may have the folder."""
        self._manifest.parts = []
        self._save()
        self._remove_unlisted(self._manifest)

    def commit(self, part: Part) -> None:
        """Record a part, in place of any of the same name. From here on it survives a crash."""
        manifest = self._manifest
        manifest.parts = [*(other for other in manifest.parts if other.name != part.name), part]
        manifest.complete = False
        self._save()

    def finish(self, write_card: Callable[[Dataset], Iterable[str]], facts: Mapping[str, Any] | None = None) -> Dataset:
        """Write the card and declare the dataset complete. A dataset that already was keeps its card."""
        manifest = self._manifest
        dataset = Dataset(self.folder, manifest)
        if not (manifest.complete and (self.folder / CARD).exists()):
            manifest.parts.sort(key=lambda part: part.name)
            manifest.facts |= msgspec.to_builtins(facts or {})
            self._remove_unlisted(manifest)
            manifest.extras = tuple(dict.fromkeys((*manifest.extras, *write_card(dataset))))
            manifest.complete = True
            self._save()
        return dataset

    def _save(self) -> None:
        self._manifest.counts = sum((part.counts for part in self._manifest.parts), Counts())
        self._manifest.save(self.folder)

    def _take_over(self) -> None:
        new = self._manifest
        old = Manifest.load(self.folder) if (self.folder / MANIFEST).exists() else None
        self._refuse_to_destroy(old)
        if old and (self._overwrite or self._holds_nothing(old)):
            self._clear(old)
        elif old:
            # The card's plots are listed one by one, since the user may keep figures of their own beside them.
            new.extras += tuple(name for name in old.extras if name.startswith(f"{PLOTS}/"))
            if difference := _difference(old.recipe, new.recipe):
                raise UsageError(
                    f"{self.folder} was made with {difference}; use another --out, or --overwrite to replace it"
                )
            # Another licence, credit or name of an input changes the card, and no row.
            if (old.recipe.adjustable, old.configs) == (new.recipe.adjustable, new.configs):
                new.parts, new.facts = [part for part in old.parts if self._is_sound(part)], old.facts
                new.complete = old.complete and (old.parts, old.recipe) == (new.parts, new.recipe)
        self._save()
        self._remove_unlisted(old or new)

    def _refuse_to_destroy(self, old: Manifest | None) -> None:
        names = _names(self._manifest)
        for path in self._reads:
            owned = (self.folder.resolve() / name for name in names | (_names(old) if old else set()))
            if (old and path == self.folder.resolve()) or any(map(path.is_relative_to, owned)):
                raise UsageError(f"writing {self.folder} would replace its own input; use another --out")
        for name in sorted(names - (_names(old) if old else set())):
            if (self.folder / name).exists():
                raise UsageError(f"{self.folder / name} was not written by datagen; move it, or use another --out")

    def _holds_nothing(self, old: Manifest) -> bool:
        """A run that failed before it made anything must not stand in the way of its corrected command."""
        others = (self.folder / name for name in old.extras if Path(name).parts[0] != JOURNAL)
        replies = (b'"reply":' in path.read_bytes() for path in (self.folder / JOURNAL).rglob("*.jsonl"))
        return not (old.parts or old.complete or any(map(Path.exists, others)) or any(replies))

    def _is_sound(self, part: Part) -> bool:
        damaged = [(shard, damage) for shard in part.shards if (damage := shard.damage(self.folder))]
        for shard, damage in damaged:
            log.warning("%s %s, and will be made again", self.folder / shard.path, damage)
        return not damaged

    def _clear(self, old: Manifest) -> None:
        # The old manifest stays until its files are gone, so that a crash here leaves a folder that we still own.
        old.complete, old.parts = False, []
        old.save(self.folder)
        self._remove_unlisted(old)
        for path in (self.folder / name for name in (CARD, *old.extras)):
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)

    def _remove_unlisted(self, owner: Manifest) -> None:
        """Remove scratch files, and shards in `owner`'s config folders that the manifest does not list."""
        listed = {self.folder / shard.path for shard in self._manifest.shards}
        for path in self.folder.glob(f".*{PARTIAL}"):
            path.unlink()
        for folder in filter(Path.is_dir, (self.folder / config for config in owner.configs)):
            for path in folder.iterdir():
                if path not in listed and (path.suffix == PARTIAL or _SHARD_NAME.fullmatch(path.name)):
                    path.unlink()
            if not any(folder.iterdir()):
                folder.rmdir()


def _names(manifest: Manifest) -> set[str]:
    return {CARD, *manifest.configs, *manifest.extras}


def _difference(old: Recipe, new: Recipe) -> str | None:
    """The first thing that keeps `new` from going on with `old`'s folder."""
    if old.kind != new.kind:
        return f"another command, and holds {old.kind}"
    before, now = ({**recipe.settings, "seed": recipe.seed} for recipe in (old, new))
    for name in before | now:
        if before.get(name) != now.get(name):
            return f"{name} {before.get(name)!r}, not {now.get(name)!r}"
    if [item.sha256 for item in old.inputs] != [item.sha256 for item in new.inputs]:
        return "other input"
    return None
