"""Grows an entity tree from a root: describe an entity by its neighbours, then hide those neighbours in turn."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, islice
from random import Random
from typing import Literal, NamedTuple

from datagen.retrac.questions.clues import NO_CHILD
from datagen.retrac.questions.descriptions import Describer, Description
from datagen.retrac.questions.graph import CACHED_ENTITIES

_DRAWS = 10
_DESCRIPTIONS_TRIED = 4
_STEPS_A_HOP = 12
_REPEAT_CHANCE = 0.4

_Role = Literal["child", "root", "root with attribute"]


class TreeShape(NamedTuple):
    most_clues: int = 2
    """The most clues of one node. With 1, the tree is a chain."""
    most_children: int = 2
    most_nodes: int = 12
    hides_root_children: bool = True
    """Whether no name stands in the root's own clues, where it would often let a search find the root early."""
    hide_chance: float = 0.15
    """The chance that a child beside the longest path is hidden too."""
    search_weight: float = 1.0
    """How much likelier a clue is if it takes a search, and cannot be read off the child's page."""


@dataclass(frozen=True)
class Branch:
    """A hidden entity, with the branches of those of its children that are hidden too."""

    entity: int
    description: Description
    hidden: dict[int, "Branch"]

    @property
    def outline(self) -> tuple[object, ...]:
        """The entities of the branch, nested as they stand."""
        return self.entity, self.description.children, *(branch.outline for _, branch in sorted(self.hidden.items()))


class _Path(NamedTuple):
    """The entities above a node, and the relations that lead down to it."""

    entities: tuple[int, ...]
    relations: tuple[str, ...]


@dataclass
class TreeSampler:
    """Draws the branches of one question. `entities` and `relations` hold what the question has used so far."""

    describer: Describer
    shape: TreeShape
    rng: Random
    declined: Set[tuple[int, int]] = frozenset()
    """Pairs of an entity and a child for which the writer could state no fact."""
    entities: list[int] = field(default_factory=list)
    relations: list[str] = field(default_factory=list)
    _steps_left: int = 0

    def grow(self, root: int, hops: int, asks_attribute: bool = False, answer: Sequence[int] = ()) -> Branch | None:
        """A tree of `hops` look-ups. `answer` holds the attribute that is asked for, if that is an entity."""
        self._steps_left = _STEPS_A_HOP * hops
        self.entities += [root, *answer]
        path = _Path(tuple(answer), tuple(self.relations[-1:]))
        return self._describe(root, hops, path, "root with attribute" if asks_attribute else "root")

    def _describe(self, entity: int, hops: int, path: _Path, role: _Role) -> Branch | None:
        entity_count, relation_count = len(self.entities), len(self.relations)
        for description in islice(self._draw(entity, hops, path, role), _DESCRIPTIONS_TRIED):
            if self._steps_left <= 0:
                break
            self._steps_left -= 1
            self.entities += description.children
            self.relations += [each.clue.relation for each in description.clues]
            # Opening the root's page for its attribute is one more hop, unless a clue has had it opened.
            takes_a_hop = role == "root with attribute" and not any(each.type.on_own_page for each in description.clues)
            hidden = self._hide_children(entity, description, hops - takes_a_hop, path, role)
            if hidden is not None:
                return Branch(entity, description, hidden)
            del self.entities[entity_count:], self.relations[relation_count:]
        return None

    def _hide_children(
        self, entity: int, description: Description, hops: int, path: _Path, role: _Role
    ) -> dict[int, Branch] | None:
        """One child carries the remaining hops, and the others are hidden by chance."""
        rng, shape, hidden = self.rng, self.shape, dict[int, Branch]()
        clues = [each for each in description.clues if each.child != NO_CHILD and hops > 1]
        clues.sort(key=lambda each: rng.random() + (not self.describer.descriptions(each.child, shape.most_clues)))
        for each in clues:
            is_required = not hidden or (role != "child" and shape.hides_root_children)
            if is_required or rng.random() < shape.hide_chance:
                # The product of two draws keeps most side branches short.
                own_hops = 1 + int(rng.random() * rng.random() * (hops - 1)) if hidden else hops - 1
                below = _Path((*path.entities, entity), (*path.relations, each.clue.relation))
                if branch := self._describe(each.child, own_hops, below, "child"):
                    hidden[each.child] = branch
                elif is_required:
                    return None
        return hidden

    def _draw(self, entity: int, hops: int, path: _Path, role: _Role) -> Iterator[Description]:
        """Descriptions that fit into the tree so far. Those that repeat one of its relations mostly come last."""
        choices, weights = _choices(self.describer, entity, self.shape, role, hops > 1)
        places = range(len(choices))
        repeating = []
        for place in dict.fromkeys(self.rng.choices(places, cum_weights=weights, k=_DRAWS)) if choices[1:] else places:
            if self._fits(entity, description := choices[place], hops, path):
                repeats = max(self._count_alike(each.clue.relation) for each in description.clues)
                if self.rng.random() < _REPEAT_CHANCE**repeats:
                    yield description
                elif repeats < self.shape.most_nodes // 3:
                    repeating.append(description)
        yield from repeating

    def _fits(self, entity: int, description: Description, hops: int, path: _Path) -> bool:
        graph = self.describer.graph
        if len(self.entities) + len(description.children) + hops - 1 > self.shape.most_nodes:
            return False
        for child in description.children:
            if child in self.entities or (entity, child) in self.declined or graph.is_shortcut(child, path.entities):
                return False
        # Three like relations in a row make a dull question.
        alikes = (graph.table.alike.get(each.clue.relation, ()) for each in description.clues)
        last_two = path.relations[-2:]
        return len(last_two) < 2 or not any(last_two[0] in alike and last_two[1] in alike for alike in alikes)

    def _count_alike(self, relation: str) -> int:
        alike = self.describer.graph.table.alike.get(relation, ())
        return sum(used in alike for used in self.relations)


@lru_cache(8 * CACHED_ENTITIES)
def _choices(
    describer: Describer, entity: int, shape: TreeShape, role: _Role, needs_hops: bool
) -> tuple[list[Description], list[float]]:
    """The descriptions that can serve in a role, whatever else the tree holds, with their running weights."""

    def can_serve(description: Description) -> bool:
        children, (first, *others) = description.children, description.clues
        # A clue from another page's prose has that page's subject first, so it cannot share a sentence.
        has_object_clue = any(each.clue.phrase and not each.type.on_own_page for each in description.clues)
        if len(children) > shape.most_children or (others and has_object_clue):
            return False
        # "What is the birthplace of X?" is the question that has X as its root and asks for an attribute.
        relation = describer.graph.table.relations.get(first.clue.relation)
        is_attribute = not (others or first.type.on_own_page) and relation and relation.question
        if role == "root" and is_attribute:
            return False
        can_hide = (bool(describer.descriptions(child, shape.most_clues)) for child in children)
        if needs_hops and role != "child" and shape.hides_root_children:
            return len(children) >= min(len(description.clues), shape.most_children) and all(can_hide)
        return not needs_hops or any(can_hide)

    choices = list(filter(can_serve, describer.descriptions(entity, shape.most_clues)))
    searches = (all(each.type.on_own_page for each in choice.clues) for choice in choices)
    weights = (choice.weight * shape.search_weight**search for choice, search in zip(choices, searches, strict=True))
    return choices, list(accumulate(weights))
