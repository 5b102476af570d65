"""Turns a model's attempts at some problems into figures: for all of them, by difficulty, and for several runs."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from datagen.lintree.traces.metrics import Metrics, mean_and_error, measure
from datagen.lintree.traces.verdicts import verify_many

DIFFICULTY_COLUMNS = ("domain", "size", "plan", "parents")
"""The columns of a dataset's own trace by which its problems are grouped."""
_LENGTH_BAND = 5


@dataclass(frozen=True)
class Attempts:
    """The same number of completions for each of some problems."""

    problems: Sequence[Mapping[str, Any]]
    """The dataset's row for each problem, with its `prompt` and the `DIFFICULTY_COLUMNS`."""
    completions: Sequence[Sequence[str]]
    solved: NDArray[np.bool_]
    """A row for each problem, and a column for each run."""
    expansions: NDArray[np.int64]
    max_expansions: int

    @classmethod
    def judge(
        cls, problems: Sequence[Mapping[str, Any]], completions: Sequence[Sequence[str]], max_expansions: int
    ) -> "Attempts":
        verdicts = verify_many(*_pairs(problems, completions), max_expansions)
        solved = np.array([verdict.ok for verdict in verdicts]).reshape(len(problems), -1)
        expansions = np.array([verdict.expansions for verdict in verdicts]).reshape(solved.shape)
        return cls(problems, completions, solved, expansions, max_expansions)

    @property
    def pairs(self) -> tuple[list[str], list[str]]:
        """The prompt and the completion of every attempt, as two lists."""
        return _pairs(self.problems, self.completions)

    def metrics(self, places: Sequence[int] | None = None) -> Metrics:
        """Measure the attempts at the problems in these places, by default all of them."""
        chosen = list(range(len(self.problems)) if places is None else places)
        pairs = _pairs([self.problems[at] for at in chosen], [self.completions[at] for at in chosen])
        metrics, solved = measure(*pairs, self.max_expansions), self.solved[chosen]
        if solved.shape[1] == 1:
            return metrics
        # The runs on one problem are not independent, so the errors are taken over the problems.
        errors = {"solve_rate_se": mean_and_error(solved.mean(axis=1))[1], "expansions_se": None, "diversity_se": None}
        if metrics.expansions is not None and solved.any(axis=1).sum() > 1:
            deviations = np.where(solved, self.expansions[chosen] - metrics.expansions, 0).sum(axis=1)
            errors["expansions_se"] = mean_and_error(deviations / solved.sum(axis=1).mean())[1]
        return replace(metrics, **errors)  # type: ignore[arg-type]

    def groups(self) -> dict[str, dict[str, list[int]]]:
        """For each way to group the problems, the places of those in each group, from easy to hard."""
        is_mix = len({problem["domain"] for problem in self.problems}) > 1
        groups: dict[str, dict[tuple[Any, str], list[int]]] = defaultdict(lambda: defaultdict(list))
        for place, problem in enumerate(self.problems):
            for grouping, rank, name in _groups_of(problem, is_mix):
                groups[grouping][rank, name].append(place)
        return {
            grouping: {name: places for (_, name), places in sorted(named.items())}
            for grouping, named in groups.items()
        }


def _pairs(problems: Sequence[Mapping[str, Any]], completions: Sequence[Sequence[str]]) -> tuple[list[str], list[str]]:
    prompts = [problem["prompt"] for problem, texts in zip(problems, completions, strict=True) for _ in texts]
    return prompts, [text for texts in completions for text in texts]


def _groups_of(problem: Mapping[str, Any], is_mix: bool) -> Iterator[tuple[str, Any, str]]:
    """Yield each grouping that the row has a value for, with the rank and the name of the row's group."""
    domain, size, plan, parents = map(problem.get, DIFFICULTY_COLUMNS)
    if is_mix:
        yield "domain", domain, str(domain)
    if size is not None:
        yield "size", (domain, size), f"{domain} {size}" if is_mix else str(size)
    if plan:
        low = len(plan) // _LENGTH_BAND * _LENGTH_BAND
        yield "plan_length", low, f"{max(1, low)}-{low + _LENGTH_BAND - 1}"
    elif plan is not None:
        yield "plan_length", math.inf, "no plan"
    if parents is not None:
        backtracks = sum(parent != newest for newest, parent in enumerate(parents))
        # The groups are 0, 1-3, 4-7, 8-15 and so on.
        high = max(3, 2 ** backtracks.bit_length() - 1) if backtracks else 0
        yield "backtracks", high, f"{1 if high == 3 else (high + 1) // 2}-{high}" if high else "0"


def pass_at(solved: NDArray[np.bool_]) -> dict[int, float]:
    """For each k, the chance that at least one of k runs solves a problem, averaged over all choices of the k runs."""
    return best_of(solved, solved.astype(np.float64))


def best_of(solved: NDArray[np.bool_], scores: NDArray[np.float64]) -> dict[int, float]:
    """For each k, the chance that the best-scored of k runs solves a problem, averaged over all choices of the k runs.

    Both arrays have a row for each problem and a column for each run. Of runs that tie, the earliest is the best.
    """
    runs = solved.shape[1]
    by_rank = np.take_along_axis(solved, np.argsort(-scores, axis=1, kind="stable"), axis=1).sum(axis=0).tolist()
    # The run of a given rank is the best of k if it is chosen, and the other k - 1 all rank below it.
    return {
        k: sum(count * math.comb(runs - 1 - rank, k - 1) for rank, count in enumerate(by_rank))
        / (math.comb(runs, k) * len(solved))
        for k in range(1, runs + 1)
    }
