"""The interface of a puzzle: the functions that define it, and the options of its generator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from datagen.lintree.puzzles.rng import Random, hash_bytes
from datagen.lintree.puzzles.rules import RULES, SIGNATURES, address_of, compile_rule
from datagen_formats.errors import UsageError
from datagen_formats.kernel import Bytes, Ints, Record, kernel


@dataclass(frozen=True)
class Shape:
    """The size of the problems that a generator makes. `Puzzle.shape` builds it from the user's options."""

    numbers: Sequence[int] | Ints = ()
    """The whole numbers that are passed to the puzzle's `sample` function."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options that gave this shape, with their defaults filled in. The dataset's card shows them."""
    most: int | None = None
    """An upper bound on the number of distinct problems, if one is known."""


@kernel
def _nothing_blocked(world: Bytes, state: Bytes, nth: int, out: Bytes, at: int) -> int:
    return at


@kernel
def _own_family(world: Bytes, state: Bytes) -> np.uint64:
    """Put each problem in a family of its own. This is the default for `Puzzle.family`."""
    return hash_bytes(hash_bytes(np.uint64(0), world), state)


@dataclass(frozen=True, eq=False, kw_only=True)
class Puzzle:
    """A puzzle's rules, as functions over byte arrays that numba can compile. docs/compiled-puzzle.md has one.

    A `state` holds what actions change, and a `world` holds the rest of the problem, such as the walls and the goal.
    The first byte of the world goes into the `size` column. Each `show_*` function writes text into `out` at the
    position `at`, and returns the position after that text.
    """

    name: str
    sample: Callable[[Random, Ints, Bytes, Bytes], tuple[int, int]]
    """`(random, numbers, world, state)`: write a random problem, and return the lengths of its world and its state.
    Return (0, 0) to be called again.
    """
    read_prompt: Callable[[Bytes, int, Bytes, Bytes], tuple[int, int]]
    """`(text, at, world, state)`: read the lines after `Domain:`, and return the lengths of the world and the state.
    Return (0, 0) if the lines hold no valid problem.
    """
    show_prompt: Callable[[Bytes, Bytes, Bytes, int], int]
    """`(world, state, out, at)`: write the lines of the prompt that follow `Domain:`."""
    actions: Callable[[Bytes, Bytes, Ints], int]
    """`(world, state, out)`: write the numbers of the legal actions in order, and return how many there are."""
    step: Callable[[Bytes, Bytes, int, Bytes], None]
    """`(world, state, action, child)`: apply a legal action to `child`, which starts as a copy of `state`."""
    heuristic: Callable[[Bytes, Bytes], int]
    """`(world, state)`: estimate the distance to the goal. Without `is_goal`, it must be zero at a goal and nowhere
    else. If no action lowers the estimate by more than one, A* finds shortest plans.
    """
    is_goal: Callable[[Bytes, Bytes], bool] | None = None
    """`(world, state)`: the goal test, for a puzzle whose heuristic can be zero elsewhere too."""
    show_state: Callable[[Bytes, Bytes, Bytes, int], int]
    """`(world, state, out, at)`: write the state on one line."""
    show_action: Callable[[Bytes, int, Bytes, int], int] | None = None
    """`(world, action, out, at)`: write the action as one word."""
    show_step: Callable[[Bytes, Bytes, int, Bytes, int], int] | None = None
    """`(world, state, action, out, at)`: in place of `show_action`, where an action's text depends on the state."""
    accepted_actions: Callable[[Bytes, Bytes, Ints], int] | None = None
    """`(world, state, out)`: like `actions`, with the other spellings that a model may use and a search does not."""
    show_blocked: Callable[[Bytes, Bytes, int, Bytes, int], int] = _nothing_blocked
    """`(world, state, nth, out, at)`: write the nth blocked move as `ACTION -> OBSTACLE`, or nothing if there is none.
    """
    read_action: Callable[[Bytes, Bytes], int] | None = None
    """`(world, text)`: return the action that has this text, or any number if none has. Without this function, replay
    writes out every legal action to find the one that matches.
    """
    heuristics_after: Callable[[Bytes, Bytes, int, Ints, Ints], None] | None = None
    """`(world, state, heuristic, actions, out)`: write the heuristic of each child, given that of the state. This is
    only worth having if it is quicker than calling `heuristic` on each child.
    """
    bound: Callable[[Bytes, Bytes], int] | None = None
    """`(world, state)`: a tighter heuristic for A*, which must give the same guarantees as `heuristic`."""
    bounds_after: Callable[[Bytes, Bytes, int, Ints, Ints], None] | None = None
    """The same as `heuristics_after`, for `bound`."""
    is_dead_end: Callable[[Bytes, Bytes], bool] | None = None
    """`(world, state)`: return true only if no goal can be reached. It speeds up the labels of built-in puzzles."""
    family: Callable[[Bytes, Bytes], np.uint64] = _own_family
    """`(world, state)`: return a hash that is equal for problems that must share a split, such as mirror images."""
    shape: Callable[..., Shape] = Shape
    """Takes the generator's options as keywords, and returns a `Shape`. `--option NAME=VALUE` sets any of them."""
    enumerable: bool = True
    """Whether the solver should try to list all of a problem's states before it searches from each one."""
    about: str = ""
    """The rules in words, for a model that was not trained on the puzzle."""

    def __post_init__(self) -> None:
        if (self.show_action is None) == (self.show_step is None):
            raise UsageError(f"the puzzle {self.name} needs one way to write an action; give show_action or show_step")

    def hold_states(self, packed: bytes) -> object:
        """Return an object that keeps this problem's states meaningful while it lives. Plain bytes need none."""
        return None

    @cached_property
    def rules(self) -> Record:
        """The addresses of the compiled functions, which kernels call. The address of a missing function is 0."""
        addresses = (address_of(self._compiled[name]) if name in self._compiled else 0 for name in SIGNATURES)
        return np.array([tuple(addresses)], RULES)[0]

    @cached_property
    def plain_rules(self) -> Record:
        """`rules` without the optional shortcuts. Nothing checks a user's shortcuts, so exact labels avoid them."""
        shortcuts = ("heuristics_after", "bound", "bounds_after", "is_dead_end", "real_heuristic")
        return np.array([tuple(0 if name in shortcuts else self.rules[name] for name in SIGNATURES)], RULES)[0]

    @cached_property
    def _compiled(self) -> dict[str, Any]:
        """The compiled functions. They are kept here because their addresses are valid only while they exist."""
        return {name: compile_rule(name, function) for name in SIGNATURES if (function := getattr(self, name, None))}
