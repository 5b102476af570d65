"""Grows new STRIPS problems from given ones, the *seeds*, by random walks.

One walk from a seed's start gives the new start. A second walk goes on from there, and the new goal is some of what
holds at its end, so every problem has a plan. The goal is made of literals like those in the seed's own goal: in
Logistics it says where packages are, and nothing of trucks.
"""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from datagen.lintree.puzzles.puzzle import Shape
from datagen.lintree.puzzles.rng import Random, below, hash_bytes
from datagen.lintree.puzzles.rules import MAX_ACTIONS, STATE_BYTES, unpack
from datagen.lintree.puzzles.strips.prompt import NOT, StripsProblem, parts_of
from datagen.lintree.puzzles.strips.tables import (
    HASH_END,
    NEEDS,
    Shorts,
    apply_effects,
    are_true,
    count_actions,
    goal_of,
    goal_start,
    is_true,
    of_action,
    pack,
    packed_task,
    shorts,
)
from datagen_formats.errors import UsageError
from datagen_formats.kernel import Bytes, Ints, helper, int64, kernel, reinterpret, stack_array
from datagen_formats.text import put

MAX_WALK = 100_000
_BLIND_DRAWS = 200
_NO_ACTION = -1


def shape_of_walks(seeds: Sequence[StripsProblem], walk: int = 400) -> Shape:
    """Pack the seeds into the numbers that `sample` gets.

    These are the most steps of a walk, the number of seeds, and a 64-bit `family` for each seed. Then come the byte
    offsets of two pieces for each seed, and those pieces: the packed problem, and the literals that a goal may hold.
    """
    if not 1 <= walk <= MAX_WALK:
        raise UsageError(f"--option walk={walk} is out of range; use 1 to {MAX_WALK:,}")
    pieces, families = [], array("Q")
    for seed in seeds:
        world, start = pack(seed)
        families.append(int(family(*(np.frombuffer(bytearray(data), np.int8) for data in (world, start)))))
        pieces += [bytes([len(start)]) + start + world, array("h", _like_the_goal(seed)).tobytes()]
    offsets = array("i", accumulate(map(len, pieces), initial=4 * (3 + 4 * len(seeds))))
    data = bytearray().join([array("i", [walk, len(seeds)]), families, offsets, *pieces])
    return Shape(np.frombuffer(data + bytes(-len(data) % 4), np.int32), {"walk": walk})


def _like_the_goal(problem: StripsProblem) -> list[int]:
    """List the literals that have the sign and the predicate of one in the goal, and the same kind of first object.

    Two objects are of one kind if they have the same types, and the same unchanging predicates of one argument.
    """
    task, kinds = packed_task(problem), defaultdict[str, set[str]](set)
    for name, members in problem.task.types:
        for member in members:
            kinds[member].add(name)
    for predicate, arguments in map(parts_of, task.facts):
        if len(arguments) == 1:
            kinds[arguments[0]].add(f"{predicate}()")

    def pattern(literal: str) -> object:
        predicate, arguments = parts_of(literal)
        return literal.startswith(NOT), predicate, frozenset(kinds[arguments[0]] if arguments else ())

    patterns = {*map(pattern, problem.goal)}
    return [number for literal, number in task.literals.items() if pattern(literal) in patterns]


@kernel
def family(world: Bytes, state: Bytes) -> np.uint64:
    """Hash what the prompt says, without reading through the tables."""
    return hash_bytes(hash_bytes(hash_bytes(np.uint64(0), world[:HASH_END]), world[goal_start(world) :]), state)


@kernel
def sample(random: Random, numbers: Ints, world: Bytes, state: Bytes) -> tuple[int, int]:
    longest, seeds = int64(numbers[0]), numbers[1]
    data, offsets = reinterpret(numbers, np.int8), numbers[2 + 2 * seeds + 2 * below(random, seeds) :]
    seed_world, seed_start = unpack(data[offsets[0] : offsets[1]])
    choices, wanted = shorts(data[offsets[1] : offsets[2]]), len(goal_of(seed_world))
    start, end = state[: put(state, 0, seed_start)], stack_array(STATE_BYTES, np.int8)[: len(seed_start)]
    # Where actions cannot be undone, a long walk uses them all up, so the start's walk is sometimes very short.
    steps = below(random, longest + 1) if below(random, 4) else below(random, min(longest + 1, 8))
    _walk(random, seed_world, start, steps, choices, _count_true(start, choices))
    put(end, 0, start)
    _walk(random, seed_world, end, longest - below(random, (longest + 1) // 2), choices, wanted)

    at = put(world, 0, seed_world[: goal_start(seed_world)])
    goal, count, left = shorts(world[at:]), 0, _count_true(end, choices)
    for literal in choices:
        if is_true(end, int64(literal)):
            goal[count] = literal
            count, left = count + (below(random, left) < wanted - count), left - 1
    at += goal.itemsize * count
    # The seeds are often a benchmark, so none of them may come back as a new problem.
    own_family = family(world[:at], start)
    for given in reinterpret(numbers[2:], np.uint64)[:seeds]:
        if given == own_family:
            return 0, 0
    return at, len(start)


@helper
def _walk(random: Random, world: Bytes, state: Bytes, steps: int, choices: Shorts, wanted: int) -> None:
    """Take random steps, and leave in `state` one from the walk's second half, or the one in which it got stuck.

    It is the last of those in which most of `choices` hold, up to `wanted`. So few walks end with a package in a truck.
    """
    current, most = stack_array(STATE_BYTES, np.int8)[: len(state)], 0
    put(current, 0, state)
    for taken in range(steps):
        action = _random_action(random, world, current)
        if action != _NO_ACTION:
            apply_effects(world, action, current)
        if action == _NO_ACTION or 2 * taken + 2 > steps:
            count = min(wanted, _count_true(current, choices))
            if count >= most:
                most = count
                put(state, 0, current)
        if action == _NO_ACTION:
            break


@helper
def _count_true(state: Bytes, literals: Shorts) -> int:
    count = 0
    for literal in literals:
        count += is_true(state, int64(literal))
    return count


@helper
def _random_action(random: Random, world: Bytes, state: Bytes) -> int:
    """Draw one of the legal actions, all equally likely. Drawing until one is legal is quicker than listing them."""
    for _ in range(min(_BLIND_DRAWS, count_actions(world))):
        action = below(random, count_actions(world))
        if are_true(state, shorts(of_action(world, action, NEEDS))):
            return action
    legal, count = stack_array(MAX_ACTIONS, np.int32), 0
    for action in range(count_actions(world)):
        legal[count] = action
        count += are_true(state, shorts(of_action(world, action, NEEDS)))
    return int64(legal[below(random, count)]) if count else _NO_ACTION
