"""Rows of unequal length in one array. This is Arrow's own layout, so kernels read and write columns in place."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from datagen_formats.kernel import Ints, view


class Ragged(NamedTuple):
    """Rows of bytes, numbers or records, stored one after another in `data`."""

    data: NDArray[Any]
    offsets: Ints
    """Row `i` is `data[offsets[i] : offsets[i + 1]]`."""

    @staticmethod
    def empty(rows: int, room: int, dtype: DTypeLike = np.int8) -> "Ragged":
        """Allocate `rows` empty rows, with space for `room` items in all, for a kernel to fill."""
        return Ragged(np.empty(room, dtype), np.zeros(rows + 1, np.int32))

    @staticmethod
    def of(rows: Sequence[bytes]) -> "Ragged":
        return Ragged(np.frombuffer(bytearray().join(rows), np.int8), offsets_of([len(row) for row in rows]))

    @staticmethod
    def of_texts(texts: Iterable[str]) -> "Ragged":
        return Ragged.of([text.encode(errors="replace") for text in texts])

    @staticmethod
    def repeated(text: str, rows: int) -> "Ragged":
        data = bytearray(text.encode())
        return Ragged(np.frombuffer(data * rows, np.int8), np.arange(rows + 1, dtype=np.int32) * len(data))

    @staticmethod
    def of_arrow(strings: pa.Array) -> "Ragged":
        """View an Arrow array of strings as rows of bytes. A null becomes an empty row."""
        strings = strings if strings.type == pa.string() else strings.cast(pa.string())
        _, offsets, data = (strings.fill_null("") if strings.null_count else strings).buffers()
        first = 0 if strings.null_count else strings.offset
        ends = np.frombuffer(offsets, np.int32)[first : first + len(strings) + 1]
        # A read-only array is another type to numba, and would compile every kernel a second time.
        return Ragged(np.require(np.frombuffer(data or b"", np.int8), None, "W"), np.require(ends, None, "W"))

    @staticmethod
    def of_arrow_lists(lists: pa.Array) -> "Ragged":
        """Copy an Arrow array of lists of whole numbers. An array of any other type gives empty rows."""
        if not (pa.types.is_list(lists.type) and pa.types.is_integer(lists.type.value_type)):
            return Ragged.empty(len(lists), 0, np.int32)
        return Ragged(numbers_in(lists.values).astype(np.int32), numbers_in(lists.offsets).copy())

    @staticmethod
    def joined(pieces: Sequence["Ragged"]) -> "Ragged":
        data = np.concatenate([piece.data[piece.offsets[0] : piece.offsets[-1]] for piece in pieces])
        return Ragged(data, offsets_of(np.concatenate([piece.lengths for piece in pieces])))

    @property
    def rows(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def row(self, index: int) -> NDArray[Any]:
        return self.data[self.offsets[index] : self.offsets[index + 1]]

    def text(self, index: int) -> str:
        return text_of(self.row(index))

    def between(self, start: int, stop: int | None = None) -> "Ragged":
        """Return the rows from `start` up to `stop`, without copying them."""
        return Ragged(self.data, self.offsets[start : None if stop is None else stop + 1])

    def where(self, wanted: NDArray[np.bool_]) -> "Ragged":
        """Return a compact copy of the rows that are marked in `wanted`."""
        data, lengths = self.data[self.offsets[0] : self.offsets[-1]], self.lengths
        # numpy copies plain words several times faster than records of the same size.
        items = data.view(np.uint64) if data.dtype.names and data.itemsize == 8 else data
        return Ragged(items[np.repeat(wanted, lengths)].view(data.dtype), offsets_of(lengths[wanted]))

    def take(self, rows: NDArray[Any]) -> "Ragged":
        """Return a compact copy of the rows with these indexes, in that order. An index may repeat."""
        if np.all(rows[1:] > rows[:-1]):
            # A mask is much quicker than an index for each item.
            return self.where(np.bincount(rows, minlength=self.rows) > 0)
        lengths = self.lengths[rows]
        offsets = offsets_of(lengths)
        shifts = np.repeat(self.offsets[rows] - offsets[:-1], lengths)
        return Ragged(self.data[shifts + np.arange(offsets[-1], dtype=np.int32)], offsets)

    def count_in_rows(self, marked: NDArray[np.bool_]) -> Ints:
        """Count the marked items of each row. `marked` has one entry for each item, from the first row's on."""
        counts: Ints = np.diff(np.flatnonzero(marked).searchsorted(self.offsets - self.offsets[0])).astype(np.int32)
        return counts

    def strings(self) -> pa.Array:
        """View rows of bytes as an Arrow array of strings."""
        data = self.data[: self.offsets[-1]]
        return pa.Array.from_buffers(pa.string(), self.rows, [None, pa.py_buffer(self.offsets), pa.py_buffer(data)])

    def lists(self, items: pa.Array) -> pa.Array:
        """Cut `items` into an Arrow array of lists that have the same lengths as these rows."""
        return pa.ListArray.from_arrays(numbers(self.offsets - self.offsets[0]), items)


@view
def row_of(ragged: Ragged, index: int) -> NDArray[Any]:
    """Return one row inside a kernel, where the methods of `Ragged` cannot be called."""
    return ragged.data[ragged.offsets[index] : ragged.offsets[index + 1]]


def offsets_of(lengths: Sequence[int] | Ints) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    if offsets[-1] > np.iinfo(np.int32).max:
        raise OverflowError("2 GiB of rows must be cut into batches")
    return offsets.astype(np.int32)


def text_of(data: NDArray[Any]) -> str:
    return data.tobytes().decode(errors="replace")


def numbers(values: NDArray[Any]) -> pa.Array:
    """Turn a numpy array into an Arrow array. `pa.array` would spend a third of a second importing pandas."""
    is_bool = values.dtype == np.bool_
    buffer = pa.py_buffer(np.packbits(values, bitorder="little") if is_bool else np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def numbers_in(array: pa.Array) -> NDArray[Any]:
    """Turn an Arrow array of whole numbers into a numpy array. A null becomes -1."""
    array = array.cast(pa.int64()).fill_null(-1) if array.null_count else array
    return np.frombuffer(array.buffers()[1] or b"", str(array.type))[array.offset : array.offset + len(array)]
