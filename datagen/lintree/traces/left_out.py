"""Counts the problems that a dataset lacks because its own search ran out of budget.

They are its hardest problems, so a solve rate that ignored them would be too high.
"""

from itertools import islice

from datagen.lintree.puzzles.problem import Problem
from datagen.lintree.search.exact_solver import UNREACHABLE, ExactSolver
from datagen_formats.reader import Dataset
from datagen_formats.schemas import REJECTED

_REASON = "over_budget"
# This budget settles a 10x10 room with two boxes, and gives up on a larger problem within milliseconds.
_SOLVER_STATES = 5_000


def left_out_of(dataset: Dataset, split: str, problems: int) -> int:
    """Estimate how many problems were dropped as over budget while this many problems of the split were kept."""
    counts = dataset.counts_of(split) or dataset.counts
    if not (dropped := counts.dropped.get(_REASON, 0)):
        return 0
    rows = problems * dataset.splits()[split] / dataset.count_problems(None, split)
    return round(dropped * rows / counts.kept)


def unsolvable_among(dataset: Dataset, split: str, left_out: int) -> int:
    """Count the problems that are proved to have no plan among the split's first `left_out` over-budget problems.

    Dropped problems are stored only if they came from files. The built-in generators make only solvable ones.
    """
    if not (left_out and REJECTED in dataset.configs and split in dataset.splits(REJECTED)):
        return 0
    rows, solver = dataset.rows(REJECTED, split, ["prompt", "reason"]), ExactSolver(_SOLVER_STATES)
    problems = (Problem.parse(row["prompt"]) for row in rows if row["reason"] == _REASON)
    return sum(solver.distance(problem, problem.start) == UNREACHABLE for problem in islice(problems, left_out))
