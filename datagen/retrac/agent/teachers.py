"""The three kinds of teacher: a served model, the rule-based program, and a user's own object."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from datagen.llm.cache import QuestionReplies, ReplyCache
from datagen.llm.client import ChatClient
from datagen.llm.dialect import Dialect
from datagen.llm.replies import EncodedHistory, History, Reply, messages_in
from datagen.retrac.agent.rule_teacher.teacher import Researcher
from datagen.runtime.plugins import Plugin, load_plugin
from datagen_formats.conversations import LooseMessage
from datagen_formats.credentials import Secrets
from datagen_formats.errors import UsageError
from datagen_formats.messages import Message
from datagen_formats.questions import Question
from datagen_formats.schemas import storable_json
from datagen_formats.state import SECTIONS, State, StateKind

RULE_BASED = "rule-based program"

Turn = Message | Reply | Mapping[str, Any] | str
"""An assistant message, the same with its token counts, a dict in OpenAI's form, or only the text."""


class Teacher(Protocol):
    """A user's own teacher. `turn` may block or be async, and is called for several questions at once."""

    def turn(self, messages: Sequence[Message], tools: list[dict[str, Any]], /) -> Turn | Awaitable[Turn]:
        """The next assistant message. `tools` is empty when the last message asks for the state."""


TeacherSource = Teacher | Callable[..., Any] | str
"""A teacher, its class, its `turn` as a plain function, a reference to one of these, or a model's name."""


class RequestScope(msgspec.Struct, frozen=True):
    """Where in a rollout a request is made. An equal request in another round or attempt gets a reply of its own."""

    replies: QuestionReplies
    encoded: EncodedHistory
    """The question's last request, which the next one usually extends."""
    round: int
    attempt: int = 0
    may_drop: bool = False
    """Whether a request that the server keeps turning down counts as refused, whatever its words."""


class TurnRequest(msgspec.Struct, frozen=True):
    """What the agent asks of a teacher."""

    history: History
    tools: str
    """The JSON text of the tools that the round declares."""
    max_tokens: int | None
    scope: RequestScope
    wants_state: bool = False
    needs_call: bool = False


class Policy:
    """The one interface through which the agent drives every kind of teacher."""

    @property
    def counts_prompts(self) -> bool:
        """Whether the tokens that a reply states show how much of the prompt the model was given."""
        return False

    async def reply(self, request: TurnRequest) -> Reply:
        raise NotImplementedError


@dataclass(frozen=True)
class ModelPolicy(Policy):
    """A model on a chat server, behind the reply cache."""

    client: ChatClient
    model: str
    cache: ReplyCache
    dialect: Dialect

    @property
    def counts_prompts(self) -> bool:
        return self.dialect.counts_prompts

    async def reply(self, request: TurnRequest) -> Reply:
        dialect, scope = self.dialect, request.scope
        # The tools stay in a state request, so that the server's prefix cache still matches its prompt.
        fields: dict[str, Any] = {"tools": msgspec.Raw(request.tools)}
        # A server that would hide them is told `none` only once a first attempt at the state has failed.
        if request.wants_state and dialect.takes_none and (scope.attempt or not dialect.none_hides_tools):
            fields["tool_choice"] = "none"
        elif request.needs_call and dialect.takes_required:
            fields["tool_choice"] = "required"
        history = scope.encoded.update(dialect.adapted(request.history))
        return await self.ask(history, request.max_tokens, scope, **fields)

    async def ask(self, history: EncodedHistory, max_tokens: int | None, scope: RequestScope, **fields: Any) -> Reply:
        """The reply from the cache or, if it is not there, from the server."""
        key = self.cache.key(history, {"max_tokens": max_tokens, **fields}, (scope.round, scope.attempt))
        if (reply := scope.replies.find(key, self.cache.servers)) is None:
            reply = await self.client.complete(self.model, history, max_tokens, may_drop=scope.may_drop, **fields)
            scope.replies.add(key, self.client.server, reply)
        return reply


@dataclass(frozen=True)
class RulePolicy(Policy):
    """The rule-based program, at work on one question."""

    researcher: Researcher
    kind: StateKind

    async def reply(self, request: TurnRequest) -> Reply:
        messages = messages_in(request.history)
        if not request.wants_state:
            return Reply(self.researcher.turn(messages))
        sections = self.researcher.state(messages).sections[: SECTIONS[self.kind]]
        return Reply(Message("assistant", State(*sections).render()))


def rule_teacher_for(question: Question, kind: StateKind) -> Policy:
    """The rule-based teacher for one question. It must be handed nothing that gives the answer away."""
    assert question.tree is not None
    return RulePolicy(Researcher(question.tree.masked()), kind)


def load_teacher(source: TeacherSource) -> Plugin:
    plugin = load_plugin("teacher", source)
    if not callable(getattr(plugin.value, "turn", plugin.value)):
        raise UsageError(f"the teacher {plugin.label} needs a method turn(messages, tools)")
    return plugin


@dataclass(frozen=True)
class UserPolicy(Policy):
    """A user's teacher. One that blocks runs in a thread, so that other questions keep moving."""

    plugin: Plugin
    secrets: Secrets
    slots: asyncio.Semaphore | None = None
    """This limits the turns that are in progress at once."""

    async def reply(self, request: TurnRequest) -> Reply:
        turn = getattr(self.plugin.value, "turn", self.plugin.value)
        tools = [] if request.wants_state else json.loads(request.tools)
        async with self.slots or nullcontext():
            with self.plugin.reporting_errors():
                given = await asyncio.to_thread(turn, messages_in(request.history), tools)
                given = await given if inspect.isawaitable(given) else given
        message = given.message if isinstance(given, Reply) else {"content": given} if isinstance(given, str) else given
        try:
            text = self.secrets.redact(storable_json(msgspec.to_builtins(message)))
            checked, _ = msgspec.json.decode(text, type=LooseMessage).as_assistant(len(request.history))
        except (msgspec.DecodeError, TypeError, ValueError) as error:
            raise self.plugin.error(f"must return a datagen.Message, a dict or a string ({error})") from None
        return replace(given, message=checked) if isinstance(given, Reply) else Reply(checked)
