"""Sokoban: push every box onto a target. A state is the player's cell, then the boxes' cells in sorted order.

The functions here are the fields of `SOKOBAN`. The class `Puzzle` says what each must do.
"""

import numpy as np

from datagen.lintree.puzzles.grid import (
    MOVES,
    cell_index,
    goal_index,
    is_floor,
    neighbour,
    put_cell,
    put_grid,
    read_floor,
    read_grid,
    show_move,
)
from datagen.lintree.puzzles.matching import cheapest_matching
from datagen.lintree.puzzles.puzzle import Puzzle, Shape
from datagen.lintree.puzzles.rng import Random, below
from datagen.lintree.puzzles.rules import MAX_SIDE, STATE_BYTES
from datagen_formats.errors import UsageError
from datagen_formats.kernel import Bytes, Ints, helper, int64, kernel, stack_array
from datagen_formats.text import FAILED, put, skip, skip_blanks

MAX_BOXES = 60
_NO_BOX = -1
# These make the default rooms as hard to search as Boxoban's are with two boxes.
_FLOOR_SHARE = 5 / 8
_TURNS_IN_TEN = 4
_MOVES_BACK_PER_SIDE = 50
_LEAST_PUSHES = 6


def shape(size: int = 10, boxes: int = 2) -> Shape:
    if not 5 <= size <= MAX_SIDE:
        raise UsageError(f"--size {size} is no room for sokoban; use 5 to {MAX_SIDE}")
    inside = (size - 2) ** 2
    fitting = min((inside - 1) // 2, MAX_BOXES)
    if boxes < 1:
        raise UsageError(f"--boxes {boxes} leaves nothing to push; use 1 to {fitting}")
    if boxes > fitting:
        raise UsageError(f"--boxes {boxes} does not fit a {size}x{size} room; use at most {fitting}")
    floor = min(inside, max(round(_FLOOR_SHARE * inside), 3 * boxes + 3))
    return Shape((size, boxes, floor, min(size - 4, _LEAST_PUSHES)), {"size": size, "boxes": boxes})


@kernel
def sample(random: Random, numbers: Ints, world: Bytes, state: Bytes) -> tuple[int, int]:
    """Dig a room, set the boxes on their targets, and play backwards, so that the level can be solved."""
    size, length = int64(numbers[0]), 2 + 2 * numbers[1]
    world[0] = world[1] = size
    _dig_room(random, world, numbers[2])
    placed = 0
    while placed < length:
        row, column = below(random, size), below(random, size)
        if not _is_taken(world, state[:placed], row, column):
            state[placed], state[placed + 1] = row, column
            placed += 0 if placed and row == state[0] and column == state[1] else 2
    _sort_cells(state[2:length])
    end = put(world, goal_index(world), state[2:length])
    _play_backwards(random, world[:end], state[:length])
    return (end, length) if heuristic(world[:end], state[:length]) >= numbers[3] else (0, 0)


@helper
def _dig_room(random: Random, world: Bytes, floor: int) -> None:
    """Fill the grid with walls, then clear `floor` cells along a random walk that stays inside the outer wall."""
    world[2 : goal_index(world)] = 1
    last = world[0] - 2
    row, column, heading = 1 + below(random, last), 1 + below(random, last), below(random, MOVES)
    while floor > 0:
        for cell_row, cell_column in ((row, column), neighbour(row, column, below(random, MOVES))):
            cell = cell_index(world, min(max(cell_row, 1), last), min(max(cell_column, 1), last))
            floor -= world[cell]
            world[cell] = 0
        if below(random, 10) < _TURNS_IN_TEN:
            heading = below(random, MOVES)
        row, column = neighbour(row, column, heading)
        row, column = min(max(row, 1), last), min(max(column, 1), last)


@helper
def _play_backwards(random: Random, world: Bytes, state: Bytes) -> None:
    """Walk the player at random, pulling a box along whenever that takes it farther from the target it started on."""
    targets = world[goal_index(world) - 2 :]
    for _ in range(_MOVES_BACK_PER_SIDE * world[0]):
        row, column = neighbour(state[0], state[1], below(random, MOVES))
        if not _is_taken(world, state, row, column):
            box = _box_at(state, 2 * state[0] - row, 2 * state[1] - column)
            if box != _NO_BOX and _manhattan_distance(state, targets[box:]) > _manhattan_distance(
                state[box:], targets[box:]
            ):
                state[box], state[box + 1] = state[0], state[1]
            state[0], state[1] = row, column
    _sort_cells(state[2:])


@helper
def _manhattan_distance(cell: Bytes, other: Bytes) -> int:
    return int(abs(cell[0] - other[0]) + abs(cell[1] - other[1]))


@kernel
def actions(world: Bytes, state: Bytes, out: Ints) -> int:
    count = 0
    for move in range(MOVES):
        row, column = neighbour(state[0], state[1], move)
        if _box_at(state, row, column) != _NO_BOX:
            row, column = neighbour(row, column, move)
        out[count] = move
        count += not _is_taken(world, state, row, column)
    return count


@kernel
def step(world: Bytes, state: Bytes, move: int, child: Bytes) -> None:
    row, column = neighbour(state[0], state[1], move)
    child[0], child[1] = row, column
    box = _box_at(state, row, column)
    if box != _NO_BOX:
        child[box], child[box + 1] = neighbour(row, column, move)
        _sort_cells(child[2:])


@kernel
def heuristic(world: Bytes, state: Bytes) -> int:
    return cheapest_matching(state[2:], world[goal_index(world) :])


@kernel
def heuristics_after(world: Bytes, state: Bytes, before: int, moves: Ints, out: Ints) -> None:
    """Write each child's heuristic. It is computed only for a push, since no other move changes it."""
    child = stack_array(STATE_BYTES, np.int8)[: len(state)]
    for nth in range(len(moves)):
        row, column = neighbour(state[0], state[1], moves[nth])
        out[nth] = before
        if _box_at(state, row, column) != _NO_BOX:
            put(child, 0, state)
            step(world, state, int64(moves[nth]), child)
            out[nth] = heuristic(world, child)


@kernel
def is_dead_end(world: Bytes, state: Bytes) -> bool:
    lost = False
    for box in range(2, len(state), 2):
        row, column = int64(state[box]), int64(state[box + 1])
        lost = lost or _is_stuck_at_wall(world, row, column) or _is_jammed(world, state, row, column)
    return lost


@helper
def _is_jammed(world: Bytes, state: Bytes, row: int, column: int) -> bool:
    """Tell whether this box is off target in a 2x2 square of boxes and walls, in which no box can ever move."""
    jammed = False
    for beside in ((row - 1, column - 1), (row - 1, column + 1), (row + 1, column - 1), (row + 1, column + 1)):
        jammed = jammed or (
            _is_taken(world, state, beside[0], column)
            and _is_taken(world, state, row, beside[1])
            and _is_taken(world, state, beside[0], beside[1])
        )
    return jammed and _box_at(world[goal_index(world) - 2 :], row, column) == _NO_BOX


@helper
def _is_taken(world: Bytes, state: Bytes, row: int, column: int) -> bool:
    return not is_floor(world, row, column) or _box_at(state, row, column) != _NO_BOX


@helper
def _is_stuck_at_wall(world: Bytes, row: int, column: int) -> bool:
    """Tell whether a box on this cell is in a corner, or at a wall that it can neither leave nor follow to a target."""
    targets = world[goal_index(world) - 2 :]
    for move in range(MOVES):
        if _can_slide(world, row, column, move):
            at_row, at_column = row, column
            while is_floor(world, at_row, at_column):
                # Moves come in opposite pairs, so `move ^ 2` is across this one.
                if _can_slide(world, at_row, at_column, move ^ 2) or _box_at(targets, at_row, at_column) != _NO_BOX:
                    return False
                at_row, at_column = neighbour(at_row, at_column, move)
    return _box_at(targets, row, column) == _NO_BOX


@helper
def _can_slide(world: Bytes, row: int, column: int, move: int) -> bool:
    ahead, behind = neighbour(row, column, move), neighbour(row, column, move ^ 1)
    return is_floor(world, ahead[0], ahead[1]) and is_floor(world, behind[0], behind[1])


@helper
def _box_at(state: Bytes, row: int, column: int) -> int:
    """Return the index in the state of the box on this cell, or `_NO_BOX`.

    The first two bytes are skipped as the player's cell. To search the targets, pass a slice that starts two bytes
    early.
    """
    found = _NO_BOX
    for box in range(2, len(state), 2):
        if (state[box] == row) & (state[box + 1] == column):
            found = box
    return found


@helper
def _sort_cells(cells: Bytes) -> None:
    """Sort a list of cells in place. Insertion sort is quickest, since a push leaves only one cell out of order."""
    for last in range(2, len(cells), 2):
        row, column, at = cells[last], cells[last + 1], last
        while at and (cells[at - 2], cells[at - 1]) > (row, column):
            cells[at], cells[at + 1] = cells[at - 2], cells[at - 1]
            at -= 2
        cells[at], cells[at + 1] = row, column


@kernel
def show_state(world: Bytes, state: Bytes, out: Bytes, at: int) -> int:
    at = put_cell(out, put(out, at, "P="), state[0], state[1])
    return _put_boxes(out, put(out, at, " "), state[2:])


@kernel
def show_prompt(world: Bytes, state: Bytes, out: Bytes, at: int) -> int:
    at = show_state(world, state, out, put(out, put_grid(out, at, world), "Start: "))
    at = _put_boxes(out, put(out, at, "\nGoal: "), world[goal_index(world) :])
    return put(out, at, "\n")


@helper
def _put_boxes(out: Bytes, at: int, cells: Bytes) -> int:
    at = put(out, at, "B={")
    for cell in range(0, len(cells), 2):
        at = put_cell(out, put(out, at, ",") if cell else at, cells[cell], cells[cell + 1])
    return put(out, at, "}")


@kernel
def read_prompt(text: Bytes, at: int, world: Bytes, state: Bytes) -> tuple[int, int]:
    at = read_floor(text, skip(text, read_grid(text, at, world), "Start: P="), world, state)
    boxes, at = _read_boxes(text, skip(text, at, " "), world, state[2:])
    if at == FAILED or _box_at(state[: 2 + boxes], state[0], state[1]) != _NO_BOX:
        return 0, 0
    goal = goal_index(world)
    targets, at = _read_boxes(text, skip(text, skip_blanks(text, at), "Goal: "), world, world[goal:])
    return (0, 0) if at == FAILED or targets != boxes else (goal + targets, 2 + boxes)


@helper
def _read_boxes(text: Bytes, at: int, world: Bytes, cells: Bytes) -> tuple[int, int]:
    """Read `B={...}` into `cells`. Return the number of bytes written, and the position after the text."""
    length, at = int64(0), skip(text, at, "B={")
    while at != FAILED and skip(text, at, "}") == FAILED and length < 2 * MAX_BOXES:
        at = read_floor(text, skip(text, at, ",") if length else at, world, cells[length:])
        length += 2
    _sort_cells(cells[:length])
    for cell in range(2, length, 2):
        if cells[cell] == cells[cell - 2] and cells[cell + 1] == cells[cell - 1]:
            return 0, FAILED
    return length, skip(text, at, "}")


SOKOBAN = Puzzle(
    name="sokoban",
    sample=sample,
    read_prompt=read_prompt,
    show_prompt=show_prompt,
    actions=actions,
    step=step,
    heuristic=heuristic,
    show_state=show_state,
    show_action=show_move,
    heuristics_after=heuristics_after,
    is_dead_end=is_dead_end,
    shape=shape,
    about=(
        "A player P and boxes B stand on a grid. Cells are (row,column), counted from 0, and boxes are listed in "
        "order. The actions U, D, L and R move the player one cell: U lowers the row and L lowers the column. Walking "
        "into a box pushes it one cell on, which must hold no wall and no other box. Boxes cannot be pulled. "
        "Bring a box to every goal cell."
    ),
)
