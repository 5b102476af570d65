"""Chat messages in OpenAI's shape, and what makes a conversation well formed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal, Self

import msgspec
import pyarrow as pa
from msgspec import Struct

Role = Literal["system", "user", "assistant", "tool"]
Parameters = Mapping[str, Mapping[str, Any]]
"""The JSON schema of each tool's arguments, by the tool's name."""

# How the common model families open a call. In a reply's text, it means that no parser took the call out.
# As one pattern they would be much slower, since a search skips ahead only to a fixed first character.
_RAW_TAG = re.compile(
    r"<(?:(?:\w+:)?tool_(?:call|use)>|function(?:=|_calls?>)|invoke name=|\|python_tag\|>|[|｜]tool[_▁]call|｜DSML｜)"
)
_RAW_MARKS = ("[TOOL_CALLS]", "to=functions.")
# A call as JSON opens a line or follows a tag. One that is quoted inside a sentence is only a mention.
_RAW_JSON = re.compile(
    r'(?:^|>|```(?:json)?)[ \t\[]{0,16}\{\s*"name"\s*:\s*"[\w.-]+"\s*,\s*"(?:arguments|parameters)"', re.MULTILINE
)
_RAW_PYTHON = re.compile(r"""\s*\[?\w+\(\w+=["'\[].*\)\]?\s*""")
_JSON_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


class Function(Struct, frozen=True):
    name: str
    arguments: str
    """The text that the model wrote, which should be a JSON object and may be anything."""


class ToolCall(Struct, frozen=True):
    id: str
    function: Function
    type: str = "function"

    @classmethod
    def of(cls, id: str, name: str, /, **arguments: Any) -> Self:
        return cls(id, Function(name, msgspec.json.format(msgspec.json.encode(arguments), indent=0).decode()))

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def arguments(self) -> dict[str, Any] | None:
        """None unless the text is a JSON object."""
        try:
            value = msgspec.json.decode(self.function.arguments)
        except (msgspec.DecodeError, RecursionError):
            return None
        return value if isinstance(value, dict) else None


class Message(Struct, frozen=True, omit_defaults=True):
    role: Role
    content: str
    reasoning_content: str | None = None
    tool_calls: tuple[ToolCall, ...] | None = None
    tool_call_id: str | None = None

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return self.tool_calls or ()

    @property
    def has_raw_call(self) -> bool:
        # A reasoning parser can swallow the call, which leaves the reply with nothing else.
        text = self.content if self.calls or self.content.strip() else self.reasoning_content or ""
        return self.role == "assistant" and holds_raw_call(text)


def holds_raw_call(text: str) -> bool:
    """Whether a model wrote a tool call into the text of its reply."""
    if _RAW_TAG.search(text) or _RAW_PYTHON.fullmatch(text) or any(map(text.__contains__, _RAW_MARKS)):
        return True
    return '"name"' in text and _RAW_JSON.search(text) is not None


_FUNCTION = pa.struct([("name", pa.string()), ("arguments", pa.string())])
MESSAGE = pa.struct(
    [
        ("role", pa.string()),
        ("content", pa.string()),
        ("reasoning_content", pa.string()),
        ("tool_calls", pa.list_(pa.struct([("id", pa.string()), ("type", pa.string()), ("function", _FUNCTION)]))),
        ("tool_call_id", pa.string()),
    ]
)


def messages_of(rows: Any) -> tuple[Message, ...]:
    """The records for a stored `messages` column. Raises `msgspec.ValidationError` if it has another shape."""
    return msgspec.convert(rows, tuple[Message, ...])


@lru_cache(maxsize=16)
def parameters_of(tools: str) -> Parameters:
    """Read the JSON text of a `tools` column. Raises `msgspec.DecodeError` if it has another shape."""
    declared = msgspec.json.decode(tools, type=list[_Tool])
    return {tool.function.name: tool.function.parameters or {} for tool in declared}


def check_call(call: ToolCall, parameters: Parameters) -> tuple[str, str] | None:
    """A code and a sentence, if the call cannot be run."""
    if not call.name or call.name not in parameters:
        return "unknown_tool", f"there is no tool {call.name!r}; the tools are {', '.join(parameters)}"
    if (arguments := call.arguments) is None:
        return "arguments_not_json", f"the arguments of {call.name} are not a JSON object"
    if fault := _mismatch(arguments, parameters[call.name], "the arguments"):
        return "arguments_break_schema", f"in the call of {call.name}, {fault}"
    return None


def check_calls(messages: Sequence[Message], parameters: Parameters | None) -> Iterator[tuple[str, str]]:
    """A code and a sentence for each fault in the calls and their results. Without `parameters`, any tool may exist."""
    waiting: list[str] = []
    for index, message in enumerate(messages):
        if message.role == "tool":
            if message.tool_call_id in waiting:
                waiting.remove(message.tool_call_id)
            else:
                yield "result_without_call", f"message {index} is the result of no open call"
            continue
        if waiting:
            yield "call_without_result", f"call {waiting[0]!r} has no result before message {index}"
        waiting = [call.id for call in message.calls]
        if message.has_raw_call:
            yield "raw_tool_call", f"message {index} holds a call as raw text"
        for call in message.calls:
            if fault := check_call(call, {call.name: {}} if parameters is None else parameters):
                yield fault[0], f"message {index}: {fault[1]}"
    if waiting:
        yield "call_without_result", f"call {waiting[0]!r} has no result"


def check_roles(messages: Sequence[Message]) -> Iterator[tuple[str, str]]:
    """A code and a sentence for each message that is out of place or empty."""
    roles = [message.role for message in messages]
    opening = 1 if roles[:1] == ["system"] else 0
    if roles[opening : opening + 1] != ["user"]:
        yield "bad_role_order", "the conversation does not open with a user message"
    if "system" in roles[opening:]:
        yield "bad_role_order", f"message {roles.index('system', opening)} is a late system message"
    if roles[-1:] != ["assistant"]:
        yield "bad_role_order", "the conversation does not end with an assistant message"
    for index, message in enumerate(messages):
        if message.calls and message.role != "assistant":
            yield "bad_role_order", f"message {index} makes a call as {message.role}"
        if message.role == "assistant" and not (message.calls or message.content.strip()):
            yield "empty_message", f"message {index} has neither text nor a call"


def check_messages(messages: Sequence[Message], tools: str | None) -> Iterator[tuple[str, str]]:
    """A code and a sentence for each way in which a conversation is unfit to train on."""
    yield from check_roles(messages)
    try:
        parameters = None if tools is None else parameters_of(tools)
    except (msgspec.DecodeError, RecursionError) as error:
        parameters = None
        yield "bad_tools", f"tools is not a JSON list of function schemas ({error})"
    yield from check_calls(messages, parameters)


def _mismatch(value: Any, schema: Any, name: str) -> str | None:
    """The part of JSON Schema that tool declarations use. A lone string may stand for a list of one."""
    if not isinstance(schema, Mapping):
        return None
    if options := schema.get("anyOf") or schema.get("oneOf"):
        faults = [_mismatch(value, option, name) for option in options]
        return faults[0] if all(faults) else None
    kinds = schema.get("type", [])
    kinds = kinds if isinstance(kinds, list) else [kinds]
    if isinstance(value, str) and kinds == ["array"]:
        value = [value]
    if kinds and not any(type(value) in _JSON_TYPES.get(str(kind), (type(value),)) for kind in kinds):
        return f"{name} must be of type {' or '.join(kinds)}"
    if "enum" in schema and value not in schema["enum"]:
        return f"{name} must be one of {schema['enum']}"
    if isinstance(value, int | float) and not schema.get("minimum", value) <= value <= schema.get("maximum", value):
        return f"{name} is out of range"
    if isinstance(value, list):
        if not schema.get("minItems", 0) <= len(value) <= schema.get("maxItems", len(value)):
            return f"{name} cannot have {len(value)} items"
        return next(filter(None, (_mismatch(item, schema.get("items"), f"each {name}") for item in value)), None)
    if isinstance(value, dict):
        known = schema.get("properties") or {}
        if missing := [key for key in schema.get("required") or () if key not in value]:
            return f"{missing[0]} is missing"
        if schema.get("additionalProperties") is False and (extra := [key for key in value if key not in known]):
            return f"{extra[0]!r} is not an argument"
        return next(filter(None, (_mismatch(item, known.get(key), key) for key, item in value.items())), None)
    return None


class _Declaration(Struct):
    name: str
    parameters: dict[str, Any] | None = None


class _Tool(Struct):
    function: _Declaration
