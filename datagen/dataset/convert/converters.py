"""The converters behind `convert --to`, each of which changes one batch of rows.

A converter is given only the columns that it reads. The others pass through unchanged.
"""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datagen.dataset.validate.findings import Finding
from datagen_formats import sharegpt
from datagen_formats.cells import nests_too_deep
from datagen_formats.conversations import read_conversation
from datagen_formats.errors import UsageError
from datagen_formats.jsonl import JSON
from datagen_formats.messages import MESSAGE, Message, messages_of
from datagen_formats.schemas import column, storable_json, storable_text, without_extensions
from datagen_formats.sharegpt import UnconvertibleError

TRACE_TARGETS = ("explicit", "implicit", "tree")
CHAT_TARGETS = ("messages", "sharegpt")

Columns = Mapping[str, pa.Array | list[Any]]
"""Arrow arrays from Arrow and Parquet files, and lists from text."""

_PAIRS = (("prompt", "completion"), ("question", "answer"))
_TOOLS = column("tools", pa.string(), "The tools' schemas, as JSON text.")
_TURN = pa.struct([("role", pa.string()), ("content", pa.string())])
CHAT = pa.list_(_TURN)


class InexactArgumentsError(Exception):
    """`datasets` would decode some tool arguments to other values than were stored."""


@dataclass(frozen=True)
class ConvertedColumns:
    """The result for one batch: the new columns, the refused rows by position, and the number of ambiguous steps."""

    arrays: Sequence[pa.Array]
    """One for each field that the converter writes."""
    refused: Mapping[int, Finding] = field(default_factory=dict)
    ambiguous: int = 0
    origins: Sequence[int] | None = None
    """Where a row may give several, the position of the row that each one in `arrays` came from."""

    def refusal(self, row: int, place: str) -> str:
        """Say why a row was refused. `place` is how the message names that row."""
        why = self.refused[row]
        return f"{place}{f', line {why.line}' if why.line else ''} cannot be converted ({why.code}: {why.message})"


@dataclass(frozen=True)
class Converter:
    """A function, with the columns that it reads, those that it removes and those that it writes."""

    reads: tuple[str, ...]
    drops: tuple[str, ...]
    writes: Sequence[pa.Field]
    apply: Callable[[Columns], ConvertedColumns]

    def order(self, names: Sequence[str]) -> list[str]:
        """The columns after the change. New ones stand where the first that they replace stood."""
        new = [item.name for item in self.writes]
        spread = (new if name in self.drops else [name] for name in names)
        return list(dict.fromkeys([*(name for group in spread for name in group), *new]))

    def then(self, later: "Converter") -> "Converter":
        """The converter that applies this one, and then `later` to the result."""
        writes = [*later.writes, *(item for item in self.writes if item.name not in later.drops)]

        def apply(columns: Columns) -> ConvertedColumns:
            first = self.apply(columns)
            arrays = {item.name: array for item, array in zip(self.writes, first.arrays, strict=True)}
            second = later.apply({**columns, **arrays})
            if second.origins is not None:
                arrays = {name: array.take(pa.array(second.origins, pa.int64())) for name, array in arrays.items()}
            arrays |= {item.name: array for item, array in zip(later.writes, second.arrays, strict=True)}
            refused = {**second.refused, **first.refused}
            return ConvertedColumns([arrays[item.name] for item in writes], refused, first.ambiguous, second.origins)

        return Converter((*self.reads, *later.reads), (*self.drops, *later.drops), writes, apply)


UNCHANGED = Converter((), (), (), lambda columns: ConvertedColumns(()))


def converter_for(
    to: str, names: Collection[str], arguments: str, as_chat: bool = False, drop_reasoning: bool = False
) -> Converter | None:
    """The converter to the format `to` for rows with these columns, or None if they hold nothing to convert.

    `arguments` is `auto`, `objects` or `text`. With `as_chat`, a trace is written as one assistant message.
    """
    # A count of a trace's tokens does not hold for another form of it.
    stale = ["tokens"] * ("completion" in names and "domain" in names)
    if to in TRACE_TARGETS:
        as_chat = as_chat and to != "tree"
        text = column(
            "completion",
            CHAT if as_chat else pa.string(),
            f"The search trace in the {to} format, then the plan.",
        )
        writes = column("tree", JSON, "The search as JSON nodes and edges, with the plan.") if to == "tree" else text
        converter = Converter(
            ("prompt", "completion", "parents"), ("completion", *stale), [writes], partial(_convert_traces, to, as_chat)
        )
        return converter if "completion" in names else None
    if "messages" in names:
        read = ("messages", "tools")
        if to == "sharegpt":
            return Converter(
                read,
                read,
                list(sharegpt.SCHEMA),
                partial(_convert_conversations, sharegpt.to_sharegpt, sharegpt.SCHEMA, drop_reasoning),
            )
        schema = pa.schema([_messages_field(arguments), *[_TOOLS] * ("tools" in names)])
        return Converter(
            read,
            read,
            list(schema),
            partial(_convert_conversations, partial(_for_trl, arguments), schema, drop_reasoning),
        )
    if pair := next((pair for pair in _PAIRS if set(pair) <= set(names)), None):
        # TRL takes a row with a `prompt` for another format, so the pair must go.
        turns = column("messages", CHAT, f"The {pair[0]} from the user, the {pair[1]} from the assistant.")
        return Converter(
            pair,
            (*pair, *stale),
            [turns] if to == "messages" else list(sharegpt.SCHEMA),
            partial(_pairs_as_chats, to, pair),
        )
    return None


def _convert_traces(to: str, as_chat: bool, columns: Columns) -> ConvertedColumns:
    from datagen.lintree.traces.convert import convert_traces

    prompts, completions = (trace_texts(columns[name]) for name in _PAIRS[0])
    parents = parents_in(columns)
    converted = convert_traces(None if prompts.null_count == len(prompts) else prompts, completions, to, parents)
    refused = {row: Finding(row, fault.line, fault.code, fault.message) for row, fault in converted.faults.items()}
    texts = converted.texts.cast(JSON) if to == "tree" else converted.texts
    return ConvertedColumns([as_turns("assistant", texts) if as_chat else texts], refused, converted.ambiguous)


def parents_in(columns: Columns) -> pa.Array | None:
    """The `parents` column, or None if it is a user's column of that name that holds something else."""
    try:
        return pa.array(columns["parents"], pa.list_(pa.int32()))
    except (pa.ArrowException, OverflowError, TypeError):
        return None


def as_turns(role: str, texts: pa.Array) -> pa.Array:
    """Turn each text into a chat of one message."""
    return pa.array([[{"role": role, "content": text}] for text in texts.to_pylist()], CHAT)


def trace_texts(cells: pa.Array | list[Any]) -> pa.Array:
    from datagen.lintree.traces.texts import text_in

    if not isinstance(cells, list) and cells.type == pa.string():
        return cells
    return _strings([None if cell is None else text_in(cell) for cell in values_of(cells)])


def _pairs_as_chats(to: str, names: tuple[str, str], columns: Columns) -> ConvertedColumns:
    """Turn two columns of text, such as a prompt and a completion, into conversations of two turns."""
    asked, answered = (_texts(columns, name) for name in names)
    rows = len(asked)
    refused = {
        row: Finding(row, None, "missing_text", f"it has no {name}")
        for name, texts in zip(names, (asked, answered), strict=True)
        for row in pc.indices_nonzero(texts.is_null()).to_pylist()
    }
    roles, turn = (["user", "assistant"], _TURN) if to == "messages" else (["human", "gpt"], sharegpt.TURN)
    texts = pa.concat_arrays([asked, answered]).take(np.arange(2 * rows).reshape(2, rows).T.ravel())
    turns = pa.StructArray.from_arrays([pa.array(roles * rows), texts], fields=list(turn))
    lists = pa.ListArray.from_arrays(np.arange(0, 2 * rows + 1, 2, dtype=np.int32), turns)
    return ConvertedColumns([lists] if to == "messages" else [lists, pa.repeat("", rows), pa.repeat("", rows)], refused)


def _convert_conversations(
    convert: Callable[[Sequence[Message], str | None], dict[str, Any]],
    schema: pa.Schema,
    drop_reasoning: bool,
    columns: Columns,
) -> ConvertedColumns:
    rows: list[dict[str, Any]] = []
    refused = {}
    for at, (messages, tools) in enumerate(
        zip(values_of(columns["messages"]), values_of(columns["tools"]), strict=True)
    ):
        try:
            text = tools if isinstance(tools, str | None) else storable_json(tools).decode()
            conversation = _conversation(messages, isinstance(columns["messages"], list))
            if drop_reasoning:
                conversation = [msgspec.structs.replace(each, reasoning_content=None) for each in conversation]
            rows.append(convert(conversation, text))
            continue
        except UnconvertibleError as error:
            refused[at] = Finding(at, None, *error.args)
        except ValueError as error:
            refused[at] = Finding(at, None, "bad_messages", f"messages is not a list of chat messages: {error}")
        rows.append({})
    arrays = (
        pa.array([row.get(item.name) for row in rows], without_extensions(item.type)).cast(item.type) for item in schema
    )
    return ConvertedColumns(list(arrays), refused)


def _conversation(messages: Any, from_text: bool) -> Sequence[Message]:
    """Messages in our own shape are taken as they are, and those of other programs are brought into it."""
    if from_text:
        # In JSON a null argument is meant, unlike in a table, where it is padding. As text, arguments are left alone.
        messages = json.loads(storable_json(messages))
        with suppress(TypeError, KeyError, AttributeError):
            for function in (call["function"] for message in messages for call in message.get("tool_calls") or ()):
                if isinstance(function["arguments"], dict):
                    function["arguments"] = storable_json(function["arguments"]).decode()
    with suppress(msgspec.ValidationError):
        records = messages_of(messages)
        if all(message.keys() <= {*Message.__struct_fields__} for message in messages):
            return records
    return read_conversation(messages)


def _for_trl(arguments: str, messages: Sequence[Message], tools: str | None) -> dict[str, Any]:
    """Give a conversation the shape that TRL reads, after checking that its tool arguments can be loaded as asked."""
    for call in (call for message in messages for call in message.calls) if arguments != "text" else ():
        if (values := call.arguments) is None:
            raise UnconvertibleError("arguments_not_json", f"the arguments of {call.name} are not a JSON object")
        if arguments == "auto" and (nests_too_deep(values) or not _loads_unchanged(values)):
            raise InexactArgumentsError
    return {"messages": msgspec.to_builtins(messages), "tools": tools}


def _loads_unchanged(value: Any) -> bool:
    """Whether the JSON decoder of `datasets` is sure to give this value back. It turns 0.3 into 0.30000000000000004."""
    if isinstance(value, dict | list):
        return all(map(_loads_unchanged, value.values() if isinstance(value, dict) else value))
    return abs(value) < 2**63 if isinstance(value, int) else not isinstance(value, float)


def _messages_field(arguments: str) -> pa.Field:
    if arguments == "text":
        return column("messages", pa.list_(MESSAGE), "The conversation; call arguments are JSON text.")
    # The file still holds the text, and `datasets` hands a chat template the object that it expects.
    function = pa.struct([("name", pa.string()), ("arguments", JSON)])
    calls = pa.list_(pa.struct([("id", pa.string()), ("type", pa.string()), ("function", function)]))
    message = pa.struct([item.with_type(calls) if item.name == "tool_calls" else item for item in MESSAGE])
    return column("messages", pa.list_(message), "The conversation; `datasets` loads call arguments as objects.")


def values_of(cells: pa.Array | list[Any]) -> list[Any]:
    return cells if isinstance(cells, list) else list(cells.to_pylist())


def _texts(columns: Columns, name: str) -> pa.Array:
    cells = columns[name]
    if not isinstance(cells, list) and not pa.types.is_nested(cells.type):
        return cells.cast(pa.string())
    if any(isinstance(cell, list | dict) for cell in values_of(cells)):
        raise UsageError(f"the column {name} holds lists or objects; it must hold plain text")
    return _strings(cells)


def _strings(cells: Iterable[Any]) -> pa.Array:
    return pa.array([None if cell is None else storable_text(str(cell)) for cell in cells], pa.string())
