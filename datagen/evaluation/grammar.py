"""Which characters may come next in a trace, by the puzzle's own rules.

It allows every legal step from every node, in any order, so the search and the plan are still the model's.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from datagen.lintree.puzzles.problem import Problem, State


class _Choice(NamedTuple):
    texts: Mapping[str, Any]
    """What is left to write of each alternative."""
    then: Callable[[Any], "Cursor"]
    """From the value of a finished alternative to what follows it."""


@dataclass(frozen=True)
class Cursor:
    """A place in a trace that is legal so far. It is false where nothing is legal."""

    choices: tuple[_Choice, ...] = ()
    may_end: bool = False

    def __bool__(self) -> bool:
        return bool(self.choices) or self.may_end

    def __or__(self, other: "Cursor") -> "Cursor":
        return Cursor(self.choices + other.choices, self.may_end or other.may_end)

    @property
    def next_characters(self) -> set[str]:
        return {text[0] for choice in self.choices for text in choice.texts}

    def after(self, written: str) -> "Cursor":
        result = Cursor()
        for texts, then in self.choices:
            rest = {}
            for text, value in texts.items():
                if written.startswith(text):
                    result |= then(value).after(written[len(text) :]) if text != written else then(value)
                elif text.startswith(written):
                    rest[text[len(written) :]] = value
            result |= _one_of(rest, then)
        return result


def start_of_trace(prompt: str, explicit: bool, max_expansions: int) -> Cursor:
    problem = Problem.parse(prompt)
    return _text("EXPAND ", partial(_Tree(problem, explicit, max_expansions, 0, {}).node, problem.start))


def _one_of(texts: Mapping[str, Any], then: Callable[[Any], Cursor]) -> Cursor:
    return Cursor((_Choice(texts, then),) if texts else ())


def _text(text: str, then: Callable[[], Cursor]) -> Cursor:
    return _one_of({text: None}, lambda _: then())


@dataclass(frozen=True)
class _Tree:
    problem: Problem
    explicit: bool
    budget: int
    nodes: int
    steps: Mapping[str, State]
    """Every legal step so far: its line as far as that tells it from the others, and the state that it gives."""

    def node(self, state: State) -> Cursor:
        """The end of the line that makes this node."""
        sid = f"sid={self.nodes} " if self.explicit else ""
        return _text(f"{sid}{self.problem.show(state)}\n", partial(self._grow, state))

    def _grow(self, state: State) -> Cursor:
        problem = self.problem
        if problem.is_goal(state):
            return _text("GOAL_REACHED\nPLAN", partial(self._plan, problem.start, 0))
        moves = problem.moves(state).items()
        if self.explicit:
            steps = {f"EXPAND sid={self.nodes} ACT {action} -> ": child for action, child in moves}
        else:
            steps = {f"EXPAND ACT {action} -> {problem.show(child)}\n": child for action, child in moves}
        grown = replace(self, nodes=self.nodes + 1, steps={**self.steps, **steps})
        if grown.nodes > self.budget or not grown.steps:
            return Cursor(may_end=True)
        return grown._line(frozenset(problem.blocked(state)))

    def _line(self, blocked: frozenset[str]) -> Cursor:
        notes = {f"BLOCKED ACT {move}\n": blocked - {move} for move in blocked}
        return _one_of(self.steps, self.node if self.explicit else self._grow) | _one_of(notes, self._line)

    def _plan(self, state: State, length: int) -> Cursor:
        moves = self.problem.moves(state) if length < self.budget else {}
        actions = {f" {action}": child for action, child in moves.items()}
        return _one_of(actions, lambda child: self._plan(child, length + 1)) | Cursor(may_end=True)
