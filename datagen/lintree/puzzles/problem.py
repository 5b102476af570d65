"""One problem, for Python code that looks at a state at a time. Bulk work calls the same rules from kernels."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from datagen.lintree.puzzles import rules as rule
from datagen.lintree.puzzles.prompts import put_prompt, read_problems
from datagen.lintree.puzzles.puzzle import Puzzle
from datagen.lintree.puzzles.rng import hash_bytes
from datagen.lintree.puzzles.rules import MAX_ACTIONS, PIECE_BYTES, PROMPT_BYTES, unpack
from datagen_formats.errors import DatagenError
from datagen_formats.kernel import Bytes, Ints, Record, helper, kernel, whole
from datagen_formats.lintree.faults import quoted
from datagen_formats.ragged import Ragged, text_of
from datagen_formats.text import put

State = bytes
"""Equal states have equal bytes."""


@dataclass(frozen=True)
class Problem:
    puzzle: Puzzle = field(repr=False)
    packed: bytes

    @staticmethod
    def of(puzzle: Puzzle, world: bytes, start: State) -> "Problem":
        return Problem(puzzle, bytes([len(start)]) + start + world)

    @staticmethod
    def parse(prompt: str) -> "Problem":
        """The last problem in the prompt."""
        puzzles, problems = read_problems(Ragged.of_texts([prompt]))
        if puzzles[0] is None or not problems.lengths[0]:
            raise DatagenError(f"{quoted(prompt)} is no problem; give a prompt as `datagen traces` writes it")
        return Problem(puzzles[0], problems.row(0).tobytes())

    @cached_property
    def id(self) -> str:
        return f"{self.puzzle.name}-{_key(as_array(self.packed)):016x}"

    @cached_property
    def prompt(self) -> str:
        out = np.empty(PROMPT_BYTES, np.int8)
        name = as_array(self.puzzle.name.encode())
        return text_of(out[: _show_prompt(self.puzzle.rules, name, as_array(self.packed), out)])

    @property
    def start(self) -> State:
        return self.packed[1 : 1 + self.packed[0]]

    @cached_property
    def world(self) -> Bytes:
        return as_array(self.packed[1 + self.packed[0] :])

    def show(self, state: State) -> str:
        out = np.empty(PIECE_BYTES, np.int8)
        return text_of(out[: _show_state(self.puzzle.rules, self.world, as_array(state), out)])

    def show_action(self, action: int) -> str:
        out = np.empty(PIECE_BYTES, np.int8)
        return text_of(out[: _show_action(self.puzzle.rules, self.world, action, out)])

    def heuristic(self, state: State) -> int:
        return _heuristic(self.puzzle.rules, self.world, as_array(state))

    def is_goal(self, state: State) -> bool:
        return self.heuristic(state) == 0

    def moves(self, state: State) -> dict[str, State]:
        """Each legal action, in order, with the state that it gives."""
        return {self.show_action(action): child for action, child in self.successors(state)}

    def successors(self, state: State) -> list[tuple[int, State]]:
        """The same, with the actions as the puzzle numbers them."""
        actions, children = np.empty(MAX_ACTIONS, np.int32), np.empty((MAX_ACTIONS, len(state)), np.int8)
        count = _moves(self.puzzle.rules, self.world, as_array(state), actions, children)
        return list(zip(actions[:count].tolist(), map(bytes, children[:count]), strict=True))

    def blocked(self, state: State) -> list[str]:
        """The moves that get a `BLOCKED` line after this state, as `ACTION -> OBSTACLE`."""
        moves: list[str] = []
        out = np.empty(PIECE_BYTES, np.int8)
        while end := _show_blocked(self.puzzle.rules, self.world, as_array(state), len(moves), out):
            moves.append(text_of(out[:end]))
        return moves


def as_array(data: bytes) -> Bytes:
    return np.frombuffer(bytearray(data), np.int8)


@helper
def key_of(data: Bytes) -> np.uint64:
    """The 64-bit hash by which a problem or a state is known."""
    return hash_bytes(np.uint64(0), data)


@helper
def apply(rules: Record, world: Bytes, state: Bytes, action: int, child: Bytes) -> None:
    put(child, 0, state)
    rule.step(rules, world, state, action, child)


@kernel
def _key(packed: Bytes) -> np.uint64:
    return key_of(packed)


@kernel
def _show_prompt(rules: Record, name: Bytes, packed: Bytes, out: Bytes) -> int:
    world, start = unpack(packed)
    return put_prompt(out, whole(0), rules, name, world, start)


@kernel
def _show_state(rules: Record, world: Bytes, state: Bytes, out: Bytes) -> int:
    return rule.show_state(rules, world, state, out, 0)


@kernel
def _show_action(rules: Record, world: Bytes, action: int, out: Bytes) -> int:
    return rule.show_action(rules, world, action, out, 0)


@kernel
def _show_blocked(rules: Record, world: Bytes, state: Bytes, nth: int, out: Bytes) -> int:
    return rule.show_blocked(rules, world, state, nth, out, 0)


@kernel
def _heuristic(rules: Record, world: Bytes, state: Bytes) -> int:
    return rule.heuristic(rules, world, state)


@kernel
def _moves(rules: Record, world: Bytes, state: Bytes, actions: Ints, children: Bytes) -> int:
    count = rule.actions(rules, world, state, actions)
    for nth in range(count):
        apply(rules, world, state, actions[nth], children[nth])
    return count
