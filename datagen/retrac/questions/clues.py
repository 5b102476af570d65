"""The kinds of clue. Each is one class that finds its clues, tests them, words them, and reads them off a page.

This file has the base class and the clues that rest on facts. `link_clues.py` has those that rest on links and text.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import ClassVar, NamedTuple

from msgspec.structs import replace

from datagen.retrac.corpus.query import Query
from datagen.retrac.corpus.relations import field_key
from datagen.retrac.questions.graph import UNKNOWN, FactGraph
from datagen.retrac.questions.passages import fact_passage
from datagen.retrac.questions.values import items_in, quantity_in
from datagen.retrac.questions.wording import listed, same_name, span
from datagen.retrac.tools.tool_text import Page
from datagen_formats.articles import without_qualifier
from datagen_formats.questions import Clue

NO_CHILD = -1
CLUE_TYPES: dict[str, type["ClueType"]] = {}
"""Every kind of clue, by its predicate. A subclass of `ClueType` adds itself."""

_MOST_SUBJECTS = 5000


@dataclass(frozen=True)
class Unlisted(Collection[int]):
    """A set that is too large or too slow to list. It tests one entity at a time, and lists only as far as asked."""

    test: Callable[[int], bool]
    members: Callable[[], Iterable[int]] = tuple

    def __contains__(self, entity: object) -> bool:
        return isinstance(entity, int) and self.test(entity)

    def __iter__(self) -> Iterator[int]:
        return iter(self.members())

    def __len__(self) -> int:
        return sys.maxsize


@dataclass(frozen=True)
class Matches:
    """The entities that a clue fits. Uniqueness is proved with `possible`, and the need for a clue with `sure`."""

    sure: Collection[int]
    find_rivals: Callable[[], Collection[int]] | None = None
    """Gives the entities that fit, or that would if missing data went against us."""
    with_any_child: Unlisted | None = None
    """What still fits for a reader who has not identified the child. None stands for every entity."""

    @cached_property
    def possible(self) -> Collection[int]:
        return self.find_rivals() if self.find_rivals else self.sure


class Reading(NamedTuple):
    """Whether an opened page bears a clue out, and the words in which the rule-based teacher says why."""

    fits: bool
    grounds: str


class ClueType(ABC):
    """In these methods, `child` is the entity that a clue refers to, and `name` is that entity's name."""

    predicate: ClassVar[str]
    on_own_page: ClassVar[bool] = True
    """False if it is the child's page that states the clue."""

    def __init_subclass__(cls) -> None:
        CLUE_TYPES[cls.predicate] = cls

    def __init__(self, graph: FactGraph) -> None:
        self.graph = graph

    @abstractmethod
    def find(self, entity: int) -> Iterator[tuple[Clue, int]]:
        """The clues of this kind that are true of an entity, without words or evidence, each with its child."""

    @abstractmethod
    def matches(self, clue: Clue, child: int) -> Matches: ...

    @abstractmethod
    def word(self, clue: Clue, entity: int, child: int, rng: Random) -> Clue:
        """The clue with its wording and its evidence."""

    @staticmethod
    def verb_phrase(clue: Clue) -> str:
        return clue.wording

    @staticmethod
    def query(clue: Clue, name: str) -> Query:
        """What a search can use of the clue."""
        return Query(words=(without_qualifier(name),))

    @staticmethod
    @abstractmethod
    def read(clue: Clue, page: Page, name: str) -> Reading: ...

    @staticmethod
    def values(clue: Clue, page: Page) -> list[str]:
        """For a clue that the child's page states: the entities that this page gives for it."""
        return names_on(page, clue.field, clue.single)


def values_on(page: Page, field: str) -> list[str]:
    return [fact.value for fact in page.facts if field_key(fact.field) == field_key(field)]


def names_on(page: Page, field: str, single: bool) -> list[str]:
    """The entities that a page gives under a field. What follows the first in "Leeds, England" only locates it."""
    facts = (fact for fact in page.facts if field_key(fact.field) == field_key(field))
    items = (
        item for fact in facts for item in items_in(fact.value, fact.links or [fact.value])[: 1 if single else None]
    )
    return list(dict.fromkeys(item.name for item in items))


def quantity_on(page: Page, field: str, unit: str) -> int | None:
    return min(filter(None, (quantity_in(value, unit) for value in values_on(page, field))), default=None)


def _absent(field: str) -> Reading:
    return Reading(False, f"its page gives nothing under “{field}”")


class FactClue(ClueType):
    """The node's own infobox has the child as a value: "was born in Leeds"."""

    predicate = "fact"

    def find(self, entity: int) -> Iterator[tuple[Clue, int]]:
        for (name, outgoing), edges in self.graph.all_edges(entity).items():
            if edges.sure and outgoing == self.on_own_page and not self.graph.table.relations[name].is_quantity:
                clue = Clue(self.predicate, relation=name, single=self.graph.table.relations[name].single)
                yield from ((clue, child) for child in edges.sure if not self._is_too_common(clue, child))

    def _is_too_common(self, clue: Clue, child: int) -> bool:
        return len(self.graph.linking_to(child)) > _MOST_SUBJECTS

    def matches(self, clue: Clue, child: int) -> Matches:
        graph, own = self.graph, self.on_own_page
        edges = graph.edges(child, clue.relation, outgoing=not own)
        has_relation = Unlisted(lambda entity: graph.has_edges(entity, clue.relation, outgoing=own))
        return Matches(edges.sure.keys(), lambda: edges.possible.union(*self._rivals(clue, child)), has_relation)

    def _rivals(self, clue: Clue, child: int) -> Iterator[Iterable[int]]:
        """Those that the child's page names the other way round, and pages that link to it but lack the field."""
        graph, relation = self.graph, self.graph.table.relations[clue.relation]
        yield from (graph.edges(child, converse, outgoing=True).possible for converse in relation.converse)
        linking, could_be_subject = graph.linking_to(child), graph.kinds_overlapping(relation.ends[0])
        silent = linking[~graph.has_edges(linking, clue.relation, outgoing=True)].tolist()
        yield (entity for entity in silent if could_be_subject[graph.kind_numbers[entity]])

    def word(self, clue: Clue, entity: int, child: int, rng: Random) -> Clue:
        relation = self.graph.table.relations[clue.relation]
        subject, value = (entity, child) if self.on_own_page else (child, entity)
        fact = self.graph.article(subject).facts[self.graph.edges(subject, clue.relation, True).sure[value]]
        wording = rng.choice(relation.forward if self.on_own_page else relation.backward)
        return replace(clue, wording=wording, field=fact.field, evidence=fact_passage(fact))

    @staticmethod
    def read(clue: Clue, page: Page, name: str) -> Reading:
        if not (names := names_on(page, clue.field, single=False)):
            return _absent(clue.field)
        if any(same_name(each, name) for each in names):
            return Reading(True, f"under “{clue.field}” its page gives {name}")
        return Reading(False, f"under “{clue.field}” its page gives {listed(names, most=4)}, not {name}")


class InverseFactClue(FactClue):
    """The child's infobox has the node as a value: "is the birthplace of Ada Lovelace"."""

    predicate = "inverse_fact"
    on_own_page = False

    def _is_too_common(self, clue: Clue, child: int) -> bool:
        return False

    def _rivals(self, clue: Clue, child: int) -> Iterator[Iterable[int]]:
        """A page that lists one spouse may have had more, and their own pages may say so."""
        relation = self.graph.table.relations[clue.relation]
        for converse in () if relation.single else relation.converse:
            yield self.graph.edges(child, converse, outgoing=False).possible


class FactRangeClue(ClueType):
    """A year or an amount of the node's infobox, fuzzed into a range: "was founded in the 1480s"."""

    predicate = "fact_in_range"

    def find(self, entity: int) -> Iterator[tuple[Clue, int]]:
        for (name, _), edges in self.graph.all_edges(entity).items():
            if edges.sure and (relation := self.graph.table.relations[name]).is_quantity:
                [value] = edges.sure
                if relation.ends[1] == "year":
                    low = value - value % 10
                    yield Clue(self.predicate, relation=name, unit="year", low=low, high=low + 9), NO_CHILD
                elif value >= 10:
                    step = 10 ** (len(str(value)) - 1)
                    low = value - value % step
                    yield Clue(self.predicate, relation=name, unit="number", low=low, high=low + step), NO_CHILD

    def matches(self, clue: Clue, child: int) -> Matches:
        values = self.graph.quantities(clue.relation)

        def within(entity: int, if_unknown: bool) -> bool:
            return if_unknown if values[entity] == UNKNOWN else clue.low <= values[entity] <= clue.high

        sure = Unlisted(
            lambda entity: within(entity, False), lambda: self.graph.with_quantity(clue.relation, clue.low, clue.high)
        )
        return Matches(sure, lambda: Unlisted(lambda entity: within(entity, True), lambda: range(len(self.graph))))

    def word(self, clue: Clue, entity: int, child: int, rng: Random) -> Clue:
        [place] = self.graph.edges(entity, clue.relation, True).sure.values()
        fact = self.graph.article(entity).facts[place]
        wording = rng.choice(self.graph.table.relations[clue.relation].forward).replace("{}", span(clue))
        return replace(clue, wording=wording, field=fact.field, evidence=fact_passage(fact))

    @staticmethod
    def query(clue: Clue, name: str) -> Query:
        return Query(words=tuple(map(str, range(clue.low, clue.high + 1))) if clue.unit == "year" else ())

    @staticmethod
    def read(clue: Clue, page: Page, name: str) -> Reading:
        if (value := quantity_on(page, clue.field, clue.unit)) is None:
            return _absent(clue.field)
        fits, shown = clue.low <= value <= clue.high, f"{value:,}" if clue.unit == "number" else value
        return Reading(
            fits, f"under “{clue.field}” its page gives {shown}, which is {'' if fits else 'not '}{span(clue)}"
        )
