"""`--writer`: a model words each question, and then sits two tests on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from datagen.llm.chats import CachedChatClient
from datagen.llm.replies import Reply
from datagen.retrac.corpus.words import one_line
from datagen.retrac.grading.grader import grade
from datagen.retrac.questions.measures import Measures
from datagen.retrac.questions.parts import Draft
from datagen.retrac.questions.solver import Solver
from datagen.retrac.questions.templates import Puzzle, quoted
from datagen_filters.questions import MAX_WORDS, WORDING_RULES
from datagen_filters.runner import Reason, Rule
from datagen_formats.messages import Message
from datagen_formats.questions import Question, Tree
from datagen_formats.state import tagged

PROMPTS = Path(__file__).with_name("prompts")


@dataclass(frozen=True)
class Rewording:
    chats: CachedChatClient
    name: str
    solver: Solver
    exclusion: Rule[Question]

    def __call__(self, drafts: Sequence[Draft]) -> None:
        """Put each draft that is still alive into the model's words, or give it a reason to be dropped."""
        stages: list[tuple[Callable[[Draft], str], Callable[[Draft, Reply], Reason | None]]] = [
            (self._writing_prompt, self._take_wording),
            (_unaided_prompt, _too_easy),
            (_aided_prompt, _broken),
        ]
        for prompt, judge in stages:
            alive = [draft for draft in drafts if draft.reason is None]
            replies = self.chats.ask([Message("user", prompt(draft))] for draft in alive)
            for draft, reply in zip(alive, replies, strict=True):
                draft.reason = "reply_cut_off" if reply.cut else judge(draft, reply)

    def _writing_prompt(self, draft: Draft) -> str:
        tree = draft.tree
        letters = Puzzle(tree, self.solver.corpus.fictional).letters
        headings = {index: f"{letter} is {quoted(tree.nodes[index].title)}" for index, letter in letters.items()}
        secrets = dict.fromkeys([*draft.question.answers[:1], *(tree.nodes[index].title for index in letters)])
        return _prompt("write").format(
            skeleton=draft.question.question,
            evidence=_evidence(tree, headings),
            max_words=MAX_WORDS,
            secrets="; ".join(secrets),
        )

    def _take_wording(self, draft: Draft, reply: Reply) -> Reason | None:
        if not (text := one_line(tagged(reply.text, "question") or "")):
            return "no_question_written"
        draft.question = replace(draft.question, question=text, writer=self.name)
        measures = Measures(draft.question, self.solver)
        return next(filter(None, (rule(measures) for rule in WORDING_RULES)), None) or self.exclusion(draft.question)


def _unaided_prompt(draft: Draft) -> str:
    return _prompt("unaided").format(question=draft.question.question)


def _too_easy(draft: Draft, reply: Reply) -> Reason | None:
    return "answered_without_tools" if grade(reply.text, draft.question.answers) else None


def _aided_prompt(draft: Draft) -> str:
    # In the order of their titles, so that a place in the list does not tell which is the root.
    titles = sorted((draft.tree.nodes[index].title, index) for index in draft.tree.hidden)
    evidence = _evidence(draft.tree, {index: f"From {quoted(title)}" for title, index in titles})
    return _prompt("aided").format(question=draft.question.question, evidence=evidence)


def _broken(draft: Draft, reply: Reply) -> Reason | None:
    return None if grade(reply.text, draft.question.answers) else "not_answered_from_evidence"


def _evidence(tree: Tree, headings: dict[int, str]) -> str:
    blocks = []
    for index, heading in headings.items():
        passages = [clue.evidence for clue in tree.nodes[index].clues] + ([tree.evidence] if index == 0 else [])
        lines = dict.fromkeys(line for passage in passages for line in passage.split("\n") if line)
        blocks.append("\n- ".join([f"{heading}:", *lines]))
    return "\n\n".join(blocks)


@cache
def _prompt(name: str) -> str:
    return (PROMPTS / f"{name}.txt").read_text(encoding="utf-8").strip()
