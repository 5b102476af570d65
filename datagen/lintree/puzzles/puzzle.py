"""What a puzzle is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from datagen.lintree.puzzles.rng import Random, hash_bytes
from datagen.lintree.puzzles.rules import RULES, SIGNATURES, address_of, compile_rule
from datagen_formats.kernel import Bytes, Ints, Record, kernel


@dataclass(frozen=True)
class Shape:
    """Which problems a generator makes."""

    numbers: Sequence[int] = ()
    """What `sample` is given."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options that say so, with their defaults filled in."""
    most: int | None = None
    """No more problems than this exist."""


@kernel
def _nothing_blocked(world: Bytes, state: Bytes, nth: int, out: Bytes, at: int) -> int:
    return at


@kernel
def _own_family(world: Bytes, state: Bytes) -> np.uint64:
    return hash_bytes(hash_bytes(np.uint64(0), world), state)


@dataclass(frozen=True, eq=False, kw_only=True)
class Puzzle:
    """A puzzle's rules, written once in Python that numba can compile.

    The first byte of a world is the problem's `size`. Each `show_*` writes at `at` and returns where it ended.
    """

    name: str
    sample: Callable[[Random, Ints, Bytes, Bytes], tuple[int, int]]
    """`(random, numbers, world, state)`: write a problem and give the two lengths, or (0, 0) to be called again."""
    read_prompt: Callable[[Bytes, int, Bytes, Bytes], tuple[int, int]]
    """`(text, at, world, state)`: the same, from the lines after `Domain:`; (0, 0) if they are no problem."""
    show_prompt: Callable[[Bytes, Bytes, Bytes, int], int]
    """`(world, state, out, at)`: the lines after `Domain:`."""
    actions: Callable[[Bytes, Bytes, Ints], int]
    """`(world, state, out)`: write the legal actions in order, and give their count."""
    step: Callable[[Bytes, Bytes, int, Bytes], None]
    """`(world, state, action, child)`: apply a legal action to `child`, which starts as a copy of `state`."""
    heuristic: Callable[[Bytes, Bytes], int]
    """`(world, state)`: zero at a goal and nowhere else. If no action lowers it by more than one, A* is optimal."""
    show_state: Callable[[Bytes, Bytes, Bytes, int], int]
    """`(world, state, out, at)`."""
    show_action: Callable[[Bytes, int, Bytes, int], int]
    """`(world, action, out, at)`: one word."""
    show_blocked: Callable[[Bytes, Bytes, int, Bytes, int], int] = _nothing_blocked
    """`(world, state, nth, out, at)`: the nth blocked move as `ACTION -> OBSTACLE`, or nothing if there are fewer."""
    read_action: Callable[[Bytes, Bytes], int] | None = None
    """`(world, text)`: the action that is written so, or any number if none is. It spares replay showing them all."""
    heuristics_after: Callable[[Bytes, Bytes, int, Ints, Ints], None] | None = None
    """`(world, state, heuristic, actions, out)`: a quicker way to each child's heuristic, given the state's."""
    bound: Callable[[Bytes, Bytes], int] | None = None
    """A tighter heuristic with the same guarantees, for A*."""
    bounds_after: Callable[[Bytes, Bytes, int, Ints, Ints], None] | None = None
    """The same as `heuristics_after`, for `bound`."""
    is_dead_end: Callable[[Bytes, Bytes], bool] | None = None
    """`(world, state)`: true only if no goal can be reached. Only the labels of built-in puzzles rely on it."""
    family: Callable[[Bytes, Bytes], np.uint64] = _own_family
    """A hash that problems share if they must share a split."""
    shape: Callable[..., Shape] = Shape
    """From the generator's options, as keywords, to a `Shape`."""
    enumerable: bool = True
    """Whether the solver should try to list all of a problem's states before it searches from each one."""
    about: str = ""
    """The rules in words, for a model that was not trained on the puzzle."""

    @cached_property
    def rules(self) -> Record:
        """The addresses of the compiled rules; 0 for one that the puzzle lacks."""
        addresses = (address_of(self._compiled[name]) if name in self._compiled else 0 for name in SIGNATURES)
        return np.array([tuple(addresses)], RULES)[0]

    @cached_property
    def plain_rules(self) -> Record:
        """`rules` without the shortcuts, each of which is a promise that nothing checks."""
        shortcuts = ("heuristics_after", "bound", "bounds_after", "is_dead_end")
        return np.array([tuple(0 if name in shortcuts else self.rules[name] for name in SIGNATURES)], RULES)[0]

    @cached_property
    def _compiled(self) -> dict[str, Any]:
        """Held for as long as the addresses are."""
        return {name: compile_rule(name, function) for name in SIGNATURES if (function := getattr(self, name))}
