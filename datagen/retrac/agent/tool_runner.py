"""Runs the agent's tool calls. With `--extractor`, a second model reads each page that `visit` opens."""

import asyncio
from copy import copy
from dataclasses import dataclass

from datagen.llm.failures import ContextOverflow
from datagen.llm.identity import digest
from datagen.llm.prompts import Prompts
from datagen.llm.replies import EncodedHistory, Reply
from datagen.retrac.agent.rollout import Extracted, Rollout
from datagen.retrac.agent.teachers import ModelPolicy, RequestScope
from datagen.retrac.tools.toolbox import Toolbox
from datagen_formats.credentials import Secrets
from datagen_formats.messages import Message, ToolCall

_PAGE_CHARS = 100_000


@dataclass(frozen=True)
class Extractor:
    """A model that copies out the passages of a page that bear on a goal."""

    reader: ModelPolicy
    prompts: Prompts
    max_tokens: int

    async def read(self, goal: str, page: str, scope: RequestScope) -> Reply:
        """If the request is too long, first drop the limit on the reply, and then halve the page until it fits."""
        page = page[:_PAGE_CHARS]
        max_tokens: int | None = self.max_tokens
        while True:
            prompt = Message("user", self.prompts.render("extract", goal=goal, page=page))
            try:
                return await self.reader.ask(EncodedHistory([prompt]), max_tokens, scope)
            except ContextOverflow:
                if not page:
                    raise
                page, max_tokens = page if max_tokens else page[: len(page) // 2], None


@dataclass(frozen=True)
class ToolRunner:
    toolbox: Toolbox
    secrets: Secrets
    """These are masked in every result."""
    extractor: Extractor | None = None
    in_thread: bool = True
    """Run tools in a thread, so that other requests keep moving."""

    async def run(self, call: ToolCall, rollout: Rollout, scope: RequestScope) -> str:
        if (extractor := self.extractor) is None:
            return await self._call(call, self.toolbox)
        extracts = rollout.rounds[-1].extracts
        unread: dict[str, tuple[str, str]] = {}

        def look_up(goal: str, page: str) -> str | None:
            if (key := digest((goal, page))) in extracts:
                # A page that the extractor's service refuses is shown as it would be with no extractor.
                return None if extracts[key].refusal else extracts[key].text
            unread[key] = goal, page
            return ""

        async def read(key: str) -> None:
            rollout.add(Extracted(key, await extractor.read(*unread.pop(key), scope)))

        toolbox = copy(self.toolbox)
        toolbox.extract = look_up
        # The first pass finds out which pages the call opens, and the second shows what was read in them.
        while True:
            result = await self._call(call, toolbox)
            if not unread:
                return result
            # If one request fails, the others are still awaited, since they are being paid for.
            for error in filter(None, await asyncio.gather(*map(read, list(unread)), return_exceptions=True)):
                raise error

    async def _call(self, call: ToolCall, toolbox: Toolbox) -> str:
        run, arguments = toolbox.call, (call.name, call.function.arguments)
        return self.secrets.redact(
            await asyncio.to_thread(run, *arguments) if self.in_thread or toolbox.functions else run(*arguments)
        )
