"""A hash table from 64-bit keys to whole numbers, for use in kernels. It uses linear probing and never grows itself.

Each slot records the *generation* in which it was written, and counts as free in any other generation. So the table is
emptied at no cost by starting a new generation.
"""

import numpy as np
from numpy.typing import NDArray

from datagen_formats.kernel import Records, helper, int64, kernel

SLOT = np.dtype([("key", np.uint64), ("value", np.int32), ("generation", np.int32)])


def new_table(keys: int) -> Records:
    """Allocate a table for this many keys. Generations must count from 1."""
    return np.zeros(1 << (keys * 3 // 2 + 1).bit_length(), SLOT)


@helper
def find_slot(table: Records, generation: int, key: np.uint64) -> int:
    """Return the slot that holds the key, or else the free slot in which it belongs."""
    mask = len(table) - 1
    slot = int64(key) & mask
    while table[slot].generation == generation and table[slot].key != key:
        slot = (slot + 1) & mask
    return slot


@helper
def set_slot(table: Records, slot: int, generation: int, key: np.uint64, value: int) -> None:
    table[slot].key, table[slot].value, table[slot].generation = key, value, generation


@kernel
def rehash(table: Records, larger: Records, generation: int) -> None:
    """Copy the entries of this generation into a larger table."""
    for slot in table:
        if slot.generation == generation:
            set_slot(larger, find_slot(larger, generation, slot.key), generation, slot.key, slot.value)


class KeySet:
    """A set of 64-bit keys, which takes 24 to 48 bytes for each key. It grows if it gets more than `expected` keys."""

    def __init__(self, expected: int) -> None:
        self._table, self._keys = new_table(expected), 0

    def add(self, keys: NDArray[np.uint64], wanted: NDArray[np.bool_], most: int) -> NDArray[np.bool_]:
        """Add the keys marked in `wanted`, in order, and stop when `most` new ones have been added.

        Return, for each key up to that point, whether it was already in the set.
        """
        if 3 * (needed := self._keys + min(most, len(keys))) > 2 * len(self._table):
            self._table, smaller = new_table(needed), self._table
            rehash(smaller, self._table, 1)
        repeated = np.zeros(len(keys), np.bool_)
        repeated = repeated[: _add(self._table, keys, wanted, most, repeated)]
        self._keys += int(np.count_nonzero(wanted[: len(repeated)] & ~repeated))
        return repeated


@kernel
def _add(
    table: Records, keys: NDArray[np.uint64], wanted: NDArray[np.bool_], most: int, repeated: NDArray[np.bool_]
) -> int:
    generation = int64(1)
    for row in range(len(keys)):
        if most == 0:
            return row
        slot = find_slot(table, generation, keys[row])
        repeated[row] = table[slot].generation == generation
        if wanted[row] and not repeated[row]:
            set_slot(table, slot, generation, keys[row], row)
            most -= 1
    return len(keys)
