"""Who takes the turns: a served model, or the rule-based program."""

from dataclasses import dataclass, field
from typing import Protocol

import msgspec
from msgspec.structs import replace

from datagen.llm.client import Client
from datagen.llm.replies import History, Reply, messages_in
from datagen.retrac.agent.rule_teacher.teacher import Researcher
from datagen.retrac.tools.toolbox import TOOLS
from datagen_formats.messages import Message
from datagen_formats.state import SECTIONS, State, StateKind

RULE_BASED = "rule-based program"
TOOLS_JSON = msgspec.json.format(msgspec.json.encode(TOOLS), indent=0).decode()
_TOOLS_SENT = msgspec.Raw(TOOLS_JSON)


class Teacher(Protocol):
    async def turn(self, history: History, max_tokens: int | None) -> Reply: ...

    async def state(self, history: History, max_tokens: int | None) -> Reply: ...


@dataclass(frozen=True)
class ModelTeacher:
    client: Client
    model: str
    guest: bool = False
    """Whether the history was written at another server, whose reasoning fields this one may refuse."""

    async def turn(self, history: History, max_tokens: int | None) -> Reply:
        return await self.client.complete(self.model, history, max_tokens, tools=_TOOLS_SENT)

    async def state(self, history: History, max_tokens: int | None) -> Reply:
        if self.guest:
            history = [replace(item, reasoning_in=()) if isinstance(item, Reply) else item for item in history]
        # The tools stay in the request, so that its prompt begins as the cached one does.
        return await self.client.complete(self.model, history, max_tokens, tools=_TOOLS_SENT, tool_choice="none")


@dataclass(frozen=True)
class RuleTeacher:
    kind: StateKind
    researcher: Researcher = field(default_factory=Researcher)

    async def turn(self, history: History, max_tokens: int | None) -> Reply:
        return Reply(self.researcher.turn(messages_in(history)))

    async def state(self, history: History, max_tokens: int | None) -> Reply:
        sections = self.researcher.state(messages_in(history)).sections[: SECTIONS[self.kind]]
        return Reply(Message("assistant", State(*sections).render()))
