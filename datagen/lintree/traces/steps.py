"""Reads the steps of a trace back from its text, for code that works on the states and actions that a model chose."""

from dataclasses import dataclass

from datagen.lintree.puzzles.problem import Problem
from datagen.lintree.search.scorers import Step
from datagen.lintree.traces.verdicts import Verdict
from datagen_formats.lintree.tree import parse_trace


@dataclass(frozen=True)
class WrittenStep:
    step: Step
    parent: int
    """The sid of the node that the step starts from."""
    line: int
    """The number of its line in the trace, counted from 1."""


def steps_of(problem: Problem, completion: str, verdict: Verdict) -> list[WrittenStep]:
    """Return the expansions of a trace in either format, up to its first fault. `verdict` is the trace's own."""
    nodes, written = [(problem.start, 0)], []
    for parent, node in zip(verdict.parents, parse_trace(completion).nodes[1:], strict=False):
        state, depth = nodes[parent]
        moves = problem.successors(state, every_spelling=True)
        action, child = next(move for move in moves if problem.show_action(state, move[0]) == node.action)
        nodes.append((child, depth + 1))
        written.append(WrittenStep(Step(problem, state, action, child, depth + 1), parent, node.line))
    return written
