"""`measure`, which computes the figures of the LinTree paper for any set of completions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from datagen.lintree.puzzles.navigation import mean_distance
from datagen.lintree.puzzles.problem import Problem, as_array
from datagen.lintree.puzzles.registry import PUZZLES
from datagen.lintree.traces.replay import ReplayResult
from datagen.lintree.traces.texts import Text
from datagen.lintree.traces.verdicts import replay_in_batches
from datagen_formats.errors import UsageError
from datagen_formats.lintree.faults import FaultCode
from datagen_formats.lintree.prompt import cells
from datagen_formats.lintree.tree import parse_trace
from datagen_formats.ragged import Ragged

EVAL_BUDGET = 200


@dataclass(frozen=True)
class Metrics:
    """The figures for a set of completions.

    Each rate except `path_rate` is a share of all rows. A field that ends in `_se` is the standard error of its
    namesake.
    """

    rows: int
    solve_rate: float
    solve_rate_se: float | None
    valid_rate: float
    correct_rate: float
    expansions: float | None
    """The mean number of expansions in the solved rows."""
    expansions_se: float | None
    path_rate: float | None
    """The share of the solved rows whose plan is the path from the root to the goal in the row's own tree."""
    search_failures: int
    extraction_failures: int
    """The number of rows whose search reached a goal, but whose plan is wrong or missing."""
    diversity: float | None
    """For Navigation rows, the mean distance between the cells that a trace visits before any fault."""
    diversity_se: float | None
    faults: dict[str, int]


def measure(prompts: Sequence[Text], completions: Sequence[Text], max_expansions: int | None = EVAL_BUDGET) -> Metrics:
    """Replay the completions, and return their solve rate, their cost and their faults.

    Args:
        prompts: The problems, as text or chat messages.
        completions: One trace for each prompt.
        max_expansions: A row is solved only if it is valid and correct within this many expansions.

    Example:
        print(datagen.measure(prompts, completions).solve_rate)
    """
    if not len(completions):
        raise UsageError("there are no completions to measure; give at least one")
    pieces, spreads = [], []
    for replayed, _, texts in replay_in_batches(prompts, completions, max_expansions):
        pieces.append(replayed.verdicts)
        spreads += _diversities(replayed, texts)
    verdicts = np.concatenate(pieces)
    solved = verdicts["code"] == FaultCode.NONE
    extraction_failures = int(np.count_nonzero(verdicts["reached_goal"] & ~verdicts["correct"]))
    codes, counts = np.unique(verdicts["code"][~solved], return_counts=True)
    return Metrics(
        len(verdicts),
        float(solved.mean()),
        mean_and_error(solved)[1],
        float(verdicts["valid"].mean()),
        float(verdicts["correct"].mean()),
        *mean_and_error(verdicts["expansions"][solved]),
        mean_and_error(verdicts["plan_is_path"][solved])[0],
        int(np.count_nonzero(~solved)) - extraction_failures,
        extraction_failures,
        *mean_and_error(np.array(spreads)),
        {FaultCode(code).name.lower(): count for code, count in zip(codes.tolist(), counts.tolist(), strict=True)},
    )


def mean_and_error(values: NDArray[Any]) -> tuple[float | None, float | None]:
    error = float(values.std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else None
    return float(values.mean()) if len(values) else None, error


def _diversities(replayed: ReplayResult, texts: Ragged) -> list[float]:
    spreads = []
    is_navigation = replayed.domains == [*PUZZLES].index("navigation")
    for row in np.flatnonzero(is_navigation & (replayed.verdicts["nodes"] > 0)).tolist():
        states = [node.state for node in parse_trace(texts.text(row)).nodes]
        visited = set(cells("".join(states[: replayed.verdicts["nodes"][row]])))
        world = Problem(PUZZLES["navigation"], replayed.problems.row(row).tobytes()).world
        spreads.append(mean_distance(world, as_array(bytes(number for cell in visited for number in cell))))
    return spreads
