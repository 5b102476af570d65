"""Puts any number of rows into a new order, in a fixed amount of memory.

The new order is cut into *buckets* of neighbouring positions. A first pass writes the rows of each bucket to a scratch
file, piece by piece. A second pass reads one bucket at a time, and sorts it in memory.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from datagen_formats.chunking import chunks_by_weight

BUCKET_BYTES = 32 << 20
POSITION = pa.field("position in the mix", pa.int64())


def bucket_starts(row_bytes: NDArray[np.int64]) -> NDArray[np.intp]:
    """Return the first position of each bucket, given the size of the row at each position."""
    return np.flatnonzero(np.diff(np.cumsum(row_bytes) // BUCKET_BYTES, prepend=-1))


def reordered(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, starts: NDArray[np.intp], scratch: Path
) -> Iterator[pa.RecordBatch]:
    """Yield the rows by their `POSITION` column, which is removed. Rows with one position keep their order."""
    pieces_of_bucket: dict[int, list[int]] = defaultdict(list)
    with TemporaryFile(dir=scratch) as file:
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_file(file, schema.append(POSITION), options=options) as writer:
            for chunk in chunks_by_weight(batches, lambda batch: batch.nbytes, BUCKET_BYTES):
                rows = pa.concat_batches(chunk).sort_by(POSITION.name)
                cuts = [*np.searchsorted(rows[POSITION.name].to_numpy(), starts), len(rows)]
                for bucket, (first, end) in enumerate(pairwise(cuts)):
                    if first < end:
                        pieces_of_bucket[bucket].append(writer.stats.num_record_batches)
                        writer.write_batch(rows[first:end])
        reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
        for _, pieces in sorted(pieces_of_bucket.items()):
            rows = pa.concat_batches(map(reader.get_batch, pieces))
            yield rows.sort_by(POSITION.name).drop_columns(POSITION.name)
