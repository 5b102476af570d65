"""Brings every question's journal up to its last round, on this machine or a cluster."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from datagen.retrac.agent.journal import Journal
from datagen.retrac.agent.options import JudgeOptions
from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.distill.batch import Batch, count_round, is_failed_turn
from datagen.retrac.distill.judge import Judge, open_judge
from datagen.retrac.distill.packed import Packed
from datagen.retrac.distill.plan import Plan
from datagen.retrac.distill.tally import Tally, display
from datagen.runtime.terminal import progress
from datagen.runtime.workers import Workers, cores, start_processes, start_workers, wait_for_any
from datagen_formats.chunking import chunks
from datagen_formats.errors import DatagenError

log = logging.getLogger("datagen")

# Enough for the rule-based teacher to repay the start of a process, and for a model's last stragglers to matter little.
_QUESTIONS_PER_PROCESS, _QUESTIONS_PER_BATCH, _QUESTIONS_PER_SLOT = 100, 50, 8
_QUESTIONS_PER_SURVEY = 1000

_Outcome = tuple[Tally, list[Packed], Exception | None]


@dataclass(kw_only=True)
class Campaign:
    """Reads the journals at once, to find what is `pending`: the planned work less the journalled."""

    plan: Plan
    journal: Path
    questions: Sequence[Packed]
    min_turns: int | None = None
    """None if no samples will be made, so that the yield is of no interest."""
    max_total_tokens: int | None = None
    workers: int | None = None
    ray: str | None = None
    tally: Tally = field(default_factory=Tally)
    pending: list[Packed] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.journal.exists():
            self.pending = list(self.questions)
            return
        stalled: list[Packed] = []
        survey = partial(_survey, self.journal, self.plan.rounds, self.min_turns or 0)
        units = list(chunks(self.questions, _QUESTIONS_PER_SURVEY))
        with (
            start_processes(self.workers, len(units)) as pool,
            progress("Reading the journal", len(self.questions)) as advance,
        ):
            for tally, pending, given_up in pool.map(survey, units):
                self.tally.add(tally)
                self.pending += pending
                stalled += given_up
                advance(tally.questions + len(pending) + len(given_up))
        # A few requests that always fail must not make the server look down before the rest have had their turn.
        self.pending += stalled

    @property
    def is_spent(self) -> bool:
        return self.max_total_tokens is not None and self.tally.usage.total >= self.max_total_tokens

    def run(self, serving: Plan) -> None:
        """Work on the servers of `serving` until all is done, the tokens are spent or the servers fail."""
        plan = replace(self.plan, server=serving.server, server_window=serving.server_window)
        total, workers, ray = len(self.questions) * self.plan.rounds, self.workers, self.ray
        if self.tally.rounds:
            log.info("going on from the journal, which holds %s of %s rounds", f"{self.tally.rounds:,}", f"{total:,}")
        if workers is None and not ray:
            # One event loop keeps a server full.
            workers = 1 if plan.is_paid else min(cores(), max(1, len(self.pending) // _QUESTIONS_PER_PROCESS))
        # A live wiki must see one rate limiter.
        alone = not ray and (workers == 1 or not isinstance(plan.wiki, Corpus))
        try:
            with display(self.tally, total, watch_yield=self.min_turns is not None) as changed:
                if alone:
                    self._batch(plan, self.pending, self.max_total_tokens).run(self.tally, lambda round: changed())
                else:
                    with start_workers(workers, processes=True, ray=ray) as pool:
                        self._spread(plan, pool, changed)
        except KeyboardInterrupt:
            log.warning("stopped; the same command goes on from here")
            raise

    def shortfall(self) -> str | None:
        """Why some questions are unfinished, if any are."""
        if not (left := len(self.questions) - self.tally.questions):
            return None
        cause = self.tally.failure or "their worker was lost"
        if self.is_spent:
            cause = f"the {self.max_total_tokens:,} tokens of --max-total-tokens are spent, so raise it"
        return (
            f"{left:,} of {len(self.questions):,} questions are unfinished: {cause}. The same command goes on with them"
        )

    def _batch(self, plan: Plan, questions: Sequence[Packed], max_total_tokens: int | None) -> Batch:
        return Batch(
            plan=plan,
            journal=self.journal,
            questions=questions,
            min_turns=self.min_turns or 0,
            max_total_tokens=max_total_tokens,
            proven=self.tally.sound_turns > 0,
        )

    def _spread(self, plan: Plan, pool: Workers, changed: Callable[[], None]) -> None:
        count = min(pool.count, plan.server.concurrency) if plan.is_paid else pool.count
        plan = replace(plan, server=replace(plan.server, concurrency=max(1, plan.server.concurrency // count)))
        slots = plan.server.concurrency * max(1, len(plan.server.base_url))
        size = _QUESTIONS_PER_SLOT * slots if plan.is_paid else _QUESTIONS_PER_BATCH
        waiting = deque(self.pending)
        running: dict[Future[_Outcome], int] = {}
        failing = False
        while True:
            while waiting and len(running) < count and not (failing or self.is_spent):
                # Toward the end the batches shrink, so that the workers finish together.
                share = min(len(waiting), size, max(slots if plan.is_paid else 1, len(waiting) // count))
                # Each batch may spend a share of what no other has been promised.
                unpromised = (self.max_total_tokens or 0) - self.tally.usage.total - sum(running.values())
                allowance = max(1, unpromised // (count - len(running))) if self.max_total_tokens else None
                batch = self._batch(plan, [waiting.popleft() for _ in range(share)], allowance)
                running[pool.executor.submit(_run_elsewhere, batch)] = allowance or 0
            if not running:
                return
            for future in wait_for_any(running):
                del running[future]
                tally, left, error = future.result()
                self.tally.add(tally)
                if error:
                    raise error
                if tally.failure is None:
                    # It has only used up its share of the tokens.
                    waiting.extendleft(left)
                failing |= tally.failure is not None and not tally.questions
                changed()


@contextmanager
def research_then_judge(campaigns: Sequence[Campaign], judging: JudgeOptions, out: Path) -> Iterator[Judge]:
    """Run the campaigns, which share a teacher, and yield the judge. With nothing pending, no teacher is contacted."""
    plan = campaigns[0].plan
    working = [campaign for campaign in campaigns if campaign.pending and not campaign.is_spent]
    with ExitStack() as teacher:
        serving = teacher.enter_context(plan.serving()) if working else plan
        same_model = judging.judge == plan.teacher
        server = serving.server if same_model else plan.server
        with open_judge(judging, server, plan.prompts, out) as judge:
            if working and judge.chats and (judging.judge_url or server.base_url):
                # A wrong name or URL should come out now, and not after a week.
                judge.chats.connect()
            for campaign in working:
                campaign.run(serving)
            if not same_model:
                # If we started the teacher's vLLM, the judge's will need its GPUs.
                teacher.close()
            yield judge
    tallies = [campaign.tally for campaign in campaigns]
    plan.finish(sum(tally.replies for tally in tallies), sum(tally.paid_replies for tally in tallies))


def _survey(
    folder: Path, rounds: int, min_turns: int, questions: Sequence[Packed]
) -> tuple[Tally, list[Packed], list[Packed]]:
    """What the journals hold, then the unfinished questions: those that never stalled, and those that did."""
    tally, pending, stalled = Tally(), list[Packed](), list[Packed]()
    for packed in questions:
        question = packed.unpack()
        journal = Journal(folder, question)
        for round in journal.rounds[:rounds]:
            tally.count(*round.replies)
            tally.sound_turns += not all(map(is_failed_turn, round.turns))
            if round.closed:
                count_round(tally, question, round, min_turns)
        if len(journal.finished) >= rounds:
            tally.questions += 1
        else:
            (stalled if journal.stalled else pending).append(packed)
    return tally, pending, stalled


def _run_elsewhere(batch: Batch) -> _Outcome:
    """An error goes back as a value, since a cluster would wrap a raised one in its traceback."""
    tally = Tally()
    try:
        return tally, batch.run(tally), None
    except (DatagenError, OSError) as error:
        return tally, [], error
