"""The Re-TRAC loop: research, write the state, and start afresh from that state.

Every step is added to a `Rollout`, and what to do next is read from it. So a run that goes on from a journal takes the
same path as one that never stopped. The loop is given the question's text and never its answer.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from datagen.llm.background import BackgroundLoop
from datagen.llm.cache import QuestionReplies
from datagen.llm.failures import ContextOverflow
from datagen.llm.identity import digest
from datagen.llm.options import ServerOptions
from datagen.llm.prompts import Prompts
from datagen.llm.replies import EncodedHistory, History, Reply, estimate_tokens
from datagen.retrac.agent.context_budget import ContextBudget, shortened, uncounted, was_truncated
from datagen.retrac.agent.flatten import sample_of, with_checks
from datagen.retrac.agent.options import LoopOptions
from datagen.retrac.agent.rollout import FORMAT_1, Closed, Drafted, Ended, Observed, Opened, Replied, Rollout, Round
from datagen.retrac.agent.teachers import Policy, RequestScope, TeacherSource, TurnRequest, UserPolicy, load_teacher
from datagen.retrac.agent.tool_runner import ToolRunner
from datagen.retrac.tools.functions import ToolSource
from datagen.retrac.tools.toolbox import Toolbox
from datagen_formats.credentials import Secrets
from datagen_formats.messages import Message, ToolCall, schemas_of
from datagen_formats.questions import Question
from datagen_formats.samples import Ending, Sample
from datagen_formats.state import State, tagged

PROMPTS = Prompts(Path(__file__).with_name("prompts"))
STATE_ATTEMPTS = 3
_MOST_STATE_WORDS = 2000
_CLIPPED = "\n(The rest of this result was too long to show.)"


class Agent:
    """A teacher that researches with tools, in rounds. It needs no folder.

    Args:
        teacher: An object with `turn(messages, tools)`, or such a function.
        tools: A `Toolbox`, or a list of functions with type hints and docstrings.
        prompts: A folder of prompt files that replace the built-in ones by name.
        options: The limits of a round, and the kind of state.
        max_tokens: The most tokens in one reply.
        max_context: The model's context length, if it is less than that in `options`.
        state_writer: Writes the states, if the teacher does not.
        independent: Ask for a confidence and for no state, as the runs of a vote need.

    Example:
        >>> Agent(MyTeacher(), Toolbox(open_corpus())).run("Which river ...?", rounds=2)[-1].final_answer
    """

    def __init__(
        self,
        teacher: TeacherSource | Policy,
        tools: Toolbox | Sequence[ToolSource] | ToolRunner,
        prompts: str | Path | Prompts | None = None,
        *,
        options: LoopOptions = LoopOptions(),  # noqa: B008
        max_tokens: int = ServerOptions.max_tokens,
        max_context: int | None = None,
        state_writer: Policy | None = None,
        independent: bool = False,
    ) -> None:
        if not isinstance(tools, ToolRunner):
            tools = ToolRunner(tools if isinstance(tools, Toolbox) else Toolbox(None, tools=tools), Secrets.held())
        self.teacher = teacher if isinstance(teacher, Policy) else UserPolicy(load_teacher(teacher), tools.secrets)
        self.state_writer = None if independent else state_writer or self.teacher
        self.tools, self.options = tools, options
        self.prompts = prompts if isinstance(prompts, Prompts) else PROMPTS.replaced_from(prompts)
        self.system = Message("system", self.prompts.render("system", collection=tools.toolbox.collection))
        state_request = self.prompts.render("state", full=options.state == "full")
        tokens = min(options.max_context, max_context or options.max_context)
        self.budget = ContextBudget(tokens, max_tokens, state_request, tools.toolbox.declarations)

    def run(self, question: str, rounds: int = 1) -> list[Sample]:
        """Research a question in memory, and return one sample for each round."""
        rollout, asked = Rollout(), Question(id=digest(question)[:16], question=question)
        with BackgroundLoop() as loop:
            loop.run(self.research(asked.id, question, rollout, QuestionReplies(None), rounds))
        return list(with_checks((sample_of(asked, round) for round in rollout.rounds), self.options.state))

    async def research(
        self,
        question_id: str,
        question: str,
        rollout: Rollout,
        replies: QuestionReplies,
        rounds: int,
        may_drop: bool = False,
    ) -> None:
        """Add to the rollout, from wherever it stands, until it has this many finished rounds.

        With `may_drop`, a request that the server keeps turning down ends its round, instead of raising an error.
        """
        encoded = EncodedHistory()
        while len(rollout.finished) < rounds:
            if rollout.recover():
                continue
            if not rollout.rounds or (round := rollout.rounds[-1]).closed:
                rollout.add(Opened(question_id, self._opening(question, rollout.rounds), self.budget.tools))
                continue
            scope = RequestScope(replies, encoded, round.number, len(round.drafts), may_drop)
            if not round.ending:
                await self._step(round, rollout, scope)
            elif round.drafted and self._is_state(round.drafted):
                # A draft of format 1 does not say which request it answered.
                old_prompts, full = Prompts(FORMAT_1, self.prompts.own), self.options.state == "full"
                rollout.add(Closed(round.drafted.request or old_prompts.render("state", full=full)))
            else:
                rollout.add(await self._draft(round, scope) or Closed(None))

    def _opening(self, question: str, earlier: list[Round]) -> tuple[Message, ...]:
        if state := next((round.state for round in reversed(earlier) if round.state), None):
            state, first = tagged(state, "state") or state.strip(), self.options.state_position == "before"
            text = self.prompts.render("continue", question=question, state=state, state_first=first)
        else:
            text = self.prompts.render("question", question=question)
        if self.options.require_call:
            # Not every server heeds `tool_choice`, and a user's own teacher is not sent it.
            text += "\n\n" + self.prompts.render("require_call")
        if self.state_writer is None:
            text += "\n\n" + self.prompts.render("confidence")
        return self.system, Message("user", text)

    async def _step(self, round: Round, rollout: Rollout, scope: RequestScope) -> None:
        if round.waiting:
            call = round.waiting[0]
            rollout.add(Observed(Message("tool", await self._result(call, rollout, scope), tool_call_id=call.id)))
        elif round.turns and self._was_truncated(round):
            rollout.add(Ended("context_limit", truncated=True))
        elif round.turns and (ending := ending_at(round.turns[-1])):
            from_memory = ending == "answered" and len(round.turns) == 1 and self.options.require_call
            rollout.add(Ended("no_call" if from_memory else ending))
        elif len(round.turns) >= self.options.max_turns:
            rollout.add(Ended("turn_limit"))
        elif reply := await self._turn(round, scope):
            rollout.add(Replied(_with_lists_decoded(reply, round.tools)))
        else:
            rollout.add(Ended("context_limit"))

    def _was_truncated(self, round: Round) -> bool:
        turn = round.turns[-1]
        return self.teacher.counts_prompts and was_truncated(round.history[: -1 - len(turn.message.calls)], turn)

    async def _turn(self, round: Round, scope: RequestScope) -> Reply | None:
        """The teacher's next turn, or None if the history fills the window."""
        if (max_tokens := self.budget.turn_tokens(round.history)) is None:
            return None
        needs_call = self.options.require_call and not round.turns
        # The prompt may fit although `max_tokens` more do not. Without that limit, a server uses what is left.
        for allowance in (max_tokens, None):
            with suppress(ContextOverflow):
                request = TurnRequest(round.history, round.tools, allowance, scope, needs_call=needs_call)
                return await self.teacher.reply(request)
        return None

    async def _result(self, call: ToolCall, rollout: Rollout, scope: RequestScope) -> str:
        round = rollout.rounds[-1]
        if round.turns[-1].cut:
            return "Error: this call was cut off, so it was not run."
        result = await self.tools.run(call, rollout, scope)
        return clipped(result, min(self.options.max_tool_chars, self.budget.result_chars(round.history)))

    async def _draft(self, round: Round, scope: RequestScope) -> Drafted | None:
        """Ask for the state. Return None if no attempt is left, or if the request cannot be made to fit."""
        writer, last = self.state_writer, round.drafted
        if not (writer and round.turns and len(round.drafts) < STATE_ATTEMPTS) or round.refused_by:
            return None
        history: History = [*round.history, Message("user", self.budget.state_request + self._reminder(round))]
        needs_room = last.truncated or self.budget.lacked_room(last.reply) if last else round.truncated
        shortenings = 0
        for _ in range((last.shortenings if last else 0) + needs_room):
            if shorter := shortened(history):
                history, shortenings = shorter, shortenings + 1
        max_tokens: int | None = self.budget.state_tokens(history)
        while history:
            try:
                reply = await writer.reply(TurnRequest(history, round.tools, max_tokens, scope, wants_state=True))
            except ContextOverflow:
                # First let the server give whatever room is left; then make room.
                if max_tokens is None:
                    history, shortenings = shortened(history), shortenings + 1
                max_tokens = None
                continue
            # On a later attempt, the server may have been told to leave the tools out.
            spare_tokens = estimate_tokens(len(round.tools)) if last else 0
            seen = history if writer is self.teacher else uncounted(history)
            truncated = writer.counts_prompts and was_truncated(seen, reply, spare_tokens)
            return Drafted(reply, self.budget.state_request, shortenings, truncated)
        return None

    def _reminder(self, round: Round) -> str:
        """What is added to the state request after a failed attempt. Each cut one halves the length asked for."""
        if cut := [draft for draft in round.drafts if draft.cut and draft.usage.completion_tokens]:
            # Notes with URLs take about two tokens a word, and the first limit leaves as much again to spare.
            words = max(20, min(_MOST_STATE_WORDS, cut[-1].usage.completion_tokens // 2) >> len(cut))
            return "\n\n" + self.prompts.render("state_shorter", words=words, lines=max(1, words // 100))
        return "\n\n" + self.prompts.render("state_again") if round.drafts else ""

    def _is_state(self, drafted: Drafted) -> bool:
        if (draft := drafted.reply).cut or drafted.truncated or draft.message.has_raw_call:
            return False
        # A user's own request may ask for any headings, or none.
        return bool(draft.text.strip()) if "state" in self.prompts.own else any(State.parse(draft.text).sections)


def _with_lists_decoded(reply: Reply, tools: str) -> Reply:
    """Many models, or their servers' parsers, write a list as JSON text. The call is run and stored with the list."""
    message = reply.message
    calls = tuple(map(schemas_of(tools).with_lists_decoded, message.calls))
    return reply if calls == message.calls else replace(reply, message=replace(message, tool_calls=calls))


def clipped(result: str, max_chars: int) -> str:
    """A tool's result, cut to size with a note that says so."""
    return result if len(result) <= max_chars else result[: max(0, max_chars - len(_CLIPPED))] + _CLIPPED


def ending_at(turn: Reply) -> Ending | None:
    """How a turn ends the research, if it does. Servers' finish reasons alone are not to be trusted."""
    message = turn.message
    if turn.refusal:
        return "refused"
    if "malformed_function_call" in (turn.finish_reason or ""):
        return "raw_call"
    if turn.cut:
        return "cut_call" if message.calls or message.has_raw_call else "cut_off"
    if message.calls:
        return None
    if message.has_raw_call:
        return "raw_call"
    return "answered" if message.content.strip() else "empty_reply"
