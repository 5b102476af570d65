"""The scorer interface, which is a function from `Step`s to `Score`s, and the oracle scorer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec import Struct

from datagen.lintree.puzzles.problem import Problem, State
from datagen.lintree.search.exact_solver import UNKNOWN, UNREACHABLE, ExactSolver


class Step(Struct, frozen=True, gc=False):
    """An action that the search could take, which a scorer is asked to score.

    `before` and `after` are states as bytes. The properties give their text, which is written only when it is asked
    for.
    """

    problem: Problem
    before: State
    action_code: int
    after: State
    depth: int
    """The number of actions from the start to `after`."""

    @property
    def prompt(self) -> str:
        return self.problem.prompt

    @property
    def state(self) -> str:
        return self.problem.show(self.before)

    @property
    def action(self) -> str:
        return self.problem.show_action(self.before, self.action_code)

    @property
    def next_state(self) -> str:
        return self.problem.show(self.after)

    @property
    def heuristic(self) -> float:
        """The rule heuristic of the next state."""
        return self.problem.heuristic(self.after)


@dataclass(frozen=True)
class Score:
    """A scorer's judgement of one step, and what that judgement cost. A scorer may return a plain number instead."""

    value: float
    """Higher is better. A* reads it as minus the distance left. `-inf` prunes the step; `nan` is no verdict."""
    log_prob: float | None = None
    """The policy's log-probability of the step; by default, the log-softmax of its siblings' values."""
    calls: int = 0
    tokens: int = 0
    illegal: int = 0
    """The number of actions that a model proposed against the rules. They have no step of their own."""


Scorer = Callable[[Sequence[Step]], Sequence[float | Score]]
"""Scores a batch of steps, which may come from several problems. Siblings are next to each other."""


class Oracle:
    """Scores a step by minus its true distance to the goal. No real scorer can beat this baseline."""

    def __init__(self) -> None:
        self._solver = ExactSolver()

    def __call__(self, steps: Sequence[Step]) -> list[float]:
        distances = (self._solver.distance(step.problem, step.after) for step in steps)
        return [{UNREACHABLE: -math.inf, UNKNOWN: math.nan}.get(distance, -distance) for distance in distances]
