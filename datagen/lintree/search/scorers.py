"""The scorer interface, and the scorers that need no model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec import Struct

from datagen.lintree.puzzles.problem import Problem, State
from datagen.lintree.search.exact_solver import UNKNOWN, UNREACHABLE, ExactSolver


class Step(Struct, frozen=True, gc=False):
    """An action that the search could take. The texts are made when they are asked for."""

    problem: Problem
    before: State
    action_code: int
    after: State
    depth: int
    """The actions from the start to `after`."""

    @property
    def prompt(self) -> str:
        return self.problem.prompt

    @property
    def state(self) -> str:
        return self.problem.show(self.before)

    @property
    def action(self) -> str:
        return self.problem.show_action(self.action_code)

    @property
    def next_state(self) -> str:
        return self.problem.show(self.after)

    @property
    def heuristic(self) -> int:
        """The rule heuristic of the next state."""
        return self.problem.heuristic(self.after)


@dataclass(frozen=True)
class Score:
    """A scorer's word on one step, with what it spent on it. A plain number is a `Score` with only its value."""

    value: float
    """Higher is better. A* reads it as minus the distance left. `-inf` prunes the step; `nan` is no verdict."""
    log_prob: float | None = None
    """The policy's log-probability of the step; by default, the log-softmax of its siblings' values."""
    calls: int = 0
    tokens: int = 0
    illegal: int = 0
    """Proposals that broke the rules, and so have no step."""


Scorer = Callable[[Sequence[Step]], Sequence[float | Score]]
"""Scores a batch of steps, which may come from several problems. Siblings are next to each other."""


class Oracle:
    """Minus the true distance to the goal: the baseline that no real scorer can beat."""

    def __init__(self) -> None:
        self._solver = ExactSolver()

    def __call__(self, steps: Sequence[Step]) -> list[float]:
        distances = (self._solver.distance(step.problem, step.after) for step in steps)
        return [{UNREACHABLE: -math.inf, UNKNOWN: math.nan}.get(distance, -distance) for distance in distances]
