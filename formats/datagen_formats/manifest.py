"""`manifest.json`: how a dataset was made, and every file that belongs to it."""

import hashlib
from collections import Counter
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct, field

from datagen_formats.credentials import publishable
from datagen_formats.errors import DatagenError
from datagen_formats.files import write_whole

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
CARD = "README.md"
PLOTS = "plots"
JOURNAL = "journal"
"""The folder in which a run keeps a teacher's rounds."""
REPLIES = "replies"
"""The folder of the reply cache."""

ShardFormat = Literal["arrow", "parquet"]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Input(Struct, frozen=True):
    """Something that a dataset was made from. The name is never a local path, since manifests are published."""

    name: str
    sha256: str

    @classmethod
    def of_file(cls, path: Path) -> Self:
        return cls(path.name, sha256_of(path))


class Recipe(Struct, frozen=True, kw_only=True):
    """Everything that decides a dataset's rows. It is published, so it holds no key, private URL or local path."""

    kind: str
    """`traces`, `corpus`, `questions`, `samples`, or what another command makes."""
    command: tuple[str, ...]
    """The arguments after `datagen` that make this dataset, with inputs by name and no `--out`."""
    settings: dict[str, Any]
    seed: int | None = None
    inputs: tuple[Input, ...] = ()
    adjustable: dict[str, Any] = {}
    """Settings, such as `--limit`, that may change on one folder: the shards are made anew and the extras stay."""
    license: str = "cc0-1.0"
    """A Hub licence id."""
    credits: tuple[str, ...] = ()
    """One plain sentence for each source that asks to be named."""

    def published(self) -> "Recipe":
        """The recipe as a manifest stores it: in JSON's types, and with `***` in place of any secret."""
        return msgspec.convert(publishable(msgspec.json.decode(msgspec.json.encode(self))), Recipe)

    def difference(self, new: "Recipe") -> str | None:
        """Say what keeps `new` from going on in this recipe's folder, as words that follow "was made with".

        A change of API key is no difference.
        """
        if self.kind != new.kind:
            return f"another command, and holds {self.kind}"
        before, now = ({**recipe.published().settings, "seed": recipe.seed} for recipe in (self, new))
        for name in before | now:
            if before.get(name) != now.get(name):
                return f"{name} {before.get(name)!r}, not {now.get(name)!r}"
        if [item.sha256 for item in self.inputs] != [item.sha256 for item in new.inputs]:
            return "other input"
        return None


class Counts(Struct, frozen=True):
    """How many rows were read and kept, and how many were dropped for each reason."""

    read: int = 0
    kept: int = 0
    dropped: dict[str, int] = {}

    @classmethod
    def of(cls, kept: int, dropped: dict[str, int] | None = None) -> Self:
        reasons = {reason: count for reason, count in sorted((dropped or {}).items()) if count}
        return cls(kept + sum(reasons.values()), kept, reasons)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts.of(self.kept + other.kept, Counter(self.dropped) + Counter(other.dropped))


class Column(Struct, frozen=True):
    name: str
    type: str
    description: str


class Shard(Struct, frozen=True):
    """One file of rows, with its path inside the dataset's folder."""

    path: str
    config: str
    split: str
    rows: int
    bytes: int
    sha256: str

    def damage(self, folder: Path) -> str | None:
        """What is wrong with this shard's file, if anything. Reads the whole file."""
        file = folder / self.path
        if not file.is_file():
            return "is missing"
        return None if sha256_of(file) == self.sha256 else "does not match its hash"


class Part(Struct, frozen=True):
    """The shards of one unit of work. A part is committed whole, and is remade whole if one shard is lost."""

    name: str
    shards: tuple[Shard, ...]
    counts: Counts
    cursor: int = 0
    """The position, such as the number of a candidate problem, at which the run goes on after this part."""


class Manifest(Struct, kw_only=True):
    """The contents of `manifest.json`."""

    format_version: int = FORMAT_VERSION
    tool_version: str
    complete: bool = False
    recipe: Recipe
    counts: Counts = field(default_factory=Counts)
    facts: dict[str, Any] = {}
    """What the run measured and the rows cannot tell, such as tokens spent."""
    configs: dict[str, tuple[Column, ...]]
    """The default config comes first."""
    extras: tuple[str, ...] = ()
    """Other files and folders that the tool keeps in the folder, such as an index or the card's plots."""
    superseded: tuple[str, ...] = ()
    """Files of an earlier dataset that are about to be removed. A complete dataset has none."""
    parts: list[Part] = []

    @property
    def shards(self) -> list[Shard]:
        """In row order within each config and split."""
        shards = (shard for part in self.parts for shard in part.shards)
        return sorted(shards, key=lambda shard: (shard.config, shard.split, len(shard.path), shard.path))

    def save(self, folder: Path) -> None:
        write_whole(folder / MANIFEST, msgspec.json.format(msgspec.json.encode(self), indent=1))

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        text = path.read_bytes()
        try:
            version = msgspec.json.decode(text, type=_Versioned).format_version
            if version > FORMAT_VERSION:
                raise DatagenError(f"{path} has format {version}, from a newer datagen; upgrade to read it")
            manifest = msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError as error:
            raise DatagenError(
                f"{path} is not a datagen manifest ({error}); restore it, or use another folder"
            ) from None
        # A manifest may come from anyone, and its paths are read, uploaded and deleted.
        shards = (shard.path for shard in manifest.shards)
        for name in (*manifest.configs, *manifest.extras, *manifest.superseded, *shards):
            if Path(name).is_absolute() or not Path(name).parts or ".." in Path(name).parts:
                raise DatagenError(f"{path} names {name!r}, which is outside its folder; restore the manifest")
        return manifest


class _Versioned(Struct):
    format_version: int
