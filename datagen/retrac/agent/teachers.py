"""Who takes the turns: a served model, or the rule-based program."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from datagen.llm.cache import QuestionReplies, ReplyCache
from datagen.llm.client import Client
from datagen.llm.replies import EncodedHistory, History, Reply, messages_in
from datagen.retrac.agent.rule_teacher.teacher import Researcher
from datagen.retrac.tools.toolbox import TOOLS
from datagen_formats.messages import Message
from datagen_formats.state import SECTIONS, State, StateKind

RULE_BASED = "rule-based program"
TOOLS_JSON = msgspec.json.format(msgspec.json.encode(TOOLS), indent=0).decode()


class Draw(msgspec.Struct, frozen=True):
    """One occasion on which a request is made about a question. Equal requests in other draws get other replies."""

    replies: QuestionReplies
    encoded: EncodedHistory
    """The question's last request, which the next one usually extends."""
    round: int
    attempt: int = 0


class Teacher(Protocol):
    """`tools` is the JSON text of the tools that the round declares."""

    async def turn(self, history: History, tools: str, max_tokens: int | None, draw: Draw) -> Reply: ...

    async def state(self, history: History, tools: str, max_tokens: int | None, draw: Draw) -> Reply: ...


@dataclass(frozen=True)
class ModelTeacher:
    client: Client
    model: str
    cache: ReplyCache
    guest: bool = False
    """Whether the history was written at another server, whose reasoning fields this one may refuse."""

    async def turn(self, history: History, tools: str, max_tokens: int | None, draw: Draw) -> Reply:
        return await self.ask(draw.encoded.update(history), max_tokens, draw, tools=msgspec.Raw(tools))

    async def state(self, history: History, tools: str, max_tokens: int | None, draw: Draw) -> Reply:
        if self.guest:
            history = [replace(item, reasoning_in=()) if isinstance(item, Reply) else item for item in history]
        # The tools stay in the request, so that its prompt begins as the cached one does.
        return await self.ask(
            draw.encoded.update(history), max_tokens, draw, tools=msgspec.Raw(tools), tool_choice="none"
        )

    async def ask(self, history: EncodedHistory, max_tokens: int | None, draw: Draw, **fields: Any) -> Reply:
        """The reply from the cache or, if it is not there, from the server."""
        key = self.cache.key(history, {"max_tokens": max_tokens, **fields}, (draw.round, draw.attempt))
        if (reply := draw.replies.find(key, self.cache.servers)) is None:
            reply = await self.client.complete(self.model, history, max_tokens, **fields)
            draw.replies.add(key, self.client.server, reply)
        return reply


@dataclass(frozen=True)
class RuleTeacher:
    kind: StateKind
    researcher: Researcher = field(default_factory=Researcher)

    async def turn(self, history: History, tools: str, max_tokens: int | None, draw: Draw) -> Reply:
        return Reply(self.researcher.turn(messages_in(history)))

    async def state(self, history: History, tools: str, max_tokens: int | None, draw: Draw) -> Reply:
        sections = self.researcher.state(messages_in(history)).sections[: SECTIONS[self.kind]]
        return Reply(Message("assistant", State(*sections).render()))
