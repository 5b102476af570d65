"""Turns rows into the views that `show` draws, for every kind of row but traces and questions.

A row that does not have the shape of its kind is shown as a plain record.
"""

import difflib
import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from datagen_cards.drops import error_of, reason_of, why_dropped
from datagen_cards.rows import Row
from datagen_cards.views import (
    Facts,
    RecordView,
    ResearchView,
    RoundView,
    SectionView,
    TurnView,
    ViewOptions,
)
from datagen_formats.state import HEADINGS, State, tagged

_FACT_CHARACTERS = 80
_MOST_CHARACTERS = 200_000
_SHOWN_OF_A_ROUND = ("question_id", "question", "round", "answer", "final_answer", "correct", "state", "system")
_ROLES = {"human": "user", "gpt": "assistant", "function_call": "assistant", "observation": "tool"}


def id_of(row: Row) -> str:
    return next(
        (str(row.values[name]) for name in ("id", "title") if row.values.get(name) is not None), f"row {row.position}"
    )


def facts_of(row: Row, shown: Collection[str]) -> Facts:
    """The row's position, its split and its short values, leaving out the columns that are `shown` elsewhere."""
    values = {"row": row.position, "split": row.split} | row.values
    scalars = ((name, value) for name, value in values.items() if isinstance(value, str | int | float))
    hidden = {*shown, "id", *["reason"] * bool(reason_of(row.values))}
    rounded = (
        (name, round(value, 6) if isinstance(value, float) and abs(value) > 0.001 else value) for name, value in scalars
    )
    texts = ((name, text_of(value)) for name, value in rounded if name not in hidden)
    return tuple((name, text) for name, text in texts if 0 < len(text) <= _FACT_CHARACTERS)


def text_of(value: Any) -> str:
    """Any value as text. A very long one is cut."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return (
        text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]} [… cut; {len(text):,} characters in all]"
    )


def record_view(row: Row, options: ViewOptions) -> RecordView:
    values = row.values
    facts = facts_of(row, ["title", "text", "question"])
    hidden = {"id", "title", "anchors", *dict(facts), *["reason"] * bool(reason_of(values))}
    texts = tuple((name, _listing(value)) for name, value in values.items() if name not in hidden and value)
    note = values.get("question") or values.get("detail") or values.get("text") or (texts[0][1] if texts else "")
    return RecordView(
        id=id_of(row),
        note=note_of(note),
        group=reason_of(values) or note_of(error_of(values)),
        facts=facts,
        texts=texts,
    )


def is_conversation(values: Mapping[str, Any]) -> bool:
    turns = values.get("messages") or values.get("conversations")
    return isinstance(turns, list) and all(isinstance(turn, dict) for turn in turns)


def conversation_view(row: Row, options: ViewOptions) -> ResearchView | RecordView:
    return research_view([row], options) if is_conversation(row.values) else record_view(row, options)


def round_number(row: Row) -> int | None:
    number = row.values.get("round")
    return number if isinstance(number, int) else None


def research_view(rows: Sequence[Row], options: ViewOptions) -> ResearchView:
    """One view of all the rounds on one question, in order, whether they were kept or dropped."""
    rounds = [_round(row, options) for row in rows]
    first = rows[0].values
    asked = next((turn.content for turn in rounds[0].turns if turn.role == "user"), "")
    question = text_of(first.get("question") or tagged(asked, "question") or "")
    return ResearchView(
        id=str(first["question_id"]) if len(rows) > 1 else id_of(rows[0]),
        note=note_of(question or asked),
        group=(rounds[0].reason or "") if len(rows) == 1 else "",
        question=question,
        answer=text_of(first["answer"]) if first.get("answer") else None,
        rounds=rounds,
    )


def _round(row: Row, options: ViewOptions) -> RoundView:
    values = row.values
    turns = [TurnView("system", text_of(values["system"]))] if values.get("system") else []
    turns += map(_turn, (values.get("messages") or values["conversations"]) if is_conversation(values) else ())
    asked = next((turn.content for turn in turns if turn.role == "user"), "")
    correct, state = values.get("correct"), values.get("state")
    return RoundView(
        round_number(row),
        turns,
        text_of(values["final_answer"]) if values.get("final_answer") else None,
        correct if isinstance(correct, bool) else None,
        reason_of(values) or None,
        why_dropped(values, options.settings),
        _changes(tagged(asked, "state") or "", text_of(state)) if state else [],
        # A dropped round's position is that in another config.
        (("id", id_of(row)), *facts_of(row, [*_SHOWN_OF_A_ROUND, *["row"] * bool(reason_of(values))])),
    )


def _turn(message: Mapping[str, Any]) -> TurnView:
    """Read a message leniently, since a malformed conversation is just the one that people want to look at."""
    role = str(message.get("role") or message.get("from"))
    calls = message.get("tool_calls")
    functions = (
        [call.get("function", call) if isinstance(call, dict) else call for call in calls or ()]
        if isinstance(calls, list)
        else []
    )
    return TurnView(
        _ROLES.get(role, role),
        text_of(message.get("content") or message.get("value") or ""),
        text_of(message.get("reasoning_content") or message.get("reasoning") or ""),
        tuple(
            (str(item.get("name")), text_of(item.get("arguments"))) if isinstance(item, dict) else ("?", text_of(item))
            for item in functions
        ),
    )


def _changes(before: str, after: str) -> list[SectionView]:
    """Compare a round's state with the one that it began with, section by section."""
    pairs = zip(HEADINGS, State.parse(before).sections, State.parse(after).sections, strict=True)
    sections = [_section(heading, old or "", new or "") for heading, old, new in pairs if old or new is not None]
    return sections or [_section("State", before, after)]


def _section(heading: str, before: str, after: str) -> SectionView:
    old, new = ([line for line in text.split("\n") if line.strip()] for text in (before, after))
    section = SectionView(heading, [])
    for change, old_start, old_end, start, end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if change == "equal":
            section.lines.extend(("same", line) for line in new[start:end])
        else:
            section.lines.extend(("removed", line) for line in old[old_start:old_end] if line not in new)
            section.lines.extend(("same" if line in old else "added", line) for line in new[start:end])
    return section


def _listing(value: Any) -> str:
    if not isinstance(value, list):
        return text_of(value)
    items = [": ".join(map(text_of, item.values())) if isinstance(item, dict) else text_of(item) for item in value]
    return text_of(("\n" if isinstance(value[0], dict) or max(map(len, items)) > 60 else " · ").join(items))


def note_of(value: Any) -> str:
    """The start of a value, on one line, for a list of rows."""
    return " ".join(text_of(value)[:400].split())[:160]
