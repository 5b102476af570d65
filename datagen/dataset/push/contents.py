"""The files that a dataset has on the Hub. Their bytes are the same each time, so the Hub knows those it has."""

import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
from msgspec.structs import replace

from datagen.runtime.terminal import progress
from datagen.runtime.workers import cores, start_workers
from datagen_cards.card import plot_files
from datagen_cards.statistics import Statistics
from datagen_formats.manifest import JOURNAL, MANIFEST, Manifest, Shard, sha256_of
from datagen_formats.reader import Dataset
from datagen_formats.schemas import REJECTED
from datagen_formats.shards import batch_writer
from datagen_formats.tables import read_batches

RAW_ROUNDS = f"{JOURNAL}.tar.zst"
_MOST_WORKERS = 4


@dataclass(frozen=True)
class Contents:
    dataset: Dataset
    statistics: Statistics
    rejected: bool
    raw: bool
    scratch: Path
    """It holds only the few shards that are being converted, and the raw rounds."""
    _converted: dict[Shard, Shard] = field(default_factory=dict)

    def manifest(self) -> Manifest:
        """The published manifest. Its shards' sizes and hashes are right once `files` has given them."""
        local = self.dataset.manifest
        parts = [replace(part, shards=tuple(map(self._published, self._chosen(part.shards)))) for part in local.parts]
        extras = (*plot_files(self.statistics), *[RAW_ROUNDS] * self.raw)
        return replace(local, parts=parts, extras=extras)

    def files(self) -> Iterator[tuple[str, bytes | Path]]:
        """Everything but the card, by its path in the dataset's folder."""
        shards = self.shards()
        with start_workers(min(cores(), _MOST_WORKERS)) as workers, progress("uploading", len(shards)) as advance:
            for shard, path in zip(shards, workers.map(self._as_parquet, shards), strict=True):
                published = replace(self._published(shard), bytes=path.stat().st_size, sha256=sha256_of(path))
                self._converted[shard] = published
                yield published.path, path.read_bytes()
                if path.is_relative_to(self.scratch):
                    path.unlink()
                advance(1)
        if self.raw:
            yield RAW_ROUNDS, self._raw_rounds()
        yield from plot_files(self.statistics).items()
        self.manifest().save(self.scratch)
        yield MANIFEST, (self.scratch / MANIFEST).read_bytes()

    def shards(self) -> list[Shard]:
        """The local shards that are published."""
        return self._chosen(self.dataset.manifest.shards)

    def raw_files(self) -> list[Path]:
        """The journals that are published. Any other file in their folder may be the user's."""
        return sorted((self.dataset.path / JOURNAL).rglob("[!.]*.jsonl")) if self.raw else []

    def _chosen(self, shards: Iterable[Shard]) -> list[Shard]:
        return [shard for shard in shards if self.rejected or shard.config != REJECTED]

    def _published(self, shard: Shard) -> Shard:
        return self._converted.get(shard) or replace(shard, path=Path(shard.path).with_suffix(".parquet").as_posix())

    def _as_parquet(self, shard: Shard) -> Path:
        if shard.path.endswith(".parquet"):
            return self.dataset.file(shard)
        batches, path = read_batches(self.dataset.file(shard)), self.scratch / self._published(shard).path
        first = next(batches)
        with batch_writer(path, first.schema, "parquet") as writer:
            writer.write_batch(first)
            for batch in batches:
                writer.write_batch(batch)
        return path

    def _raw_rounds(self) -> Path:
        """One archive, since a journal has a file for each question, and without this machine's users and times."""
        path = self.scratch / RAW_ROUNDS
        with pa.CompressedOutputStream(str(path), "zstd") as stream, tarfile.open(fileobj=stream, mode="w|") as archive:
            for file in self.raw_files():
                entry = tarfile.TarInfo(file.relative_to(self.dataset.path).as_posix())
                entry.size = file.stat().st_size
                with file.open("rb") as content:
                    archive.addfile(entry, content)
        return path
