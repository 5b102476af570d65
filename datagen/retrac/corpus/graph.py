"""Names and lists of numbers in flat files, which open at once and which processes share through memory maps."""

import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

Numbers = NDArray[np.int32]

# Sorting takes 30 bytes a value, and Wikipedia has hundreds of millions of links.
_VALUES_PER_PASS = 1 << 23


@dataclass(frozen=True)
class Adjacency:
    """A sorted list of numbers for each number, in compressed sparse rows."""

    offsets: NDArray[np.int64]
    values: Numbers

    @classmethod
    def of_sizes(cls, sizes: NDArray[Any], values: Numbers) -> Self:
        return cls(_offsets(sizes), values)

    @classmethod
    def load(cls, stem: Path) -> Self:
        return cls(_load(stem, "offsets"), _load(stem, "values"))

    def save(self, stem: Path) -> None:
        _save(stem, offsets=self.offsets, values=self.values)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, number: int) -> Numbers:
        return self.values[self.offsets[number] : self.offsets[number + 1]]

    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def reversed(self, count: int) -> Self:
        """For each of `count` values, the numbers whose lists hold it."""
        sizes, sources, done = np.zeros(count, np.int64), np.empty_like(self.values), 0
        step = max(1, count * _VALUES_PER_PASS // max(1, len(self.values)))
        for low in range(0, count, step):
            places = np.flatnonzero((low <= self.values) & (self.values < low + step))
            pairs = np.sort(self.values[places].astype(np.int64) << 32 | self.offsets.searchsorted(places, "right") - 1)
            sizes += np.bincount(pairs >> 32, minlength=count)
            sources[done : done + len(pairs)], done = pairs.astype(np.int32), done + len(pairs)
        return self.of_sizes(sizes, sources)


class Names:
    """Numbered names. `find` goes back from a name, or from an alias of it, to its number."""

    def __init__(self, stem: Path) -> None:
        self._text, self._offsets = _load(stem, "text").data, _load(stem, "offsets")
        self._keys, self._numbers = _load(stem, "keys"), _load(stem, "numbers")

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, number: int) -> str:
        return str(self._text[self._offsets[number] : self._offsets[number + 1]], "utf-8")

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))

    def find(self, name: str) -> int | None:
        """An exact match wins over one that differs in letter case, character width or spacing."""
        for key in (_key(name), _loose_key(name)):
            place = self._keys.searchsorted(np.uint64(key))
            if self._keys[place] == key:
                return int(self._numbers[place])
        return None

    def find_all(self, names: Sequence[str]) -> Numbers:
        """The number of each link's target, or -1.

        Only the first letter's case and `_` for a space may differ, since `Acid` and `ACID` are two articles.
        """
        numbers = self._look_up([_key(name) for name in names])
        missed = np.flatnonzero(numbers < 0)
        written = (names[place].replace("_", " ") for place in missed.tolist())
        numbers[missed] = self._look_up([_key(name[:1].upper() + name[1:]) for name in written])
        return numbers

    def _look_up(self, keys: list[int]) -> Numbers:
        wanted = np.array(keys, np.uint64)
        places = self._keys.searchsorted(wanted)
        return np.where(self._keys[places] == wanted, self._numbers[places], np.int32(-1))


class NamesWriter:
    """Writes the files of `Names`. Where two entries collide, a name wins over an alias, and then the lower number."""

    def __init__(self) -> None:
        self.count = 0
        self._text = bytearray()
        self._sizes = [np.zeros(0, np.int32)]
        self._names, self._aliases = _Entries(), _Entries()

    def add(self, names: Sequence[str]) -> None:
        encoded = [name.encode() for name in names]
        self._text += b"".join(encoded)
        self._sizes.append(np.array([len(name) for name in encoded], np.int32))
        self._names.add(names, np.arange(self.count, self.count + len(names)), loose=True)
        self.count += len(names)

    def add_aliases(self, aliases: Sequence[str], numbers: NDArray[Any], loose: bool = True) -> None:
        """Add other names for these numbers. With `loose` off, an alias is found only in its own letter case."""
        self._aliases.add(aliases, numbers, loose)

    def save(self, stem: Path) -> None:
        """Write the files. The writer frees its memory on the way, and cannot be used afterwards."""
        _save(stem, text=np.frombuffer(self._text, np.uint8), offsets=_offsets(np.concatenate(self._sizes)))
        # The greatest key closes the table, so that a search never runs off its end.
        keys = np.concatenate([self._names.keys, self._aliases.keys, array("Q", [2**64 - 1])])
        numbers = np.concatenate([self._names.numbers, self._aliases.numbers, array("i", [-1])])
        del self._text, self._names, self._aliases
        # A search finds the first of equal keys.
        _save(stem, numbers=numbers[keys.argsort(kind="stable")])
        keys.sort()
        _save(stem, keys=keys)


class _Entries:
    def __init__(self) -> None:
        self.keys, self.numbers = array("Q"), array("i")

    def add(self, names: Sequence[str], numbers: NDArray[Any], loose: bool) -> None:
        for key in (_key, _loose_key) if loose else (_key,):
            self.keys.extend(map(key, names))
            self.numbers.extend(numbers.tolist())


def _key(name: str) -> int:
    return xxh3_64_intdigest(name.encode("utf-8", "surrogatepass"))


def _loose_key(name: str) -> int:
    # No title begins with a line break. Another seed would not do, as xxh3 then gives "cas" the key of "cat".
    return _key("\n" + " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").casefold().split()))


def _offsets(sizes: NDArray[Any]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def _save(stem: Path, **arrays: NDArray[Any]) -> None:
    for name, values in arrays.items():
        np.save(f"{stem}.{name}.npy", values)


def _load(stem: Path, name: str) -> NDArray[Any]:
    # A plain view of the map slices ten times as fast as `np.memmap` does.
    return np.asarray(np.load(f"{stem}.{name}.npy", mmap_mode="r"))
