"""Conversations as other programs write them in OpenAI's form, read into our one shape."""

import json
import re
from typing import Any

import msgspec
from msgspec import Struct

from datagen_formats.messages import Function, Message, Role, ToolCall
from datagen_formats.schemas import storable_json

INLINE = "content"
_REASONING_FIELDS = ("reasoning", "reasoning_content", "thinking")
_TEXT_PARTS = (None, "text", "input_text", "output_text", "refusal")
_REASONING_PARTS = ("reasoning", "reasoning_text", "thinking")
# Where other formats keep what a message says.
_UNREAD_FIELDS = ("parts", "value", "text", "images", "audio")
_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


class _Function(Struct):
    name: str | None = None
    arguments: Any = ""


class _Call(Struct):
    function: _Function
    id: str | int | None = None


class _Part(Struct):
    """One item of a `content` list. Programs keep its words under several names."""

    type: str | None = None
    text: str | None = None
    value: str | None = None
    content: Any = None
    refusal: str | None = None
    reasoning: str | None = None
    thinking: "str | list[_Part] | None" = None

    @property
    def words(self) -> str:
        """Raises `ValueError` for a part that is neither text nor reasoning, since it would be lost."""
        if self.type not in (*_TEXT_PARTS, *_REASONING_PARTS):
            raise ValueError(f"a content part has the type {self.type!r}, and only text and reasoning can be kept")
        thinking = "".join(part.words for part in self.thinking) if isinstance(self.thinking, list) else self.thinking
        held = (self.text, self.value, self.content, self.refusal, self.reasoning, thinking)
        if not any(isinstance(words, str) for words in held):
            raise ValueError("a content part has no words under `text`")
        return next((words for words in held if words and isinstance(words, str)), "")


class LooseMessage(Struct):
    """Every spelling of a message that servers and datasets use."""

    role: str = ""
    content: str | list[str | _Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    thinking: str | None = None
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None
    tool_call_id: str | int | None = None

    @property
    def text(self) -> str:
        return (
            self.content if self.content and isinstance(self.content, str) else self._parts(False) or self.refusal or ""
        )

    @property
    def is_only_text(self) -> bool:
        fields = (self.tool_calls, self.function_call, *(getattr(self, name) for name in _REASONING_FIELDS))
        return not (any(fields) or self._parts(True))

    def _parts(self, of_reasoning: bool) -> str:
        listed = self.content if isinstance(self.content, list) else ()
        parts = (_Part(text=part) if isinstance(part, str) else part for part in listed)
        return "".join(part.words for part in parts if (part.type in _REASONING_PARTS) == of_reasoning)

    def as_assistant(self, position: int) -> tuple[Message, tuple[str, ...]]:
        """The message, and the fields that held its reasoning. A call with no id of its own gets one by position."""
        if held_in := tuple(name for name in _REASONING_FIELDS if getattr(self, name)):
            text, reasoning = self.text, getattr(self, held_in[0])
        elif reasoning := self._parts(True):
            text = self.text
        else:
            text, reasoning = _split_reasoning(self.text)
            held_in = (INLINE,) if reasoning else ()
        calls: dict[str, ToolCall] = {}
        for number, call in enumerate(self.tool_calls or ([_Call(self.function_call)] if self.function_call else ())):
            id = f"call_{position}_{number}" if call.id in (None, "", *calls) else str(call.id)
            calls[id] = ToolCall(id, Function(call.function.name or "", _as_text(call.function.arguments)))
        return Message("assistant", text, reasoning or None, tuple(calls.values()) or None), held_in


def read_conversation(value: Any) -> tuple[Message, ...]:
    """Read a list of messages, or the JSON text of one. Raises `ValueError` with the place of the fault."""
    try:
        listed = json.loads(value) if isinstance(value, str) else value
        loose = msgspec.json.decode(storable_json(listed), type=list[LooseMessage])
    except (ValueError, msgspec.DecodeError, RecursionError, TypeError) as error:
        raise ValueError(f"the messages are not a JSON list of OpenAI's form: {error}") from None
    messages: list[Message] = []
    waiting: list[str] = []
    for position, each in enumerate(loose):
        if lost := next((name for name in _UNREAD_FIELDS if listed[position].get(name)), None):
            raise ValueError(f"message {position} has `{lost}`, which would be lost; put its text under `content`")
        role = _ROLES.get(each.role.strip().lower())
        if role is None:
            raise ValueError(f"message {position} has the role {each.role!r}, not system, user, assistant or tool")
        try:
            message = _message(each, role, position)
        except ValueError as error:
            raise ValueError(f"in message {position}, {error}") from None
        if role == "assistant":
            waiting = [call.id for call in message.calls]
        elif role == "tool":
            # Without ids, results answer the calls in order.
            id = str(each.tool_call_id) if each.tool_call_id not in (None, "") else next(iter(waiting), None)
            waiting = [other for other in waiting if other != id]
            message = msgspec.structs.replace(message, tool_call_id=id)
        messages.append(message)
    return tuple(messages)


def _message(loose: LooseMessage, role: Role, position: int) -> Message:
    if role == "assistant":
        return loose.as_assistant(position)[0]
    if not loose.is_only_text:
        raise ValueError(f"the {role} has reasoning or a call, which only an assistant can have")
    return Message(role, loose.text)


def _split_reasoning(text: str) -> tuple[str, str]:
    """A reply's text, and the reasoning that stood before it. A chat template may have opened `<think>` itself."""
    reasoning, closed, rest = text.partition("</think>")
    if not closed and not re.match(r"\s*<think>", text):
        return text, ""
    return rest.lstrip(), reasoning.strip().removeprefix("<think>").lstrip()


def _as_text(arguments: Any) -> str:
    if isinstance(arguments, dict):
        # A table with an inferred schema gives each call the keys of all the others, as nulls.
        arguments = {name: value for name, value in arguments.items() if value is not None}
    return arguments if isinstance(arguments, str) else storable_json(arguments).decode()
