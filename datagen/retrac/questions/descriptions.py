"""Lists the ways to describe one entity: sets of clues that single it out, and of which each is needed."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, islice
from random import Random
from typing import NamedTuple

from datagen.retrac.questions.clues import NO_CHILD, ClueType, Matches
from datagen.retrac.questions.graph import CACHED_ENTITIES
from datagen.retrac.questions.solver import ANY_KIND, FEWEST_WITHOUT_A_CLUE, Solver, common
from datagen_formats.questions import Clue

_CLUES_CONSIDERED = 20
_GENERAL_NOUN_WEIGHT = 0.5


class TrueClue(NamedTuple):
    """A clue that is true of an entity. `child` is the other entity that it names, and `matches` is all that fit it."""

    type: ClueType
    clue: Clue
    child: int
    matches: Matches


class Description(NamedTuple):
    kind: str
    clues: tuple[TrueClue, ...]
    children: tuple[int, ...]
    weight: float
    """How likely the sampler is to draw it. Common relations and vague nouns weigh less."""


class Describer:
    """`uses_kinds` is false for link questions, which call everything an article."""

    def __init__(self, solver: Solver, types: Sequence[ClueType], uses_kinds: bool) -> None:
        self.graph, self._solver, self._types, self.uses_kinds = solver.graph, solver, types, uses_kinds
        # A reader would guess an entity that this many pages name, without reading its clues.
        self._hub_degree = min(2000, max(100 if uses_kinds else 400, len(self.graph.corpus) // 40))
        self._true_clues = lru_cache(CACHED_ENTITIES)(self._find_true_clues)
        self.descriptions = lru_cache(2 * CACHED_ENTITIES)(self._find_descriptions)

    def _find_descriptions(self, entity: int, most_clues: int) -> list[Description]:
        graph = self.graph
        lineage = graph.table.lineage(graph.kind(entity))
        # A musician may be called a person, but "that musical act was born" would be no English.
        kinds = [
            kind.name for kind in lineage if graph.table.is_person(kind.name) == graph.table.is_person(lineage[0].name)
        ]
        kinds = kinds if self.uses_kinds else [ANY_KIND]
        degree = graph.degree(entity) if self.uses_kinds else len(graph.linking_to(entity))
        if not kinds or not graph.is_usable(entity) or degree > self._hub_degree:
            return []
        found = (self._check(entity, kinds, clues) for clues in _combinations(self._true_clues(entity), most_clues))
        return list(filter(None, found))

    def _find_true_clues(self, entity: int) -> list[TrueClue]:
        found = [(each, *pair) for each in self._types for pair in each.find(entity)]
        if len(found) > _CLUES_CONSIDERED:
            found = Random(entity).sample(found, _CLUES_CONSIDERED)
        return [TrueClue(each, clue, child, self._solver.matches(clue, child)) for each, clue, child in found]

    def _check(self, entity: int, kinds: list[str], clues: tuple[TrueClue, ...]) -> Description | None:
        """None unless the clues fit this entity alone.

        They are paired with the most specific kind ("town" before "place") that leaves no clue redundant.
        """
        matches = [each.matches for each in clues]
        if self._is_unique_by_chance(clues) or not self._solver.is_unique(entity, kinds[0], matches):
            return None
        for steps_up, kind in enumerate(kinds):
            if self._can_be_called(kind, clues) and self._solver.needs_every_clue(kind, matches):
                frequency = max(1, *(self.graph.frequencies.get(each.clue.relation, 1) for each in clues))
                children = tuple(each.child for each in clues if each.child != NO_CHILD)
                return Description(kind, clues, children, _GENERAL_NOUN_WEIGHT**steps_up / frequency**0.5)
        return None

    def _is_unique_by_chance(self, clues: tuple[TrueClue, ...]) -> bool:
        """A real corpus may know only one person who was born in Leeds, but a reader knows that there are many."""
        relation = self.graph.table.relations.get(clues[0].clue.relation)
        is_broad = relation is not None and relation.shared and clues[0].type.on_own_page
        return len(clues) == 1 and is_broad and not self.graph.corpus.fictional

    def _can_be_called(self, kind: str, clues: tuple[TrueClue, ...]) -> bool:
        """Whether the kind's noun is specific enough, and suits each of the clues."""
        if not self.uses_kinds:
            return True
        table = self.graph.table
        ends = (table.relations[each.clue.relation].ends[not each.type.on_own_page] for each in clues)
        return not table.kinds[kind].vague and all(table.is_a(kind, end) for end in ends)


def _combinations(clues: list[TrueClue], most_clues: int) -> Iterator[tuple[TrueClue, ...]]:
    """The sets of clues that name at least one other entity, name none twice, and surely fit only one entity."""
    yield from ((each,) for each in clues if each.child != NO_CHILD and len(each.matches.sure) == 1)
    broad = [each for each in clues if len(each.matches.sure) >= FEWEST_WITHOUT_A_CLUE]
    for size in range(2, most_clues + 1):
        for chosen in combinations(broad, size):
            is_varied = len({each.child for each in chosen}) == size
            if is_varied and len(list(islice(common(each.matches.sure for each in chosen), 2))) == 1:
                yield chosen
