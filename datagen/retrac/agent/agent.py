"""The Re-TRAC loop: research, write the state, and start afresh from that state.

Every step goes through the journal, and what to do next is read from it. So a run that was killed and one that
never stopped take the same path. The loop is given the question's text and never its answer.
"""

from contextlib import suppress
from dataclasses import dataclass

from datagen.llm.cache import QuestionReplies
from datagen.llm.failures import ContextOverflow
from datagen.llm.replies import EncodedHistory, History, Reply
from datagen.retrac.agent.journal import Closed, Drafted, Ended, Journal, Observed, Opened, Replied, Round
from datagen.retrac.agent.options import LoopOptions
from datagen.retrac.agent.prompting import Prompts
from datagen.retrac.agent.teachers import TOOLS_JSON, Draw, Teacher
from datagen.retrac.agent.toolrun import ToolRunner
from datagen.retrac.agent.window import Window, shortened
from datagen_formats.messages import Message, ToolCall
from datagen_formats.samples import Ending
from datagen_formats.state import State, tagged

STATE_ATTEMPTS = 3
_CLIPPED = "\n(The rest of this result was too long to show.)"


@dataclass(frozen=True, eq=False)
class Agent:
    teacher: Teacher
    state_writer: Teacher | None
    """None for independent one-round runs, which state their confidence and leave no state."""
    tools: ToolRunner
    prompts: Prompts
    window: Window
    options: LoopOptions

    async def research(
        self, question_id: str, question: str, journal: Journal, replies: QuestionReplies, rounds: int
    ) -> None:
        encoded = EncodedHistory()
        while len(journal.finished) < rounds:
            if journal.recover():
                continue
            if not journal.rounds or (round := journal.rounds[-1]).closed:
                journal.add(Opened(question_id, self._opening(question, journal.rounds), TOOLS_JSON))
            elif not round.ending:
                await self._step(round, journal, Draw(replies, encoded, round.number))
            elif self._has_state(round):
                full = self.options.state == "full"
                journal.add(Closed(round.state_request or self.prompts.format_1_state_request(full)))
            elif draft := await self._draft(round, Draw(replies, encoded, round.number, len(round.drafts))):
                journal.add(Drafted(draft, self.window.state_request))
            else:
                journal.add(Closed(None))

    def _opening(self, question: str, earlier: list[Round]) -> tuple[Message, ...]:
        if state := next((round.state for round in reversed(earlier) if round.state), None):
            state, first = tagged(state, "state") or state.strip(), self.options.state_position == "before"
            text = self.prompts.render("continue", question=question, state=state, state_first=first)
        else:
            text = self.prompts.render("question", question=question)
        if self.state_writer is None:
            text += "\n\n" + self.prompts.render("confidence")
        return Message("system", self.prompts.render("system")), Message("user", text)

    async def _step(self, round: Round, journal: Journal, draw: Draw) -> None:
        if round.waiting:
            call = round.waiting[0]
            journal.add(Observed(Message("tool", await self._result(call, journal, draw), tool_call_id=call.id)))
        elif round.turns and (ending := ending_at(round.turns[-1])):
            journal.add(Ended(ending))
        elif len(round.turns) >= self.options.max_turns:
            journal.add(Ended("turn_limit"))
        elif reply := await self._turn(round, draw):
            journal.add(Replied(reply))
        else:
            journal.add(Ended("context_limit"))

    async def _turn(self, round: Round, draw: Draw) -> Reply | None:
        """The teacher's next turn, or None if the history fills the window."""
        if (max_tokens := self.window.turn_tokens(round.history)) is None:
            return None
        # The allowance may be what does not fit. With none named, a server gives whatever room is left.
        for allowance in (max_tokens, None):
            with suppress(ContextOverflow):
                return await self.teacher.turn(round.history, round.tools, allowance, draw)
        return None

    async def _result(self, call: ToolCall, journal: Journal, draw: Draw) -> str:
        round = journal.rounds[-1]
        if round.turns[-1].cut:
            return "Error: this call was cut off, so it was not run."
        result = await self.tools.run(call, journal, draw)
        room = min(self.options.max_tool_chars, self.window.result_chars(round.history))
        return result if len(result) <= room else result[: max(0, room - len(_CLIPPED))] + _CLIPPED

    async def _draft(self, round: Round, draw: Draw) -> Reply | None:
        """One more try at the state, if one is left and the request can be made to fit."""
        if not (self.state_writer and round.turns and len(round.drafts) < STATE_ATTEMPTS):
            return None
        reminder = "\n\n" + self.prompts.render("state_again") if round.drafts else ""
        history: History = [*round.history, Message("user", self.window.state_request + reminder)]
        for _ in filter(self.window.was_cramped, round.drafts):
            history = shortened(history) or history
        max_tokens: int | None = self.window.state_tokens(history)
        while history:
            try:
                return await self.state_writer.state(history, round.tools, max_tokens, draw)
            except ContextOverflow:
                # First let the server give whatever room is left; then make room.
                history, max_tokens = history if max_tokens else shortened(history), None
        return None

    def _has_state(self, round: Round) -> bool:
        if not round.drafts or (draft := round.drafts[-1]).cut or draft.message.has_raw_call:
            return False
        # A user's own request may ask for any headings, or none.
        return bool(draft.text.strip()) if "state" in self.prompts.own else any(State.parse(draft.text).sections)


def ending_at(turn: Reply) -> Ending | None:
    """How a turn ends the research, if it does. Servers' finish reasons alone are not to be trusted."""
    message = turn.message
    if turn.cut:
        return "cut_call" if message.calls or message.has_raw_call else "cut_off"
    if message.calls:
        return None
    if message.has_raw_call:
        return "raw_call"
    return "answered" if message.content.strip() else "empty_reply"
