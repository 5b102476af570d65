"""Hashes and random numbers for kernels. Problem ids and splits depend on them, so they are part of the data format."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from datagen_formats.kernel import Bytes, helper, int64, public_helper, word_at

Random = NDArray[np.uint64]
"""The state of a SplitMix64 random number generator, as an array of one number."""

_STEP = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def seed_of(*parts: object) -> np.uint64:
    """Derive a seed from any values. Different values give unrelated seeds."""
    return np.uint64(int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8]))


@helper
def mix(key: np.uint64, value: int | np.uint64) -> np.uint64:
    """Mix a number into a hash, and return the new hash."""
    bits = (key ^ np.uint64(value)) + _STEP
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def hash_bytes(key: np.uint64, data: Bytes) -> np.uint64:
    """Mix an array of bytes into a hash, eight bytes at a time, and return the new hash."""
    if len(data) < 8:
        word = np.uint64(len(data))
        for byte in data:
            word = word << np.uint64(8) | np.uint64(np.uint8(byte))
        return mix(key, word)
    for at in range(0, len(data) - 8, 8):
        key = mix(key, word_at(data, at))
    return mix(key + np.uint64(len(data)), word_at(data, len(data) - 8))


@public_helper
def below(random: Random, count: int) -> int:
    """Draw a whole number from 0 to `count - 1`. `random` is the generator that a puzzle's `sample` is given."""
    random[0] += _STEP
    return int64((mix(random[0], 0) >> _HALF) * np.uint64(count) >> _HALF)


@helper
def uniform(random: Random) -> float:
    """Draw a number that lies strictly between 0 and 1."""
    return (below(random, 2**32) + 0.5) / 2**32
