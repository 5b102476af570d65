"""Reads a table of trajectories that another program made, and turns each row into a sample."""

import json
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

from datagen.llm.identity import digest
from datagen.llm.replies import Reply
from datagen.retrac.agent.agent import ending_at
from datagen.retrac.agent.flatten import answer_turn, with_checks
from datagen.retrac.distill.judge import QuestionAndSample
from datagen.retrac.grading.gold import ANSWER_COLUMNS, GoldColumns, column_key
from datagen.retrac.grading.grader import label
from datagen_formats.conversations import read_conversation
from datagen_formats.errors import DatagenError
from datagen_formats.messages import Message, schemas_of
from datagen_formats.questions import Question
from datagen_formats.samples import Ending, Sample
from datagen_formats.schemas import storable_json
from datagen_formats.state import State, StateKind, tagged
from datagen_formats.tables import read_rows


class _Labels(msgspec.Struct):
    """The columns that are used if they are there."""

    id: str | int | None = None
    question_id: str | int | None = None
    round: int = 1
    question: str | None = None
    root: str | None = None
    correct: bool | None = None
    teacher: str | None = None
    ending: Ending | None = None
    state: str | None = None
    history_cut: bool | None = None
    refused_by: str | None = None


def read_trajectories(path: Path, kind: StateKind, answer_column: str | None = None) -> Iterator[QuestionAndSample]:
    """Rows that follow each other with one question are taken for its rounds."""
    for question, pairs in groupby(_pairs(path, answer_column), key=lambda pair: pair[0]):
        samples = with_checks((sample for _, sample in pairs), kind, inherited=True)
        yield from ((question, sample) for sample in samples)


def _pairs(path: Path, answer_column: str | None) -> Iterator[QuestionAndSample]:
    # Beside a trajectory, `final_answer` is the model's own answer, which would always agree with itself.
    gold = GoldColumns(path, answer_column, [name for name in ANSWER_COLUMNS if name != "final_answer"])
    ids: set[str] = set()
    for number, row in enumerate(read_rows(path), 1):
        # pandas writes a missing value as NaN, the one value that differs from itself.
        present = ((name, value) for name, value in row.items() if value is not None and value == value)
        columns = {column_key(name): value for name, value in present}
        if "messages" not in columns:
            raise DatagenError(f"{path}, row {number} has no `messages`; give each row its messages in OpenAI's form")
        try:
            question, sample = _read_row(columns, gold.answers(columns), f"row-{number}")
        except (ValueError, TypeError, RecursionError, msgspec.DecodeError) as error:
            raise DatagenError(f"{path}, row {number} is not a trajectory ({error}); fix or remove it") from None
        if sample.id in ids:
            sample = msgspec.structs.replace(sample, id=f"{sample.id}-row-{number}")
        ids.add(sample.id)
        yield question, sample
    if not ids:
        raise DatagenError(f"{path} has no rows; give a file with one trajectory a row")
    gold.check_choice()
    gold.warn_of_gaps(used=Sample.__struct_fields__)


def _read_row(columns: Mapping[str, Any], answers: tuple[str, ...], fallback_id: str) -> QuestionAndSample:
    given = {
        name: columns[name]
        for name in _Labels.__struct_fields__
        if name == "state" or columns.get(name) != ""
        if name in columns
    }
    labels = msgspec.json.decode(storable_json(given), type=_Labels, strict=False)
    if not 0 <= labels.round < 2**31:
        raise ValueError(f"round {labels.round} is out of range")
    messages = read_conversation(columns["messages"])
    opening = next((message.content for message in messages if message.role == "user"), None)
    if opening is None:
        raise ValueError("it has no user message")
    text = labels.question or tagged(opening, "question") or opening.strip()
    question = Question(
        id=digest(text)[:16] if labels.question_id is None else str(labels.question_id),
        question=text,
        answer=answers[0] if answers else None,
        aliases=answers[1:],
        root=labels.root,
    )
    has_state = _ends_in_state(messages, labels.state)
    research = messages[:-2] if has_state else messages
    last = research[-1]
    ending = labels.ending or (ending_at(Reply(last)) if last.role == "assistant" else None) or "stopped"
    final_answer, correct = label(last.content if ending == "answered" and last.role == "assistant" else "", answers)
    return question, Sample(
        id=fallback_id if labels.id is None else str(labels.id),
        question_id=question.id,
        round=labels.round,
        messages=messages,
        tools=_tools(columns.get("tools")),
        turns=sum(message.role == "assistant" for message in research),
        final_answer=final_answer,
        answer=question.answer,
        correct=correct if labels.correct is None else labels.correct,
        question=text,
        teacher=labels.teacher,
        history_cut=labels.history_cut,
        refused_by=labels.refused_by,
        ending=ending,
        answer_turn=answer_turn(messages, answers),
        calls=sum(len(message.calls) for message in research),
        state=messages[-1].content if has_state else "" if labels.state == "" and labels.ending else None,
    )


def _ends_in_state(messages: tuple[Message, ...], state: str | None) -> bool:
    if len(messages) < 4 or [message.role for message in messages[-2:]] != ["user", "assistant"]:
        return False
    text = messages[-1].content
    return bool(text) and (text == state or any(State.parse(text).sections))


def _tools(value: Any) -> str | None:
    if not value:
        return None
    declared = json.loads(value) if isinstance(value, str) else value
    # Some datasets give each function's schema bare.
    wrapped = [tool if "function" in tool else {"type": "function", "function": tool} for tool in declared]
    text = storable_json(wrapped).decode()
    return text if schemas_of(text) else None
