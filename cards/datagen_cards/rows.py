"""Reads a few rows out of very many, by position or by value, without decoding the rest."""

import itertools
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias

import pyarrow as pa

from datagen_formats.chunking import chunks, chunks_by_weight
from datagen_formats.errors import DatagenError
from datagen_formats.reader import Dataset
from datagen_formats.schemas import storable_text
from datagen_formats.shards import BATCH_BYTES
from datagen_formats.tables import COLUMNAR, block_lengths, read_batches, read_rows, read_schema, table_errors
from datagen_formats.text_tables import JSONL, jsonl_row, jsonl_texts

UNREADABLE = "bad_row"
"""The `error` of the row that stands in for a line of JSONL that cannot be read."""

Stretch: TypeAlias = pa.RecordBatch | list[dict[str, Any]]
"""Neighbouring rows of one file. Those of a text file are not put into Arrow, which would refuse one odd cell."""

_FIRST_ROWS = 100
_TEXT_STRETCH_ROWS = 256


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
        is_jsonl = path.suffix.lower() in JSONL
        rows = cls((_File(path, None, sum(1 for _ in (jsonl_texts if is_jsonl else read_rows)(path))),))
        # A few lines that cannot be read are broken rows. A file that starts with nothing else is no table.
        if (first := rows.first()) and all(row.values.get("error") == UNREADABLE for row in first):
            next(read_rows(path))
        return rows

    def __len__(self) -> int:
        return sum(file.rows for file in self.files)

    def __add__(self, other: "RowReader") -> "RowReader":
        return RowReader(self.files + other.files)

    def first(self) -> list[Row]:
        """Enough of the first rows to tell which columns a table has."""
        return self.take(range(_FIRST_ROWS))

    def spread(self, count: int, runs: int) -> list[int]:
        """`count` positions in `runs` evenly spaced runs of neighbours, which are cheap to read together.

        The runs take turns, so the start of the list is evenly spread too.
        """
        runs, count = min(runs, len(self), count), min(count, len(self))
        starts = [run * len(self) // runs for run in range(runs + 1)] if runs else []
        turns = itertools.zip_longest(*itertools.starmap(range, itertools.pairwise(starts)))
        return list(itertools.islice((at for turn in turns for at in turn if at is not None), count))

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
        # Only `show` comes here, so a run that writes a card does not wait for this import.
        import polars as pl

        wanted, start = set(values), 0
        for _, stretch in self.stretches(lambda schema: [column]):
            if isinstance(stretch, list):
                cells = enumerate((row.get(column) for row in stretch), start)
                yield from (at for at, cell in cells if cell is not None and str(cell) in wanted)
            elif not stretch.num_columns or pa.types.is_nested(stretch[column].type):
                return
            else:
                texts = pl.Series(stretch[column]).cast(pl.String)
                yield from (start + at for at in texts.is_in(list(map(storable_text, wanted))).arg_true())
            start += len(stretch)

    def stretches(self, columns_in: Callable[[pa.Schema], list[str]]) -> Iterator[tuple[str | None, Stretch]]:
        """Yield all the rows, a few megabytes at a time, each stretch with its split.

        Of an Arrow or Parquet file, only the columns that `columns_in` chooses from its schema are read.
        """
        for file in self.files:
            if file.path.suffix.lower() in COLUMNAR:
                batches = read_batches(file.path, columns_in(read_schema(file.path)))
                for some in chunks_by_weight(batches, lambda batch: batch.nbytes + 8 * len(batch), BATCH_BYTES):
                    yield file.split, pa.concat_batches(some)
            else:
                yield from ((file.split, rows) for rows in _text_stretches(file.path))


def _text_stretches(path: Path) -> Iterator[list[dict[str, Any]]]:
    if path.suffix.lower() not in JSONL:
        return chunks(read_rows(path), _TEXT_STRETCH_ROWS)
    stretches = chunks_by_weight(jsonl_texts(path), lambda line: len(line[1]) + 256, BATCH_BYTES)
    return ([_row_on_line(path, *line) for line in lines] for lines in stretches)


def _row_on_line(path: Path, number: int, text: bytes) -> dict[str, Any]:
    # The page may be passed on, so its messages name the file without its folder.
    row = jsonl_row(path.name, number, text)
    if isinstance(row, DatagenError):
        return {"error": UNREADABLE, "detail": str(row), "line": text.decode(errors="replace")}
    return row


def _within(positions: Sequence[int], start: int, length: int) -> list[int]:
    """Those of the sorted `positions` that lie in the `length` rows from `start`, counted from `start`."""
    return [at - start for at in positions[bisect_left(positions, start) : bisect_left(positions, start + length)]]


def _take(path: Path, positions: Sequence[int], columns: Sequence[str] | None) -> Iterator[dict[str, Any]]:
    if path.suffix.lower() not in COLUMNAR:
        is_jsonl, wanted = path.suffix.lower() in JSONL, set(positions)
        items: Iterator[Any] = (jsonl_texts if is_jsonl else read_rows)(path)
        found = (item for at, item in enumerate(itertools.islice(items, positions[-1] + 1)) if at in wanted)
        rows = (_row_on_line(path, *line) for line in found) if is_jsonl else found
        yield from (row if columns is None else {name: row.get(name) for name in columns} for row in rows)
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
