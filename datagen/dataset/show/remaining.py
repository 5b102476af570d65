"""Counts the answers that a question would still allow without each of its clues, by asking its corpus."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.opening import open_corpus
from datagen.retrac.corpus.relations import relation_table
from datagen.retrac.questions.clues import CLUE_TYPES, NO_CHILD, Matches, Unlisted
from datagen.retrac.questions.graph import FactGraph, open_graph
from datagen.retrac.questions.proofs import Prover, prover_for
from datagen.retrac.questions.solver import ANY_KIND
from datagen.runtime.terminal import log
from datagen_cards.views import ClueCounts, Remaining
from datagen_formats.errors import DatagenError
from datagen_formats.manifest import MANIFEST
from datagen_formats.questions import Clue, Tree
from datagen_formats.reader import Dataset

MOST_COUNTED = 100
"""Counting stops at this many entities for one node."""


@dataclass
class ClueCounter:
    """Gives the counts for a tree, or none if its corpus is not at hand. The corpus is opened on the first call."""

    dataset: Dataset | None
    given_corpus: str | Path | Dataset | Corpus | None

    def __call__(self, tree: Tree) -> ClueCounts:
        prover = self._prover
        if prover is None or NO_CHILD in (entities := prover.entities(tree)) or not prover.knows_terms_of(tree):
            return {}
        if not all(clue.predicate in CLUE_TYPES for node in tree.nodes for clue in node.clues):
            return {}
        solved = _SolvedTree(prover, tree, entities, prover.matches(tree, entities))
        places = ((index, place) for index, node in enumerate(tree.nodes) for place in range(len(node.clues)))
        return {(index, place): solved.without(index, place) for index, place in places}

    @cached_property
    def _prover(self) -> Prover | None:
        recipe = self.dataset.manifest.recipe if self.dataset else None
        hashes = {each.sha256 for each in recipe.inputs} if recipe else set()
        if self.given_corpus is None:
            at_hand = _corpora_at_hand(self.dataset) if self.dataset else ()
            corpus = next((each for each in at_hand if each.sha256 in hashes), None)
        else:
            corpus = open_corpus(self.given_corpus)
            if hashes and corpus.sha256 not in hashes:
                log.warning("warning: these questions were made from another corpus, so the counts may not hold")
        if corpus is None:
            return None
        return prover_for(open_graph(corpus, relation_table(recipe.settings.get("relations", "") if recipe else "")))


def _corpora_at_hand(dataset: Dataset) -> Iterator[Corpus]:
    """The corpora that have the name of an input: a folder beside the dataset, and the fictional encyclopedia."""
    for name in (each.name for each in dataset.manifest.recipe.inputs):
        beside = dataset.path.resolve().parent / Path(name).name
        for source in [str(beside)] * (beside / MANIFEST).is_file() + ["fiction"] * (name == "fiction"):
            # The input of that name may be no corpus, but a folder of questions.
            with suppress(DatagenError):
                yield open_corpus(source)


@dataclass(frozen=True)
class _SolvedTree:
    """A question's tree, with the entity of each node and the entities that each clue fits."""

    prover: Prover
    tree: Tree
    entities: list[int]
    matches: list[list[Matches]]

    def without(self, index: int, place: int) -> Remaining:
        """Find what fits a node without one of its clues, then what fits its parent, and so on up to the root."""
        nodes = self.tree.nodes
        fitting = self._fitting(index, place, self._loosened(nodes[index].kind, self.matches[index][place]))
        candidates = _first(fitting)
        parents = {clue.child: (at, nth) for at, node in enumerate(nodes) for nth, clue in enumerate(node.clues)}
        while index not in self.tree.roots:
            index, place = parents[index]
            fitting = self._fitting(index, place, self._linked(nodes[index].clues[place], fitting))
        roots = _first(fitting)
        answers = len(self._answers(index, roots)) if self.tree.attribute else len(roots)
        return Remaining(len(candidates), len(candidates) == MOST_COUNTED, answers, len(roots) == MOST_COUNTED)

    def _loosened(self, kind: str, clue: Matches) -> Collection[int]:
        """What fits a clue that is left out. As in the proofs, only its value is unknown, and not its relation."""
        test = clue.with_any_child.test if clue.with_any_child else lambda entity: True
        return Unlisted(test, lambda: filter(test, _entities_of_kind(self.prover.graph, kind)))

    def _answers(self, root: int, candidates: Iterable[int]) -> set[str]:
        """The different answers that the closing question has, if each of these entities stands for the root."""
        variants = ([*self.entities[:root], entity, *self.entities[root + 1 :]] for entity in candidates)
        return {names[0] for entities in variants if (names := self.prover.answers(self.tree, entities))}

    def _fitting(self, index: int, place: int, instead: Collection[int]) -> Collection[int]:
        """The entities that fit a node, if the clue at `place` fits those of `instead`."""
        solutions, kind = self.prover.solver.sure_solutions, self.tree.nodes[index].kind
        clues = [Matches(instead), *self.matches[index][:place], *self.matches[index][place + 1 :]]
        if len(few := _first(solutions(kind, clues))) < MOST_COUNTED:
            return set(few)
        return Unlisted(
            lambda entity: entity in solutions(kind, [Matches([entity]), *clues]), lambda: solutions(kind, clues)
        )

    def _linked(self, clue: Clue, children: Collection[int]) -> Collection[int]:
        """The entities that a clue fits, if its child may be any of `children`."""
        matches = self.prover.solver.matches

        def members() -> Iterator[int]:
            return _distinct(entity for child in children for entity in matches(clue, child).sure)

        def test(entity: int) -> bool:
            near = (child for child in self._neighbours(entity, clue) if child in children)
            return any(entity in matches(clue, child).sure for child in near)

        # Many children are not gone through. The node's other clues leave few entities, and each of those is tested.
        return Unlisted(test, members) if isinstance(children, Unlisted) else set(members())

    def _neighbours(self, entity: int, clue: Clue) -> Iterable[int]:
        """The entities that could be the child, if the clue is about this entity."""
        graph, is_outgoing = self.prover.graph, CLUE_TYPES[clue.predicate].on_own_page
        if clue.relation:
            return graph.edges(entity, clue.relation, is_outgoing).sure
        if is_outgoing:
            return map(int, graph.corpus.links[entity] if graph.has_page(entity) else ())
        return map(int, graph.linking_to(entity))


@lru_cache(64)
def _entities_of_kind(graph: FactGraph, kind: str) -> Iterable[int]:
    """These are listed at once, since it takes long to come upon those of a rare kind in a large corpus."""
    if kind == ANY_KIND:
        return range(len(graph))
    return np.flatnonzero(np.array(graph.kinds_within(kind))[np.asarray(graph.kind_numbers)]).data


def _first(entities: Iterable[int]) -> list[int]:
    return list(islice(entities, MOST_COUNTED))


def _distinct(entities: Iterable[int]) -> Iterator[int]:
    seen = set[int]()
    for entity in entities:
        if entity not in seen:
            seen.add(entity)
            yield entity
