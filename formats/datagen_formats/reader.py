"""The one reader of dataset folders."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.manifest import MANIFEST, Counts, Manifest, Shard
from datagen_formats.tables import read_batches

if TYPE_CHECKING:
    import polars as pl

_SPLIT_ORDER = {"train": 0, "rl": 1, "test": 2}


@dataclass(frozen=True)
class Dataset:
    """A finished dataset folder, as `open_dataset` and the functions that write one return it.

    A method that is given no `config` reads the default config. One that is given no `split` reads all the splits.
    """

    path: Path
    manifest: Manifest = field(repr=False)

    @classmethod
    def open(cls, path: Path) -> Self:
        if not (path / MANIFEST).is_file():
            cause = f"has no {MANIFEST}" if path.is_dir() else "is not a folder"
            raise DatagenError(f"{path} {cause}; give the --out folder of a datagen command")
        dataset = cls(path, Manifest.load(path))
        if not dataset.manifest.complete:
            raise DatagenError(
                f"{path} is unfinished; to finish it, repeat the command that began it, of the form: {dataset.command}"
            )
        return dataset

    @property
    def kind(self) -> str:
        """What the rows are, such as `traces`, `corpus`, `questions` or `samples`."""
        return self.manifest.recipe.kind

    @property
    def counts(self) -> Counts:
        """How many rows the run has `read` and `kept`, and how many it `dropped` for each reason."""
        return self.manifest.counts

    @property
    def command(self) -> str:
        """The command that makes this folder, with its inputs by name."""
        return shlex.join(["datagen", *self.manifest.recipe.command, "--out", str(self.path)])

    @property
    def default_config(self) -> str:
        return next(iter(self.manifest.configs))

    @property
    def configs(self) -> list[str]:
        """The configs that have rows."""
        return [config for config in self.manifest.configs if self.shards(config)]

    def column_types(self, config: str | None = None) -> dict[str, str]:
        """The name of each column's Arrow type, by the name of the column."""
        return {column.name: column.type for column in self.manifest.configs[config or self.default_config]}

    def splits(self, config: str | None = None) -> dict[str, int]:
        """The number of rows in each split that has any."""
        rows: dict[str, int] = {}
        for shard in self.shards(config):
            rows[shard.split] = rows.get(shard.split, 0) + shard.rows
        return rows

    def shards(self, config: str | None = None, split: str | None = None) -> list[Shard]:
        config = config or self.default_config
        if config not in self.manifest.configs:
            raise UsageError(f"{self.path} has no config {config!r}; use {' or '.join(self.manifest.configs)}")
        shards = (shard for shard in self.manifest.shards if shard.config == config)
        chosen = (shard for shard in shards if split in (None, shard.split))
        return sorted(chosen, key=lambda shard: _SPLIT_ORDER.get(shard.split, len(_SPLIT_ORDER)))

    def counts_of(self, split: str) -> Counts | None:
        """What was kept and dropped in one split. A converted folder has these counts only for all splits together."""
        own = [part.counts for part in self.manifest.parts if part.name.startswith(f"{split}-")]
        return sum(own, Counts()) if own else None

    def file(self, shard: Shard) -> Path:
        """The shard's path, after the checks that cost nothing. `Shard.damage` checks its hash."""
        path = self.path / shard.path
        if not path.is_file() or path.stat().st_size != shard.bytes:
            raise DatagenError(
                f"{path} {shard.damage(self.path)}; to remake it, repeat the command, of the form: {self.command}"
            )
        return path

    def batches(
        self, config: str | None = None, split: str | None = None, columns: Sequence[str] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Yield the rows as Arrow batches, with all their columns or only those that are named."""
        for shard in self.shards(config, split):
            yield from read_batches(self.file(shard), columns)

    def rows(
        self, config: str | None = None, split: str | None = None, columns: Sequence[str] | None = None
    ) -> Iterator[dict[str, Any]]:
        """Yield each row as a dict. Only one batch is in memory at a time."""
        for batch in self.batches(config, split, columns):
            yield from batch.to_pylist()

    def problems(self, config: str | None, split: str, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
        """The rows, but only the first of each `id` where a problem has several samples."""
        if "sample" not in self.column_types(config):
            yield from self.rows(config, split, columns)
            return
        seen = set[str]()
        for row in self.rows(config, split, list({"id": None} | dict.fromkeys(columns))):
            if row["id"] not in seen:
                seen.add(row["id"])
                yield {name: value for name, value in row.items() if name in columns}

    def count_problems(self, config: str | None, split: str) -> int:
        has_samples = "sample" in self.column_types(config)
        return sum(1 for _ in self.problems(config, split, [])) if has_samples else self.splits(config)[split]

    def scan(self, config: str | None = None, split: str | None = None) -> "pl.LazyFrame":
        """The rows as a lazy polars frame."""
        import polars as pl

        files = [self.file(shard) for shard in self.shards(config, split)]
        if not files:
            raise DatagenError(f"{self.path} has no rows in {config or self.default_config}/{split or '*'}")
        scan = pl.scan_parquet if files[0].suffix == ".parquet" else pl.scan_ipc
        return scan(files, glob=False, hive_partitioning=False)
