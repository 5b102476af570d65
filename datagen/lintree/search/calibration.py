"""How well a scorer tells the steps that lead closer to the goal, judged against the exact labels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Numbers = NDArray[np.int64]

_BINS = 10
_HIGH = 0.8
_RIDGE = 1e-3


@dataclass(frozen=True)
class ScoredSteps:
    """One entry a step. The steps from one node are next to each other."""

    problems: Numbers
    nodes: Numbers
    scores: Floats
    closer: Flags
    groupings: Mapping[str, NDArray[np.str_]]
    """Each step's domain, length and strategy."""


@dataclass(frozen=True)
class Bin:
    low: float
    high: float
    steps: int
    predicted: float
    observed: float


@dataclass(frozen=True)
class Quality:
    steps: int
    auroc: float | None
    top1: float
    """How often a node's best-scored step is closer; ties share the credit."""
    top1_if_possible: float | None
    """The same, of the nodes that have a closer step."""
    wrong_if_high: float | None
    """Of the steps with a probability of at least 0.8, the share that are not closer."""
    bins: tuple[Bin, ...]


@dataclass(frozen=True)
class Calibration:
    scorer: str
    overall: Quality
    by: dict[str, dict[str, Quality]]
    unjudged: int
    """Steps left out because the scorer gave no verdict, or the solver no label."""


def calibrate(scorer: str, steps: ScoredSteps, unjudged: int) -> Calibration:
    margins = _margins(steps)
    # Each half of the problems is predicted by the fit to the other half.
    probabilities = np.empty(len(margins))
    for half in (steps.problems % 2 == 0, steps.problems % 2 == 1):
        weights = _fit(_features(margins[~half]), steps.closer[~half])
        probabilities[half] = _sigmoid(_features(margins[half]) @ weights)

    def quality(rows: Any) -> Quality:
        return _quality(steps.nodes[rows], margins[rows], probabilities[rows], steps.closer[rows])

    by = {
        name: {str(group): quality(groups == group) for group in dict.fromkeys(np.sort(groups))}
        for name, groups in steps.groupings.items()
    }
    return Calibration(scorer, quality(slice(None)), by, unjudged)


def _margins(steps: ScoredSteps) -> Floats:
    """Each score less its best sibling's, since a raw score says more about the node than about the step."""
    best = np.full(steps.nodes.max() + 1, -math.inf)
    np.maximum.at(best, steps.nodes, steps.scores)
    return np.where(steps.scores > -math.inf, steps.scores - np.nan_to_num(best[steps.nodes]), -math.inf)


def _features(margins: Floats) -> Floats:
    pruned = np.isinf(margins)
    return np.column_stack([np.ones(len(margins)), np.where(pruned, 0, margins), pruned])


def _sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _fit(features: Floats, labels: Flags) -> Floats:
    """Logistic regression by Newton's method. The ridge keeps a perfect scorer's weights finite."""
    weights = np.zeros(features.shape[1])
    for _ in range(25):
        predicted = _sigmoid(features @ weights)
        curvature = features.T * (predicted * (1 - predicted)) @ features + _RIDGE * np.eye(len(weights))
        weights = weights + np.linalg.solve(curvature, features.T @ (labels - predicted) - _RIDGE * weights)
    return weights


def _quality(nodes: Numbers, margins: Floats, probabilities: Floats, closer: Flags) -> Quality:
    nodes = np.unique(nodes, return_inverse=True)[1]
    best = np.full(nodes.max() + 1, -math.inf)
    np.maximum.at(best, nodes, margins)
    chosen = margins == best[nodes]
    hits = np.bincount(nodes, chosen & closer) / np.bincount(nodes, chosen)
    places = np.minimum((probabilities * _BINS).astype(int), _BINS - 1)
    bins = tuple(
        Bin(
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
    return Quality(
        len(closer), _auroc(margins, closer), float(hits.mean()), _mean(hits[possible]), _mean(~closer[high]), bins
    )


def _auroc(scores: Floats, labels: Flags) -> float | None:
    """The chance that a closer step outranks another step, a tie counting half."""
    others = np.sort(scores[~labels])
    beaten = (others.searchsorted(scores[labels], "left") + others.searchsorted(scores[labels], "right")).sum()
    return float(beaten / (2 * len(others) * labels.sum())) if labels.any() and len(others) else None


def _mean(values: NDArray[Any]) -> float | None:
    return float(values.mean()) if len(values) else None
