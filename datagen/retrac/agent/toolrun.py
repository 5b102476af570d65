"""Runs one tool call for the loop, with a second model as the pages' reader if one is given."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from datagen.llm.failures import ContextOverflow
from datagen.llm.identity import digest
from datagen.llm.replies import EncodedHistory, Reply
from datagen.retrac.agent.journal import Extracted, Journal
from datagen.retrac.agent.prompting import Prompts
from datagen.retrac.agent.teachers import Draw, ModelTeacher
from datagen.retrac.corpus.protocol import Wiki
from datagen.retrac.tools.toolbox import Toolbox
from datagen_formats.credentials import Secrets
from datagen_formats.messages import Message, ToolCall

_PAGE_CHARS = 100_000


@dataclass(frozen=True)
class Extractor:
    reader: ModelTeacher
    prompts: Prompts
    max_tokens: int

    async def read(self, goal: str, page: str, draw: Draw) -> Reply:
        page = page[:_PAGE_CHARS]
        max_tokens: int | None = self.max_tokens
        while True:
            prompt = Message("user", self.prompts.render("extract", goal=goal, page=page))
            try:
                return await self.reader.ask(EncodedHistory([prompt]), max_tokens, draw)
            except ContextOverflow:
                if not page:
                    raise
                page, max_tokens = page if max_tokens else page[: len(page) // 2], None


@dataclass(frozen=True)
class ToolRunner:
    wiki: Wiki
    extractor: Extractor | None
    in_thread: bool
    """Whether other questions have requests to tend while a tool runs."""
    secrets: Secrets

    async def run(self, call: ToolCall, journal: Journal, draw: Draw) -> str:
        if (extractor := self.extractor) is None:
            return await self._call(call, None)
        extracts = journal.rounds[-1].extracts
        unread: dict[str, tuple[str, str]] = {}

        def look_up(goal: str, page: str) -> str:
            if (key := digest((goal, page))) in extracts:
                return extracts[key].text
            unread[key] = goal, page
            return ""

        async def read(key: str) -> None:
            journal.add(Extracted(key, await extractor.read(*unread.pop(key), draw)))

        # The first pass finds out which pages the call opens, and the second shows what was read in them.
        while True:
            result = await self._call(call, look_up)
            if not unread:
                return result
            # If one request fails, the others are still awaited, since they are being paid for.
            for error in filter(None, await asyncio.gather(*map(read, list(unread)), return_exceptions=True)):
                raise error

    async def _call(self, call: ToolCall, extract: Callable[[str, str], str] | None) -> str:
        run, arguments = Toolbox(self.wiki, extract=extract).call, (call.name, call.function.arguments)
        return self.secrets.redact(await asyncio.to_thread(run, *arguments) if self.in_thread else run(*arguments))
