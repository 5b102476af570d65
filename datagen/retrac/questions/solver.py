"""Which entities a node's clues fit. The sampler and the proofs both ask here."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from datagen.retrac.questions import link_clues, prose  # noqa: F401 (their clue types add themselves)
from datagen.retrac.questions.clues import CLUE_TYPES, Matches
from datagen.retrac.questions.graph import CACHED_ENTITIES, FactGraph
from datagen_formats.questions import Clue

FEWEST_WITHOUT_A_CLUE = 3
ANY_KIND = ""


class Solver:
    """Answers for one corpus, and remembers what each clue fits."""

    def __init__(self, graph: FactGraph) -> None:
        self.graph = graph
        self.types = {predicate: clue_type(graph) for predicate, clue_type in CLUE_TYPES.items()}
        self._matches = lru_cache(4 * CACHED_ENTITIES)(
            lambda clue, child: self.types[clue.predicate].matches(clue, child)
        )

    def matches(self, clue: Clue, child: int) -> Matches:
        """What a clue fits, given the entity that its child is."""
        meaning = Clue(
            clue.predicate,
            relation=clue.relation,
            field="" if clue.relation else clue.field,
            category=clue.category,
            phrase=clue.phrase,
            unit=clue.unit,
            low=clue.low,
            high=clue.high,
        )
        found: Matches = self._matches(meaning, child)
        return found

    def sure_solutions(self, kind: str, clues: Sequence[Matches]) -> Iterator[int]:
        return self._of_kind(common(clue.sure for clue in clues), kind)

    def is_unique(self, entity: int, kind: str, clues: Sequence[Matches]) -> bool:
        """Whether the entity surely fits the clues, and no other entity even possibly does.

        Kinds are mostly inferred, so no rival is ruled out for seeming to be of another kind.
        """
        fits = entity in self._of_kind([entity], kind) and all(entity in clue.sure for clue in clues)
        return fits and list(islice(common(clue.possible for clue in clues), 2)) == [entity]

    def without(self, kind: str, clues: Sequence[Matches], left_out: int) -> Iterator[int]:
        """What surely fits all the clues but one. A reader still knows that clue's relation, so that counts too."""
        others = [clue.sure for place, clue in enumerate(clues) if place != left_out]
        if (has_relation := clues[left_out].with_any_child) is None:
            return self._of_kind(common(others), kind)
        return filter(has_relation.test, self._of_kind(common(others), kind))

    def needs_every_clue(self, kind: str, clues: Sequence[Matches]) -> bool:
        remaining = (islice(self.without(kind, clues, place), FEWEST_WITHOUT_A_CLUE) for place in range(len(clues)))
        return len(clues) == 1 or all(len(list(found)) == FEWEST_WITHOUT_A_CLUE for found in remaining)

    def _of_kind(self, entities: Iterable[int], kind: str) -> Iterator[int]:
        if kind == ANY_KIND:
            return iter(entities)
        allowed, numbers = self.graph.kinds_within(kind), self.graph.kind_numbers
        return (entity for entity in entities if allowed[numbers[entity]])


def common(sets: Iterable[Collection[int]]) -> Iterator[int]:
    """The intersection, worked out lazily from the smallest set."""
    smallest, *others = sorted(sets, key=len)
    entities = iter(smallest)
    for other in others:
        entities = filter(other.__contains__, entities)
    return entities
