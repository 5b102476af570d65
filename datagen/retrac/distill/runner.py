"""The one runner behind `distill`, `research` and `eval`. It brings each question's journal up to its last round."""

import shutil
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from datagen.llm.identity import digest
from datagen.retrac.agent.rollout import Round
from datagen.retrac.distill.batch import Batch
from datagen.retrac.distill.config import ResearchConfig
from datagen.retrac.distill.filters import SampleFilters
from datagen.retrac.distill.judge import Judge, open_judge
from datagen.retrac.distill.progress import RunStats, display
from datagen.retrac.distill.question_set import PackedQuestion
from datagen.retrac.distill.serving import serving
from datagen.runtime.terminal import log, progress
from datagen.runtime.workers import Workers, cores, start_processes, start_workers, wait_for_any
from datagen_formats.chunking import chunks
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.files import cache_home, locked

# The rule-based teacher needs this many questions to repay the start of a process, and is sent them in such batches.
_QUESTIONS_PER_PROCESS, _QUESTIONS_PER_BATCH = 100, 50
# A model's batch has this many questions for each request in flight, so that its last stragglers matter little.
_QUESTIONS_PER_SLOT = 8
_QUESTIONS_PER_SURVEY = 1000

_BatchOutcome = tuple[RunStats, list[PackedQuestion], Exception | None]


@dataclass
class RolloutRunner:
    """Researches questions on this machine or a cluster. It reads the journals at once, to find what is `pending`."""

    config: ResearchConfig
    folder: Path
    """The folder under which the journals are kept."""
    questions: Sequence[PackedQuestion]
    filters: SampleFilters | None = None
    """None if no dataset will be made, so that the yield is of no interest."""
    max_total_tokens: int | None = None
    on_round: Callable[[Round], None] = lambda round: None
    """This is told of each round that ends in this process."""
    stats: RunStats = field(default_factory=RunStats)
    pending: list[PackedQuestion] = field(default_factory=list)

    def __post_init__(self) -> None:
        config = self.config
        self.journal = config.journal_in(self.folder)
        has_plugins = bool(config.plugins or (self.filters and self.filters.plugins))
        # A live wiki must see one rate limiter, and a user's code goes to other processes only on request.
        stays_here = config.corpus.rate_limited or (has_plugins and not config.sent_to_workers)
        self._workers = 1 if stays_here else config.workers
        require_clues(config, self.questions)
        if not self.journal.exists():
            self.pending = list(self.questions)
            return
        stalled: list[PackedQuestion] = []
        batches = [self._batch(config, unit) for unit in chunks(self.questions, _QUESTIONS_PER_SURVEY)]
        with (
            start_processes(self._workers, len(batches)) as pool,
            progress("Reading the journal", len(self.questions)) as advance,
        ):
            for stats, pending, given_up in (pool.map if pool.count > 1 else map)(Batch.survey, batches):
                self.stats.add(stats)
                self.pending += pending
                stalled += given_up
                advance(len(stats.verdicts) + len(pending) + len(given_up))
        # A few requests that always fail must not make the server look down before the rest have had their turn.
        self.pending += stalled
        if config.plugins and self.stats.rounds and not config.server.fresh:
            labels = ", ".join(plugin.label for plugin in config.plugins)
            log.info("using the rounds in the journal; if you have changed what %s returns, add --fresh", labels)

    @property
    def is_spent(self) -> bool:
        return self.max_total_tokens is not None and self.stats.usage.total >= self.max_total_tokens

    def run(self, served: ResearchConfig) -> None:
        """Work on the servers of `served` until all is done, the tokens are spent or the servers fail."""
        config = replace(
            self.config, server=served.server, server_context=served.server_context, dialects=served.dialects
        )
        total, workers, ray = len(self.questions) * config.rounds, self._workers, config.ray
        if self.stats.rounds:
            log.info("going on from the journal, which holds %s of %s rounds", f"{self.stats.rounds:,}", f"{total:,}")
        if workers is None and not ray:
            # One event loop is enough to keep a server full.
            workers = 1 if config.is_paid else min(cores(), max(1, len(self.pending) // _QUESTIONS_PER_PROCESS))

        def on_progress(round: Round | None) -> None:
            if round:
                self.on_round(round)
            changed()

        try:
            with display(self.stats, total, watch_yield=self.filters is not None) as changed:
                if workers == 1 and not ray:
                    self._batch(config, self.pending, self.max_total_tokens).run(self.stats, on_progress)
                else:
                    with start_workers(workers, processes=True, ray=ray) as pool:
                        self._spread(config, pool, changed)
        except KeyboardInterrupt:
            log.warning("stopped; the same command goes on from here")
            raise

    def shortfall(self) -> str | None:
        """A sentence that says why some questions are unfinished, if any are."""
        if not (left := len(self.questions) - len(self.stats.verdicts)):
            return None
        cause = self.stats.failure or "their worker was lost"
        if self.is_spent:
            cause = f"the {self.max_total_tokens:,} tokens of --max-total-tokens are spent, so raise it"
        return (
            f"{left:,} of {len(self.questions):,} questions are unfinished: {cause}. The same command goes on with them"
        )

    def _batch(self, config: ResearchConfig, questions: Sequence[PackedQuestion], tokens: int | None = None) -> Batch:
        return Batch(
            config=config,
            journal=self.journal,
            questions=questions,
            filters=self.filters,
            max_total_tokens=tokens,
            has_answered=self.stats.sound_turns > 0,
        )

    def _spread(self, config: ResearchConfig, pool: Workers, changed: Callable[[], None]) -> None:
        """Hand batches to the workers, who share the concurrency and the token budget between them."""
        count = min(pool.count, config.server.concurrency) if config.is_paid else pool.count
        config = replace(config, server=replace(config.server, concurrency=max(1, config.server.concurrency // count)))
        slots = config.server.concurrency * max(1, len(config.server.base_url))
        size = _QUESTIONS_PER_SLOT * slots if config.is_paid else _QUESTIONS_PER_BATCH
        waiting = deque(self.pending)
        running: dict[Future[_BatchOutcome], int] = {}
        failing, first_error = False, None
        while True:
            while waiting and len(running) < count and not (failing or first_error or self.is_spent):
                # Toward the end the batches shrink, so that the workers finish together.
                share = min(len(waiting), size, max(slots if config.is_paid else 1, len(waiting) // count))
                # Split the remaining token budget among the batches.
                remaining = (self.max_total_tokens or 0) - self.stats.usage.total - sum(running.values())
                tokens = max(1, remaining // (count - len(running))) if self.max_total_tokens else None
                batch = self._batch(config, [waiting.popleft() for _ in range(share)], tokens)
                running[pool.executor.submit(_run_in_worker, batch)] = tokens or 0
            if not running:
                break
            for future in wait_for_any(running):
                del running[future]
                stats, left, error = future.result()
                self.stats.add(stats)
                # After an error the other batches are awaited, since their requests are being paid for.
                first_error = first_error or error
                if stats.failure is None:
                    # The batch has only used up its share of the tokens.
                    waiting.extendleft(left)
                failing |= stats.failure is not None and not stats.verdicts
                changed()
        if first_error:
            raise first_error


@contextmanager
def research_then_judge(runners: Sequence[RolloutRunner], out: Path) -> Iterator[Judge]:
    """Run the runners, which share a teacher, and yield the judge. With nothing pending, no teacher is contacted."""
    config, judging = runners[0].config, runners[0].config.judging
    working = [runner for runner in runners if runner.pending and not runner.is_spent]
    with ExitStack() as teacher:
        served = teacher.enter_context(serving(config)) if working else config
        same_model = judging.judge == config.model
        server = served.server if same_model else config.server
        with open_judge(judging, server, config.prompts, out) as judge:
            if working and judge.chats and (judging.judge_url or server.base_url):
                # A wrong name, key or URL should come out now, and not after a week.
                judge.chats.check()
            for runner in working:
                runner.run(served)
            if not same_model:
                # If we started the teacher's vLLM, the judge's will need its GPUs.
                teacher.close()
            yield judge
    config.finish(sum(each.stats.replies for each in runners), sum(each.stats.paid_replies for each in runners))


@contextmanager
def journal_folder(out: str | Path | None, config: ResearchConfig, questions: Sequence[str]) -> Iterator[Path]:
    """Where a run that makes no dataset keeps its journals: `out`, or a scratch folder that lasts until it succeeds.

    So an interrupted run goes on. A finished one is made again from the reply cache, which tells servers apart.
    """
    folder = Path(out).expanduser() if out else cache_home() / "journals" / digest((config.settings, questions))[:16]
    with locked(folder):
        yield folder
        if not out:
            shutil.rmtree(folder)


def require_clues(config: ResearchConfig, questions: Sequence[PackedQuestion]) -> None:
    """Refuse questions that the rule-based teacher cannot work on, if it is the teacher."""
    if config.model or config.user_teacher:
        return
    if plain := next((packed for packed in questions if packed.unpack().tree is None), None):
        raise UsageError(
            f"the rule-based teacher works only on questions that `datagen questions` made, and {plain.id} is not one; "
            "give a model with --teacher"
        )


def _run_in_worker(batch: Batch) -> _BatchOutcome:
    """An error goes back as a value, since a cluster would wrap a raised one in its traceback."""
    stats = RunStats()
    try:
        return stats, batch.run(stats), None
    except (DatagenError, OSError) as error:
        return stats, [], error
