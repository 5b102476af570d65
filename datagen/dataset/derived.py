"""What `mix` and `filter` share as they copy the rows of finished datasets into a new one."""

from collections.abc import Mapping, Sequence

import polars as pl
import pyarrow as pa

from datagen_formats.reader import Dataset
from datagen_formats.tables import read_schema


def schema_of(dataset: Dataset, config: str) -> pa.Schema:
    """The schema of a config that has rows."""
    return read_schema(dataset.file(dataset.shards(config)[0]))


def row_key(names: Sequence[str]) -> pl.Expr:
    """A hash of the columns that identify a row. It is the same for one trace in every config of its dataset."""
    return pl.struct(name for name in ("id", "sample") if name in names).hash().alias("key")


def keys_of(batch: pa.RecordBatch) -> pl.Series:
    names = [name for name in ("id", "sample") if name in batch.schema.names]
    return pl.DataFrame(batch.select(names)).select(row_key(names)).to_series()


def conformed(batch: pa.RecordBatch, schema: pa.Schema, new: Mapping[str, pa.Array]) -> pa.RecordBatch:
    """Give the batch this schema. Each column comes from `new`, or else from the batch, and is otherwise null."""
    columns = dict(zip(batch.schema.names, batch.columns, strict=True)) | dict(new)
    arrays = [columns.get(field.name, pa.nulls(len(batch))).cast(field.type) for field in schema]
    return pa.record_batch(arrays, schema=schema)
