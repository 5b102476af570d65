"""A hash table from 64-bit keys to numbers.

A slot is in use if its era is the current one, so a new era empties the table at no cost.
"""

import numpy as np
from numpy.typing import NDArray

from datagen_formats.kernel import Records, helper, int64, kernel

SLOT = np.dtype([("key", np.uint64), ("value", np.int32), ("generation", np.int32)])


def new_table(keys: int) -> Records:
    """Room for that many keys. Eras count from 1."""
    return np.zeros(1 << (keys * 3 // 2 + 1).bit_length(), SLOT)


@helper
def find_slot(table: Records, generation: int, key: np.uint64) -> int:
    """The slot that holds the key, or else the free one that should."""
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
    for slot in table:
        if slot.generation == generation:
            set_slot(larger, find_slot(larger, generation, slot.key), generation, slot.key, slot.value)


class KeySet:
    """The keys seen so far, up to a number that is known beforehand, in 24 to 48 bytes each."""

    def __init__(self, most: int) -> None:
        self._table = new_table(most)

    def add(self, keys: NDArray[np.uint64], wanted: NDArray[np.bool_], most: int) -> NDArray[np.bool_]:
        """Add the wanted keys in order until `most` were new. For each key looked at, tell if it was a repeat."""
        repeated = np.zeros(len(keys), np.bool_)
        return repeated[: _add(self._table, keys, wanted, most, repeated)]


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
