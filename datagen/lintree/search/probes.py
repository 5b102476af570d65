"""Labelled steps on which scorers are judged: every legal step from some of the nodes that strategies really make."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import count

import numpy as np

from datagen.lintree.puzzles.problem import Problem
from datagen.lintree.search.calibration import Calibration, ScoredSteps, calibrate
from datagen.lintree.search.run import AnyScorer, Search, run_side_by_side
from datagen.lintree.search.scorers import Score, Step
from datagen.lintree.search.settings import SearchSettings
from datagen.lintree.search.solver import UNKNOWN, Solver

_PROBLEMS_A_SET = 100
_STEPS_A_SET = 10_000
_NODES_A_SEARCH = 4
_SOLVER_STATES = 40_000
_LENGTH_BAND = 5


@dataclass(frozen=True)
class Probe:
    step: Step
    problem: int
    node: int
    closer: bool | None
    length: str
    """The band that the problem's shortest plan falls in."""
    strategy: str


def gather_probes(sets: Sequence[Sequence[Problem]], searches: Sequence[SearchSettings]) -> list[Probe]:
    """From the first problems of each set. Each step costs the solver a search, and perhaps a model a call."""
    probes: list[Probe] = []
    solver, numbers, nodes = Solver(_SOLVER_STATES), count(), count()
    for problems in sets:
        enough = len(probes) + _STEPS_A_SET
        for problem in problems[:_PROBLEMS_A_SET]:
            if len(probes) < enough:
                probes += _probes_of(problem, next(numbers), nodes, searches, solver)
    return probes


def _probes_of(
    problem: Problem, number: int, nodes: Iterator[int], searches: Sequence[SearchSettings], solver: Solver
) -> Iterator[Probe]:
    distance = cache(partial(solver.distance, problem))
    band = distance(problem.start) // _LENGTH_BAND * _LENGTH_BAND
    length = f"{band:02}-{band + _LENGTH_BAND - 1:02}" if band >= 0 else "unknown"
    for settings in searches:
        search = Search(problem, settings, "rule")
        run_side_by_side([search], "rule")
        tree = search.tree
        made = [index for index in tree.made[: tree.tally["made"]].tolist() if tree.nodes["heuristic"][index]]
        for index in random.Random(f"{settings.seed} {problem.id}").sample(made, min(len(made), _NODES_A_SEARCH)):
            state, node = search.state(index), next(nodes)
            for action, child in problem.successors(state):
                step = Step(problem, state, action, child, int(tree.nodes["depth"][index]) + 1)
                is_settled = distance(state) != UNKNOWN and distance(child) != UNKNOWN
                closer = 0 <= distance(child) < distance(state) if is_settled else None
                yield Probe(step, number, node, closer, length, settings.strategy)


def judge_scorer(name: str, scorer: AnyScorer, probes: Sequence[Probe], seed: int) -> Calibration | None:
    """None if no step got both a verdict and a label."""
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
