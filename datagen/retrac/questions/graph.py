"""A corpus's entities and facts, opened for questions to be made and proved."""

import os
import re
import tempfile
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from xxhash import xxh3_64

from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.graph import Names
from datagen.retrac.corpus.relations import RelationTable
from datagen.runtime.terminal import log
from datagen_formats.articles import without_qualifier
from datagen_formats.files import cache_home

# Raise this whenever the same corpus and table would give other facts.
_VERSION = 3
UNKNOWN = -1
CACHED_ENTITIES = 1 << 15
_CACHED_ARTICLES = 8192
_QUALIFIER = re.compile(r" \((?:[Tt]he )?((?:[^()]* )?([a-z]+))\)")
_PROPER_ADJECTIVE = re.compile(r"\w+(?:ian|can|ish|ese|nch|ern)\b|Latin|Celtic|Brit|Euro|Afro|Chicago|Detroit|.+[A-Z]")


class Edges:
    """An entity's facts in one relation and direction. A hub has thousands, so they are read only when needed."""

    def __init__(self, rows: NDArray[Any]) -> None:
        self._rows = rows

    @cached_property
    def sure(self) -> dict[int, int]:
        """The other entity or the quantity, with the place of that fact in its subject's infobox."""
        others, places = self._rows["other"].tolist(), self._rows["fact"].tolist()
        return dict(compress(zip(others, places, strict=True), self._rows["sure"].tolist()))

    @cached_property
    def possible(self) -> set[int]:
        return set(self._rows["other"].tolist())


class FactGraph:
    """Entities are numbered as the corpus's articles are, and the values that have no page come after them."""

    def __init__(self, corpus: Corpus, table: RelationTable, folder: Path) -> None:
        self.corpus, self.table, self._pages = corpus, table, len(corpus)
        self._pageless = Names(folder / "pageless")
        self._edges, self._offsets, self._bits, self._kinds, self._usable, self._namesakes, self._quantities = (
            np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))
            for name in ("edges", "offsets", "bits", "kinds", "usable", "namesakes", "quantities")
        )
        self.frequencies = dict(zip(table.relations, np.load(folder / "frequencies.npy").tolist(), strict=True))
        self._kind_names, self._relation_names = ["", *table.kinds], [*table.relations, "mentions"]
        self._relation_numbers = {name: number for number, name in enumerate(table.relations)}
        self._no_edges = Edges(self._edges[:0])
        self.article = lru_cache(_CACHED_ARTICLES)(corpus.article)
        self.all_edges = lru_cache(CACHED_ENTITIES)(self._read_edges)
        self._shown_on = lru_cache(CACHED_ENTITIES)(self._find_shown)
        self.find = lru_cache(CACHED_ENTITIES)(self._find)
        self.kinds_within = cache(lambda kind: [table.is_a(each, kind) for each in self._kind_names])
        self.kinds_overlapping = cache(lambda kind: [table.may_overlap(each, kind) for each in self._kind_names])
        self.quantities = cache(self._list_quantities)
        self.kind_numbers = self._kinds.data

    def __reduce__(self) -> tuple[Any, ...]:
        return open_graph, (self.corpus, self.table)

    def __len__(self) -> int:
        return len(self._kinds)

    @property
    def has_quantities(self) -> bool:
        return len(self._quantities) > 0

    def has_page(self, entity: int) -> bool:
        return entity < self._pages

    def title(self, entity: int) -> str:
        return self.corpus.titles[entity] if entity < self._pages else self._pageless[entity - self._pages]

    def kind(self, entity: int) -> str:
        return self._kind_names[self.kind_numbers[entity]]

    def is_usable(self, entity: int) -> bool:
        """False for a list, a date, a disambiguation page, and a value that no page links to."""
        return bool(self._usable[entity])

    def degree(self, entity: int) -> int:
        return int(self._offsets[entity + 1] - self._offsets[entity])

    def edges(self, entity: int, relation: str, outgoing: bool) -> Edges:
        """An entity's values for a relation or, if not `outgoing`, the subjects that have it as their value."""
        return self.all_edges(entity).get((relation, outgoing), self._no_edges)

    def has_edges(self, entities: Any, relation: str, outgoing: bool) -> Any:
        """Whether an entity, or each of an array of them, has any fact in this relation and direction."""
        bit = 2 * self._relation_numbers[relation] + outgoing
        return self._bits[entities, bit >> 3] & (1 << (bit & 7)) > 0

    def is_shortcut(self, entity: int, above: Sequence[int]) -> bool:
        """Whether one page joins an entity to those that a question puts two or more hops above it.

        That is so if its page shows any of them, or if it is shown on the page of the first, which is the answer.
        """
        return bool(above) and (entity in self._shown_on(above[0]) or not self._shown_on(entity).isdisjoint(above))

    def usable(self, pages_only: bool) -> NDArray[np.intp]:
        return np.flatnonzero(self._usable[: self._pages if pages_only else None])

    def linking_to(self, entity: int) -> NDArray[np.int32]:
        if self.has_page(entity):
            return self.corpus.backlinks[entity]
        return np.fromiter(self.edges(entity, "mentions", False).possible, np.int32)

    def with_quantity(self, relation: str, low: int, high: int) -> Sequence[int]:
        """The entities whose year or amount is from `low` to `high`."""
        rows, number = self._quantities, self._relation_numbers[relation]
        rows = rows[slice(*rows[:, 0].searchsorted(np.array([number, number + 1], rows.dtype)))]
        first, last = rows[:, 1].searchsorted(np.array([low, high + 1]).clip(0, 2**31 - 1).astype(rows.dtype))
        return rows[first:last, 2].data

    def name(self, entity: int) -> str:
        """How a sentence names an entity: "Leeds", "the Labour Party (UK)", "the song “Hello”" or "jazz"."""
        title, lineage = self.title(entity), self.table.lineage(self.kind(entity))
        bare = without_qualifier(title)
        name, noun = title if self._namesakes[entity] else bare, lineage[0].noun if lineage else ""
        # "Dreams (Cranberries song)" is "the Cranberries song “Dreams”".
        if (qualifier := _QUALIFIER.fullmatch(title, len(bare))) and qualifier[2] in self.table.kinds:
            name, noun = bare, qualifier[1]
        if any(kind.quoted for kind in lineage):
            return f"the {noun} “{name}”"
        if any(kind.lower_case for kind in lineage):
            return name if _PROPER_ADJECTIVE.match(name) else name.lower()
        takes_no_article = name.startswith("The ") or any(kind.is_person or kind.bare for kind in lineage)
        patterns = [self.table.takes_the, *(re.compile(kind.the) for kind in lineage if kind.the)]
        if not takes_no_article and any(pattern.search(name) for pattern in patterns):
            return f"the {name}"
        return f"the {noun} {name}" if name != title and noun not in ("", "person", "place") else name

    def _list_quantities(self, relation: str) -> Sequence[int]:
        """Each entity's year or amount, or `UNKNOWN`. This is quicker to test than each entity's edges."""
        rows = self._quantities[self._quantities[:, 0] == self._relation_numbers[relation]]
        values = np.full(len(self), UNKNOWN, np.int32)
        values[rows[:, 2]] = rows[:, 1]
        return values.data

    def _find(self, title: str) -> int | None:
        number, pageless = self.corpus.titles.find(title), self._pageless.find(title)
        is_exact = pageless is not None and self._pageless[pageless] == title
        return self._pages + pageless if pageless is not None and is_exact else number

    def _read_edges(self, entity: int) -> dict[tuple[str, bool], Edges]:
        rows = self._edges[self._offsets[entity] : self._offsets[entity + 1]]
        keys, found, start = 2 * rows["relation"] + rows["outgoing"], {}, 0
        while start < len(rows):
            key = keys.item(start)
            stop = int(keys.searchsorted(key, "right"))
            found[self._relation_names[key >> 1], bool(key & 1)] = Edges(rows[start:stop])
            start = stop
        return found

    def _find_shown(self, entity: int) -> set[int]:
        """The entities that a page gives as values or, if it has no facts, those that it links to."""
        found: set[int] = set()
        for (relation, outgoing), edges in self.all_edges(entity).items():
            if outgoing and not self.table.relations[relation].is_quantity:
                found |= edges.possible
        return found or set(self.corpus.links[entity].tolist() if self.has_page(entity) else ())


@lru_cache(1)
def open_graph(corpus: Corpus, table: RelationTable) -> FactGraph:
    """Open a corpus's facts from the cache. They are extracted on first use, and again if the files are damaged."""
    folder = cache_home() / "facts" / f"{_VERSION}-{corpus.sha256[:16]}-{table.sha256[:16]}"
    if not _is_whole(folder):
        if not os.access(next(filter(Path.exists, (folder, *folder.parents))), os.W_OK):
            folder = Path(_scratch().name, folder.name)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            if not _is_whole(folder):
                from datagen.retrac.questions.extraction import extract_facts

                log.info("Extracting the facts of %s articles, once", f"{len(corpus):,}")
                extract_facts(corpus, table, folder)
                (folder / "checksum").write_text(_checksum(folder))
    return FactGraph(corpus, table, folder)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def _is_whole(folder: Path) -> bool:
    return (folder / "checksum").is_file() and (folder / "checksum").read_bytes() == _checksum(folder).encode()


def _checksum(folder: Path) -> str:
    digest = xxh3_64()
    for path in sorted(folder.glob("*.npy")):
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()
