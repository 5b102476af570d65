"""Many independent chats with a served model, from blocking code. No reply is paid for twice."""

import asyncio
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack
from io import FileIO
from itertools import chain
from pathlib import Path
from typing import Any, Self

import msgspec

from datagen.llm.background import Background, together
from datagen.llm.client import Client, ContextOverflow
from datagen.llm.identity import digest, identity_of
from datagen.llm.logfile import HEADER, append, read_entries
from datagen.llm.options import KEY_VARIABLE, ServerOptions
from datagen.llm.replies import Reply, Usage
from datagen.llm.vllm import served
from datagen_formats.messages import Message


class _Entry(msgspec.Struct, frozen=True):
    key: str
    reply: Reply


class CachedChatClient:
    """Use it with `with`, from any number of threads. The server is contacted, or started, on first need.

    Each reply goes to a file in the `journal` folder as it arrives. Several processes may share that folder.
    """

    def __init__(
        self, model: str, options: ServerOptions, journal: Path | None = None, key_variable: str = KEY_VARIABLE
    ) -> None:
        self._model, self._options, self._journal, self._key_variable = model, options, journal, key_variable
        self._identity = identity_of(model)
        self._replies: dict[str, Reply] = {}
        self._used: set[str] = set()
        self._asking: dict[str, asyncio.Lock] = {}
        self._clients: list[Client] = []
        self._file: FileIO | None = None
        self._stack, self._opening = ExitStack(), threading.Lock()

    def __enter__(self) -> Self:
        decoder = msgspec.json.Decoder(_Entry)
        for path in sorted(self._journal.glob("*.jsonl")) if self._journal else ():
            self._replies |= {entry.key: entry.reply for entry, _ in read_entries(path, decoder)}
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()
        if self._file:
            self._file.close()

    @property
    def usage(self) -> Usage:
        """The tokens of every reply given so far, also of those that an earlier run paid for."""
        return sum((self._replies[key].usage for key in list(self._used)), Usage())

    def ask(
        self,
        chats: Iterable[Sequence[Message]],
        *,
        draw: int = 0,
        extra: Mapping[str, Any] | None = None,
        advance: Callable[[int], None] = lambda steps: None,
    ) -> list[Reply]:
        """A reply to each chat, in order. Equal chats get one reply, unless their `draw` differs."""
        keys: list[str] = []

        def unanswered() -> Iterator[tuple[str, Sequence[Message]]]:
            for chat in chats:
                request = (self._identity, self._options.sampling, extra, draw, chat)
                keys.append(digest(request))
                if keys[-1] in self._replies:
                    advance(1)
                else:
                    yield keys[-1], chat

        async def lane(client: Client) -> None:
            for key, chat in jobs:
                await self._answer(client, key, chat, extra or {})
                advance(1)

        jobs = unanswered()
        if first := next(jobs, None):
            jobs = chain([first], jobs)
            self.connect()
            self._background.run(together(*map(lane, self._clients * self._options.concurrency)))
        self._used.update(keys)
        return [self._replies[key] for key in keys]

    def connect(self) -> None:
        """Check the servers now, rather than at the first request."""
        with self._opening, ExitStack() as stack:
            if not self._clients:
                urls = stack.enter_context(served(self._model, self._options))
                self._background = stack.enter_context(Background())
                sessions = AsyncExitStack()
                stack.callback(lambda: self._background.run(sessions.aclose()))
                self._clients = [self._background.run(self._open(url, sessions)) for url in urls]
                self._stack = stack.pop_all()

    async def _open(self, url: str, sessions: AsyncExitStack) -> Client:
        client = await sessions.enter_async_context(Client(url, self._options, self._key_variable))
        await client.check(self._model)
        return client

    async def _answer(self, client: Client, key: str, chat: Sequence[Message], extra: Mapping[str, Any]) -> None:
        async with self._asking.setdefault(key, asyncio.Lock()):
            if key not in self._replies:
                try:
                    reply = await client.complete(self._model, chat, self._options.max_tokens, **extra)
                except ContextOverflow:
                    # With no allowance named, a server gives whatever room is left.
                    reply = await client.complete(self._model, chat, None, **extra)
                self._record(_Entry(key, reply))
                self._replies[key] = reply
        self._asking.pop(key, None)

    def _record(self, entry: _Entry) -> None:
        if self._journal:
            if self._file is None:
                self._journal.mkdir(parents=True, exist_ok=True)
                self._file = FileIO(self._journal / f"{secrets.token_hex(8)}.jsonl", "x")
                append(self._file, HEADER)
            append(self._file, msgspec.json.encode(entry) + b"\n")
