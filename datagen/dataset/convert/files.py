"""Passes one input file through a converter, in blocks of a few megabytes."""

import itertools
import json
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from datagen.dataset.convert.converters import ConvertedColumns, Converter
from datagen_formats.chunking import chunks_by_weight
from datagen_formats.errors import DatagenError
from datagen_formats.jsonl import batch_lines, row_lines
from datagen_formats.schemas import column
from datagen_formats.shards import BATCH_BYTES
from datagen_formats.tables import COLUMNAR, block_lengths, read_batches, read_rows, read_schema

Row = dict[str, Any]

_SPLIT = column("split", pa.string(), "The split that the row came from.")


@dataclass
class ConversionCounts:
    rows: int = 0
    ambiguous: int = 0
    skipped: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class InputFile:
    """A shard or a table file, with the columns `names`. Its `counts` grow as it is read."""

    path: Path
    names: Sequence[str]
    converter: Converter
    skip_invalid: bool
    place: str
    """How an error names the input."""
    first_row: int = 0
    label: str | None = None
    """The value of an added `split` column."""
    counts: ConversionCounts = field(default_factory=ConversionCounts)

    def schema(self) -> pa.Schema:
        fields = {item.name: item for item in (*self._unchanged_fields(), *self.converter.writes)}
        ordered = [fields[name] for name in self.converter.order(self.names) if name in fields]
        return pa.schema([*ordered, *[_SPLIT] * bool(self.label)])

    def batches(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """The converted rows. `schema` is this file's or, among shards, that of any of them."""
        written = [item.name for item in self.converter.writes]
        passing = pa.schema(item for item in schema if item.name not in written and not (self.label and item == _SPLIT))
        for block, change in self._converted_blocks():
            batch = self._to_arrow(block, passing) if isinstance(block, list) else block
            arrays = {name: batch[name] for name in passing.names} | dict(zip(written, change.arrays, strict=True))
            if self.label:
                arrays["split"] = pa.repeat(self.label, len(block))
            batch = pa.RecordBatch.from_arrays([arrays[name] for name in schema.names], schema=schema)
            yield batch.filter([at not in change.refused for at in range(len(block))]) if change.refused else batch

    def lines(self) -> Iterator[bytes]:
        """The converted rows as JSONL. Rows from text never pass through Arrow, which would give them one shape."""
        if self.path.suffix.lower() in COLUMNAR:
            yield from map(batch_lines, self.batches(self.schema()))
            return
        for rows, change in self._converted_blocks():
            new: Iterable[Row] = itertools.repeat({})
            if change.arrays:
                batch = pa.RecordBatch.from_arrays(change.arrays, schema=pa.schema(self.converter.writes))
                new = map(json.loads, batch_lines(batch).splitlines())
            pairs = (pair for at, pair in enumerate(zip(rows, new, strict=False)) if at not in change.refused)
            yield row_lines(self._merged(*pair) for pair in pairs)

    def _merged(self, old: Row, new: Row) -> Row:
        names = (name for name in self.converter.order(list(old)) if name in old or new[name] is not None)
        return {name: new[name] if name in new else old[name] for name in names}

    def _converted_blocks(self) -> Iterator[tuple[Any, ConvertedColumns]]:
        """Yield each block, which is an Arrow batch or a list of dicts, with the converter's result for it."""
        start, reads = self.first_row, self.converter.reads
        columnar = self.path.suffix.lower() in COLUMNAR
        for block in read_batches(self.path) if columnar else _blocks(read_rows(self.path)):
            if isinstance(block, list):
                columns = {name: [row.get(name) for row in block] for name in reads}
            else:
                columns = {name: block[name] if name in block.schema.names else pa.nulls(len(block)) for name in reads}
            change = self.converter.apply(columns)
            if change.refused and not self.skip_invalid:
                at = min(change.refused)
                refusal = change.refused[at].at(f"{self.place}, row {start + at}")
                raise DatagenError(f"{refusal}; fix it, or leave such rows out with --skip-invalid")
            self.counts.rows += len(block) - len(change.refused)
            self.counts.ambiguous += change.ambiguous
            self.counts.skipped.update(refusal.code for refusal in change.refused.values())
            start += len(block)
            yield block, change

    def _unchanged_fields(self) -> Sequence[pa.Field]:
        """The Arrow fields of the columns that the converter does not remove."""
        names = [name for name in self.names if name not in self.converter.drops]
        try:
            return list(next(read_batches(self.path, names)).schema) if names else []
        except DatagenError as error:
            # Text was read once already for its names, so all that can be wrong with it is the mix of types.
            raise (
                error if self.path.suffix.lower() in COLUMNAR else self._mixed_types_error(error.__context__)
            ) from None

    def _to_arrow(self, rows: list[Row], schema: pa.Schema) -> pa.RecordBatch:
        try:
            return pa.RecordBatch.from_pylist(rows, schema=schema)
        except (pa.ArrowException, OverflowError, UnicodeError) as error:
            raise self._mixed_types_error(error) from None

    def _mixed_types_error(self, cause: BaseException | None) -> DatagenError:
        return DatagenError(f"{self.place} has values that fit no Arrow column ({cause}); fix them, or write .jsonl")


def column_names(path: Path, most_rows: int | None) -> list[str]:
    """The names of a table's columns. In a text file a column may first appear in any row, so up to `most_rows` are
    read.
    """
    if path.suffix.lower() in COLUMNAR:
        return list(read_schema(path).names) if any(block_lengths(path)) else []
    return list(dict.fromkeys(name for row in itertools.islice(read_rows(path), most_rows) for name in row))


def _blocks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    # Pickling is the quickest way to weigh nested values.
    return chunks_by_weight(rows, lambda row: len(pickle.dumps(row)), BATCH_BYTES)
