"""The rows that a model is trained on or scored on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

from datagen.hub.locate import input_name
from datagen.llm.identity import digest
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.manifest import Input
from datagen_formats.reader import Dataset
from datagen_formats.samples import SAMPLES

OUTPUTS = "outputs"
"""The kind, and the only config, of the dataset in which `datagen eval` saves a model's traces."""


@dataclass(frozen=True)
class SplitRows:
    """The rows of one split of one config of a dataset, or the first `limit` of them."""

    dataset: Dataset
    config: str
    split: str
    limit: int | None = None
    one_per_problem: bool = False
    """Whether only the prompts matter, so that a problem with several traces counts once."""

    def __post_init__(self) -> None:
        if not self.dataset.splits(self.config).get(self.split):
            others = ", ".join(self.dataset.splits(self.config)) or "none"
            raise DatagenError(
                f"{self.dataset.path} has no {self.split} rows in {self.config}; make some, "
                f"or give --split another (it has {others})"
            )

    def __len__(self) -> int:
        dataset, config = self.dataset, self.config
        rows = (
            dataset.count_problems(config, self.split) if self.one_per_problem else dataset.splits(config)[self.split]
        )
        return min(rows, self.limit or rows)

    @property
    def path(self) -> Path:
        return self.dataset.path

    @property
    def has_calls(self) -> bool:
        return self.config == SAMPLES

    def test_problems(self, limit: int) -> Self:
        if not self.dataset.splits(self.config).get("test"):
            raise UsageError(f"{self.path} has no test split for --eval-steps to score; make one, or drop the option")
        return replace(self, split="test", limit=limit, one_per_problem=True)

    @property
    def as_input(self) -> Input:
        """The dataset's name and a hash of the split's shards, by which a rerun notices other rows."""
        hashes = [shard.sha256 for shard in self.dataset.shards(self.config, self.split)]
        return Input(input_name(self.dataset.path), digest(hashes))

    def rows(self, *columns: str) -> Iterator[dict[str, Any]]:
        read = self.dataset.problems if self.one_per_problem else self.dataset.rows
        return islice(read(self.config, self.split, columns), self.limit)

    def texts(self, *columns: str) -> Iterator[str]:
        """Yield the values of these columns, row after row."""
        return (row[name] for row in self.rows(*columns) for name in columns)
