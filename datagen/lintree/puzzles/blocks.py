"""Blocks World: restack blocks, moving one uncovered block at a time.

Blocks are numbered in the order of their names. A block's *support* is what it stands on: another block, or `TABLE`. A
state holds each block's support. A world holds the number of blocks and then three lists: each block's support in the
goal, each block's name, and the block that the goal puts on each block.

The public functions here are the fields of `BLOCKS`. The class `Puzzle` says what each must do.
"""

import re
from math import comb, factorial

import numpy as np

from datagen.lintree.puzzles.puzzle import Puzzle, Shape
from datagen.lintree.puzzles.rng import Random, below, mix
from datagen_formats.errors import UsageError
from datagen_formats.kernel import Bytes, Ints, helper, int64, kernel, stack_array, view
from datagen_formats.text import FAILED, put, put_number, read_number, skip, skip_blanks

MAX_BLOCKS = 100
TABLE = -1
ANYWHERE = -2
"""The support of a block that a partial goal does not mention."""
_NOTHING = -3
_NAME_COUNT, _A = 127, ord("A")
# With equal weights the towers are taller, and the default dataset takes a quarter more expansions than the paper's.
_STACK_WEIGHT, _TABLE_WEIGHT = 4, 5


def shape(blocks: int | str = "4-10") -> Shape:
    match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", str(blocks))
    fewest, most = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not 2 <= fewest <= most <= MAX_BLOCKS:
        raise UsageError(f"--blocks {blocks} is no count or range of blocks; use 2 to {MAX_BLOCKS}, as in 6 or 4-10")
    problems = sum(states * (states - 1) for states in map(_count_states, range(fewest, most + 1)))
    return Shape((fewest, most), {"blocks": f"{fewest}-{most}" if fewest < most else str(most)}, problems)


def _count_states(blocks: int) -> int:
    return sum(comb(blocks - 1, stacks - 1) * factorial(blocks) // factorial(stacks) for stacks in range(1, blocks + 1))


@kernel
def sample(random: Random, numbers: Ints, world: Bytes, state: Bytes) -> tuple[int, int]:
    count = numbers[0] + below(random, numbers[1] - numbers[0] + 1)
    world[0] = count
    _stack_at_random(random, state[:count])
    _stack_at_random(random, _goal(world))
    for block in range(count):
        _names(world)[block] = block
    _find_covers(_goal(world), _goal_covers(world))
    return 1 + 3 * count, count


@helper
def _stack_at_random(random: Random, supports: Bytes) -> None:
    order, tops = stack_array(MAX_BLOCKS, np.int8), stack_array(MAX_BLOCKS, np.int8)
    for block in range(len(supports)):
        other = below(random, block + 1)
        order[block] = order[other]
        order[other] = block
    stacks = 0
    for block in order[: len(supports)]:
        stack = min(stacks, below(random, _STACK_WEIGHT * stacks + _TABLE_WEIGHT) // _STACK_WEIGHT)
        supports[block] = tops[stack] if stack < stacks else TABLE
        tops[stack] = block
        stacks += stack == stacks


@kernel
def actions(world: Bytes, state: Bytes, out: Ints) -> int:
    """List the legal actions. An action's number packs three bytes: the block, its support, and its new support."""
    covers, tops = stack_array(MAX_BLOCKS, np.int8), stack_array(MAX_BLOCKS, np.int8)
    _find_covers(state, covers)
    stacks = count = 0
    for block in range(len(state)):
        if state[block] == TABLE:
            tops[stacks] = block
            while covers[tops[stacks]] != _NOTHING:
                tops[stacks] = covers[tops[stacks]]
            stacks += 1
    for block in tops[:stacks]:
        lifted = block << 16 | state[block] - TABLE << 8
        out[count] = lifted
        count += state[block] != TABLE
        for onto in tops[:stacks]:
            out[count] = lifted | onto - TABLE
            count += onto != block
    return count


@kernel
def step(world: Bytes, state: Bytes, action: int, child: Bytes) -> None:
    child[action >> 16] = (action & 255) + TABLE


@kernel
def heuristic(world: Bytes, state: Bytes) -> int:
    """Count the blocks that are out of place, or above a block that is."""
    return _moves_left(world, state, False)


@kernel
def bound(world: Bytes, state: Bytes) -> int:
    """Count as `heuristic` does, plus one for each block that must move twice.

    A block must move twice if it is misplaced and lies above a block that the goal also puts below it.
    """
    return _moves_left(world, state, True)


@kernel
def heuristics_after(world: Bytes, state: Bytes, before: int, actions: Ints, out: Ints) -> None:
    _moves_left_after(world, state, before, actions, out, False)


@kernel
def bounds_after(world: Bytes, state: Bytes, before: int, actions: Ints, out: Ints) -> None:
    _moves_left_after(world, state, before, actions, out, True)


@helper
def _moves_left(world: Bytes, state: Bytes, tight: bool) -> int:
    count = 0
    for block in range(len(state)):
        count += _moves_of_block(world, state, block, int64(state[block]), tight)
    return count


@helper
def _moves_left_after(world: Bytes, state: Bytes, before: int, actions: Ints, out: Ints, tight: bool) -> None:
    """Write each child's estimate. Nothing stands on a block that moves, so only that block's own count changes."""
    lifted, others = -1, before
    for nth in range(len(actions)):
        block, onto = actions[nth] >> 16, (actions[nth] & 255) + TABLE
        if block != lifted:
            lifted, others = block, before - _moves_of_block(world, state, block, int64(state[block]), tight)
        out[nth] = others + _moves_of_block(world, state, block, onto, tight)


@helper
def _moves_of_block(world: Bytes, state: Bytes, block: int, support: int, tight: bool) -> int:
    """Return a lower bound on how often the block must still move if it stands on `support`.

    The bound is 0 or 1. With `tight` it can also be 2, as `bound` explains.
    """
    if _is_well_placed(world, state, block, support):
        return 0
    under = int64(world[1 + block]) if tight else TABLE
    while under >= 0 and not _is_in_stack(state, support, under):
        under = world[1 + under]
    return 2 if under >= 0 else 1


@helper
def _is_well_placed(world: Bytes, state: Bytes, block: int, support: int) -> bool:
    """Tell whether the block, standing on `support`, and all the blocks below it can stay where they are."""
    while True:
        wanted = world[1 + block]
        # A block that may be anywhere is still in the way of one that the goal puts in its place.
        if support != wanted and (wanted != ANYWHERE or (support >= 0 and _goal_covers(world)[support] != _NOTHING)):
            return False
        if support == TABLE:
            return True
        block, support = support, state[support]


@helper
def _is_in_stack(state: Bytes, top: int, block: int) -> bool:
    while top != TABLE:
        if top == block:
            return True
        top = state[top]
    return False


@kernel
def family(world: Bytes, state: Bytes) -> np.uint64:
    """Return a hash that does not change when the blocks are renamed, so that renamed problems share a split.

    Each block is identified by its heights in the start and the goal, and by those of its supports.
    """
    count, goal = len(state), _goal(world)
    marks = stack_array(MAX_BLOCKS, np.uint64)
    for block in range(count):
        marks[block] = mix(mix(np.uint64(0), _height(state, block)), _height(goal, block))
    total = np.uint64(0)
    for block in range(count):
        mark = mix(marks[block], marks[state[block]] if state[block] >= 0 else np.uint64(0))
        total += mix(mark, marks[goal[block]] if goal[block] >= 0 else np.uint64(0))
    return mix(total, count)


@helper
def _height(supports: Bytes, block: int) -> int:
    """Count the blocks below this one. If the supports form a ring, return the number of all blocks."""
    height = 0
    while supports[block] >= 0 and height < len(supports):
        block, height = supports[block], height + 1
    return height


@kernel
def show_state(world: Bytes, state: Bytes, out: Bytes, at: int) -> int:
    covers = stack_array(MAX_BLOCKS, np.int8)
    _find_covers(state, covers)
    at, stacks = put(out, at, "S{ "), int64(0)
    for bottom in range(len(state)):
        if state[bottom] == TABLE:
            at = put(out, put_number(out, put(out, at, " ; ") if stacks else at, stacks), ":")
            at, block = _put_name(out, at, world, bottom), int64(covers[bottom])
            while block != _NOTHING:
                at, block = _put_name(out, put(out, at, "<"), world, block), int64(covers[block])
            stacks += 1
    return put(out, at, " }")


@kernel
def show_action(world: Bytes, action: int, out: Bytes, at: int) -> int:
    at = put(out, _put_name(out, at, world, action >> 16), ":")
    at = put(out, _put_name(out, at, world, (action >> 8 & 255) + TABLE), "->")
    return _put_name(out, at, world, (action & 255) + TABLE)


@kernel
def read_action(world: Bytes, text: Bytes) -> int:
    block, at = _read_block(text, 0, world)
    source, at = _read_block(text, skip(text, at, ":"), world)
    onto, at = _read_block(text, skip(text, at, "->"), world)
    return block << 16 | source - TABLE << 8 | onto - TABLE


@helper
def _read_block(text: Bytes, at: int, world: Bytes) -> tuple[int, int]:
    name, at = _read_name(text, at)
    block, names = int64(TABLE), _names(world)[: world[0]]
    for other in names:
        block += other <= name
    return block, at


@kernel
def show_prompt(world: Bytes, state: Bytes, out: Bytes, at: int) -> int:
    at = put(out, show_state(world, state, out, put(out, at, "Start: ")), "\nGoal: ")
    goal, placed = _goal(world), 0
    for support in goal:
        placed += support != ANYWHERE
    if placed == len(goal):
        return put(out, show_state(world, goal, out, at), "\n")
    at = put(out, at, "ON{ ")
    for block in range(len(goal)):
        if goal[block] != ANYWHERE:
            at = _put_name(out, put(out, _put_name(out, at, world, block), ":"), world, int64(goal[block]))
            placed -= 1
            at = put(out, at, " ; ") if placed else put(out, at, " ")
    return put(out, at, "}\n")


@helper
def _put_name(out: Bytes, at: int, world: Bytes, block: int) -> int:
    """Write a block's name. Names run from A to Z, then AA, AB and so on."""
    if block == TABLE:
        return put(out, at, "TABLE")
    name = _names(world)[block]
    if name >= 26:
        out[at] = _A + name // 26 - 1
        at += 1
    out[at] = _A + name % 26
    return at + 1


@kernel
def read_prompt(text: Bytes, at: int, world: Bytes, state: Bytes) -> tuple[int, int]:
    start, goal, number = (
        stack_array(_NAME_COUNT, np.int8),
        stack_array(_NAME_COUNT, np.int8),
        stack_array(_NAME_COUNT, np.int8),
    )
    at = _read_supports(text, skip(text, skip_blanks(text, at), "Start: "), start)
    goal_at = skip(text, skip_blanks(text, at), "Goal: ")
    if _read_supports(text, goal_at, goal) == FAILED:
        return 0, 0

    count, is_partial = 0, skip(text, goal_at, "ON{") != FAILED
    for name in range(_NAME_COUNT):
        number[name] = count if start[name] != ANYWHERE else _NOTHING
        count += start[name] != ANYWHERE
        if (start[name] == ANYWHERE) != (goal[name] == ANYWHERE) and not (is_partial and goal[name] == ANYWHERE):
            return 0, 0
    if not 0 < count <= MAX_BLOCKS:
        return 0, 0
    world[0] = count
    for name in range(_NAME_COUNT):
        block = number[name]
        if block != _NOTHING:
            state[block] = number[start[name]] if start[name] >= 0 else start[name]
            _goal(world)[block] = number[goal[name]] if goal[name] >= 0 else goal[name]
            _names(world)[block] = name
    if not (_can_stand(state[:count]) and _can_stand(_goal(world))):
        return 0, 0
    _find_covers(_goal(world), _goal_covers(world))
    return 1 + 3 * count, count


@helper
def _read_supports(text: Bytes, at: int, supports: Bytes) -> int:
    """Read `S{ 0:A<B ; 1:C }` or `ON{ B:A ; C:TABLE }` into `supports`, which is indexed by name."""
    supports[:] = ANYWHERE
    in_stacks = skip(text, at, "S{ ") != FAILED
    at = skip(text, at, "S{ ") if in_stacks else skip(text, at, "ON{ ")
    support = int64(TABLE)
    while at != FAILED and skip(text, at, "}") == FAILED:
        if in_stacks and support == TABLE:
            at = skip(text, read_number(text, at)[1], ":")
        name, at = _read_name(text, at)
        if not in_stacks:
            support, at = _read_name(text, skip(text, at, ":"))
        if at == FAILED or name == TABLE or supports[name] != ANYWHERE:
            return FAILED
        supports[name] = support
        if in_stacks and skip(text, at, "<") != FAILED:
            support, at = name, at + 1
        else:
            support, at = int64(TABLE), max(skip(text, at, " ; "), skip(text, at, " "))
    return skip(text, at, "}")


@helper
def _read_name(text: Bytes, at: int) -> tuple[int, int]:
    if skip(text, at, "TABLE") != FAILED:
        return TABLE, skip(text, at, "TABLE")
    name = -1
    while 0 <= at < len(text) and 0 <= text[at] - _A < 26 and name < _NAME_COUNT:
        name, at = 26 * (name + 1) + text[at] - _A, at + 1
    return name, at if 0 <= name < _NAME_COUNT else FAILED


@helper
def _can_stand(supports: Bytes) -> bool:
    """Tell whether every support exists and bears only one block, and no blocks form a ring."""
    covers = stack_array(MAX_BLOCKS, np.int8)
    _find_covers(supports, covers)
    for block in range(len(supports)):
        support = supports[block]
        if support == _NOTHING or (support >= 0 and covers[support] != block):
            return False
        if _height(supports, block) == len(supports):
            return False
    return True


@helper
def _find_covers(supports: Bytes, covers: Bytes) -> None:
    """Write, for each block, the block that stands on it, or `_NOTHING`."""
    covers[: len(supports)] = _NOTHING
    for block in range(len(supports)):
        if supports[block] >= 0:
            covers[supports[block]] = block


@view
def _goal(world: Bytes) -> Bytes:
    return world[1 : 1 + world[0]]


@view
def _names(world: Bytes) -> Bytes:
    return world[1 + world[0] :]


@view
def _goal_covers(world: Bytes) -> Bytes:
    return world[1 + 2 * world[0] :]


BLOCKS = Puzzle(
    name="blocks",
    sample=sample,
    read_prompt=read_prompt,
    show_prompt=show_prompt,
    actions=actions,
    step=step,
    heuristic=heuristic,
    show_state=show_state,
    show_action=show_action,
    read_action=read_action,
    heuristics_after=heuristics_after,
    bound=bound,
    bounds_after=bounds_after,
    family=family,
    shape=shape,
    enumerable=False,
    about=(
        "Blocks stand in stacks on a table. S{ 0:A<B ; 1:C } has B on A, and C alone; stacks are listed bottom to top, "
        "and numbered in the order of their bottom blocks. An action takes the top block of a stack to the table or "
        "to the top of another stack, and is written BLOCK:FROM->TO, as in B:A->TABLE or C:TABLE->B. Reach the goal; "
        "a goal such as ON{ B:A } asks only that B is on A."
    ),
)
