"""The unit of work: a batch of questions, researched side by side on one event loop. It is safe to run twice."""

import asyncio
import os
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from datagen.llm.background import BackgroundLoop, run_together
from datagen.llm.cache import QuestionReplies
from datagen.llm.failures import PARSER_FLAGS, RequestFailed, ServerDown
from datagen.llm.replies import Reply
from datagen.retrac.agent.agent import ending_at
from datagen.retrac.agent.flatten import sample_of
from datagen.retrac.agent.journal import Journal
from datagen.retrac.agent.rollout import Closed, Drafted, Ended, Event, Extracted, Replied, Round, Stalled
from datagen.retrac.distill.config import ResearchConfig
from datagen.retrac.distill.filters import SampleFilters
from datagen.retrac.distill.progress import RunStats
from datagen.retrac.distill.question_set import PackedQuestion
from datagen.retrac.distill.serving import AgentFactory, connect
from datagen.runtime.plugins import PluginError
from datagen.runtime.terminal import log
from datagen_formats.errors import DatagenError
from datagen_formats.questions import Question

_FAILURES_IN_A_ROW = 16
_TRUNCATION = (
    "the server cuts long prompts without saying so, and those rounds are dropped as history_cut; give its true window "
    "as --max-context, or raise that window (for Ollama, OLLAMA_CONTEXT_LENGTH) and add --fresh"
)


class _OutOfTokens(Exception):
    """The batch has spent its share of `--max-total-tokens`."""


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Some questions, with all that a worker needs to research and filter them."""

    config: ResearchConfig
    journal: Path
    """The folder of the questions' journals."""
    questions: Sequence[PackedQuestion]
    filters: SampleFilters | None = None
    max_total_tokens: int | None = None
    """No request is begun once this many tokens have been counted."""
    has_answered: bool = False
    """Whether the teacher has already taken a sound turn in this folder."""

    def run(
        self, stats: RunStats, on_progress: Callable[[Round | None], None] = lambda round: None
    ) -> list[PackedQuestion]:
        """Research the questions, and return those that are left unfinished.

        `on_progress` is called with each round as it ends, and with None when a question has been filtered.
        """
        run = _BatchRun(self, stats, on_progress)
        try:
            with BackgroundLoop() as loop:
                return loop.run(run.work())
        finally:
            run.take_back_unparsed_turns()

    def survey(self) -> tuple[RunStats, list[PackedQuestion], list[PackedQuestion]]:
        """Count what the journals hold. Also return the unfinished questions that never stalled, and those that did."""
        stats, pending, stalled = RunStats(), list[PackedQuestion](), list[PackedQuestion]()
        for packed in self.questions:
            question = packed.unpack()
            journal = Journal(self.journal, question)
            for round in journal.rounds[: self.config.rounds]:
                stats.count(*round.replies)
                stats.sound_turns += not all(map(_is_unparsed, round.turns))
                stats.rounds += bool(round.closed)
            if len(journal.finished) >= self.config.rounds:
                stats.finish_question(question.id, self.verdicts(question, journal))
            else:
                (stalled if journal.stalled else pending).append(packed)
        return stats, pending, stalled

    def verdicts(self, question: Question, journal: Journal) -> list[str | None]:
        """What the early filters say of each round of a finished question."""
        config = self.config
        samples = (sample_of(question, round, config.teacher_name) for round in journal.finished[: config.rounds])
        return self.filters.run_early(samples, config.loop.state) if self.filters else []


def _is_unparsed(reply: Reply) -> bool:
    """Whether a reply looks like the work of a server that does not parse this model's calls."""
    return ending_at(reply) in ("raw_call", "empty_reply")


@dataclass(frozen=True)
class _UnparsedTurn:
    """Where such a reply lies in its journal and in the reply cache."""

    journal: Path
    offset: int
    replies: QuestionReplies
    reply: Reply


@dataclass
class _BatchRun:
    """The state of a batch while it runs. A lane is a task that researches one question after another."""

    batch: Batch
    stats: RunStats
    on_progress: Callable[[Round | None], None]
    unparsed_turns: list[_UnparsedTurn] = field(default_factory=list)
    """The unparsed turns since the last sound one."""
    misconfigured: bool = False
    most_are_finished: bool = False
    """Whether most questions were finished when this pass began, which shows that the requests' form is right."""
    warned_of: set[str] = field(default_factory=set)
    replies: int = 0
    plugin_failures: int = 0
    """The questions on which the user's code has failed since a question was last finished."""
    filter_error: DatagenError | None = None
    filtering: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def work(self) -> list[PackedQuestion]:
        config, waiting = self.batch.config, deque(self.batch.questions)
        # There are more lanes than requests, so that a request's slot is used again while a tool runs.
        lanes = config.server.concurrency + config.server.concurrency // 4 if config.is_paid else 1
        lanes = min(lanes, len(waiting))
        async with AsyncExitStack() as sessions:
            servers = await connect(config, sessions, self.batch.has_answered)
            # A second pass gives a failed question another chance, and another server if its own is down.
            for _ in range(2):
                stalled: list[PackedQuestion] = []
                self.most_are_finished = len(self.stats.verdicts) > len(waiting)
                await run_together(*(self._lane(server, servers, waiting, stalled) for server in servers * lanes))
                waiting.extend(stalled)
                if not (stalled and self.replies):
                    break
        if self.filter_error:
            raise self.filter_error
        if self.unparsed_turns and not (self.stats.sound_turns or self.batch.has_answered):
            raise self._misconfigured()
        return list(waiting)

    async def _lane(
        self,
        server: AgentFactory,
        healthy: list[AgentFactory],
        waiting: deque[PackedQuestion],
        stalled: list[PackedQuestion],
    ) -> None:
        """Research questions on one server, whose prefix cache then holds their histories."""
        config = self.batch.config
        while waiting and server in healthy and not (self._is_spent() or self.filter_error):
            packed = waiting.popleft()
            question = packed.unpack()
            with config.replies_about(question) as replies, Journal(self.batch.journal, question) as journal:
                journal.on_event = partial(self._count_event, journal, replies)
                try:
                    agent, may_drop = server.agent_for(question), journal.stalled and self.most_are_finished
                    await agent.research(question.id, question.question, journal, replies, config.rounds, may_drop)
                    await self._filter(question, journal)
                except _OutOfTokens:
                    waiting.appendleft(packed)
                except (RequestFailed, PluginError) as error:
                    # The other lanes go on, so that no reply that is being paid for is lost.
                    journal.add(Stalled())
                    stalled.append(packed)
                    if isinstance(error, PluginError):
                        self.plugin_failures += 1
                        if self.stats.failure is None:
                            log.warning("warning: %s; question %s is set aside", error, question.id)
                    self.stats.failure = str(error)
                    if server in healthy and (
                        isinstance(error, ServerDown) or self.plugin_failures >= _FAILURES_IN_A_ROW
                    ):
                        healthy.remove(server)
                finally:
                    self.stats.paid_replies += replies.paid

    async def _filter(self, question: Question, journal: Journal) -> None:
        """Filter a finished question. If a filter fails, the questions in progress are finished and no more begun."""
        self.plugin_failures = 0
        try:
            async with self.filtering:
                reasons = await asyncio.to_thread(self.batch.verdicts, question, journal)
        except DatagenError as error:
            self.filter_error = self.filter_error or error
        else:
            self.stats.finish_question(question.id, reasons)
            self.on_progress(None)

    def _count_event(self, journal: Journal, replies: QuestionReplies, event: Event, offset: int) -> None:
        if isinstance(event, Ended | Drafted) and event.truncated:
            self._warn_once("truncation", _TRUNCATION)
        if isinstance(event, Replied | Drafted | Extracted) and (cause := event.reply.refusal):
            self._warn_once("refusal", f"a service refused a prompt ({cause}); going on without such replies")
        if isinstance(event, Closed):
            self.stats.rounds += 1
            self.on_progress(journal.rounds[-1])
        elif isinstance(event, Replied | Drafted | Extracted):
            self.replies += 1
            self.stats.count(event.reply)
            if isinstance(event, Replied):
                self._note_turn(event.reply, journal, offset, replies)
            if self._is_spent():
                raise _OutOfTokens

    def _warn_once(self, topic: str, warning: str) -> None:
        if topic not in self.warned_of:
            self.warned_of.add(topic)
            log.warning("warning: %s", warning)

    def _note_turn(self, reply: Reply, journal: Journal, offset: int, replies: QuestionReplies) -> None:
        # A user's own teacher has no server to blame, and no reply cache from which a turn could be taken again.
        if self.batch.config.user_teacher or not _is_unparsed(reply):
            self.stats.sound_turns += 1
            self.unparsed_turns.clear()
        else:
            self.unparsed_turns.append(_UnparsedTurn(journal.path, offset, replies, reply))
            if len(self.unparsed_turns) >= _FAILURES_IN_A_ROW:
                raise self._misconfigured()

    def _is_spent(self) -> bool:
        return self.batch.max_total_tokens is not None and self.stats.usage.total >= self.batch.max_total_tokens

    def _misconfigured(self) -> DatagenError:
        self.misconfigured = True
        count = len(self.unparsed_turns)
        return DatagenError(f"all of the last {count} turns were empty or held a tool call as raw text; {PARSER_FLAGS}")

    def take_back_unparsed_turns(self) -> None:
        """If the server was set up wrongly, remove the turns that it spoiled, so that the next run asks again."""
        for turn in reversed(self.unparsed_turns) if self.misconfigured else ():
            turn.replies.withdraw(turn.reply)
            os.truncate(turn.journal, turn.offset)
