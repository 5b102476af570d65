"""Packs a grounded STRIPS problem into the bytes of a world and a state, and reads those bytes inside kernels.

A state has one bit for each atom that actions change. Literal `2 * atom` says that the atom is true, and the next
number says that it is false. A world holds, in this order:

- the number of objects (at most 127), and an 8-byte hash of the prompt's lines before `Start:`;
- 32-bit integers: the numbers of atoms and of actions, and then where in the world each piece starts;
- the pieces, which are lists of 16-bit integers or text. The last piece is the goal, and runs to the world's end.
"""

import hashlib
from array import array
from collections import deque
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from datagen.lintree.puzzles.files.unusable import Unusable, natural_order, too_large
from datagen.lintree.puzzles.rules import PROMPT_BYTES, TEXT_BYTES, WORLD_BYTES
from datagen.lintree.puzzles.strips.grounding import MAX_ATOMS, GroundTask, ground, holds
from datagen.lintree.puzzles.strips.prompt import EQUALS, NOT, LiftedTask, StripsProblem, header_of, parts_of
from datagen_formats.kernel import Bytes, helper, int64, reinterpret, view

Shorts = NDArray[np.int16]

MAX_LITERALS = 2 * MAX_ATOMS
HASH_END = 9
_MAX_SIZE = 127

# Each action has three pieces, and each literal has three. Four more follow them.
NEEDS, EFFECTS, ACTION_TEXT = range(3)
USERS, ACHIEVERS, LITERAL_TEXT = range(3)
UNCONDITIONAL, NEED_COUNTS, HEADER, GOAL = range(4)


@dataclass(frozen=True)
class PackedTask:
    """What the problems of one ground task share."""

    facts: frozenset[str]
    literals: dict[str, int]
    """The number of each literal whose atom actions change."""
    world: bytes
    """The world, up to its goal."""


def pack(problem: StripsProblem) -> tuple[bytes, bytes]:
    """Return the problem's world and its start. Raise `Unusable` if it is past a limit, or plainly unsolvable."""
    task = packed_task(problem)
    for literal in problem.goal:
        predicate, arguments = parts_of(literal)
        true = [literal.removeprefix(NOT)] if predicate == EQUALS and len({*arguments}) == 1 else task.facts
        if literal not in task.literals and not holds(literal, true):
            raise Unusable(f"the goal asks for {literal}, which no action can bring about", "unsolvable")
    goal = sorted({task.literals[literal] for literal in problem.goal if literal in task.literals})
    start = sum(1 << task.literals[atom] // 2 for atom in problem.true_atoms - task.facts)
    return task.world + array("h", goal).tobytes(), start.to_bytes(max(1, (len(task.literals) + 15) // 16), "little")


def packed_task(problem: StripsProblem) -> PackedTask:
    """Ground and pack the problem's task, unless that was done lately for a problem with the same facts."""
    recent = _recent_tasks(problem.task)
    for task in recent.copy():
        if problem.true_atoms.difference(task.literals) == task.facts:
            return task
    recent.appendleft(task := _packed(problem.task, ground(problem.task, problem.true_atoms)))
    return task


@lru_cache(32)
def _recent_tasks(task: LiftedTask) -> deque[PackedTask]:
    return deque(maxlen=64)


def _packed(lifted: LiftedTask, task: GroundTask) -> PackedTask:
    literals = {text: number for number, text in enumerate(sign + atom for atom in task.atoms for sign in ("", NOT))}
    users, achievers = ([array("h") for _ in literals] for _ in range(2))
    pieces: list[bytes] = []
    for number, action in enumerate(task.actions):
        for own, by_literal in ((action.needs, users), (action.effects, achievers)):
            numbers = sorted(map(literals.__getitem__, own))
            pieces.append(array("h", numbers).tobytes())
            for literal in numbers:
                by_literal[literal].append(number)
        pieces.append(action.text.encode())
    for text, literal in literals.items():
        pieces += [users[literal].tobytes(), achievers[literal].tobytes(), text.encode()]
    header = header_of(lifted, sorted(task.facts, key=natural_order)).encode()
    pieces.append(array("h", [number for number, action in enumerate(task.actions) if not action.needs]).tobytes())
    pieces += [array("h", [len(action.needs) for action in task.actions]).tobytes(), header]

    starts = accumulate(map(len, pieces), initial=HASH_END + 4 * (len(pieces) + 3))
    numbers_first = array("i", [len(task.atoms), len(task.actions), *starts]).tobytes()
    size = bytes([min(len(lifted.objects), _MAX_SIZE)])
    world = b"".join([size, hashlib.sha256(header).digest()[:8], numbers_first, *pieces])
    longest_line = max([len(" ".join(task.atoms).encode()) + 2, *(len(each.text.encode()) for each in task.actions)])
    for what, length, limit in (
        ("of names in its atoms or in one action", longest_line, TEXT_BYTES),
        ("of objects, actions and facts", len(header), PROMPT_BYTES - 4 * TEXT_BYTES),
        ("of tables once it is grounded", len(world), WORLD_BYTES - 2 * MAX_LITERALS),
    ):
        if length > limit:
            raise too_large(f"{length:,} bytes {what}", f"{limit:,}")
    return PackedTask(task.facts, literals, world)


@helper
def _integer(world: Bytes, index: int) -> int:
    return int64(reinterpret(world[HASH_END:], np.int32)[index])


@helper
def count_atoms(world: Bytes) -> int:
    return _integer(world, 0)


@helper
def count_actions(world: Bytes) -> int:
    return _integer(world, 1)


@view
def _piece(world: Bytes, index: int) -> Bytes:
    return world[_integer(world, 2 + index) : _integer(world, 3 + index)]


@view
def of_action(world: Bytes, action: int, which: int) -> Bytes:
    return _piece(world, 3 * action + which)


@view
def of_literal(world: Bytes, literal: int, which: int) -> Bytes:
    return _piece(world, 3 * (count_actions(world) + literal) + which)


@view
def of_task(world: Bytes, which: int) -> Bytes:
    return of_literal(world, 2 * count_atoms(world), which)


@helper
def goal_start(world: Bytes) -> int:
    return _integer(world, 2 + 3 * (count_actions(world) + 2 * count_atoms(world)) + GOAL)


@view
def goal_of(world: Bytes) -> Shorts:
    return shorts(world[goal_start(world) :])


@view
def shorts(piece: Bytes) -> Shorts:
    """Read a piece as the list of numbers that it is."""
    numbers: Shorts = reinterpret(piece, np.int16)
    return numbers


@helper
def is_true(state: Bytes, literal: int) -> bool:
    return bool((state[literal >> 4] >> (literal >> 1 & 7) ^ literal) & 1)


@helper
def are_true(state: Bytes, literals: Shorts) -> bool:
    place = 0
    while place < len(literals) and is_true(state, int64(literals[place])):
        place += 1
    return place == len(literals)


@helper
def apply_effects(world: Bytes, action: int, state: Bytes) -> None:
    for literal in shorts(of_action(world, action, EFFECTS)):
        bit = 1 << (literal >> 1 & 7)
        state[literal >> 4] = state[literal >> 4] & ~bit if literal & 1 else state[literal >> 4] | bit
