"""Turns the rounds of a rollout into samples, and checks each sample against the rounds before it."""

import re
from collections.abc import Iterable, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from datagen.llm.replies import messages_in
from datagen.retrac.agent.rollout import Round
from datagen.retrac.grading.grader import label
from datagen.retrac.questions.wording import mentions
from datagen.retrac.tools.tool_text import render_missing
from datagen_formats.messages import Message, ToolCall
from datagen_formats.questions import Question
from datagen_formats.samples import Sample
from datagen_formats.state import State, StateKind, urls_in

# The tools repeat an address that leads nowhere, which does not make it a source.
_ECHO = re.compile(re.escape(render_missing("\0").partition("\0")[0]) + ".*")
# These lines repeat the call or only number things, so an answer in them has not been found.
_NOT_SHOWN = re.compile(rf"^(?:Search|Results|Note|Links not shown): .*|^\d+\. |{_ECHO.pattern}", re.MULTILINE)


def answer_turn(messages: Iterable[Message], answers: Sequence[str]) -> int | None:
    """The first turn, counted from 1, whose tool result shows any of the answers."""
    turn = 0
    for message in messages:
        turn += message.role == "assistant"
        if message.role == "tool" and mentions(_NOT_SHOWN.sub("", message.content), answers):
            return turn
    return None


def sample_of(question: Question, round: Round, teacher: str | None = None) -> Sample:
    """The sample of a finished round. `with_checks` fills in the columns that depend on earlier rounds."""
    assert round.ending and round.closed
    messages = messages_in(round.history)
    if round.closed.request:
        # A server that ignores `tool_choice` may add calls, which nothing would answer.
        messages += (Message("user", round.closed.request), replace(round.drafts[-1].message, tool_calls=None))
    final_answer, correct = label(round.turns[-1].text if round.ending == "answered" else "", question.answers)
    usage = round.usage
    return Sample(
        id=f"{question.id}-r{round.number}",
        question_id=question.id,
        round=round.number,
        messages=messages,
        tools=round.tools,
        turns=len(round.turns),
        final_answer=final_answer,
        answer=question.answer,
        correct=correct,
        question=question.question,
        teacher=teacher,
        ending=round.ending,
        calls=sum(len(turn.message.calls) for turn in round.turns),
        state=round.state or "",
        answer_turn=answer_turn(messages, question.answers),
        prompt_tokens=usage.prompt_tokens,
        completion_tokens=usage.completion_tokens,
        history_cut=round.history_cut,
        refused_by=round.refused_by,
    )


def scored_by_state(question: Question, sample: Sample) -> Sample:
    """The sample as `eval` and `research` read it: a round that was stopped answers with its state's current answer."""
    if sample.ending in ("answered", "no_call") or not sample.state:
        return sample
    final_answer, correct = label(State.parse(sample.state).answer or "", question.answers)
    return replace(sample, final_answer=final_answer, correct=correct)


def with_checks(samples: Iterable[Sample], kind: StateKind, inherited: bool = False) -> Iterator[Sample]:
    """One question's samples in order, with their states and answers checked and their repeated calls counted.

    A URL counts as seen if a tool's result or the question has shown it. An earlier state does not count, or an
    invented URL would pass from the second round on. With `inherited` it does, since earlier rounds may be missing.
    """
    seen: set[str] = set()
    earlier: set[bytes] = set()
    so_far: list[Message] = []
    gold_was_shown = False
    for sample in samples:
        calls = [_call_key(call) for message in sample.research for call in message.calls]
        sample = replace(sample, repeated_calls=sum(call in earlier for call in calls))
        earlier.update(calls)
        seen |= _urls_shown(sample, inherited)
        so_far += sample.research
        gold_was_shown |= sample.answer_turn is not None
        if sample.final_answer is not None:
            # A right answer may have been shown under another of its names.
            is_shown = (sample.correct and gold_was_shown) or answer_turn(so_far, [sample.final_answer])
            sample = replace(sample, answer_grounded=bool(is_shown))
        if sample.state is not None:
            complete = State.parse(sample.state).is_complete(kind)
            grounded = bool(sample.state) and urls_in(sample.state) <= seen
            sample = replace(sample, state_complete=complete, state_grounded=grounded)
        yield replace(sample, correct=None) if sample.is_open else sample


def _urls_shown(sample: Sample, inherited: bool) -> set[str]:
    roles = ("tool", "user") if inherited else ("tool",)
    text = "\n".join([sample.question, *(message.content for message in sample.research if message.role in roles)])
    return urls_in(_ECHO.sub("", text))


def _call_key(call: ToolCall) -> bytes:
    """The same for two calls that differ only in layout, or in a list of one for a string."""
    arguments = call.arguments or {"": call.function.arguments}
    plain = {name: [value] if isinstance(value, str) else value for name, value in arguments.items()}
    return msgspec.json.encode((call.name, plain), order="sorted")
