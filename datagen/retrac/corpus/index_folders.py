"""Where the index of a corpus is kept, and whether the index that lies there is intact.

An index has a seal, `seal.json`, which says what articles it was built from, and gives each file's size and hashes.
"""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import msgspec
import tantivy
from xxhash import xxh3_64

from datagen_formats.files import cache_home, write_whole
from datagen_formats.reader import Dataset

INDEX = "index"

# Raise this whenever the same articles would be indexed differently: an index of another version is rebuilt.
VERSION = 3
SEAL = "seal.json"

# An index up to this size is hashed whole each time it is opened. Of a larger one, some blocks of each file are.
_SMALL_INDEX_BYTES = 32 << 20
_SAMPLED_BLOCKS = 8
_BLOCK_BYTES = 4096


def open_text_index(folder: Path) -> tuple[tantivy.Schema, tantivy.Searcher]:
    if not is_writable(folder):
        # tantivy writes a lock file even to read. It maps the files at once, so the links can go straight away.
        with tempfile.TemporaryDirectory() as links:
            for file in folder.absolute().glob("[!.]*"):
                Path(links, file.name).symlink_to(file)
            return open_text_index(Path(links))
    index = tantivy.Index.open(str(folder))
    index.config_reader("manual")
    return index.schema, index.searcher()


def damaged_index_files(dataset: Dataset) -> Iterator[tuple[Path, Path]]:
    """Each index file that differs from its seal, with the folder of its index. Every byte is read."""
    for folder in index_folders(dataset):
        if seal := Seal.load(dataset, folder):
            yield from ((file, folder) for file in seal.damaged_files(folder, every_byte=True))


def is_writable(folder: Path) -> bool:
    """Whether files can be made in this folder, which need not exist yet."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.access(path, os.F_OK))
    return os.access(nearest, os.W_OK)


def index_folders(dataset: Dataset) -> tuple[Path, Path]:
    """The two places where an index may lie: beside the articles, and in the cache."""
    return dataset.path / INDEX, cache_home() / "indexes" / content_sha256(dataset)


class SealedFile(msgspec.Struct, frozen=True):
    size: int
    sample_hash: str
    whole_hash: str

    def matches(self, path: Path, every_byte: bool) -> bool:
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        return _whole_hash(path) == self.whole_hash if every_byte else _sample_hash(path) == self.sample_hash


class Seal(msgspec.Struct, frozen=True):
    """The contents of `seal.json`, by which a stale or damaged index is recognised."""

    version: int
    content_sha256: str
    hashes: dict[str, SealedFile] = {}
    """The size and hashes of each file, by its path within the index. It is empty until the index is finished."""

    @classmethod
    def unfinished(cls, dataset: Dataset) -> Self:
        return cls(VERSION, content_sha256(dataset))

    @classmethod
    def of_files(cls, dataset: Dataset, folder: Path) -> Self:
        hashes = {
            file.relative_to(folder).as_posix(): SealedFile(file.stat().st_size, _sample_hash(file), _whole_hash(file))
            for file in sorted([*folder.glob("*.npy"), *folder.glob("text/[!.]*")])
        }
        return cls(VERSION, content_sha256(dataset), hashes)

    @classmethod
    def load(cls, dataset: Dataset, folder: Path) -> Self | None:
        """Read the seal. Return None if there is none, or if it is for other articles or another version."""
        try:
            seal = msgspec.json.decode((folder / SEAL).read_bytes(), type=cls)
        except (OSError, ValueError, msgspec.DecodeError):
            return None
        return seal if (seal.version, seal.content_sha256) == (VERSION, content_sha256(dataset)) else None

    def save(self, folder: Path) -> None:
        write_whole(folder / SEAL, msgspec.json.encode(self))

    def damaged_files(self, folder: Path, *, every_byte: bool) -> Iterator[Path]:
        every_byte = every_byte or sum(file.size for file in self.hashes.values()) <= _SMALL_INDEX_BYTES
        paths = ((folder / name, sealed) for name, sealed in self.hashes.items())
        return (path for path, sealed in paths if not sealed.matches(path, every_byte))


def content_sha256(dataset: Dataset) -> str:
    """The hash of the articles themselves, which is the same for Arrow and Parquet shards."""
    return str(dataset.manifest.facts["content_sha256"])


def is_intact(dataset: Dataset, folder: Path, *, every_byte: bool = False) -> bool:
    """Whether `folder` holds a finished and undamaged index of these articles."""
    seal = Seal.load(dataset, folder)
    return seal is not None and bool(seal.hashes) and not any(seal.damaged_files(folder, every_byte=every_byte))


def _whole_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_64).hexdigest()


def _sample_hash(path: Path) -> str:
    """The hash of the first block, the last one, and some that are evenly spaced between them."""
    digest = xxh3_64()
    with path.open("rb", buffering=0) as file:
        last = max(0, file.seek(0, os.SEEK_END) - _BLOCK_BYTES)
        for step in range(_SAMPLED_BLOCKS):
            file.seek(last * step // (_SAMPLED_BLOCKS - 1))
            digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()
