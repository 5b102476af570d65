"""Conversations as other programs write them in OpenAI's form, read into our one shape."""

import json
import re
from typing import Any

import msgspec
from msgspec import Struct

from datagen_formats.messages import Function, Message, Role, ToolCall
from datagen_formats.storable import storable_json

INLINE = "content"
_REASONING_FIELDS = ("reasoning", "reasoning_content")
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
    text: str | None = None


class LooseMessage(Struct):
    """Every spelling of a message that servers and datasets use."""

    role: str = ""
    content: str | list[_Part] | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | int | None = None

    @property
    def text(self) -> str:
        content = self.content or ""
        return content if isinstance(content, str) else "".join(part.text or "" for part in content)

    def as_assistant(self, position: int) -> tuple[Message, tuple[str, ...]]:
        """The message, and the fields that held its reasoning. A call with no id of its own gets one by position."""
        if held_in := tuple(name for name in _REASONING_FIELDS if getattr(self, name)):
            text, reasoning = self.text, getattr(self, held_in[0])
        else:
            text, reasoning = _split_reasoning(self.text)
            held_in = (INLINE,) if reasoning else ()
        calls: dict[str, ToolCall] = {}
        for number, call in enumerate(self.tool_calls or ()):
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
        role = _ROLES.get(each.role.strip().lower())
        if role is None:
            raise ValueError(f"message {position} has the role {each.role!r}, not system, user, assistant or tool")
        if role == "assistant":
            messages.append(each.as_assistant(position)[0])
            waiting = [call.id for call in messages[-1].calls]
        elif role == "tool":
            # Without ids, results answer the calls in order.
            id = str(each.tool_call_id) if each.tool_call_id not in (None, "") else next(iter(waiting), None)
            waiting = [other for other in waiting if other != id]
            messages.append(Message(role, each.text, tool_call_id=id))
        else:
            messages.append(Message(role, each.text))
    return tuple(messages)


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
