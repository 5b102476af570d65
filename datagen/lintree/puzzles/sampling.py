"""Draws random problems for a split. Candidate number `i` depends only on the seed, the split and `i`."""

import numpy as np
from numpy.typing import NDArray

from datagen.lintree.puzzles import rules as rule
from datagen.lintree.puzzles.problem import hash_of, is_goal, put_problem, read_prompts
from datagen.lintree.puzzles.puzzle import Puzzle, Shape
from datagen.lintree.puzzles.rng import mix, seed_of
from datagen.lintree.puzzles.rules import PROBLEM_BYTES, STATE_BYTES, WORLD_BYTES, unpack
from datagen_formats.errors import UsageError
from datagen_formats.kernel import Ints, Record, Records, int64, kernel, stack_array
from datagen_formats.ragged import Ragged, row_of

# A problem belongs to the split whose range holds its family hash modulo 100. This is part of the data format.
SPLIT_SHARES = {"train": range(45), "rl": range(45, 90), "test": range(90, 100)}

_TRIES = 20_000
_GAVE_UP = -1


def sample_problems(puzzle: Puzzle, shape: Shape, seed: int, split: str, candidates: range) -> Ragged:
    """Return the packed problems with these candidate numbers. None starts at its goal, but some may repeat."""
    numbers, share, stream = np.asarray(shape.numbers, np.int32), SPLIT_SHARES[split], seed_of(seed, split)
    pieces = []
    while candidates:
        out = Ragged.empty(len(candidates), 256 * len(candidates) + 2 * PROBLEM_BYTES)
        count = _sample_all(puzzle.rules, numbers, stream, candidates.start, share.start, share.stop, out)
        if count == _GAVE_UP:
            raise UsageError(f"no {split} problem of {puzzle.name} has this shape; use a larger one, or --{split} 0")
        pieces.append(out.between(0, count))
        candidates = candidates[count:]
    return Ragged.joined(pieces)


def check_enough_exist(shape: Shape, wanted: dict[str, int]) -> None:
    """Refuse at once a number of rows that a split of this shape certainly cannot supply."""
    if shape.most is None:
        return
    for split, count in wanted.items():
        # The limit is the split's nominal share plus a fifth. With few problems the real share can be far from the
        # nominal one, so the limit is then all problems, and sampling soon finds the true number.
        share = 120 * len(SPLIT_SHARES[split]) if shape.most > 100_000 else 10_000
        if 10_000 * count > shape.most * share:
            raise UsageError(
                f"--{split} {count:,} is more than exist: {split} holds {len(SPLIT_SHARES[split])} in 100 "
                f"of at most {shape.most:,} problems; ask for fewer, or for larger ones"
            )


def hashes_of(problems: Ragged) -> NDArray[np.uint64]:
    """Return the hash of each packed problem."""
    keys = np.empty(problems.rows, np.uint64)
    _hash_all(problems, keys)
    return keys


def families_of(prompts: Ragged) -> NDArray[np.uint64]:
    """Return the family hash of each prompt's problem. A prompt that cannot be read gets a hash of its text."""
    (domains, puzzle_rules, problems), families = read_prompts(prompts), hashes_of(prompts)
    _find_families(puzzle_rules, domains, problems, families)
    return families


@kernel
def _find_families(puzzle_rules: Records, domains: Ints, problems: Ragged, families: NDArray[np.uint64]) -> None:
    for row in range(len(families)):
        problem = row_of(problems, row)
        if len(problem):
            world, start = unpack(problem)
            families[row] = mix(rule.family(puzzle_rules[domains[row]], world, start), domains[row])


@kernel
def _sample_all(rules: Record, numbers: Ints, stream: np.uint64, first: int, low: int, high: int, out: Ragged) -> int:
    """Sample problems until `out` is full, and return how many were written, or `_GAVE_UP`.

    A draw is kept only if its family hash modulo 100 is at least `low` and below `high`.
    """
    world_room, state_room = stack_array(WORLD_BYTES, np.int8), stack_array(STATE_BYTES, np.int8)
    random = stack_array(1, np.uint64)
    for row in range(len(out.offsets) - 1):
        at = int64(out.offsets[row])
        if at + PROBLEM_BYTES > len(out.data):
            return row
        random[0] = mix(stream, first + row)
        for _ in range(_TRIES):
            world_size, state_size = rule.sample(rules, random, numbers, world_room, state_room)
            world, state = world_room[:world_size], state_room[:state_size]
            if not state_size or not low <= int64(rule.family(rules, world, state) % np.uint64(100)) < high:
                continue
            if not is_goal(rules, world, state):
                out.offsets[row + 1] = put_problem(out.data, at, world, state)
                break
        else:
            return _GAVE_UP
    return len(out.offsets) - 1


@kernel
def _hash_all(problems: Ragged, keys: NDArray[np.uint64]) -> None:
    for row in range(len(keys)):
        keys[row] = hash_of(row_of(problems, row))
