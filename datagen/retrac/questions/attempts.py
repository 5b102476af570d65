"""One attempt at a question. It follows from the corpus, the seed and its number, so any worker can make it."""

import hashlib
import math
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import cast

import msgspec
from msgspec.structs import replace

from datagen.retrac.questions.composer import Composer, compose_link_question
from datagen.retrac.questions.descriptions import Describer
from datagen.retrac.questions.graph import FactGraph
from datagen.retrac.questions.proofs import hops_of, prover_for
from datagen.retrac.questions.sampler import TreeSampler, TreeShape
from datagen.retrac.questions.statements import FactStater
from datagen.retrac.questions.trees import draw_tree
from datagen_filters.runner import Reason
from datagen_formats.questions import Question, QuestionKind, Tree

TEMPLATES = "templates"
FACT_CLUES = ("fact", "inverse_fact", "fact_in_range")
LINK_CLUES = ("links_to", "in_category", "mentions", "in_range")
PROSE_CLUES = ("statement", "inverse_statement")

Outcome = Question | Reason

# These are shares of the attempts. Few entities have anything to count, so most of those attempts fail.
_SHARES = {"chain": 0.3, "tree": 0.45, "comparison": 0.15, "count": 0.3}
_MOST_OF_A_NOUN = 3
_DECLINED_LINKS = 4


def question_id(text: str, tree: Tree) -> str:
    return "q-" + hashlib.blake2b(text.encode() + msgspec.json.encode(tree), digest_size=8).hexdigest()


_roots_of = lru_cache(2)(FactGraph.usable)


@lru_cache(2)
def _describer_for(graph: FactGraph, predicates: tuple[str, ...]) -> Describer:
    solver = prover_for(graph).solver
    return Describer(solver, [solver.types[each] for each in predicates], uses_kinds=predicates == FACT_CLUES)


@dataclass(frozen=True)
class Attempts:
    graph: FactGraph
    seed: int
    kinds: tuple[str, ...]
    hops: range
    shape: TreeShape
    """That of the kind `tree`."""
    attribute_chance: float = 1 / 3
    predicates: tuple[str, ...] = FACT_CLUES
    """The kinds of clue to use."""
    stater: FactStater | None = None
    """The model that words `PROSE_CLUES`. Without it they keep a rough wording, which is enough for a trial."""
    fewest_hidden: int = 0
    fewest_calls: int = 0

    def __call__(self, numbers: range) -> list[Outcome]:
        # A stride with no factor in common with the size visits every entity once before any twice.
        roots = _roots_of(self.graph, pages_only=self.predicates != FACT_CLUES)
        rng, size = Random(f"roots {self.seed}"), len(roots)
        if not size:
            return ["no_unique_tree"] * len(numbers)
        start, stride = rng.randrange(size), int(size * rng.uniform(0.3, 0.7))
        while math.gcd(stride, size) != 1:
            stride += 1
        return [self._attempt(roots.item((start + n * stride) % size), f"tree {self.seed} {n}") for n in numbers]

    def _attempt(self, root: int, seed: str) -> Outcome:
        """A model is asked only about a tree that has passed the proofs. If it declines a link, the tree is regrown."""
        declined: set[tuple[int, int]] = set()
        while isinstance(outcome := self._question(root, Random(seed), declined), Question) and self.stater:
            assert outcome.tree is not None
            worded = self.stater.worded(outcome.tree, prover_for(self.graph).entities(outcome.tree))
            if isinstance(worded, Tree):
                return self._proved(outcome.kind or "tree", worded)
            if worded is None or len(declined) == _DECLINED_LINKS:
                return "no_fact_stated"
            declined.add(worded)
        return "no_fact_stated" if declined else outcome

    def _question(self, root: int, rng: Random, declined: set[tuple[int, int]]) -> Outcome:
        [kind] = rng.choices(self.kinds, [_SHARES[each] for each in self.kinds])
        describer, shape = _describer_for(self.graph, self.predicates), self.shape
        if not describer.descriptions(root, shape.most_clues):
            return "no_unique_tree"
        if kind != "tree":
            shape = TreeShape(most_clues=1 if kind == "chain" else rng.choice([1, 2]))
        wants_attribute = self.predicates == FACT_CLUES and (kind != "tree" or rng.random() < self.attribute_chance)
        # Long trees fail more often, so a draw that fails is tried once more with the fewest hops.
        for hops in dict.fromkeys([rng.choice(self.hops), self.hops[0]]):
            sampler = TreeSampler(describer, shape, rng, declined)
            if (tree := draw_tree(sampler, kind, root, hops, wants_attribute)) and hops_of(tree) in self.hops:
                is_chain = all(len(node.clues) <= 1 for node in tree.nodes)
                is_as_asked = kind != "tree" or not is_chain or shape.most_children == 1
                is_as_asked &= bool(tree.attribute) or self.attribute_chance < 1
                if is_as_asked and len(tree.hidden) >= self.fewest_hidden and not self._is_hard_to_follow(tree):
                    return self._proved("link" if self.predicates == LINK_CLUES else kind, tree)
        return "no_unique_tree"

    def _is_hard_to_follow(self, tree: Tree) -> bool:
        """A reader loses count of "the first politician" to "the fourth". Only a long tree may need so many."""
        nouns = Counter(tree.nodes[index].noun for index in tree.hidden)
        return self.predicates == FACT_CLUES and max(nouns.values()) > max(_MOST_OF_A_NOUN, self.fewest_hidden // 2)

    def _proved(self, kind: str, tree: Tree) -> Outcome:
        prover = prover_for(self.graph)
        if not (answers := prover.answers(tree, prover.entities(tree))):
            return "not_unique"
        text = compose_link_question(tree) if kind == "link" else Composer(tree, self.graph.table).text()
        question = Question(
            id=question_id(text, tree),
            question=text,
            answer=answers[0],
            aliases=tuple(answers[1:]),
            kind=cast(QuestionKind, kind),
            root=tree.nodes[0].title,
            tree=tree,
            writer=TEMPLATES,
        )
        if isinstance(proved := prover.remembered_fault(question, tree), str):
            return proved
        return replace(question, difficulty=proved) if proved.tool_calls >= self.fewest_calls else "too_few_calls"
