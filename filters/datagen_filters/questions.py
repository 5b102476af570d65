"""Keeps a set of questions varied. What is proved of each single question is in `datagen.retrac.questions.proofs`."""

import zlib
from collections import Counter, defaultdict

from datagen_filters.runner import Reason
from datagen_formats.questions import Question, Tree

NEAR_DUPLICATE = 0.6
ANSWER_SHARE = 0.004
RELATIONS_SHARE = 0.015
# A corpus with few answers or few relations cannot keep to those shares, and should still give questions.
_MOST_REFUSALS_IN_A_ROW = 30


class VarietyFilter:
    """It remembers the questions that it has let pass, so it comes last among the filters."""

    def __init__(self, per_root: int) -> None:
        self._per_root = per_root
        self._fingerprints: defaultdict[str | None, list[tuple[int, ...]]] = defaultdict(list)
        self._answers, self._relations = Counter[str | None](), Counter[str]()
        self._passed = self._refusals = 0

    def __call__(self, question: Question) -> Reason | None:
        assert question.tree is not None
        earlier, clues = self._fingerprints[question.root], _fingerprint(question.tree)
        if len(earlier) >= self._per_root:
            return "root_is_full"
        if any(len(clues.intersection(other)) >= NEAR_DUPLICATE * len(clues.union(other)) for other in earlier):
            return "near_duplicate"
        if self._refusals < _MOST_REFUSALS_IN_A_ROW and (reason := self._is_too_common(question, question.tree)):
            self._refusals += 1
            return reason
        self.remember(question)
        return None

    def remember(self, question: Question) -> None:
        """Count a question as passed. A run that resumes does this with those of the run before."""
        assert question.tree is not None
        self._fingerprints[question.root].append(tuple(_fingerprint(question.tree)))
        self._answers[question.answer] += 1
        self._relations[_relations(question.tree)] += 1
        self._passed, self._refusals = self._passed + 1, 0

    def _is_too_common(self, question: Question, tree: Tree) -> Reason | None:
        if tree.operation != "count" and self._answers[question.answer] > ANSWER_SHARE * self._passed:
            return "answer_too_common"
        if (relations := _relations(tree)) and self._relations[relations] > RELATIONS_SHARE * self._passed:
            return "relations_too_common"
        return None


def _relations(tree: Tree) -> str:
    """A clue from prose has a phrase in place of a relation."""
    clues = (clue for node in tree.nodes for clue in node.clues)
    return " ".join(
        filter(None, [tree.relation, *(clue.relation or (clue.child and clue.phrase) or "" for clue in clues)])
    )


def _fingerprint(tree: Tree) -> set[int]:
    """What the tree says and asks of which entity, whatever the wording."""
    said = [
        f"{node.title} > {tree.nodes[clue.child].title if clue.child else (clue.relation, clue.category, clue.phrase)}"
        for node in tree.nodes
        for clue in node.clues
    ]
    return {zlib.crc32(line.encode()) for line in [*said, tree.relation]}
