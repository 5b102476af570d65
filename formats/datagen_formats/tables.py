"""Single table files, read as a stream: Arrow, Parquet, JSONL, JSON and CSV."""

from collections.abc import Iterator, Sequence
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
    """Each row as a dict. Of `columns`, those that the file lacks are left out."""
    if _suffix(path) in COLUMNAR:
        for batch in read_batches(path, columns):
            yield from batch.to_pylist()
    else:
        for row in READERS[_suffix(path)](path):
            yield row if columns is None else {name: row[name] for name in columns if name in row}


def read_batches(path: Path, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
    """Batches of one schema. Of `columns`, those that the file lacks are left out."""
    read = {".arrow": _arrow_batches, ".parquet": _parquet_batches}.get(_suffix(path), _text_batches)
    try:
        for batch in read(path, columns):
            yield from bounded(batch)
    except (pa.ArrowException, OSError, OverflowError, UnicodeError) as error:
        raise DatagenError(f"{path} cannot be read as a table ({error}); restore or remake it") from None


def _suffix(path: Path) -> str:
    if not path.is_file():
        raise UsageError(f"{path} is not a file; check the path")
    if path.suffix.lower() not in READABLE:
        raise UsageError(f"{path} is not a table; give a file that ends in {', '.join(READABLE)}")
    return path.suffix.lower()


def _present(columns: Sequence[str] | None, names: list[str]) -> list[str]:
    return names if columns is None else [name for name in columns if name in names]


def _arrow_batches(path: Path, columns: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(path)) as file:
        # `datasets.save_to_disk` gives the same ending to Arrow's stream format.
        if file.read_at(6, 0) != b"ARROW1":
            file.seek(0)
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
