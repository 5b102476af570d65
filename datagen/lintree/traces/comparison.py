"""`compare`, which runs search strategies and scorers on the same problems at equal budgets."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from datagen.hub.locate import open_dataset
from datagen.lintree.puzzles.problem import Problem
from datagen.lintree.search.calibration import Calibration, calibrate_scorer, collect_probes
from datagen.lintree.search.loop import ENDINGS, SOLVED
from datagen.lintree.search.run import AnyScorer, search_all
from datagen.lintree.search.scorer_config import ScorerChoice, parse_scorer, refuse_unused_options
from datagen.lintree.search.settings import STRATEGIES, SearchOptions, SearchSettings
from datagen.lintree.traces.left_out import left_out_of
from datagen.lintree.traces.metrics import mean_and_error
from datagen.llm.options import ServerOptions
from datagen.runtime.options import at_least
from datagen.runtime.terminal import progress
from datagen.runtime.workers import start_workers
from datagen_cards.plots import line_plot
from datagen_formats.errors import UsageError
from datagen_formats.kernel import Records
from datagen_formats.lintree.schema import TRACE_KINDS
from datagen_formats.ownership import check_output, output_file, stamped
from datagen_formats.ragged import Ragged
from datagen_formats.reader import Dataset

SEARCHES = ("trajectory", "best-of-4", *STRATEGIES)
_COSTS = ("expansions", "scored", "calls", "tokens", "illegal")
_BUDGETS = 4

Source = str | Path | Dataset


@dataclass(frozen=True)
class StrategyResult:
    """How one search and scorer did at one budget. The costs are means over all problems, solved or not."""

    search: str
    scorer: str
    budget: int
    solve_rate: float
    solve_rate_se: float | None
    plan_length: float | None
    """The mean length of the plans of the solved problems."""
    expansions: float
    scored: float
    calls: float
    tokens: float
    illegal: float
    seconds: float
    endings: dict[str, int]


@dataclass(frozen=True)
class Comparison:
    """The result of each search, scorer and budget, and a calibration report for each scorer."""

    problems: int
    results: list[StrategyResult]
    calibration: list[Calibration]
    left_out: int
    """The number of further problems that the datasets dropped because their own search ran out of budget."""

    def plot(self) -> str:
        """Plot solve rate against expansions as SVG, with one line through the budgets of each search and scorer."""
        lines = groupby(self.results, lambda result: f"{result.search}, {result.scorer}")
        series = {
            name: sorted((max(1, each.expansions), 100 * each.solve_rate) for each in line) for name, line in lines
        }
        title = f"Solve rate against cost, on {self.problems:,} problems"
        return line_plot(series, title=title, x_label="mean expansions", y_label="solved, %", log_x=True)


def compare(
    sources: Source | Sequence[Source],
    *,
    search: str | Sequence[str] = SEARCHES,
    scorer: ScorerChoice | Sequence[ScorerChoice] = "rule",
    split: str | None = None,
    limit: int = 1000,
    seed: int = 0,
    plot: str | Path | None = None,
    overwrite: bool = False,
    journal: str | Path | None = None,
    max_expansions: int = SearchOptions.max_expansions,
    max_depth: int | None = SearchOptions.max_depth,
    beam_width: int = SearchOptions.beam_width,
    policy_weight: float = SearchOptions.policy_weight,
    cost_weight: float = SearchOptions.cost_weight,
    exploration: float = SearchOptions.exploration,
    max_scorer_calls: int | None = SearchOptions.max_scorer_calls,
    max_scorer_tokens: int | None = SearchOptions.max_scorer_tokens,
    max_scorer_seconds: float | None = SearchOptions.max_scorer_seconds,
    base_url: str | Sequence[str] = ServerOptions.base_url,
    vllm_args: str | None = ServerOptions.vllm_args,
    concurrency: int = ServerOptions.concurrency,
    temperature: float | None = ServerOptions.temperature,
    top_p: float | None = ServerOptions.top_p,
    max_tokens: int = ServerOptions.max_tokens,
    extra_body: str | Mapping[str, Any] | None = ServerOptions.extra_body,
    timeout_s: float = ServerOptions.timeout_s,
    retries: int = ServerOptions.retries,
    fresh: bool = ServerOptions.fresh,
) -> Comparison:
    """Search the problems of trace datasets with each strategy and scorer, at `max_expansions` and three halvings of
    it.

    Args:
        sources: One or more trace datasets.
        search: The strategies of `make_traces`, or `trajectory` or `best-of-N`; by default, all of them.
        scorer: One or more scorers, as `make_traces` takes them.
        split: The split to search; by default `test`, if there is one.
        limit: The most problems to take from each dataset.
        seed: Decides the draws of the random scorer and of `best-of-N`, and the steps that are used for calibration.
        plot: An SVG file for the plot of solve rate against cost.
        overwrite: Let the plot replace a file that datagen did not write.
        journal: The folder that caches a model's replies; by default `data/compare`.
        max_expansions, max_depth: Give up on a problem after this many expansions; expand no node deeper than this.
        beam_width, policy_weight, cost_weight: For a beam: its width, and the weights of log-probability and cost.
        exploration: For MCTS: the constant c of PUCT.
        max_scorer_calls, max_scorer_tokens, max_scorer_seconds: What a scorer may spend on one problem.
        base_url, vllm_args, concurrency, timeout_s, retries: Where a scorer's model is served, and how it is reached.
        temperature, top_p, max_tokens, extra_body: How that model's replies are sampled.
        fresh: Ask that model again instead of using its cached replies.

    Example:
        for result in datagen.compare("data/blocks", search=["beam", "mcts"], scorer="rule").results:
            print(result.search, result.budget, result.solve_rate)
    """
    arguments = dict(locals())
    at_least(1, limit=limit)
    if plot:
        check_output(Path(plot).expanduser(), "--plot", overwrite)
    base, server = SearchSettings.from_arguments(arguments), ServerOptions.take(arguments)
    searches = [search] if isinstance(search, str) else list(dict.fromkeys(search))
    attempts = {name: _attempts_of(name, base) for name in searches}
    scorer_configs = [
        parse_scorer(each, server) for each in ([scorer] if isinstance(scorer, str) or callable(scorer) else scorer)
    ]
    refuse_unused_options(base, searches, scorer_configs, server)
    read = [_read_problems(each, split, limit) for each in ([sources] if isinstance(sources, Source) else sources)]
    # A mix holds several puzzles, and each set is searched by the rules of one.
    by_puzzle = (sorted(problems, key=attrgetter("puzzle.name")) for problems, _ in read)
    problem_sets = [list(own) for problems in by_puzzle for _, own in groupby(problems, attrgetter("puzzle.name"))]
    left_out = sum(count for _, count in read)
    budgets = sorted({max(1, base.max_expansions >> halvings) for halvings in range(_BUDGETS)}, reverse=True)
    strategies = {settings[0].strategy: settings[0] for settings in attempts.values()}
    probes = collect_probes(problem_sets, [replace(base, strategy=strategy) for strategy in strategies])

    # One search loads the kernels first, so that loading them is not counted in any strategy's time.
    search_all(problem_sets[0][0].puzzle, Ragged.of([problem_sets[0][0].packed]), base, "rule")
    results, calibration = [], []
    runs = [(name, budget, attempts[name]) for name in searches for budget in budgets]
    with (
        ExitStack() as stack,
        start_workers() as pool,
        progress("searching", len(scorer_configs) * len(runs)) as advance,
    ):
        for scorer_config in scorer_configs:
            with scorer_config.start(Path(journal or "data/compare").expanduser(), stack) as started_scorer:
                # A scorer in Python need not be thread-safe.
                for result in (map if callable(started_scorer) else pool.map)(
                    partial(_run_search, scorer_config.name, started_scorer, problem_sets), runs
                ):
                    results.append(result)
                    advance(1)
                calibration.append(calibrate_scorer(scorer_config.name, started_scorer, probes, seed))
    comparison = Comparison(sum(map(len, problem_sets)), results, list(filter(None, calibration)), left_out)
    if plot:
        with output_file(Path(plot).expanduser(), "--plot", overwrite) as scratch:
            scratch.write_bytes(stamped(comparison.plot()))
    return comparison


def _attempts_of(search: str, base: SearchSettings) -> list[SearchSettings]:
    """Return the settings of the attempts that share one search's budget. Only `best-of-N` makes more than one.

    A trajectory is a beam of width one, which never backtracks.
    """
    trajectory = replace(base, strategy="beam", beam_width=1)
    if search == "trajectory":
        return [trajectory]
    if count := re.fullmatch(r"best-of-([1-9][0-9]{0,3})", search):
        return [replace(trajectory, temperature=1.0, seed=(base.seed << 16) + nth) for nth in range(int(count[1]))]
    if search not in STRATEGIES:
        raise UsageError(f"there is no search {search!r}; use trajectory, best-of-N, {', '.join(STRATEGIES)}")
    return [replace(base, strategy=search)]


def _read_problems(source: Source, split: str | None, limit: int) -> tuple[list[Problem], int]:
    """Return the first problems of a split, and how many others the dataset dropped as over budget among them."""
    dataset = open_dataset(source)
    splits = dataset.splits()
    if dataset.kind not in TRACE_KINDS or not splits:
        raise UsageError(f"{dataset.path} holds no traces; give a folder that `datagen traces` made")
    split = split or ("test" if "test" in splits else next(iter(splits)))
    if split not in splits:
        raise UsageError(f"{dataset.path} has no split {split!r}; use {' or '.join(splits)}")
    problems = [Problem.parse(row["prompt"]) for row in islice(dataset.problems(None, split, ["prompt"]), limit)]
    return problems, left_out_of(dataset, split, len(problems))


def _run_search(
    name: str, scorer: AnyScorer, problem_sets: list[list[Problem]], job: tuple[str, int, list[SearchSettings]]
) -> StrategyResult:
    def run(settings: SearchSettings) -> Records:
        packed = (
            (problems[0].puzzle, Ragged.of([problem.packed for problem in problems])) for problems in problem_sets
        )
        return np.concatenate([search_all(*each, settings, scorer, exact_costs=True).outcomes for each in packed])

    search, budget, attempts = job
    attempts, started = attempts[:budget], time.perf_counter()
    outcomes = np.stack([run(replace(settings, max_expansions=budget // len(attempts))) for settings in attempts])
    seconds = (time.perf_counter() - started) / outcomes.shape[1]
    # Replay tells exactly whether an attempt is solved, so the best attempt is the shortest of the solved ones.
    solved_attempts = outcomes["ending"] == SOLVED
    solved = solved_attempts.any(axis=0)
    shortest = np.where(solved_attempts, outcomes["plan_length"], budget).min(axis=0)
    endings = np.bincount(outcomes["ending"].min(axis=0), minlength=len(ENDINGS))
    return StrategyResult(
        search,
        name,
        budget,
        float(solved.mean()),
        mean_and_error(solved)[1],
        mean_and_error(shortest[solved])[0],
        **{cost: float(outcomes[cost].sum(axis=0).mean()) for cost in _COSTS},
        seconds=seconds,
        endings=dict(zip(ENDINGS, endings.tolist(), strict=True)),
    )
