"""Reads the body of any server's chat completion into a `Reply`."""

import json
import re
from typing import Any

import msgspec
from msgspec import Struct

from datagen.llm.replies import Reply, Usage, estimate_tokens
from datagen_formats.conversations import INLINE, LooseMessage
from datagen_formats.messages import Message
from datagen_formats.schemas import storable_json

_MOST_TOKENS = 10**9
# The finish reasons which say that the model ended its own reply. Any other reply counts as cut off.
_WHOLE = {"", "stop", "tool_calls", "function_call", "tool_use", "end_turn", "stop_sequence", "eos", "eos_token"}
_SERVER_FAILED = re.compile(r"error|abort|insufficient_system_resource")
_FILTERED = re.compile(r"content.?filter|sensitive|safety|refusal|prohibited|blocklist|recitation|spii|guardrail")
_CALL_FIELDS = {"id", "type", "function"}
_WORDS_OF_A_PART = {"text", "value", "content", "refusal", "reasoning", "thinking"}


class UnfinishedReply(ValueError):
    """The server says that it failed in mid-reply."""


def parse_reply(body: bytes, turn: int, request_bytes: int, max_tokens: int | None = None) -> Reply:
    """Raises `ValueError` unless the body is a chat completion that the server saw through."""
    try:
        completion = _DECODER.decode(body)
    except (msgspec.DecodeError, UnicodeError):
        # A token boundary can split a character in two.
        completion = _DECODER.decode(storable_json(json.loads(body.decode(errors="replace"))))
    if not completion.choices:
        raise ValueError("the completion has no choices")
    choice = completion.choices[0]
    reason, came = (choice.finish_reason or "").lower(), choice.message or {}
    is_whole = reason in _WHOLE
    if not is_whole and _SERVER_FAILED.search(reason):
        raise UnfinishedReply(reason)
    if is_whole and choice.message is None:
        raise ValueError("the completion has no message")
    message, reasoning_in = msgspec.convert(_readable(came), LooseMessage).as_assistant(turn)
    usage = _usage(completion.usage or _Usage(), request_bytes, message)
    # A server that finds one whole call says `tool_calls`, even if it cut off the next.
    spent = reason == "tool_calls" and usage.completion_tokens == max_tokens
    return Reply(
        message,
        usage,
        cut=spent or not is_whole,
        reasoning_in=reasoning_in,
        finish_reason=None if is_whole else reason[:100],
        refusal=f"finish reason {reason[:100]}" if not is_whole and _FILTERED.search(reason) else None,
        own_fields=_own_fields(came, message, reasoning_in),
        own_call_fields=_own_call_fields(came),
    )


def _readable(came: dict[str, Any]) -> dict[str, Any]:
    """The message without the content parts that hold no words, such as encrypted reasoning."""
    if not isinstance(parts := came.get("content"), list):
        return came
    return came | {"content": [part for part in parts if not isinstance(part, dict) or part.keys() & _WORDS_OF_A_PART]}


def _own_fields(came: dict[str, Any], message: Message, reasoning_in: tuple[str, ...]) -> dict[str, Any] | None:
    """The fields that `Reply.wire` would not write again from the message alone. Null means that a field is absent."""
    known = ("role", "content", "tool_calls", "function_call", *reasoning_in)
    fields = {name: value for name, value in came.items() if value is not None and name not in known}
    content = came.get("content")
    # An empty message is not sent back as it came, since some services refuse their own.
    if content != message.content and (message.calls or (content and message.content)) and INLINE not in reasoning_in:
        fields["content"] = content
    return fields or None


def _own_call_fields(came: dict[str, Any]) -> tuple[dict[str, Any], ...]:
    calls = came.get("tool_calls") or ()
    if all(map(_CALL_FIELDS.issuperset, calls)):
        return ()
    return tuple(
        {name: call[name] for name in call if name not in _CALL_FIELDS and call[name] is not None} for call in calls
    )


def _usage(counted: "_Usage", request_bytes: int, message: Message) -> Usage:
    cached = _token_count(counted.prompt_tokens_details.cached_tokens) if counted.prompt_tokens_details else 0
    prompt = _token_count(counted.prompt_tokens) or estimate_tokens(request_bytes)
    completion = _token_count(counted.completion_tokens) or estimate_tokens(len(msgspec.json.encode(message)))
    # Some gateways leave the cached tokens out of the prompt's count.
    return Usage(prompt + cached if cached > prompt else prompt, completion, cached)


def _token_count(stated: object) -> int:
    """The count that a server states, or 0 if no request can have had it. A bad count must not cost the reply."""
    return int(stated) if isinstance(stated, int | float) and 0 < stated < _MOST_TOKENS else 0


class _Choice(Struct):
    message: dict[str, Any] | None = None
    finish_reason: str | None = None


class _Details(Struct):
    cached_tokens: Any = None


class _Usage(Struct):
    prompt_tokens: Any = None
    completion_tokens: Any = None
    prompt_tokens_details: _Details | None = None


class _Completion(Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


_DECODER = msgspec.json.Decoder(_Completion)
