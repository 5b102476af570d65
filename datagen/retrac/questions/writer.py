"""`--writer`: a model smooths each composed question, and then sits two tests on it."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from datagen.llm.chats import CachedChatClient
from datagen.llm.prompts import Prompts
from datagen.retrac.corpus.words import one_line, words
from datagen.retrac.grading.grader import grade
from datagen.retrac.questions.attempts import question_id
from datagen.retrac.questions.clues import CLUE_TYPES
from datagen.retrac.questions.proofs import Prover
from datagen.retrac.questions.selection import Draft
from datagen.retrac.questions.wording import sentence, with_object
from datagen_formats.articles import without_qualifier
from datagen_formats.messages import Message
from datagen_formats.questions import Clue, Question, Tree
from datagen_formats.state import tagged

_PROMPTS = Prompts(Path(__file__).with_name("prompts"))
# A smoothing may add and drop these freely. Any other word carries part of a clue.
_GLUE = frozenset(
    words(
        "a an the that this who whom whose which what where is was are were has had have been be and both also "
        "certain same person someone one name give it its their of"
    )
)


class QuestionWriter:
    def __init__(self, chats: CachedChatClient, name: str, prover: Prover) -> None:
        self._chats, self._name, self._prover = chats, name, prover

    def ask(self, prompt: str, /, **values: str) -> str:
        return self._ask_each(prompt, [values])[0] or ""

    def __call__(self, drafts: Sequence[Draft]) -> None:
        """Give each draft its final words, or a reason to be dropped. Only those that pass the tests are smoothed."""
        alive = [draft for draft in drafts if not draft.reason]
        for draft, reply in zip(alive, self._ask_about("unaided", alive), strict=True):
            draft.question = replace(draft.question, writer=self._name)
            if reply is None:
                draft.reason = "refused"
            elif grade(reply, draft.question.answers):
                draft.reason = "answered_without_tools"
        alive = [draft for draft in alive if not draft.reason]
        self._test_with_evidence(alive)
        alive = [draft for draft in alive if not draft.reason]
        smoothed = map(self._smoothed, alive, self._ask_about("smooth", alive))
        pairs = [(draft, Draft(question)) for draft, question in zip(alive, smoothed, strict=True) if question]
        self._test_with_evidence([smooth for _, smooth in pairs])
        for draft, smooth in pairs:
            draft.question = draft.question if smooth.reason else smooth.question

    def _ask_about(self, prompt: str, drafts: Sequence[Draft]) -> list[str | None]:
        return self._ask_each(prompt, [{"question": draft.question.question} for draft in drafts])

    def _ask_each(self, prompt: str, fillings: Sequence[dict[str, str]]) -> list[str | None]:
        """Each reply's text. It is empty if the reply was cut off, and None if the service refused the prompt."""
        replies = self._chats.ask([Message("user", _PROMPTS.render(prompt, **values))] for values in fillings)
        return [None if reply.refusal else "" if reply.cut else reply.text.strip() for reply in replies]

    def _test_with_evidence(self, drafts: Sequence[Draft]) -> None:
        """The model gets the tree's facts, and those of an entity that fits all of the root's clues but one."""
        misses = [self._near_miss(draft.tree) for draft in drafts]
        fillings = [
            # In alphabetical order, so that a place in the list does not tell which is the root.
            {"question": draft.question.question, "facts": "\n".join(sorted({*_facts(draft.tree), *facts}))}
            for draft, (_, facts) in zip(drafts, misses, strict=True)
        ]
        for draft, (miss, _), reply in zip(drafts, misses, self._ask_each("aided", fillings), strict=True):
            if reply is None:
                draft.reason = "refused"
            elif not grade(reply, draft.question.answers):
                picked_miss = miss and grade(reply, [miss, without_qualifier(miss)])
                draft.reason = "picked_near_miss" if picked_miss else "not_answered_from_evidence"

    def _near_miss(self, tree: Tree) -> tuple[str, list[str]]:
        """Its title and its facts. A tree whose nodes each have one clue has none."""
        prover = self._prover
        entities = prover.entities(tree)
        matches = prover.matches(tree, entities)
        for index in (index for index in reversed(tree.hidden) if len(matches[index]) > 1):
            node = tree.nodes[index]
            others = (each for each in prover.solver.without(node.kind, matches[index], 0) if each not in entities)
            for title in map(prover.graph.title, islice(others, 1)):
                return title, [_fact(title, clue, tree) for clue in node.clues[1:]]
        return "", []

    def _smoothed(self, draft: Draft, reply: str | None) -> Question | None:
        """The model's wording, if it has the same names, numbers and telling words, and passes the proofs again."""
        question, tree = draft.question, draft.tree
        text = one_line(tagged(reply or "", "question") or "")
        if "?" not in text or text == question.question or _telling_words(text) != _telling_words(question.question):
            return None
        names = (without_qualifier(node.title).casefold() for node in tree.nodes if not node.clues)
        if not all(name in text.casefold() for name in names):
            return None
        smooth = replace(question, id=question_id(text, tree), question=text)
        return None if self._prover.wording_fault(smooth, tree, self._prover.entities(tree)) else smooth


def _telling_words(text: str) -> set[str]:
    return {word if re.search(r"\d", word) else word[:5] for word in words(text) if word not in _GLUE}


def _fact(title: str, clue: Clue, tree: Tree) -> str:
    """A clue as a sentence about the entity of this title. A clue from prose may have the child as its subject."""
    wording, child = CLUE_TYPES[clue.predicate].verb_phrase(clue), tree.nodes[clue.child].title
    return sentence(
        with_object(clue, child, title) if wording[:2] == "{}" else f"{title} {wording.replace('{}', child)}"
    )


def _facts(tree: Tree) -> list[str]:
    facts = [_fact(node.title, clue, tree) for node in tree.nodes for clue in node.clues]
    lines = tree.evidence.split("\n") if tree.attribute else []
    if tree.operation == "count":
        return facts + lines
    return facts + [f"{tree.nodes[root].title}: {line}" for root, line in zip(tree.roots, lines, strict=False)]
