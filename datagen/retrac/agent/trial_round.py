"""The tiny round before a run: a call, its result, an answer and a state.

It shows within seconds that a server can follow the protocol. Where the server turns a request down, simpler forms of
it are tried, and the first that works settles the server's `Dialect`. No error's wording is relied on for that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from datagen.llm.cache import QuestionReplies
from datagen.llm.dialect import Dialect
from datagen.llm.failures import PARSER_FLAGS, ContextOverflow, RequestFailed
from datagen.llm.identity import public_name
from datagen.llm.replies import EncodedHistory, History, Reply
from datagen.retrac.agent.agent import Agent, ending_at
from datagen.retrac.agent.context_budget import words_in
from datagen.retrac.agent.teachers import ModelPolicy, RequestScope, TurnRequest
from datagen.runtime.terminal import log
from datagen_formats.errors import DatagenError
from datagen_formats.messages import Message, ToolCall

TASK = "This is a test of the tools. Call `search` for the {} of Varnholt, and then answer in one sentence."
# A weak model gets several chances at a call. Each has other words, in case it does not sample.
_SUBJECTS = ("river", "bridge", "mill")
_RESULT = "1. Varnholt\nVarnholt has a river, a bridge and a mill, and all three are named Ense."
# Mistral accepts only ids of nine letters and digits.
_MADE_UP_CALL = Reply(Message("assistant", "", None, (ToolCall.of("trial0001", "search", query=["Varnholt"]),)))


@dataclass
class TrialRound:
    """Tries one served model under the prompts, tools and limits of an agent."""

    agent: Agent
    policy: ModelPolicy

    async def as_teacher(self) -> Dialect:
        """Raises `DatagenError`, with the cause and the flag that helps, if the model cannot take part."""
        opening, call = await self._first_turn()
        history = _with_results(opening, call if call.message.calls and not call.cut else _MADE_UP_CALL)
        answer = await self._ask("a tool's result", history, [{"takes_own_fields": False}])
        self._settle(counts_prompts=answer.usage.prompt_tokens > call.usage.prompt_tokens)
        if self.agent.options.state_model is None:
            state = await self._state(history)
            least = call.usage.prompt_tokens + words_in(self.agent.budget.state_request)
            self._settle(none_hides_tools=self.policy.dialect.counts_prompts and state.usage.prompt_tokens < least)
        return self.policy.dialect

    async def as_state_writer(self) -> Dialect:
        state = await self._state(_with_results(self._opening(_SUBJECTS[0]), _MADE_UP_CALL))
        self._settle(counts_prompts=state.usage.prompt_tokens >= words_in(self.agent.budget.state_request))
        return self.policy.dialect

    async def _first_turn(self) -> tuple[History, Reply]:
        required, turns = self.agent.options.require_call, []
        for subject in _SUBJECTS:
            opening, simpler = self._opening(subject), [{"takes_required": False}] if required else []
            turns.append(turn := await self._ask("a question with tools", opening, simpler, needs_call=required))
            if ending_at(turn) is None:
                return opening, turn
        endings = {ending_at(turn) for turn in turns}
        if endings <= {"raw_call", "empty_reply"}:
            advice = PARSER_FLAGS + ("" if required else ". If the model is at fault, add --require-call")
            raise self._error(f"every reply was empty or held a tool call as raw text; {advice}")
        if all(each.finish_reason not in (None, "length") for each in turns):
            raise self._error(
                f"every reply ended for the reason {turn.finish_reason!r}, which does not show that it is whole; "
                "raise --max-tokens, or use another server"
            )
        advice = "raise --max-tokens" if turn.cut else "use a stronger model" if required else "add --require-call"
        log.warning("warning: in a trial round, %s made no tool call though it was told to; %s", self._name, advice)
        return opening, turn

    async def _state(self, history: History) -> Reply:
        """The request follows a tool's result, as it does when a round hits a limit. That is the harder case."""
        no_none, no_user = {"takes_none": False}, {"takes_user_after_tool": False}
        history = [*history, Message("user", self.agent.budget.state_request)]
        state = await self._ask("the state request", history, [no_none, no_user, no_none | no_user], wants_state=True)
        if state.cut:
            log.warning("warning: in a trial round, the state of %s was cut off; raise --max-tokens", self._name)
        return state

    async def _ask(self, step: str, history: History, simpler: Sequence[dict[str, Any]], **kind: bool) -> Reply:
        """Send a request in the dialect so far. If it fails, try each of the `simpler` changes to that dialect."""
        dialect, errors = self.policy.dialect, []
        for changes in ({}, *simpler):
            self.policy = replace(self.policy, dialect=msgspec.structs.replace(dialect, **changes))
            # The client then gives up on a 5xx within seconds, which is how some servers turn a request down.
            self.policy.client.has_answered = False
            try:
                reply = await self._reply(history, kind)
            except RequestFailed as error:
                errors.append(error)
                continue
            if reply.refusal:
                raise self._error(f"it refused {step} ({reply.refusal}); relax its content filter, or give --prompts")
            return reply
        raise self._error(f"it did not take {step}: {errors[0]}")

    async def _reply(self, history: History, kind: dict[str, bool]) -> Reply:
        budget, scope = self.agent.budget, RequestScope(QuestionReplies(None), EncodedHistory(), round=0)
        with scope.replies:
            try:
                max_tokens = budget.turn_tokens(history)
                return await self.policy.reply(TurnRequest(history, budget.tools, max_tokens, scope, **kind))
            except ContextOverflow:
                return await self.policy.reply(TurnRequest(history, budget.tools, None, scope, **kind))

    def _opening(self, subject: str) -> History:
        return [self.agent.system, Message("user", TASK.format(subject))]

    def _settle(self, **found: bool) -> None:
        self.policy = replace(self.policy, dialect=msgspec.structs.replace(self.policy.dialect, **found))

    @property
    def _name(self) -> str:
        return public_name(self.policy.model)

    def _error(self, cause: str) -> DatagenError:
        return DatagenError(f"{self._name} failed a trial round, so no question was begun: {cause}")


def _with_results(opening: History, turn: Reply) -> History:
    return [*opening, turn, *(Message("tool", _RESULT, tool_call_id=call.id) for call in turn.message.calls)]
