"""Measures how well a scorer recognises the steps that lead closer to the goal, against the exact solver's labels.

`collect_probes` samples nodes from real searches, and labels every legal step from them. `calibrate_scorer` has a
scorer score those steps, and `calibrate` turns the scores into the report that `datagen compare` prints.
"""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from datagen.lintree.puzzles.files.unusable import natural_order
from datagen.lintree.puzzles.problem import Problem, State
from datagen.lintree.search.exact_solver import UNKNOWN, ExactSolver
from datagen.lintree.search.run import AnyScorer, SteppedSearch, run_in_lockstep
from datagen.lintree.search.scorers import Score, Step
from datagen.lintree.search.settings import SearchSettings
from datagen.runtime.terminal import aligned

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Numbers = NDArray[np.int64]

_BINS = 10
_HIGH = 0.8
_RIDGE = 1e-3


@dataclass(frozen=True)
class ScoredSteps:
    """Parallel arrays with one entry for each step. The steps from one node are next to each other."""

    problems: Numbers
    nodes: Numbers
    scores: Floats
    closer: Flags
    groupings: Mapping[str, NDArray[np.str_]]
    """Each step's domain, length and strategy."""


@dataclass(frozen=True)
class CalibrationBin:
    """The steps whose predicted probability is between `low` and `high`, and the share that really are closer."""

    low: float
    high: float
    steps: int
    predicted: float
    observed: float


@dataclass(frozen=True)
class ScorerQuality:
    """How well a scorer did on one group of steps."""

    steps: int
    auroc: float | None
    top1: float
    """How often a node's best-scored step is closer to the goal. Tied steps share the credit."""
    top1_if_possible: float | None
    """The same rate among the nodes that have a closer step at all."""
    wrong_if_high: float | None
    """Of the steps with a probability of at least 0.8, the share that are not closer."""
    bins: tuple[CalibrationBin, ...]


@dataclass(frozen=True)
class Calibration:
    """The report on one scorer: for all steps, and `by` domain, plan length and strategy."""

    scorer: str
    overall: ScorerQuality
    by: dict[str, dict[str, ScorerQuality]]
    unjudged: int
    """The number of steps left out because the scorer gave no verdict or the solver gave no label."""

    def lines(self, unit: str = "steps") -> list[str]:
        """Return a table of the groups and a table of the bins. `unit` names what was scored."""
        groups = [(by, name, quality) for by, named in self.by.items() for name, quality in named.items()]
        qualities = [
            [by.replace("_", " "), name, f"{each.steps:,}", "-" if each.auroc is None else f"{each.auroc:.3f}"]
            + [
                "-" if rate is None else f"{rate:.1%}"
                for rate in (each.top1, each.top1_if_possible, each.wrong_if_high)
            ]
            for by, name, each in [("all", "", self.overall), *groups]
        ]
        bins = [
            [
                f"{each.low:.1f} to {each.high:.1f}",
                "",
                f"{each.steps:,}",
                f"{each.predicted:.1%}",
                f"{each.observed:.1%}",
            ]
            for each in self.overall.bins
        ]
        return [
            *aligned([["by", "", unit, "AUROC", "top-1", "top-1 if possible", "wrong if high"], *qualities], names=2),
            "",
            *aligned([["probability", "", unit, "predicted", "observed"], *bins], names=2),
        ]


def calibrate(scorer: str, steps: ScoredSteps, unjudged: int) -> Calibration:
    """Turn the scores into probabilities by logistic regression, and compare those with the labels."""
    margins = _margins(steps)
    # Each half of the problems is predicted by the fit to the other half.
    probabilities = np.empty(len(margins))
    for half in (steps.problems % 2 == 0, steps.problems % 2 == 1):
        weights = _fit(_features(margins[~half]), steps.closer[~half])
        probabilities[half] = _sigmoid(_features(margins[half]) @ weights)
    return report_on(scorer, steps, margins, probabilities, unjudged)


def report_on(scorer: str, steps: ScoredSteps, ranking: Floats, probabilities: Floats, unjudged: int) -> Calibration:
    """Compare the probabilities with the labels. AUROC and the choice among a node's steps go by `ranking`."""

    def quality(rows: Any) -> ScorerQuality:
        return _quality(steps.nodes[rows], ranking[rows], probabilities[rows], steps.closer[rows])

    by = {
        name: {group: quality(groups == group) for group in sorted(set(groups.tolist()), key=natural_order)}
        for name, groups in steps.groupings.items()
    }
    return Calibration(scorer, quality(slice(None)), by, unjudged)


def _margins(steps: ScoredSteps) -> Floats:
    """Subtract the best sibling's score from each score, since a raw score says more about the node than the step."""
    best = np.full(steps.nodes.max() + 1, -math.inf)
    np.maximum.at(best, steps.nodes, steps.scores)
    return np.where(steps.scores > -math.inf, steps.scores - np.nan_to_num(best[steps.nodes]), -math.inf)


def _features(margins: Floats) -> Floats:
    pruned = np.isinf(margins)
    return np.column_stack([np.ones(len(margins)), np.where(pruned, 0, margins), pruned])


def _sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _fit(features: Floats, labels: Flags) -> Floats:
    """Fit a logistic regression by Newton's method. The ridge term keeps a perfect scorer's weights finite."""
    weights = np.zeros(features.shape[1])
    for _ in range(25):
        predicted = _sigmoid(features @ weights)
        curvature = features.T * (predicted * (1 - predicted)) @ features + _RIDGE * np.eye(len(weights))
        weights = weights + np.linalg.solve(curvature, features.T @ (labels - predicted) - _RIDGE * weights)
    return weights


def _quality(nodes: Numbers, margins: Floats, probabilities: Floats, closer: Flags) -> ScorerQuality:
    nodes = np.unique(nodes, return_inverse=True)[1]
    best = np.full(nodes.max() + 1, -math.inf)
    np.maximum.at(best, nodes, margins)
    chosen = margins == best[nodes]
    hits = np.bincount(nodes, chosen & closer) / np.bincount(nodes, chosen)
    places = np.minimum((probabilities * _BINS).astype(int), _BINS - 1)
    bins = tuple(
        CalibrationBin(
            place / _BINS,
            (place + 1) / _BINS,
            int(rows.sum()),
            float(probabilities[rows].mean()),
            float(closer[rows].mean()),
        )
        for place in range(_BINS)
        if (rows := places == place).any()
    )
    possible, high = np.bincount(nodes, closer) > 0, probabilities >= _HIGH
    return ScorerQuality(
        len(closer), _auroc(margins, closer), float(hits.mean()), _mean(hits[possible]), _mean(~closer[high]), bins
    )


def _auroc(scores: Floats, labels: Flags) -> float | None:
    """Return the chance that a closer step outranks a step that is not closer. A tie counts as one half."""
    others = np.sort(scores[~labels])
    beaten = (others.searchsorted(scores[labels], "left") + others.searchsorted(scores[labels], "right")).sum()
    return float(beaten / (2 * len(others) * labels.sum())) if labels.any() and len(others) else None


def _mean(values: NDArray[Any]) -> float | None:
    return float(values.mean()) if len(values) else None


_PROBLEMS_PER_DATASET = 100
_STEPS_PER_DATASET = 10_000
_NODES_PER_SEARCH = 4
_SOLVER_STATES = 40_000
_LENGTH_BAND = 5


@dataclass(frozen=True)
class Probe:
    """A step with its exact label. `closer` is None if the solver could not settle it."""

    step: Step
    problem: int
    node: int
    closer: bool | None
    length: str
    """The range of lengths that holds the problem's shortest plan, such as `05-09`."""
    strategy: str


def collect_probes(sets: Sequence[Sequence[Problem]], searches: Sequence[SearchSettings]) -> list[Probe]:
    """Label steps from the first problems of each dataset.

    Their number is limited, since each step costs the solver a search and may cost a model a call.
    """
    probes: list[Probe] = []
    solver, numbers, nodes = ExactSolver(_SOLVER_STATES), count(), count()
    for problems in sets:
        enough = len(probes) + _STEPS_PER_DATASET
        for problem in problems[:_PROBLEMS_PER_DATASET]:
            if len(probes) < enough:
                probes += _probes_of(problem, next(numbers), nodes, searches, solver)
    return probes


def _probes_of(
    problem: Problem, number: int, nodes: Iterator[int], searches: Sequence[SearchSettings], solver: ExactSolver
) -> Iterator[Probe]:
    distance = cache(partial(solver.distance, problem))
    band = distance(problem.start) // _LENGTH_BAND * _LENGTH_BAND
    length = f"{band:02}-{band + _LENGTH_BAND - 1:02}" if band >= 0 else "unknown"
    for settings in searches:
        search = SteppedSearch(problem, settings, "rule")
        run_in_lockstep([search], "rule")
        tree = search.tree
        expanded = [
            index for index in tree.expanded[: tree.counters["expanded"]].tolist() if not tree.nodes["is_goal"][index]
        ]
        for index in random.Random(f"{settings.seed} {problem.id}").sample(
            expanded, min(len(expanded), _NODES_PER_SEARCH)
        ):
            state, node = search.state(index), next(nodes)
            for action, child in problem.successors(state):
                step = Step(problem, state, action, child, int(tree.nodes["depth"][index]) + 1)
                yield Probe(step, number, node, is_closer(step, distance), length, settings.strategy)


def is_closer(step: Step, distance: Callable[[State], int]) -> bool | None:
    """Tell whether the step leads closer to the goal, by the exact `distance`. It is None if that is not known."""
    before, after = distance(step.before), distance(step.after)
    return None if UNKNOWN in (before, after) else 0 <= after < before


def calibrate_scorer(name: str, scorer: AnyScorer, probes: Sequence[Probe], seed: int) -> Calibration | None:
    """Score the probes and report on the scores. Return None if no step has both a verdict and a label."""
    steps = [probe.step for probe in probes]
    if callable(scorer):
        scores = np.array([score.value if isinstance(score, Score) else float(score) for score in scorer(steps)])
    elif scorer == "random":
        scores = np.random.default_rng(abs(seed)).random(len(steps))
    else:
        scores = np.array([-float(step.heuristic) for step in steps])
    judged = ~np.isnan(scores) & [probe.closer is not None for probe in probes]
    kept = [probe for probe, is_judged in zip(probes, judged, strict=True) if is_judged]
    if not kept:
        return None
    problems, nodes, closer, length, strategy = (
        np.array([getattr(probe, name) for probe in kept])
        for name in ("problem", "node", "closer", "length", "strategy")
    )
    domain = np.array([probe.step.problem.puzzle.name for probe in kept])
    groupings = {"domain": domain, "length": length, "strategy": strategy}
    return calibrate(name, ScoredSteps(problems, nodes, scores[judged], closer, groupings), len(probes) - len(kept))
