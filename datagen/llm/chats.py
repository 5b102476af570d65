"""Many independent chats with a served model, from blocking code. No reply is paid for twice."""

import asyncio
import secrets
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, closing
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from datagen.llm.background import BackgroundLoop, run_together
from datagen.llm.cache import CacheEntry, ReplyCache, ReplyFile, report_reuse
from datagen.llm.client import ChatClient
from datagen.llm.dialect import Dialect, settled
from datagen.llm.failures import ContextOverflow
from datagen.llm.identity import digest, public_name
from datagen.llm.options import KEY_VARIABLE, ServerOptions
from datagen.llm.replies import EncodedHistory, Reply, Usage
from datagen.llm.vllm import served
from datagen.runtime.terminal import log
from datagen_formats.errors import DatagenError
from datagen_formats.manifest import JOURNAL, REPLIES
from datagen_formats.messages import Message


class CachedChatClient:
    """Asks one model many independent chats. Use it with `with`, from any number of threads.

        with CachedChatClient("Qwen/Qwen3-8B", options, out) as chats:
            replies = chats.ask([Message("user", text)] for text in texts)

    Each reply goes to the reply cache in the output folder `out` as it arrives. With no folder, replies are kept until
    the block ends. The server is contacted, or started, only when a reply is missing. A prompt that the service
    refuses gets an empty reply with a `refusal`. `optional` names sampling fields to leave out if they are turned down.
    """

    def __init__(
        self,
        model: str,
        options: ServerOptions,
        out: Path | None = None,
        key_variable: str = KEY_VARIABLE,
        optional: Collection[str] = (),
    ) -> None:
        self._optional, self._has_refused = optional, False
        self._model, self._options, self._out, self._key_variable = model, options, out, key_variable
        self._asking: dict[str, asyncio.Lock] = {}
        self._clients: list[ChatClient] = []
        self._connections, self._opening = ExitStack(), threading.Lock()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            out = self._out or Path(stack.enter_context(TemporaryDirectory(prefix="datagen-replies-")))
            self._cache = ReplyCache.of(out, self._model, self._options)
            self._stored = stack.enter_context(closing(_StoredChats(self._cache)))
            self._files = stack.pop_all()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *error: object) -> None:
        with self._files:
            self.disconnect()
            if error_type is None:
                self._cache.finish()
                report_reuse(public_name(self._model), self._stored.reused, self._stored.paid)

    @property
    def usage(self) -> Usage:
        """The tokens of every reply given so far, also of those that an earlier run paid for."""
        return self._stored.usage

    def ask(
        self,
        chats: Iterable[Sequence[Message]],
        *,
        draw: int = 0,
        extra: Mapping[str, Any] | None = None,
        advance: Callable[[int], None] = lambda steps: None,
    ) -> list[Reply]:
        """A reply to each chat, in order. Equal chats get one reply, unless their `draw` differs.

        `extra` holds more request fields. `advance` is told of each reply, for a progress bar.
        """
        fields, replies, errors = dict(extra or {}), dict[int, Reply](), list[DatagenError]()

        def unanswered() -> Iterator[tuple[int, str, EncodedHistory]]:
            for place, chat in enumerate(chats):
                history = EncodedHistory(chat)
                key = self._cache.key(history, fields, draw)
                if reply := self._stored.find(key) or self._find_in_format_1(chat, extra, draw):
                    replies[place] = reply
                    advance(1)
                else:
                    yield place, key, history

        async def lane(client: ChatClient) -> None:
            # After a failure no request is begun, but those in flight are awaited, since they are being paid for.
            while not errors and (job := next(jobs, None)):
                place, key, history = job
                try:
                    replies[place] = await self._answer(client, key, history, fields)
                    advance(1)
                except DatagenError as error:
                    errors.append(error)

        jobs = unanswered()
        if first := list(islice(jobs, self._options.concurrency)):
            jobs = chain(first, jobs)
            self._connect()
            self._background.run(run_together(*map(lane, self._clients * len(first))))
        if errors:
            raise errors[0]
        return [replies[place] for place in range(len(replies))]

    def check(self) -> None:
        """Stop unless each server answers a tiny request. Call this if the first real one is hours away."""

        async def greet(client: ChatClient) -> Dialect:
            await client.greet(self._model)
            return Dialect()

        self._connect()
        for client in self._clients:
            self._background.run(settled(self._cache, client.server, "chats", partial(greet, client)))

    def _connect(self) -> None:
        with self._opening, ExitStack() as stack:
            if not self._clients:
                urls = stack.enter_context(served(self._model, self._options))
                self._background = stack.enter_context(BackgroundLoop())
                sessions = AsyncExitStack()
                stack.callback(lambda: self._background.run(sessions.aclose()))
                self._clients = [self._background.run(self._open(url, sessions)) for url in urls]
                self._connections = stack.pop_all()

    def disconnect(self) -> None:
        """Let go of the servers. A vLLM that this client started is stopped."""
        self._connections.close()
        self._clients = []

    async def _open(self, url: str, sessions: AsyncExitStack) -> ChatClient:
        client = await sessions.enter_async_context(
            ChatClient(url, self._options, self._key_variable, optional=self._optional)
        )
        await client.check(self._model)
        return client

    async def _answer(self, client: ChatClient, key: str, history: EncodedHistory, fields: dict[str, Any]) -> Reply:
        async with self._asking.setdefault(key, asyncio.Lock()):
            if (reply := self._stored.find(key)) is None:
                complete = partial(client.complete, self._model, history, may_drop=True, **fields)
                try:
                    reply = await complete(max_tokens=self._options.max_tokens)
                except ContextOverflow:
                    # With no allowance named, a server gives whatever room is left.
                    reply = await complete(max_tokens=None)
                self._stored.add(key, client.server, reply)
                if reply.refusal and not self._has_refused:
                    self._has_refused = True
                    log.warning(
                        "warning: %s refused a prompt (%s); going on without such replies", client.name, reply.refusal
                    )
        self._asking.pop(key, None)
        return reply

    def _find_in_format_1(self, chat: Sequence[Message], extra: Mapping[str, Any] | None, draw: int) -> Reply | None:
        if not self._stored.has_format_1:
            return None
        return self._stored.find(digest((self._cache.model, self._options.sampling, extra, draw, chat)))


class _StoredChats:
    """The cached replies to independent chats. Each run adds to a file of its own.

    Their index is a temporary SQLite database, which spills to disk, so memory does not grow with their number.
    """

    def __init__(self, cache: ReplyCache) -> None:
        folder, journal = cache.out / REPLIES / "chats", cache.out / JOURNAL
        format_1 = [] if cache.generation else [*journal.glob("*.jsonl"), *journal.glob("judge/*.jsonl")]
        self.has_format_1 = bool(format_1)
        self.usage, self.reused, self.paid = Usage(), 0, 0
        self._files = [*map(ReplyFile, sorted([*format_1, *folder.glob("*.jsonl")]))]
        self._lock = threading.Lock()
        self._index = sqlite3.connect("", check_same_thread=False)
        self._index.execute("CREATE TABLE replies (key PRIMARY KEY, file, start, used) WITHOUT ROWID")
        places = (
            (entry.key, number, start)
            for number, file in enumerate(self._files)
            for entry, start in file.entries()
            if entry.server is None or entry.server in cache.servers
        )
        self._index.executemany("INSERT OR IGNORE INTO replies VALUES (?, ?, ?, 0)", places)
        self._files.append(ReplyFile(folder / f"{secrets.token_hex(8)}.jsonl"))

    def find(self, key: str) -> Reply | None:
        with self._lock:
            row = self._index.execute("SELECT file, start, used FROM replies WHERE key = ?", (key,)).fetchone()
            if row is None:
                return None
            number, start, used = row
            reply: Reply | None = self._files[number].entry_at(start).reply
            if reply and not used:
                self._index.execute("UPDATE replies SET used = 1 WHERE key = ?", (key,))
                self.usage += reply.usage
                self.reused += 1
            return reply

    def add(self, key: str, server: str, reply: Reply) -> None:
        with self._lock:
            start = self._files[-1].next_offset()
            self._files[-1].add(CacheEntry(key, reply, server))
            self._index.execute("REPLACE INTO replies VALUES (?, ?, ?, 1)", (key, len(self._files) - 1, start))
            self.usage += reply.usage
            self.paid += 1

    def close(self) -> None:
        self._files[-1].close()
        self._index.close()
