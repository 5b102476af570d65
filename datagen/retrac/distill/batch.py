"""The unit of work: a batch of questions, researched side by side on one event loop. It is safe to run twice."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from datagen.llm.background import Background, together
from datagen.llm.cache import QuestionReplies
from datagen.llm.client import PARSER_FLAGS
from datagen.llm.failures import RequestFailed, ServerDown
from datagen.llm.replies import Reply
from datagen.retrac.agent.agent import Agent, ending_at
from datagen.retrac.agent.journal import Closed, Drafted, Event, Extracted, Journal, Replied, Round, Stalled
from datagen.retrac.distill.flatten import sample_of
from datagen.retrac.distill.packed import Packed
from datagen.retrac.distill.plan import Plan
from datagen.retrac.distill.rules import default_rules
from datagen.retrac.distill.tally import Tally
from datagen_filters.runner import Funnel
from datagen_formats.errors import DatagenError
from datagen_formats.questions import Question

_FAILED_TURNS_IN_A_ROW = 16


class _OutOfTokens(Exception):
    pass


@dataclass(frozen=True, kw_only=True)
class Batch:
    plan: Plan
    journal: Path
    questions: Sequence[Packed]
    min_turns: int = 0
    max_total_tokens: int | None = None
    """No request is begun once the tally has reached this."""
    proven: bool = False
    """Whether the teacher has taken a sound turn in this folder."""

    def run(self, tally: Tally, on_round: Callable[[Round], None] = lambda round: None) -> list[Packed]:
        """Gives the questions that are left unfinished."""
        run = _Run(self, tally, on_round)
        try:
            with Background() as background:
                return background.run(run.work())
        finally:
            run.take_back_failed_turns()


def is_failed_turn(reply: Reply) -> bool:
    """Whether a reply looks like the work of a server that does not parse this model's calls."""
    return ending_at(reply) in ("raw_call", "empty_reply")


def count_round(tally: Tally, question: Question, round: Round, min_turns: int) -> None:
    tally.rounds += 1
    if reason := Funnel(default_rules(min_turns)).judge(sample_of(question, round)):
        tally.dropped[reason] += 1


@dataclass(frozen=True)
class _FailedTurn:
    """Where a failed turn lies in its journal and in the reply cache."""

    journal: Path
    offset: int
    replies: QuestionReplies
    reply: Reply


@dataclass
class _Run:
    batch: Batch
    tally: Tally
    on_round: Callable[[Round], None]
    failed_turns: list[_FailedTurn] = field(default_factory=list)
    """The failed turns since the last sound one."""
    misconfigured: bool = False
    replies: int = 0

    async def work(self) -> list[Packed]:
        plan, waiting = self.batch.plan, deque(self.batch.questions)
        # More questions than requests, so that a slot is taken again while a tool runs.
        lanes = plan.server.concurrency + plan.server.concurrency // 4 if plan.is_paid else 1
        lanes = min(lanes, len(waiting))
        async with AsyncExitStack() as sessions:
            agents = await plan.agents(sessions, self.batch.proven)
            # A second pass gives a failed question another chance, and another server if its own is down.
            for _ in range(2):
                stalled: list[Packed] = []
                await together(*(self._lane(agent, agents, waiting, stalled) for agent in agents * lanes))
                waiting.extend(stalled)
                if not (stalled and self.replies):
                    break
        if self.failed_turns and not (self.tally.sound_turns or self.batch.proven):
            raise self._misconfigured()
        return list(waiting)

    async def _lane(self, agent: Agent, healthy: list[Agent], waiting: deque[Packed], stalled: list[Packed]) -> None:
        """Takes one question after another to one server, whose prefix cache then holds its history."""
        while waiting and agent in healthy and not self._is_spent():
            packed = waiting.popleft()
            question = packed.unpack()
            replies = self.batch.plan.replies_about(question)
            with replies, Journal(self.batch.journal, question, partial(self._watch, question, replies)) as journal:
                try:
                    await agent.research(question.id, question.question, journal, replies, self.batch.plan.rounds)
                    self.tally.questions += 1
                except _OutOfTokens:
                    waiting.appendleft(packed)
                except RequestFailed as error:
                    journal.add(Stalled())
                    stalled.append(packed)
                    self.tally.failure = str(error)
                    if isinstance(error, ServerDown) and agent in healthy:
                        healthy.remove(agent)
                finally:
                    self.tally.paid_replies += replies.paid

    def _watch(self, question: Question, replies: QuestionReplies, journal: Journal, event: Event, offset: int) -> None:
        if isinstance(event, Closed):
            count_round(self.tally, question, journal.rounds[-1], self.batch.min_turns)
            self.on_round(journal.rounds[-1])
        elif isinstance(event, Replied | Drafted | Extracted):
            self.replies += 1
            self.tally.count(event.reply)
            if isinstance(event, Replied):
                self._note_turn(event.reply, journal, offset, replies)
            if self._is_spent():
                raise _OutOfTokens

    def _note_turn(self, reply: Reply, journal: Journal, offset: int, replies: QuestionReplies) -> None:
        if not is_failed_turn(reply):
            self.tally.sound_turns += 1
            self.failed_turns.clear()
        else:
            self.failed_turns.append(_FailedTurn(journal.path, offset, replies, reply))
            if len(self.failed_turns) >= _FAILED_TURNS_IN_A_ROW:
                raise self._misconfigured()

    def _is_spent(self) -> bool:
        return self.batch.max_total_tokens is not None and self.tally.usage.total >= self.batch.max_total_tokens

    def _misconfigured(self) -> DatagenError:
        self.misconfigured = True
        return DatagenError(
            f"all of the last {len(self.failed_turns)} turns were empty or held a tool call as raw text; {PARSER_FLAGS}"
        )

    def take_back_failed_turns(self) -> None:
        """They are the server's doing and not the model's, so they are asked for again once it is set right."""
        for turn in reversed(self.failed_turns) if self.misconfigured else ():
            turn.replies.withdraw(turn.reply)
            os.truncate(turn.journal, turn.offset)
