"""Labels from a judge model: whether an answer is right, and whether a failed round left a plan untried."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from datagen.llm.chats import CachedChatClient
from datagen.llm.identity import digest, public_name
from datagen.llm.options import KEY_VARIABLE, ServerOptions
from datagen.llm.prompts import Prompts
from datagen.llm.replies import Reply, Usage
from datagen.retrac.agent.options import JudgeOptions
from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.grading.gold import with_own_aliases
from datagen.retrac.grading.grader import label
from datagen_formats.chunking import chunks
from datagen_formats.manifest import Recipe
from datagen_formats.messages import Message
from datagen_formats.questions import Question
from datagen_formats.samples import Sample

QuestionAndSample = tuple[Question, Sample]

JUDGE_PROMPTS = ("judge", "branches")
_BATCH = 1024
_ANSWER_CHARS, _RESULT_CHARS, _RECORD_CHARS = 4000, 300, 60_000


@dataclass(frozen=True)
class Judge:
    """Fills in the columns `correct` and `unexplored_branch`. Without `chats`, it leaves the samples as they are."""

    chats: CachedChatClient | None
    prompts: Prompts
    branches: bool

    @property
    def usage(self) -> Usage:
        return self.chats.usage if self.chats else Usage()

    def label(self, pairs: Iterable[QuestionAndSample]) -> Iterator[QuestionAndSample]:
        """An answer that matches the gold one is right without asking. An unclear verdict leaves a label null."""
        if self.chats is None:
            yield from pairs
            return
        for batch in chunks(pairs, _BATCH):
            asked = {
                index: self.prompts.render(
                    "judge", question=question.question, answers=question.answers, response=answer[-_ANSWER_CHARS:]
                )
                for index, (question, sample) in enumerate(batch)
                if not sample.correct and question.answers and (answer := sample.final_answer)
            }
            _fill(batch, "correct", asked, self.chats)
            asked = {
                index: self.prompts.render("branches", question=question.question, record=_record(sample))
                for index, (question, sample) in enumerate(batch)
                if self.branches and (sample.correct is False or sample.is_open)
            }
            _fill(batch, "unexplored_branch", asked, self.chats)
            yield from batch


@contextmanager
def open_judge(options: JudgeOptions, server: ServerOptions, prompts: Prompts, out: Path) -> Iterator[Judge]:
    """The judge uses the teacher's servers unless it has its own. It never uses the teacher's sampling."""
    if options.judge is None:
        yield Judge(None, prompts, False)
        return
    own, key_variable = server.for_helper(options.judge_url), "JUDGE_API_KEY" if options.judge_url else KEY_VARIABLE
    with CachedChatClient(options.judge, own, out, key_variable) as chats:
        yield Judge(chats, prompts, options.judge_branches)


def judge_settings(options: JudgeOptions, prompts: Prompts) -> dict[str, Any]:
    """The options as a manifest shows them."""
    if options.judge is None:
        return {}
    own = [prompts.own[name] for name in JUDGE_PROMPTS if name in prompts.own]
    settings = {"judge": public_name(options.judge), "judge_branches": options.judge_branches}
    return settings | ({"judge_prompts": digest(own)[:12]} if own else {})


def _fill(batch: list[QuestionAndSample], column: str, prompts: dict[int, str], chats: CachedChatClient) -> None:
    replies = chats.ask([Message("user", prompt)] for prompt in prompts.values())
    for index, reply in zip(prompts, replies, strict=True):
        question, sample = batch[index]
        if column == "correct" and sample.refused_by in (None, "judge"):
            sample = replace(sample, refused_by="judge" if reply.refusal else None)
        batch[index] = question, replace(sample, **{column: _verdict(reply)})


def _verdict(reply: Reply) -> bool | None:
    """Weak models write "Verdict: no", leave the tag open, or reply with the one word."""
    text = reply.text.lower()
    found = re.findall(r"verdict(?: is)?\W*(yes|no)\b", text) or re.findall(r"^\W*(yes|no)\b", text)
    return found[-1] == "yes" if found and not reply.cut else None


def _record(sample: Sample) -> str:
    """A round as plain text for the judge, with its tool results shortened."""
    lines = []
    for message in sample.research:
        if message.role == "tool":
            lines.append(f"Result: {message.content[:_RESULT_CHARS]}")
        elif message.role == "assistant":
            lines += [f"Agent: {text}" for text in (message.reasoning_content, message.content) if text]
            lines += [f"Call: {call.name} {call.function.arguments}" for call in message.calls]
    # The end is kept: a plan from the start could have been followed in a part that is cut.
    return "\n".join(lines)[-_RECORD_CHARS:]


def regraded(pairs: Iterable[QuestionAndSample], recipe: Recipe, corpus: Corpus | None) -> Iterator[QuestionAndSample]:
    """Each round with its answer read and graded again. With a corpus, aliases that name another article go too.

    Where the grader finds no match, the verdict of a judge, or of the table that the rounds came from, stands.
    """
    has_other_verdicts = "judge" in recipe.settings | recipe.adjustable or "teacher" not in recipe.settings
    for stored, sample in pairs:
        question = with_own_aliases(stored, corpus.titles.find) if corpus else stored
        reply = sample.research[-1].content if sample.ending == "answered" else ""
        answer, correct = label(reply, question.answers)
        # Release 0.1 asked no judge about an answer that had a gold one's letters and digits, such as .5 for 5.
        was_asked = _letters(sample.final_answer or "") not in map(_letters, stored.answers)
        if correct is None or sample.is_open or (answer and not correct and has_other_verdicts and was_asked):
            correct = sample.correct
        branch = sample.unexplored_branch if correct is False or sample.is_open else None
        yield question, replace(sample, final_answer=answer, correct=correct, unexplored_branch=branch)


def _letters(answer: str) -> str:
    words = unicodedata.normalize("NFKD", answer).casefold().replace("&", " and ").split()
    bare = ("".join(filter(str.isalnum, word)) for word in words)
    return "".join(word for word in bare if word not in ("the", "a", "an"))
