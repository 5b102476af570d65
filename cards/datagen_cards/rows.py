"""Reads a few rows out of very many, by position or by value, without decoding the rest."""

import itertools
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from datagen_formats.reader import Dataset
from datagen_formats.schemas import storable_text
from datagen_formats.tables import COLUMNAR, block_lengths, read_batches, read_rows, table_errors

if TYPE_CHECKING:
    import polars as pl

_MOST_GROUPS = 50


@dataclass(frozen=True)
class Row:
    position: int
    """Counted from 0 over the splits in order, as `validate` counts."""
    split: str | None
    values: dict[str, Any]


@dataclass(frozen=True)
class _File:
    path: Path
    split: str | None
    rows: int


@dataclass(frozen=True)
class RowReader:
    """Random access to the rows of one config of a dataset, or of one table file."""

    files: tuple[_File, ...]

    @classmethod
    def of(cls, dataset: Dataset, config: str | None = None, split: str | None = None) -> Self:
        return cls(
            tuple(_File(dataset.file(shard), shard.split, shard.rows) for shard in dataset.shards(config, split))
        )

    @classmethod
    def of_file(cls, path: Path) -> Self:
        if path.suffix.lower() in COLUMNAR:
            return cls((_File(path, None, sum(block_lengths(path))),))
        return cls((_File(path, None, sum(1 for _ in read_rows(path))),))

    def __len__(self) -> int:
        return sum(file.rows for file in self.files)

    def spread(self, count: int, runs: int) -> Sequence[int]:
        """About `count` positions, in `runs` evenly spaced stretches, since neighbouring rows are cheap to read
        together.
        """
        if len(self) <= count:
            return range(len(self))
        runs = min(runs, count)
        return [run * len(self) // runs + offset for run in range(runs) for offset in range(count // runs)]

    def take(self, positions: Iterable[int], columns: Sequence[str] | None = None) -> list[Row]:
        """The rows at these positions, in the order in which they are stored."""
        wanted, rows, start = sorted(set(positions)), [], 0
        for file in self.files:
            if inside := _within(wanted, start, file.rows):
                found = _take(file.path, inside, columns)
                rows += [Row(start + at, file.split, values) for at, values in zip(inside, found, strict=True)]
            start += file.rows
        return rows

    def find(self, column: str, values: Collection[str]) -> Iterator[int]:
        """The positions of the rows whose `column`, as text, is one of `values`."""
        wanted = list(values)
        for start, cells in self._cells(column):
            yield from (start + at for at in cells.is_in(wanted).arg_true())

    def first_of_each(self, column: str, count: int) -> tuple[Counter[str], dict[str, list[int]]]:
        """Count the rows with each value of `column`, and find the first `count` of them. Null is the empty text.

        The result is empty if the column has too many values to browse by.
        """
        import polars as pl

        totals, firsts = Counter[str](), dict[str, list[int]]()
        for start, cells in self._cells(column):
            frame = cells.fill_null("").to_frame("value").with_row_index("at", start)
            found = frame.group_by("value", maintain_order=True).agg(pl.len(), pl.col("at").head(count))
            for value, rows, positions in found.rows():
                totals[value] += rows
                firsts[value] = [*firsts.get(value, ()), *positions][:count]
            if len(totals) > _MOST_GROUPS:
                return Counter(), {}
        return (totals, firsts) if any(totals) else (Counter(), {})

    def _cells(self, column: str) -> Iterator[tuple[int, "pl.Series"]]:
        """One column as text, a stretch at a time, each with its position. Nothing if there is no such column."""
        # Only `show` comes here, so a run that writes a card does not wait for this import.
        import polars as pl

        start = 0
        for file in self.files:
            if file.path.suffix.lower() in COLUMNAR:
                for at, batch in _with_positions(read_batches(file.path, [column]), start):
                    if not batch.num_columns or pa.types.is_nested(batch[column].type):
                        return
                    yield at, pl.Series(batch[column]).cast(pl.String)
            else:
                cells = (row.get(column) for row in read_rows(file.path))
                texts = [None if cell is None else storable_text(str(cell)) for cell in cells]
                yield start, pl.Series(texts, dtype=pl.String)
            start += file.rows


def _within(positions: Sequence[int], start: int, length: int) -> list[int]:
    """Those of the sorted `positions` that lie in the `length` rows from `start`, counted from `start`."""
    return [at - start for at in positions[bisect_left(positions, start) : bisect_left(positions, start + length)]]


def _take(path: Path, positions: Sequence[int], columns: Sequence[str] | None) -> Iterator[dict[str, Any]]:
    if path.suffix.lower() not in COLUMNAR:
        wanted, rows = set(positions), itertools.islice(read_rows(path, columns), positions[-1] + 1)
        yield from (row for at, row in enumerate(rows) if at in wanted)
        return
    blocks, positions = _blocks_holding(path, positions)
    with table_errors(path):
        for start, batch in _with_positions(read_batches(path, columns, blocks), 0):
            # A slice of neighbours converts several times faster than its rows one by one.
            inside = _within(positions, start, batch.num_rows)
            for _, pairs in itertools.groupby(enumerate(inside), lambda pair: pair[1] - pair[0]):
                run = list(pairs)
                yield from batch.slice(run[0][1], len(run)).to_pylist()
            if start + batch.num_rows > positions[-1]:
                return


def _blocks_holding(path: Path, positions: Sequence[int]) -> tuple[list[int], list[int]]:
    """The blocks of a file that hold these positions, and the positions as counted through those blocks alone."""
    blocks, renumbered, start, kept = [], [], 0, 0
    for block, rows in enumerate(block_lengths(path)):
        if inside := _within(positions, start, rows):
            blocks.append(block)
            renumbered += [kept + at for at in inside]
            kept += rows
        if (start := start + rows) > positions[-1]:
            break
    return blocks, renumbered


def _with_positions(batches: Iterable[pa.RecordBatch], start: int) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Yield each batch with the position of its first row."""
    for batch in batches:
        yield start, batch
        start += batch.num_rows
