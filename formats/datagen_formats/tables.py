"""Single table files, read as a stream: Arrow, Parquet, JSONL, JSON and CSV."""

from collections.abc import Iterable, Iterator, Sequence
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


def read_batches(
    path: Path, columns: Sequence[str] | None = None, blocks: Sequence[int] | None = None
) -> Iterator[pa.RecordBatch]:
    """Read batches that all have one schema. Those of `columns` that the file lacks are left out.

    With `blocks`, only the blocks of those numbers are read; see `block_lengths`.
    """
    read = {".arrow": _arrow_batches, ".parquet": _parquet_batches}.get(_suffix(path))
    with table_errors(path):
        for batch in read(path, columns, blocks) if read else _text_batches(path, columns):
            yield from bounded(batch)


def block_lengths(path: Path) -> Iterator[int]:
    """The number of rows in each block of a columnar file. A block is a Parquet row group or an Arrow record batch."""
    with table_errors(path):
        if _suffix(path) == ".parquet":
            metadata = _open_parquet(path).metadata
            yield from (metadata.row_group(index).num_rows for index in range(metadata.num_row_groups))
        else:
            # An Arrow file's index lacks the lengths, and reading one column is the cheapest way to learn them.
            yield from (batch.num_rows for batch in _arrow_batches(path, read_schema(path).names[:1], None))


def read_schema(path: Path) -> pa.Schema:
    """The schema of an Arrow or Parquet file."""
    with table_errors(path), pa.OSFile(str(path)) as file:
        return _open_parquet(path).schema_arrow if _suffix(path) == ".parquet" else _open_arrow(file).schema


@contextmanager
def table_errors(path: Path) -> Iterator[None]:
    """Turn the errors that Arrow raises for a damaged file into one that names the file."""
    try:
        yield
    except (pa.ArrowException, OSError, OverflowError, UnicodeError) as error:
        raise DatagenError(f"{path} cannot be read as a table ({error}); restore or remake it") from None


def _suffix(path: Path) -> str:
    """The file's ending in lower case. It is an error if there is no such file, or if it is no table."""
    if not path.is_file():
        raise UsageError(f"{path} is not a file; check the path")
    if path.suffix.lower() not in READABLE:
        raise UsageError(f"{path} is not a table; give a file that ends in {', '.join(READABLE)}")
    return path.suffix.lower()


def _present(columns: Sequence[str] | None, names: list[str]) -> list[str]:
    return names if columns is None else [name for name in columns if name in names]


def _open_arrow(file: pa.OSFile, options: pa.ipc.IpcReadOptions | None = None) -> Any:
    # `datasets.save_to_disk` gives the same ending to Arrow's stream format, which has no index.
    is_stream = file.read_at(6, 0) != b"ARROW1"
    file.seek(0)
    return (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(file, options=options)


def _open_parquet(path: Path) -> Any:
    from pyarrow import parquet

    return parquet.ParquetFile(path, buffer_size=BATCH_BYTES, pre_buffer=False)


def _arrow_batches(path: Path, columns: Sequence[str] | None, blocks: Sequence[int] | None) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(path)) as file:
        names = _open_arrow(file).schema.names
        wanted = _present(columns, names)
        reader = _open_arrow(
            file, pa.ipc.IpcReadOptions(included_fields=list(map(names.index, wanted)), use_threads=False)
        )
        if isinstance(reader, pa.RecordBatchFileReader):
            batches: Iterable[pa.RecordBatch] = map(
                reader.get_batch, range(reader.num_record_batches) if blocks is None else blocks
            )
        else:
            batches = (batch for index, batch in enumerate(reader) if blocks is None or index in blocks)
        yield from (batch.select(wanted) for batch in batches)


def _parquet_batches(
    path: Path, columns: Sequence[str] | None, blocks: Sequence[int] | None
) -> Iterator[pa.RecordBatch]:
    with _open_parquet(path) as file:
        wanted = _present(columns, file.schema_arrow.names)
        for index in range(file.num_row_groups) if blocks is None else blocks:
            group = file.metadata.row_group(index)
            # Whoever chooses blocks wants only a few rows of each.
            most = 8192 if blocks is None else 1024
            rows = min(most, max(1, group.num_rows * BATCH_BYTES // max(1, group.total_byte_size)))
            yield from file.iter_batches(rows, row_groups=[index], columns=wanted, use_threads=False)


def _text_batches(path: Path, columns: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
    # A column may be absent or null until the last line, so the schema takes a pass of its own.
    schemas = [pa.schema(pa.infer_type(chunk)) for chunk in chunks(read_rows(path, columns), _TEXT_BATCH_ROWS)]
    if schemas:
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        for chunk in chunks(read_rows(path, columns), _TEXT_BATCH_ROWS):
            yield pa.RecordBatch.from_pylist(chunk, schema=schema)
