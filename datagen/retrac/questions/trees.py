"""Draws the tree of one question: what it asks of its root, the branches below, and the words of each clue."""

import math
from collections.abc import Sequence
from dataclasses import replace as changed
from functools import lru_cache
from random import Random
from typing import Any

from msgspec.structs import replace

from datagen.retrac.corpus.relations import Relation
from datagen.retrac.questions.clues import NO_CHILD
from datagen.retrac.questions.descriptions import Describer
from datagen.retrac.questions.graph import CACHED_ENTITIES, FactGraph
from datagen.retrac.questions.passages import fact_passage
from datagen.retrac.questions.proofs import prover_for
from datagen.retrac.questions.sampler import Branch, TreeSampler
from datagen_formats.questions import Node, Tree

_PEERS_TRIED = 12
_WORDINGS_TRIED = 5
_COUNTS = range(2, 13)


def draw_tree(sampler: TreeSampler, kind: str, root: int, hops: int, wants_attribute: bool) -> Tree | None:
    """A chain or a tree asks for the root itself if it wants no attribute, or the root has none to ask for."""
    graph = sampler.describer.graph
    relations, weights = _askable(graph, kind, root) if wants_attribute else ([], [])
    if not relations:
        return None if kind in ("comparison", "count") else _tree(sampler.describer, [sampler.grow(root, hops)])
    [relation] = sampler.rng.choices(relations, weights)
    sampler.relations.append(relation.name)
    if kind == "count":
        return _count(sampler, root, hops, relation)
    [value] = graph.edges(root, relation.name, True).sure
    first = sampler.grow(root, hops, asks_attribute=True, answer=[] if relation.is_quantity else [value])
    if first is None:
        return None
    if kind == "comparison":
        return _comparison(sampler, first, hops, relation, value)
    return _tree(sampler.describer, [first], wording=relation.question, **_attribute(graph, [root], relation))


@lru_cache(CACHED_ENTITIES)
def _askable(graph: FactGraph, kind: str, root: int) -> tuple[list[Relation], list[float]]:
    """The relations that a question of this kind can ask of the root, with weights that favour the rare ones."""
    found = []
    for (name, outgoing), edges in graph.all_edges(root).items():
        if edges.sure and outgoing != (kind == "count"):
            relation = graph.table.relations[name]
            if kind == "count":
                can_ask = bool(relation.count) and len(edges.sure) in _COUNTS
            elif kind == "comparison":
                can_ask = bool(relation.least and relation.most)
            else:
                can_ask = bool(relation.question) and prover_for(graph).only_value(root, name) is not None
            found += [relation] * can_ask
    # A year or an amount has no frequency of its own, and would otherwise always seem the rarest.
    most = max((graph.frequencies[each.name] for each in found), default=0)
    return found, [1 / math.sqrt(graph.frequencies[each.name] or most or 1) for each in found]


def _attribute(graph: FactGraph, roots: Sequence[int], relation: Relation) -> dict[str, Any]:
    """The fields of a tree that asks for a relation of its roots."""
    places = ((root, place) for root in roots for place in graph.edges(root, relation.name, True).sure.values())
    facts = [graph.article(root).facts[place] for root, place in places]
    return {
        "attribute": facts[0].field,
        "evidence": "\n".join(map(fact_passage, facts)),
        "relation": relation.name,
        "single": relation.single,
        "unit": relation.ends[1] if relation.is_quantity else "entity",
    }


def _count(sampler: TreeSampler, root: int, hops: int, relation: Relation) -> Tree | None:
    graph = sampler.describer.graph
    members = graph.edges(root, relation.name, False).sure
    # No member may stand in the question, and the members take up none of its nodes.
    sampler.entities += members
    sampler.shape = sampler.shape._replace(most_nodes=sampler.shape.most_nodes + _COUNTS[-1])
    if (branch := sampler.grow(root, max(1, hops - 1))) is None:
        return None
    stated = {graph.title(member): graph.article(member).facts[place] for member, place in members.items()}
    return _tree(
        sampler.describer,
        [branch],
        attribute=next(iter(stated.values())).field,
        evidence="\n".join(f"{title}: {fact_passage(fact)}" for title, fact in stated.items()),
        relation=relation.name,
        operation="count",
        wording=relation.count,
    )


def _comparison(sampler: TreeSampler, first: Branch, hops: int, relation: Relation, value: int) -> Tree | None:
    """Find a second root whose year or amount is near the first's, so that neither side is the obvious guess."""
    graph, rng = sampler.describer.graph, sampler.rng
    near, far = (2, 40) if relation.ends[1] == "year" else (value // 10 + 1, value // 2 + 1)
    peers = graph.with_quantity(relation.name, *rng.choice([(value - far, value - near), (value + near, value + far)]))
    for peer in (rng.choice(peers) for _ in range(min(_PEERS_TRIED, len(peers)))):
        side = changed(sampler, entities=[*sampler.entities], relations=[*sampler.relations, relation.name])
        if peer not in side.entities and (second := side.grow(peer, hops, asks_attribute=True)):
            operation = rng.choice(["least", "most"])
            wording = f"{getattr(relation, operation)}: {{}} or {{}}? Give the name."
            fields = _attribute(graph, [first.entity, peer], relation)
            return _tree(sampler.describer, [first, second], operation=operation, wording=wording, **fields)
    return None


def _tree(describer: Describer, roots: Sequence[Branch | None], **fields: Any) -> Tree | None:
    """Number the nodes and word the clues. A tree that is drawn again gets the same words, and so the same id."""
    if not (branches := [root for root in roots if root]):
        return None
    graph, nodes, rng = describer.graph, list[Node](), Random(repr([branch.outline for branch in branches]))

    def add(entity: int, branch: Branch | None, above: str = "") -> int:
        index, title = len(nodes), graph.title(entity)
        lineage = graph.table.lineage(branch.description.kind if branch else graph.kind(entity))
        noun = lineage[0].noun if lineage and describer.uses_kinds else "article"
        nodes.append(Node(title, noun=noun))
        if branch is None:
            nodes[index] = Node(title, noun=noun, name=graph.name(entity) if describer.uses_kinds else f"“{title}”")
            return index
        clues = []
        for each in branch.description.clues:
            # "Has released music on a label that has released music by" is avoided if there are other words.
            for _ in range(_WORDINGS_TRIED):
                worded = each.type.word(each.clue, entity, each.child, rng)
                if worded.wording.split()[:2] != above.split()[:2]:
                    break
            child = 0 if each.child == NO_CHILD else add(each.child, branch.hidden.get(each.child), worded.wording)
            clues.append(replace(worded, child=child))
        nodes[index] = Node(title, tuple(clues), branch.description.kind, noun, any(kind.is_person for kind in lineage))
        return index

    starts = [add(branch.entity, branch) for branch in branches]
    return Tree(tuple(nodes), second_root=starts[-1], **fields)
