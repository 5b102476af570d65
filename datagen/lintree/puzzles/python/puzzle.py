"""`PythonPuzzle`, the class that a user extends to add a puzzle in plain Python."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from random import Random
from typing import Any, ClassVar, Self


class PythonPuzzle(ABC):
    """A puzzle whose problems are any values, and whose states are any hashable values.

    The keywords of `__init__` are the puzzle's options, and each needs a default. Only `sample` may depend on them: a
    trace is checked from its prompt alone, so everything that the rules need must be part of the problem.

    Example:
        class Doubling(datagen.PythonPuzzle):
            name = "doubling"
            def sample(self, random): return random.randint(2, 999)
            def start(self, goal): return 1
            def moves(self, goal, number): return [("+1", number + 1), ("*2", number * 2)] if number < goal else []
            def is_goal(self, goal, number): return number == goal
            def heuristic(self, goal, number): return abs(goal - number)
            def show_problem(self, goal): return f"Goal: {goal}"
            def read_problem(self, text): return int(text.removeprefix("Goal: "))

        datagen.make_traces(Doubling, train=100, rl=0, test=10)
    """

    name: ClassVar[str]
    """A short lower-case word, for `--domain` and the prompt's `Domain:` line."""
    about: ClassVar[str] = ""
    """The rules in words, for a model that was not trained on the puzzle. By default it is the class's docstring."""
    _given_options: dict[str, Any]

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        # The options are remembered so that the card can state them, and other processes can build the same object.
        puzzle = super().__new__(cls)
        puzzle._given_options = dict(zip(inspect.signature(puzzle.__init__).parameters, arguments, strict=False))  # type: ignore[misc]
        puzzle._given_options |= keywords
        return puzzle

    @abstractmethod
    def sample(self, random: Random) -> Any:
        """Return a new problem, using only `random` for chance. Return None to be called again."""

    @abstractmethod
    def start(self, problem: Any) -> Hashable:
        """Return the problem's first state."""

    @abstractmethod
    def moves(self, problem: Any, state: Any) -> Iterable[tuple[str, Hashable]]:
        """Yield each legal action, as one word, with the state that it gives. The order breaks the search's ties."""

    @abstractmethod
    def is_goal(self, problem: Any, state: Any) -> bool:
        """Tell whether the state solves the problem."""

    @abstractmethod
    def show_problem(self, problem: Any) -> str:
        """Return the lines of the prompt that follow `Domain:`. They must state the whole problem."""

    @abstractmethod
    def read_problem(self, text: str) -> Any:
        """Return the problem that `show_problem` wrote. Raise any exception if the text is no problem."""

    def heuristic(self, problem: Any, state: Any) -> float:
        """Estimate the distance to the goal. Infinity prunes the state. Exact labels never rely on this."""
        return 0

    def show_state(self, problem: Any, state: Any) -> str:
        """Return the state as one line. By default it is `str(state)`, with the members of any set in order."""
        text = str(state)
        return _in_order(state) if "frozenset(" in text else text

    def size(self, problem: Any) -> int:
        """Return a number from 0 to 127 for the `size` column."""
        return 0


def _in_order(value: Any) -> str:
    """Write a value so that its text is the same in every process, which the order of a set of strings is not."""
    if isinstance(value, frozenset):
        return "{" + ", ".join(sorted(map(_in_order, value))) + "}"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(_in_order, value)) + ")"
    if hasattr(value, "__dataclass_fields__"):
        return _in_order(tuple(getattr(value, name) for name in value.__dataclass_fields__))
    return repr(value)
