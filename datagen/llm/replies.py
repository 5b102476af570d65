"""A server's reply as one record, and the history in which later requests send it back."""

from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any, Self

import msgspec
import xxhash
from msgspec import Struct, field
from msgspec.structs import asdict, replace

from datagen_formats.conversations import INLINE
from datagen_formats.messages import Function, Message

# On the low side for English prose with URLs, so that estimates err toward too many tokens.
CHARS_PER_TOKEN = 3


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
    finish_reason: str | None = None
    """Why the server says that it stopped the reply, if it did."""
    refusal: str | None = None
    """What the service said, if it refused the prompt or filtered the reply. Such a reply is also `cut`."""
    own_fields: dict[str, Any] | None = None
    """What else the message came with, such as a signature. It is sent back to the server, and is in no sample."""
    own_call_fields: tuple[dict[str, Any], ...] = ()
    """The same for each tool call."""

    @classmethod
    def refused(cls, cause: str) -> Self:
        """What stands for the reply to a prompt that a service will not take."""
        return cls(Message("assistant", ""), cut=True, refusal=cause)

    @classmethod
    def malformed(cls, written: str) -> Self:
        """What stands for a reply that the server could not parse, with as much of its text as the server sent."""
        return cls(Message("assistant", written), cut=True, finish_reason="malformed_function_call")

    @property
    def text(self) -> str:
        return self.message.content

    @cached_property
    def wire(self) -> bytes:
        """The message as later requests carry it: as it came, but for what a server would refuse."""
        message = self.message
        # Some services refuse a history that holds an empty message.
        text = message.content if message.calls or message.content.strip() else "(no reply)"
        sent: dict[str, Any] = {"role": "assistant", "content": text}
        for name in self.reasoning_in:
            inline = f"<think>\n{message.reasoning_content}\n</think>\n\n{text}"
            sent[name] = inline if name == INLINE else message.reasoning_content
        if message.calls:
            # Servers parse the history's arguments for their template, and would refuse every later request.
            calls = [
                replace(call, function=Function(call.name, "{}")) if call.arguments is None else call
                for call in message.calls
            ]
            sent["tool_calls"] = [
                asdict(call) | own if own else call for call, own in zip_longest(calls, self.own_call_fields)
            ]
        return msgspec.json.encode(sent | (self.own_fields or {}))


History = Sequence[Message | Reply]


class EncodedHistory:
    """The messages of a request as JSON, with their hash. In a history that grows, each message is encoded once."""

    def __init__(self, history: History = ()) -> None:
        self._json = bytearray()
        self._items: list[Message | Reply] = []
        self._hash = xxhash.xxh3_128()
        self.update(history)

    def __len__(self) -> int:
        return len(self._items)

    @property
    def digest(self) -> bytes:
        return self._hash.digest()

    def update(self, history: History) -> Self:
        """Encode the messages that `history` adds. If it does not extend the last history, encode all of it."""
        items = list(history)
        if items[: len(self._items)] != self._items:
            self._items, self._json = [], bytearray()
            self._hash.reset()
        for item in items[len(self._items) :]:
            message = item.wire if isinstance(item, Reply) else msgspec.json.encode(item)
            self._json += b"," if self._json else b""
            self._json += message
            self._hash.update(message)
        self._items = items
        return self

    def request(self, fields: dict[str, Any]) -> bytes:
        """The body of a request with these messages and one or more other fields. The history is copied only once."""
        return b"".join((b'{"messages":[', self._json, b"],", msgspec.json.encode(fields)[1:]))


def messages_in(history: History) -> tuple[Message, ...]:
    return tuple(item.message if isinstance(item, Reply) else item for item in history)


def estimate_tokens(characters: int) -> int:
    return characters // CHARS_PER_TOKEN + 1
