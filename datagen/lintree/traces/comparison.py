"""`compare`: strategies and scorers on the same problems, at equal budgets."""

import re
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice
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
from datagen.runtime.options import at_least
from datagen.runtime.terminal import progress
from datagen.runtime.workers import start_workers
from datagen_cards.plots import line_plot
from datagen_formats.errors import UsageError
from datagen_formats.kernel import Records
from datagen_formats.ownership import check_output, output_file, stamped
from datagen_formats.ragged import Ragged
from datagen_formats.reader import Dataset

SEARCHES = ("trajectory", "best-of-4", *STRATEGIES)
_COSTS = ("expansions", "scored", "calls", "tokens", "illegal")
_BUDGETS = 4

Source = str | Path | Dataset


@dataclass(frozen=True)
class StrategyResult:
    """Costs are means over all problems, solved or not."""

    search: str
    scorer: str
    budget: int
    solve_rate: float
    solve_rate_se: float | None
    plan_length: float | None
    """Of the solved problems."""
    expansions: float
    scored: float
    calls: float
    tokens: float
    illegal: float
    seconds: float
    endings: dict[str, int]


@dataclass(frozen=True)
class Comparison:
    problems: int
    results: list[StrategyResult]
    calibration: list[Calibration]
    left_out: int
    """The problems that the datasets lack beside these, because their own search ran out of budget."""

    def plot(self) -> str:
        """Solve rate against expansions, as SVG. Each line runs through one search and scorer's budgets."""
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
    **options: Any,
) -> Comparison:
    """Search `limit` problems of each trace dataset at `max_expansions`, and at three halvings of it."""
    at_least(1, limit=limit)
    if plot:
        check_output(Path(plot).expanduser(), "--plot", overwrite)
    base = SearchSettings(seed=seed, **vars(SearchOptions.pop(options)))
    searches = [search] if isinstance(search, str) else list(dict.fromkeys(search))
    tries = {name: _tries(name, base) for name in searches}
    choices = [
        parse_scorer(each, options) for each in ([scorer] if isinstance(scorer, str) or callable(scorer) else scorer)
    ]
    refuse_unused_options(base, searches, choices, options)
    read = [_problems(each, split, limit) for each in ([sources] if isinstance(sources, Source) else sources)]
    sets, left_out = [problems for problems, _ in read], sum(count for _, count in read)
    budgets = sorted({max(1, base.max_expansions >> halvings) for halvings in range(_BUDGETS)}, reverse=True)
    strategies = {settings[0].strategy: settings[0] for settings in tries.values()}
    probes = collect_probes(sets, [replace(base, strategy=strategy) for strategy in strategies])

    # Loading the kernels is no part of any search's time.
    search_all(sets[0][0].puzzle, Ragged.of([sets[0][0].packed]), base, "rule")
    results, calibration = [], []
    runs = [(name, budget, tries[name]) for name in searches for budget in budgets]
    with ExitStack() as stack, start_workers() as pool, progress("searching", len(choices) * len(runs)) as advance:
        for choice in choices:
            with choice.start(Path(journal or "data/compare").expanduser(), stack) as ready:
                # A scorer in Python need not be thread-safe.
                for result in (map if callable(ready) else pool.map)(partial(_result, choice.name, ready, sets), runs):
                    results.append(result)
                    advance(1)
                calibration.append(calibrate_scorer(choice.name, ready, probes, seed))
    comparison = Comparison(sum(map(len, sets)), results, list(filter(None, calibration)), left_out)
    if plot:
        with output_file(Path(plot).expanduser(), "--plot", overwrite) as scratch:
            scratch.write_bytes(stamped(comparison.plot()))
    return comparison


def _tries(search: str, base: SearchSettings) -> list[SearchSettings]:
    """The runs that share a search's budget. A trajectory is a beam of one, which never goes back."""
    trajectory = replace(base, strategy="beam", beam_width=1)
    if search == "trajectory":
        return [trajectory]
    if count := re.fullmatch(r"best-of-([1-9][0-9]{0,3})", search):
        return [replace(trajectory, temperature=1.0, seed=(base.seed << 16) + nth) for nth in range(int(count[1]))]
    if search not in STRATEGIES:
        raise UsageError(f"there is no search {search!r}; use trajectory, best-of-N, {', '.join(STRATEGIES)}")
    return [replace(base, strategy=search)]


def _problems(source: Source, split: str | None, limit: int) -> tuple[list[Problem], int]:
    """The problems, and how many the dataset left out among them."""
    dataset = open_dataset(source)
    splits = dataset.splits()
    if dataset.kind != "traces" or not splits:
        raise UsageError(f"{dataset.path} holds no traces; give a folder that `datagen traces` made")
    split = split or ("test" if "test" in splits else next(iter(splits)))
    if split not in splits:
        raise UsageError(f"{dataset.path} has no split {split!r}; use {' or '.join(splits)}")
    problems = [Problem.parse(row["prompt"]) for row in islice(dataset.rows(None, split, ["prompt"]), limit)]
    return problems, left_out_of(dataset, split, len(problems))


def _result(
    name: str, scorer: AnyScorer, sets: list[list[Problem]], job: tuple[str, int, list[SearchSettings]]
) -> StrategyResult:
    def run(settings: SearchSettings) -> Records:
        packed = ((problems[0].puzzle, Ragged.of([problem.packed for problem in problems])) for problems in sets)
        return np.concatenate([search_all(*each, settings, scorer, exact_costs=True).outcomes for each in packed])

    search, budget, tries = job
    tries, started = tries[:budget], time.perf_counter()
    outcomes = np.stack([run(replace(settings, max_expansions=budget // len(tries))) for settings in tries])
    seconds = (time.perf_counter() - started) / outcomes.shape[1]
    # Replay is an exact outcome verifier, so of several tries the best is a solved one, and then the shortest.
    solved_tries = outcomes["ending"] == SOLVED
    solved = solved_tries.any(axis=0)
    shortest = np.where(solved_tries, outcomes["plan_length"], budget).min(axis=0)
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
