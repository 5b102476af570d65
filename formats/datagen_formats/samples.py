"""A sample: one round of research, with the state request and the state."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import msgspec
import pyarrow as pa
from msgspec import Struct

from datagen_formats.answers import is_non_answer
from datagen_formats.messages import MESSAGE, Message
from datagen_formats.schemas import column
from datagen_formats.state import State

SAMPLES = "samples"

Ending = Literal[
    "answered",
    "turn_limit",
    "context_limit",
    "cut_off",
    "cut_call",
    "raw_call",
    "empty_reply",
    "no_call",
    "refused",
    "stopped",
]
"""Why the research of a round ended. `stopped` is for a trajectory from elsewhere that breaks off."""


class Sample(Struct, frozen=True, kw_only=True):
    """One round of research, as a filter receives it. Its fields are the columns that docs/distill.md describes."""

    id: str
    question_id: str
    round: int
    messages: tuple[Message, ...]
    tools: str | None
    turns: int
    final_answer: str | None
    answer: str | None = None
    correct: bool | None = None
    question: str
    teacher: str | None = None
    ending: Ending
    calls: int
    repeated_calls: int = 0
    state: str | None = None
    state_complete: bool | None = None
    state_grounded: bool | None = None
    unexplored_branch: bool | None = None
    history_cut: bool | None = None
    refused_by: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    answer_turn: int | None = None
    answer_grounded: bool | None = None

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        return msgspec.convert(row, cls)

    def to_row(self) -> dict[str, Any]:
        row: dict[str, Any] = msgspec.to_builtins(self)
        return row

    @property
    def is_open(self) -> bool:
        """Whether the round ran out of turns, named no answer, and left a sound state to go on from."""
        is_sound = self.ending == "turn_limit" and self.state_complete and self.state_grounded
        return bool(is_sound) and is_non_answer(State.parse(self.state or "").answer or "")

    @property
    def research(self) -> tuple[Message, ...]:
        """The messages before the state request."""
        return self.messages[:-2] if self.state else self.messages


SCHEMA = pa.schema(
    [
        column("id", pa.string(), "The question's id and the round."),
        column("question_id", pa.string(), "The question that was researched."),
        column("round", pa.int32(), "The round, counted from 1."),
        column("messages", pa.list_(MESSAGE), "The round in OpenAI's chat shape; call arguments are JSON text."),
        column("tools", pa.string(), "The tools' schemas, as JSON text."),
        column("turns", pa.int32(), "Assistant messages, with the answer and without the state."),
        column("final_answer", pa.string(), "The answer that the round gave, if any."),
        column("answer", pa.string(), "The gold answer, which the teacher never saw."),
        column("correct", pa.bool_(), "Whether the final answer is right; null without a gold answer, or if open."),
        column("question", pa.string(), "The question's text."),
        column("teacher", pa.string(), "The model that wrote the round, or `rule-based program`."),
        column("ending", pa.string(), "`answered`, or the limit or fault that ended the research."),
        column("calls", pa.int32(), "Tool calls in the round."),
        column("repeated_calls", pa.int32(), "Calls that repeat one from an earlier round of the question."),
        column("state", pa.string(), "The last message's text. Empty if no state came; null if none was asked for."),
        column("state_complete", pa.bool_(), "Whether the state has every section."),
        column("state_grounded", pa.bool_(), "Whether the state cites only URLs that had been seen."),
        column("unexplored_branch", pa.bool_(), "For a failed round: whether a judge found a plan left untried."),
        column("history_cut", pa.bool_(), "Whether a reply was written without all of the messages before it."),
        column("refused_by", pa.string(), "`teacher`, `state writer` or `judge`, if its service refused a request."),
        column("prompt_tokens", pa.int64(), "Tokens that the round's requests read, in all."),
        column("completion_tokens", pa.int64(), "Tokens that the round's replies took, in all."),
        column("answer_turn", pa.int32(), "The first turn whose tool result shows the gold answer; null if none does."),
        column("answer_grounded", pa.bool_(), "Whether a result of this round or an earlier one shows its answer."),
    ]
)
