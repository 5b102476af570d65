"""Chat messages in OpenAI's shape, and what makes a conversation well formed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Self

import jsonschema_rs
import msgspec
import pyarrow as pa
from msgspec import Struct

Role = Literal["system", "user", "assistant", "tool"]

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
_LIST_AS_TEXT = re.compile(r"""\s*\[\s*["'].*["']\s*\]\s*""", re.DOTALL)
_RAW_PYTHON = re.compile(r"""\s*\[?\w+\(\w+=["'\[].*\)\]?\s*""")


class CallFault(NamedTuple):
    """Why a tool call cannot be run."""

    code: str
    sentence: str


class Function(Struct, frozen=True):
    name: str
    arguments: str
    """The text that the model wrote, which should be a JSON object and may be anything."""


class ToolCall(Struct, frozen=True):
    """One call in an assistant message. Make one with `ToolCall.of("call-1", "search", query=["a river"])`."""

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
        """The arguments as a dict, or None if the model did not write a JSON object."""
        try:
            value = msgspec.json.decode(self.function.arguments)
        except (msgspec.DecodeError, RecursionError):
            return None
        return value if isinstance(value, dict) else None


class Message(Struct, frozen=True, omit_defaults=True):
    """One message of a chat, such as `Message("assistant", "<answer>Vell</answer>")`."""

    role: Role
    content: str
    reasoning_content: str | None = None
    tool_calls: tuple[ToolCall, ...] | None = None
    tool_call_id: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The message as OpenAI's clients and chat templates take it."""
        return msgspec.json.decode(msgspec.json.encode(self), type=dict[str, Any])

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        """The tool calls, as a tuple that is empty if there are none."""
        return self.tool_calls or ()

    @property
    def has_raw_call(self) -> bool:
        """Whether the model wrote a tool call as plain text, which the server did not parse."""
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


class ToolSchemas:
    """The tools that a conversation declares. The tools, the filters and `validate` all check calls with this.

    Raises `ValueError` unless `tools` is the JSON text of a list of function schemas.
    """

    def __init__(self, tools: str) -> None:
        try:
            declared = [tool.function for tool in msgspec.json.decode(tools, type=list[_Tool])]
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(str(error)) from None
        self._validators = {tool.name: _validator(tool.parameters or {}) for tool in declared}

    def __len__(self) -> int:
        return len(self._validators)

    def read(self, call: ToolCall) -> dict[str, Any] | CallFault:
        """The arguments of a valid call, or else its fault. A single string is read as a list of one, if one is due."""
        if not call.name or call.name not in self._validators:
            known = ", ".join(self._validators)
            return CallFault("unknown_tool", f"there is no tool {call.name[:100]!r}; the tools are {known}")
        if (arguments := call.arguments) is None:
            return CallFault("arguments_not_json", f"the arguments of {call.name} are not a JSON object")
        validator = self._validators[call.name]
        if validator.is_valid(arguments):
            return arguments
        for error in validator.iter_errors(arguments):
            is_text = len(error.instance_path) == 1 and isinstance(error.instance, str)
            if is_text and not _LIST_AS_TEXT.fullmatch(str(error.instance)):
                listed = arguments | {str(error.instance_path[0]): [error.instance]}
                if all(other.instance_path[:1] != error.instance_path for other in validator.iter_errors(listed)):
                    arguments = listed
        if (fault := next(validator.iter_errors(arguments), None)) is None:
            return arguments
        place = "".join(f"in {name}, " for name in fault.instance_path[:1])
        sentence = f"the arguments of {call.name} break its schema: {place}{fault.message}"
        return CallFault("arguments_break_schema", sentence[:300])

    def with_lists_decoded(self, call: ToolCall) -> ToolCall:
        """The call with a list in place of each list that is written as JSON text, if that makes the call valid."""
        if '"[' not in call.function.arguments or not isinstance(self.read(call), CallFault):
            return call
        arguments = call.arguments or {}
        for name, value in arguments.items():
            with suppress(msgspec.DecodeError, RecursionError):
                arguments[name] = msgspec.json.decode(value, type=list) if isinstance(value, str) else value
        decoded = ToolCall.of(call.id, call.name, **arguments)
        return call if call.arguments is None or isinstance(self.read(decoded), CallFault) else decoded


schemas_of = lru_cache(maxsize=16)(ToolSchemas)


def _validator(schema: dict[str, Any]) -> "jsonschema_rs.Validator":
    """Some datasets break JSON Schema, as by writing `str` for `string`. Then only the required names are checked."""
    try:
        # A schema comes from a dataset, so it must not make us fetch a URL or run a slow regular expression.
        return jsonschema_rs.validator_for(schema, offline=True, pattern_options=jsonschema_rs.RegexOptions())
    except (ValueError, jsonschema_rs.ReferencingError):
        required = schema.get("required")
        return jsonschema_rs.validator_for({"required": [*{*map(str, required)}] if isinstance(required, list) else []})


def check_calls(messages: Sequence[Message], schemas: ToolSchemas | None) -> Iterator[tuple[str, str]]:
    """A code and a sentence for each fault in the calls and their results. Without `schemas`, any tool may exist."""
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
            declared = _any_tool(call.name) if schemas is None else schemas
            if isinstance(fault := declared.read(call), CallFault):
                yield fault.code, f"message {index}: {fault.sentence}"
    if waiting:
        yield "call_without_result", f"call {waiting[0]!r} has no result"


@lru_cache(maxsize=256)
def _any_tool(name: str) -> ToolSchemas:
    """A declaration under which a tool of this name takes any JSON object."""
    return ToolSchemas(msgspec.json.encode([_Tool(_Declaration(name))]).decode())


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
        schemas = None if tools is None else schemas_of(tools)
    except ValueError as error:
        schemas = None
        yield "bad_tools", f"tools is not a JSON list of function schemas ({error})"
    yield from check_calls(messages, schemas)


class _Declaration(Struct):
    name: str
    parameters: dict[str, Any] | None = None


class _Tool(Struct):
    function: _Declaration
