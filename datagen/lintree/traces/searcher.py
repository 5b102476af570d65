"""Searches each candidate problem as often as the run asks for samples, and judges which searches may become rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from datagen.lintree.puzzles.puzzle import Puzzle
from datagen.lintree.puzzles.registry import puzzle_named
from datagen.lintree.puzzles.rng import seed_of
from datagen.lintree.puzzles.sampling import hashes_of
from datagen.lintree.search.loop import EXHAUSTED, INVALID, OVER_BUDGET, PRUNED, SOLVED
from datagen.lintree.search.run import AnyScorer, search_all
from datagen.lintree.search.scorer_config import ScorerConfig, parse_scorer, refuse_unused_options
from datagen.lintree.search.settings import SearchSettings
from datagen.lintree.search.tree import OUTCOME, SearchRecords
from datagen.lintree.traces.options import RowOptions
from datagen.lintree.traces.problem_sources import BatchLoader, CandidateBatch
from datagen.lintree.traces.render import count_backtracks
from datagen.llm.options import ServerOptions
from datagen_formats.errors import UsageError
from datagen_formats.kernel import Ints
from datagen_formats.ragged import Ragged, offsets_of

# The status of a search is `KEPT`, or the reason why it gives no row. The endings of the search loop are reasons too.
KEPT = SOLVED
UNUSABLE, DUPLICATE, FAILED_SAMPLE = -1, -2, -3
_ALREADY_SOLVED, _REPEATED_TRACE, _FEW_EXPANSIONS, _FEW_BACKTRACKS, _PLAN_LENGTH = range(-4, -9, -1)
FAILURES = {EXHAUSTED: "unsolvable", OVER_BUDGET: "over_budget", PRUNED: "pruned"}
REASONS = FAILURES | {
    INVALID: "invalid_scores",
    DUPLICATE: "duplicate",
    FAILED_SAMPLE: "failed_sample",
    _ALREADY_SOLVED: "already_solved",
    _REPEATED_TRACE: "repeated_trace",
    _FEW_EXPANSIONS: "too_few_expansions",
    _FEW_BACKTRACKS: "too_few_backtracks",
    _PLAN_LENGTH: "plan_length",
}

# A random search that repeats an earlier trace of its problem is drawn again, up to this many draws in all.
_DRAWS = 5


@dataclass(frozen=True)
class SearchedBatch:
    """A batch of candidates and their searches. The arrays are indexed by sample, and then by problem."""

    candidates: CandidateBatch
    keys: NDArray[np.uint64]
    """The hash of each problem."""
    statuses: Ints
    endings: Ints
    expansions: Ints
    events: Ragged
    """The events of every problem's first sample, then those of every second sample, and so on."""


@dataclass(frozen=True)
class TraceSearcher:
    """How a run searches its problems. Sample `k` of a problem uses strategy `k`, starting over after the last."""

    strategies: tuple[str, ...]
    settings: SearchSettings
    options: RowOptions

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> tuple[Self, ScorerConfig]:
        """Check the arguments of `make_traces` or `stream_traces`, and return the searcher and its scorer."""
        search: str | Sequence[str] = arguments["search"]
        if not (strategies := (search,) if isinstance(search, str) else tuple(search)):
            raise UsageError("`search` names no strategy; give at least one, or leave it out")
        settings = [SearchSettings.from_arguments(arguments, strategy) for strategy in strategies]
        options, server = RowOptions.take(arguments), ServerOptions.take(arguments)
        scorer = parse_scorer(arguments["scorer"], server)
        refuse_unused_options(settings[0], strategies, [scorer], server)
        options.check_against(strategies, settings[0].max_expansions, scorer.kind == "random")
        return cls(strategies, settings[0], options), scorer

    @property
    def samples(self) -> int:
        return self.options.samples or len(self.strategies)

    @property
    def stated(self) -> dict[str, Any]:
        """The settings as the manifest and the card's command show them."""
        search = list(self.strategies) if len(self.strategies) > 1 else self.strategies[0]
        always = {"search": search, "max_expansions": self.settings.max_expansions, "seed": self.settings.seed}
        changed = {name: value for name, value in self.settings.changed().items() if name != "strategy"}
        return always | changed | self.options.changed()

    def search_batch(self, domain: str, scorer: AnyScorer, load_batch: BatchLoader) -> SearchedBatch:
        """Load a batch and search its usable problems. This is one unit of a worker's work."""
        puzzle, candidates = puzzle_named(domain), load_batch()
        problems = candidates.problems
        usable, is_random = problems.lengths > 0, self.options.search_temperature > 0 or scorer == "random"
        results, statuses, trace_hashes = list[SearchRecords](), [], list[NDArray[np.uint64]]()
        for sample in range(self.samples):
            result, wanted = None, usable
            for draw in range(_DRAWS if is_random else 1):
                result = _search(puzzle, problems, wanted, self._settings_of(sample, draw), scorer, result)
                hashes = _hashes_of_traces(result.events) if self.samples > 1 else None
                wanted = usable & np.any([hashes == earlier for earlier in trace_hashes], axis=0)
                if not wanted.any():
                    break
            assert result is not None
            results.append(result)
            statuses.append(np.select([~usable, wanted], [UNUSABLE, _REPEATED_TRACE], self._statuses(result)))
            # Only a trace that is kept can be repeated.
            trace_hashes += [] if hashes is None else [np.where(statuses[-1] == KEPT, hashes, 0)]
        outcomes = np.stack([result.outcomes for result in results])
        events = Ragged.joined([result.events for result in results]) if self.samples > 1 else results[0].events
        return SearchedBatch(
            candidates, hashes_of(problems), np.stack(statuses), outcomes["ending"], outcomes["expansions"], events
        )

    def _settings_of(self, sample: int, draw: int) -> SearchSettings:
        """Return the settings of one search. The first sample is the trace that a run with one sample would write."""
        seed = int(seed_of(self.settings.seed, sample, draw)) if sample else self.settings.seed
        strategy = self.strategies[sample % len(self.strategies)]
        return replace(self.settings, strategy=strategy, seed=seed, temperature=self.options.search_temperature)

    def _statuses(self, result: SearchRecords) -> Ints:
        """Return `KEPT` or a reason for each search. A failed search has no plan, so no plan length rules it out."""
        options, outcomes, lengths = self.options, result.outcomes, self.options.plan_lengths
        endings, plan_lengths = outcomes["ending"], outcomes["plan_length"]
        solved = endings == SOLVED
        parents = Ragged(result.events.data["parent"], result.events.offsets)
        tests = [
            (endings == INVALID if options.keep_failed else ~solved, endings),
            (solved & (outcomes["expansions"] == 0), _ALREADY_SOLVED),
            (outcomes["expansions"] < options.min_expansions, _FEW_EXPANSIONS),
            (options.min_backtracks > 0 and count_backtracks(parents) < options.min_backtracks, _FEW_BACKTRACKS),
            (solved & ((plan_lengths < lengths[0]) | (plan_lengths > lengths[-1])), _PLAN_LENGTH),
        ]
        return np.select([fails for fails, _ in tests], [reason for _, reason in tests], KEPT)


def _search(
    puzzle: Puzzle,
    problems: Ragged,
    wanted: NDArray[np.bool_],
    settings: SearchSettings,
    scorer: AnyScorer,
    earlier: SearchRecords | None,
) -> SearchRecords:
    """Search the `wanted` problems. The others keep their `earlier` results, or else get empty ones."""
    if wanted.all():
        return search_all(puzzle, problems, settings, scorer)
    new = search_all(puzzle, problems.where(wanted), settings, scorer)
    nothing = Ragged(new.events.data[:0], offsets_of([0] * problems.rows))
    outcomes, events = earlier or (np.zeros(problems.rows, OUTCOME), nothing)
    outcomes[wanted] = new.outcomes
    places = np.where(wanted, problems.rows + np.cumsum(wanted) - 1, np.arange(problems.rows))
    return SearchRecords(outcomes, Ragged.joined([events, new.events]).take(places))


def _hashes_of_traces(events: Ragged) -> NDArray[np.uint64]:
    """Hash the events of each search. Two searches of one problem give the same trace if their events are equal."""
    return hashes_of(Ragged(events.data.view(np.int8), events.offsets * events.data.itemsize))
