"""Single table files, read as a stream: Arrow, Parquet, JSONL, JSON and CSV."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from datagen_formats.chunking import chunks
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.shards import BATCH_BYTES, bounded
from datagen_formats.text_tables import READERS

COLUMNAR = (".arrow", ".parquet")
READABLE = (*COLUMNAR, *READERS)
WRITABLE = (*COLUMNAR, ".jsonl")

_TEXT_BATCH_ROWS = 1024


def read_rows(path: Path, columns: Sequence[str] | None = None) -> Iterator[dict[str, Any]]:
    """Read each row as a dict. Those of `columns` that the file lacks are left out."""
    if _suffix(path) in COLUMNAR:
        for batch in read_batches(path, columns):
            yield from batch.to_pylist()
    else:
        for row in READERS[_suffix(path)](path):
            yield row if columns is None else {name: row[name] for name in columns if name in row}


def read_batches(path: Path, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
    """Read batches that all have one schema. Those of `columns` that the file lacks are left out."""
    read = {".arrow": _arrow_batches, ".parquet": _parquet_batches}.get(_suffix(path), _text_batches)
    with table_errors(path):
        for batch in read(path, columns):
            yield from bounded(batch)


def schema_and_length(path: Path) -> tuple[pa.Schema, int]:
    """The schema and the number of rows of an Arrow or Parquet file, found by reading one column at most."""
    with table_errors(path), pa.OSFile(str(path)) as file:
        if _suffix(path) == ".parquet":
            from pyarrow import parquet

            return (table := parquet.ParquetFile(file)).schema_arrow, table.metadata.num_rows
        schema = (pa.ipc.open_stream if is_arrow_stream(file) else pa.ipc.open_file)(file).schema
    return schema, sum(batch.num_rows for batch in read_batches(path, schema.names[:1]))


@contextmanager
def table_errors(path: Path) -> Iterator[None]:
    """Turn the errors that Arrow raises for a damaged file into one that names the file."""
    try:
        yield
    except (pa.ArrowException, OSError, OverflowError, UnicodeError) as error:
        raise DatagenError(f"{path} cannot be read as a table ({error}); restore or remake it") from None


def is_arrow_stream(file: pa.OSFile) -> bool:
    """Whether the file has Arrow's stream format, which has no index. `datasets.save_to_disk` writes that format."""
    magic: bytes = file.read_at(6, 0)
    file.seek(0)
    return magic != b"ARROW1"


def _suffix(path: Path) -> str:
    """The file's ending in lower case. It is an error if there is no such file, or if it is no table."""
    if not path.is_file():
        raise UsageError(f"{path} is not a file; check the path")
    if path.suffix.lower() not in READABLE:
        raise UsageError(f"{path} is not a table; give a file that ends in {', '.join(READABLE)}")
    return path.suffix.lower()


def _present(columns: Sequence[str] | None, names: list[str]) -> list[str]:
    return names if columns is None else [name for name in columns if name in names]


def _arrow_batches(path: Path, columns: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(path)) as file:
        if is_arrow_stream(file):
            stream = pa.ipc.open_stream(file)
            yield from (batch.select(_present(columns, stream.schema.names)) for batch in stream)
            return
        names = pa.ipc.open_file(file).schema.names
        wanted = _present(columns, names)
        options = pa.ipc.IpcReadOptions(included_fields=list(map(names.index, wanted)), use_threads=False)
        reader = pa.ipc.open_file(file, options=options)
        yield from (reader.get_batch(index).select(wanted) for index in range(reader.num_record_batches))


def _parquet_batches(path: Path, columns: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
    from pyarrow import parquet

    with parquet.ParquetFile(path, buffer_size=BATCH_BYTES, pre_buffer=False) as file:
        wanted = _present(columns, file.schema_arrow.names)
        for index in range(file.num_row_groups):
            group = file.metadata.row_group(index)
            rows = min(8192, max(1, group.num_rows * BATCH_BYTES // max(1, group.total_byte_size)))
            yield from file.iter_batches(rows, row_groups=[index], columns=wanted, use_threads=False)


def _text_batches(path: Path, columns: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
    # A column may be absent or null until the last line, so the schema takes a pass of its own.
    schemas = [pa.schema(pa.infer_type(chunk)) for chunk in chunks(read_rows(path, columns), _TEXT_BATCH_ROWS)]
    if schemas:
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        for chunk in chunks(read_rows(path, columns), _TEXT_BATCH_ROWS):
            yield pa.RecordBatch.from_pylist(chunk, schema=schema)
