"""Reads any chat server's reply into one record, and encodes the history that later requests send back."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import msgspec
import xxhash
from msgspec import Struct, field
from msgspec.structs import replace

from datagen_formats.conversations import INLINE, LooseMessage
from datagen_formats.messages import Function, Message
from datagen_formats.schemas import storable_json

# On the low side for English prose with URLs, so that estimates err toward too many tokens.
CHARS_PER_TOKEN = 3
_MOST_TOKENS = 10**9


class Usage(Struct, frozen=True, omit_defaults=True):
    """The tokens that one or more requests took."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    """The part of `prompt_tokens` that the server says it had cached."""

    @property
    def total(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            self.cached_tokens + other.cached_tokens,
        )


class Reply(Struct, frozen=True, dict=True, omit_defaults=True):
    """An assistant message, with what the server said about it."""

    message: Message
    usage: Usage = field(default_factory=Usage)
    cut: bool = False
    """Whether the server stopped it before the model did."""
    reasoning_in: tuple[str, ...] = ()
    """The fields that held the reasoning. A server reads it back only from where it writes it."""

    @property
    def text(self) -> str:
        return self.message.content

    @cached_property
    def wire(self) -> msgspec.Raw:
        """The message as later requests carry it."""
        message = self.message
        # Some services refuse a history that holds an empty message.
        text = message.content if message.calls or message.content.strip() else "(no reply)"
        sent: dict[str, Any] = {"role": "assistant", "content": text}
        for name in self.reasoning_in:
            inline = f"<think>\n{message.reasoning_content}\n</think>\n\n{text}"
            sent[name] = inline if name == INLINE else message.reasoning_content
        if message.calls:
            # Servers parse the history's arguments for their template, and would refuse every later request.
            sent["tool_calls"] = [
                replace(call, function=Function(call.name, "{}")) if call.arguments is None else call
                for call in message.calls
            ]
        return msgspec.Raw(msgspec.json.encode(sent))


History = Sequence[Message | Reply]


class EncodedHistory:
    """The messages of a request as JSON, with their hash. In a history that grows, each message is encoded once."""

    def __init__(self, history: History = ()) -> None:
        self.messages: list[msgspec.Raw] = []
        self._items: list[Message | Reply] = []
        self._hash = xxhash.xxh3_128()
        self.update(history)

    @property
    def digest(self) -> bytes:
        return self._hash.digest()

    def update(self, history: History) -> Self:
        """Encode the messages that `history` adds. If it does not extend the last history, encode all of it."""
        items = list(history)
        if items[: len(self._items)] != self._items:
            self.messages.clear()
            self._hash.reset()
        for item in items[len(self.messages) :]:
            message = item.wire if isinstance(item, Reply) else msgspec.Raw(msgspec.json.encode(item))
            self.messages.append(message)
            self._hash.update(memoryview(message))
        self._items = items
        return self


def messages_in(history: History) -> tuple[Message, ...]:
    return tuple(item.message if isinstance(item, Reply) else item for item in history)


def estimate_tokens(characters: int) -> int:
    return characters // CHARS_PER_TOKEN + 1


def parse_reply(body: bytes, turn: int, request_bytes: int, max_tokens: int | None = None) -> Reply:
    """Raises `ValueError` unless the body is a whole chat completion."""
    try:
        completion = _DECODER.decode(body)
    except (msgspec.DecodeError, UnicodeError):
        # A token boundary can split a character in two.
        completion = _DECODER.decode(storable_json(json.loads(body.decode(errors="replace"))))
    if not completion.choices or completion.choices[0].finish_reason in ("abort", "error"):
        raise ValueError("the server gave up on the request")
    choice = completion.choices[0]
    message, reasoning_in = choice.message.as_assistant(turn)
    counted = completion.usage or _Usage()
    cached = counted.prompt_tokens_details and _token_count(counted.prompt_tokens_details.cached_tokens)
    prompt_tokens = _token_count(counted.prompt_tokens) or estimate_tokens(request_bytes)
    completion_tokens = _token_count(counted.completion_tokens) or estimate_tokens(len(msgspec.json.encode(message)))
    usage = Usage(prompt_tokens, completion_tokens, min(cached or 0, prompt_tokens))
    # A server that finds one whole call says `tool_calls`, even if it cut off the next.
    spent = choice.finish_reason == "tool_calls" and usage.completion_tokens == max_tokens
    cut = spent or choice.finish_reason in ("length", "content_filter")
    return Reply(message, usage, cut, reasoning_in)


def _token_count(stated: object) -> int:
    """The count that a server states, or 0 if no request can have had it. A bad count must not cost the reply."""
    return int(stated) if isinstance(stated, int | float) and 0 < stated < _MOST_TOKENS else 0


class _Choice(Struct):
    message: LooseMessage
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
