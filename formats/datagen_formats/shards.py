"""Writes rows to shard files. It needs no lock and no manifest, so any worker on any machine can do it."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import msgspec
import pyarrow as pa

from datagen_formats.credentials import Secrets
from datagen_formats.files import STAGING, atomic
from datagen_formats.manifest import Counts, Part, Recipe, Shard, ShardFormat, sha256_of
from datagen_formats.schemas import without_extensions

log = logging.getLogger("datagen")

SHARD_NAME = r"(?:train|rl|test|validation)-\d{5}\.(?:arrow|parquet)"

# Both sizes are before compression. They keep Arrow's string offsets far inside 32 bits, and the use of memory flat.
SHARD_BYTES = 256 << 20
BATCH_BYTES = 4 << 20


@dataclass(frozen=True)
class Layout:
    """Where a dataset's shards go, and the schema of each config. The default config comes first."""

    folder: Path
    schemas: Mapping[str, pa.Schema]
    shard_format: ShardFormat = "arrow"
    source: Recipe | list[Recipe] | None = field(default=None, repr=False)
    """The recipes of the datasets that the rows come from. One of format 1 may hold a key, which no row may repeat."""
    computed: tuple[str, ...] = ()
    """Large columns that a search computes, and that so are not searched for secrets as they are written."""


@contextmanager
def batch_writer(path: Path, schema: pa.Schema, shard_format: ShardFormat) -> Iterator[Any]:
    """Yield an object whose `write_batch` adds to a zstd Arrow or Parquet file, which appears once it is whole."""
    with atomic(path) as partial, pa.OSFile(str(partial), "wb") as file:
        if shard_format == "parquet":
            from pyarrow import parquet

            writer = parquet.ParquetWriter(file, schema, compression="zstd", use_compliant_nested_type=False)
        else:
            # Workers already run side by side; a second pool of threads would only contend with them.
            options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
            writer = pa.ipc.new_file(file, schema, options=options)
        with writer:
            yield writer


def bounded(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """The batch, in slices if it is much over `BATCH_BYTES`."""
    step = max(1, batch.num_rows * 2 * BATCH_BYTES // max(1, batch.nbytes))
    return (batch.slice(start, step) for start in range(0, batch.num_rows, step))


def secret_in(batch: pa.RecordBatch, secrets: Secrets) -> str | None:
    """If any column holds a secret, say where it comes from. The buffers are searched as they lie in memory."""
    buffers = (buffer for column in batch.columns for buffer in column.buffers() if buffer) if secrets.sources else ()
    return next(filter(None, (secrets.found_in(buffer.to_pybytes()) for buffer in buffers)), None)


def _redacted(batch: pa.RecordBatch, secrets: Secrets, skipped: Collection[str]) -> pa.RecordBatch:
    """The batch with `***` in place of any secret. The `skipped` columns are not searched."""
    searched = batch.drop_columns([name for name in batch.schema.names if name in skipped])
    if not (source := secret_in(searched, secrets)):
        return batch
    log.warning("a row holds %s, which is stored as ***", source)
    storage = pa.schema(without_extensions(pa.struct(batch.schema)))
    return pa.RecordBatch.from_pylist(secrets.redact_settings(batch.to_pylist()), schema=storage).cast(batch.schema)


class PartWriter:
    """Writes the shards of one part; hand `close()`'s result to `DatasetWriter.commit`, which puts them in place.

    Without `number`, shards count up from 0 and are cut at `SHARD_BYTES`. Parts that are written side by side
    each take a `number` instead: each config and split then gets that one shard, and the caller bounds its size.
    """

    def __init__(self, layout: Layout, name: str, number: int | None = None) -> None:
        self._layout, self._name, self._number = layout, name, number
        self._open: dict[tuple[str, str], _OpenShard] = {}
        self._closed: list[Shard] = []
        self._waiting: dict[tuple[str, str], list[Mapping[str, Any]]] = {}
        self._waiting_bytes: Counter[tuple[str, str]] = Counter()
        self._secrets = Secrets.held(msgspec.to_builtins(layout.source))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        for shard in self._open.values():
            shard.abandon()

    def add(self, config: str, split: str, row: Mapping[str, Any]) -> None:
        """Append one row. Columns that it lacks are null."""
        self._waiting.setdefault((config, split), []).append(row)
        self._waiting_bytes[config, split] += len(msgspec.msgpack.encode(row, enc_hook=str))
        if self._waiting_bytes[config, split] >= BATCH_BYTES:
            self._flush(config, split)

    def write(self, config: str, split: str, batch: pa.RecordBatch) -> None:
        """Append a batch that has the config's columns."""
        self._flush(config, split)
        for piece in bounded(_redacted(batch, self._secrets, self._layout.computed)):
            if (config, split) not in self._open:
                earlier = sum((shard.config, shard.split) == (config, split) for shard in self._closed)
                self._open[config, split] = _OpenShard(self._layout, config, split, self._number or earlier)
            shard = self._open[config, split]
            shard.write(piece)
            if self._number is None and shard.raw_bytes >= SHARD_BYTES:
                self._closed.append(self._open.pop((config, split)).close())

    def close(self, counts: Counts, cursor: int = 0) -> Part:
        for config, split in list(self._waiting):
            self._flush(config, split)
        while self._open:
            self._closed.append(self._open.popitem()[1].close())
        return Part(self._name, tuple(sorted(self._closed, key=lambda shard: shard.path)), counts, cursor)

    def _flush(self, config: str, split: str) -> None:
        if rows := self._waiting.pop((config, split), None):
            del self._waiting_bytes[config, split]
            self.write(config, split, pa.RecordBatch.from_pylist(rows, schema=self._layout.schemas[config]))


class _OpenShard:
    """A shard that is being written. Its file appears in the staging folder only once it is closed."""

    def __init__(self, layout: Layout, config: str, split: str, number: int) -> None:
        self._config, self._split = config, split
        self._name = f"{config}/{split}-{number:05}.{layout.shard_format}"
        self._path = layout.folder / STAGING / self._name
        self._stack = ExitStack()
        self._writer = self._stack.enter_context(batch_writer(self._path, layout.schemas[config], layout.shard_format))
        self._rows = self.raw_bytes = 0

    def write(self, batch: pa.RecordBatch) -> None:
        self._writer.write_batch(batch)
        self._rows += batch.num_rows
        self.raw_bytes += batch.nbytes

    def close(self) -> Shard:
        self._stack.close()
        size = self._path.stat().st_size
        return Shard(self._name, self._config, self._split, self._rows, size, sha256_of(self._path))

    def abandon(self) -> None:
        self._stack.__exit__(InterruptedError, InterruptedError(), None)
