"""Navigation: walk from one cell of a grid to another. A state is the agent's cell.

The functions here are the fields of `NAVIGATION`. The class `Puzzle` says what each must do.
"""

import numpy as np

from datagen.lintree.puzzles.grid import (
    MOVES,
    cell_index,
    goal_index,
    is_floor,
    is_inside,
    neighbour,
    put_cell,
    put_grid,
    read_floor,
    read_grid,
    show_move,
)
from datagen.lintree.puzzles.puzzle import Puzzle, Shape
from datagen.lintree.puzzles.rng import Random, below
from datagen.lintree.puzzles.rules import MAX_SIDE
from datagen_formats.errors import UsageError
from datagen_formats.kernel import Bytes, Ints, helper, int64, kernel, stack_array
from datagen_formats.text import FAILED, put, skip, skip_blanks

_WALLS_IN_TEN = 3
_SHORTEST_PER_SIDE = 1.2
_FRAMED_CELLS = (MAX_SIDE + 2) ** 2


def shape(size: int = 10) -> Shape:
    if not 3 <= size <= MAX_SIDE:
        raise UsageError(f"--size {size} is no grid for navigation; use 3 to {MAX_SIDE}")
    cells = size * size
    most = 2 ** (cells - 2) * cells * (cells - 1)
    return Shape((size, round(_SHORTEST_PER_SIDE * size)), {"size": size}, most)


@kernel
def sample(random: Random, numbers: Ints, world: Bytes, state: Bytes) -> tuple[int, int]:
    """Scatter walls, drop the agent, and draw the goal among the cells that are far enough from it."""
    size, shortest = int64(numbers[0]), numbers[1]
    world[0] = world[1] = size
    for cell in range(2, goal_index(world)):
        world[cell] = below(random, 10) < _WALLS_IN_TEN
    state[0], state[1] = below(random, size), below(random, size)
    if not is_floor(world, state[0], state[1]):
        return 0, 0

    reached, distances = stack_array(_FRAMED_CELLS, np.int32), stack_array(_FRAMED_CELLS, np.int32)
    count = _flood(world, state, reached, distances)
    near = int64(0)
    while near < count and distances[near] < shortest:
        near += 1
    if near == count:
        return 0, 0
    row, column = divmod(reached[near + below(random, count - near)], size + 2)
    goal = goal_index(world)
    world[goal], world[goal + 1] = row - 1, column - 1
    return goal + 2, 2


@helper
def _flood(world: Bytes, start: Bytes, reached: Ints, distances: Ints) -> int:
    """Write the cells that can be reached from `start`, nearest first, with their distances. Return their number.

    Cells are numbered as if a frame of walls surrounded the grid, so that the inner loop needs no bounds test.
    """
    width = world[1] + 2
    closed = stack_array(_FRAMED_CELLS, np.int8)
    closed[: (world[0] + 2) * width] = 1
    for row in range(world[0]):
        put(closed, (row + 1) * width + 1, world[cell_index(world, row, 0) : cell_index(world, row + 1, 0)])
    reached[0], distances[0] = (start[0] + 1) * width + start[1] + 1, 0
    closed[reached[0]] = 1
    done, count = 0, 1
    while done < count:
        cell, distance = reached[done], distances[done] + 1
        for beside in (cell - width, cell + width, cell - 1, cell + 1):
            reached[count], distances[count] = beside, distance
            count += 1 - closed[beside]
            closed[beside] = 1
        done += 1
    return count


@kernel
def mean_distance(world: Bytes, cells: Bytes) -> float:
    """Return the mean length of a shortest path over all ordered pairs of these cells, which must be connected."""
    reached, distances = stack_array(_FRAMED_CELLS, np.int32), stack_array(_FRAMED_CELLS, np.int32)
    is_listed, width, total = stack_array(_FRAMED_CELLS, np.int8), world[1] + 2, 0
    is_listed[: (world[0] + 2) * width] = 0
    for cell in range(0, len(cells), 2):
        is_listed[(cells[cell] + 1) * width + cells[cell + 1] + 1] = 1
    for cell in range(0, len(cells), 2):
        for index in range(_flood(world, cells[cell:], reached, distances)):
            total += distances[index] * is_listed[reached[index]]
    return total / (len(cells) // 2) ** 2


@kernel
def actions(world: Bytes, state: Bytes, out: Ints) -> int:
    count = 0
    for move in range(MOVES):
        row, column = neighbour(state[0], state[1], move)
        out[count] = move
        count += is_floor(world, row, column)
    return count


@kernel
def step(world: Bytes, state: Bytes, move: int, child: Bytes) -> None:
    child[0], child[1] = neighbour(state[0], state[1], move)


@kernel
def heuristic(world: Bytes, state: Bytes) -> int:
    return int(abs(state[0] - world[-2]) + abs(state[1] - world[-1]))


@kernel
def show_state(world: Bytes, state: Bytes, out: Bytes, at: int) -> int:
    return put_cell(out, put(out, at, "A="), state[0], state[1])


@kernel
def show_blocked(world: Bytes, state: Bytes, nth: int, out: Bytes, at: int) -> int:
    for move in range(MOVES):
        row, column = neighbour(state[0], state[1], move)
        if is_inside(world, row, column) and not is_floor(world, row, column):
            if nth == 0:
                at = put(out, show_move(world, move, out, at), " -> ")
                return put(out, put_cell(out, at, row, column), " WALL")
            nth -= 1
    return at


@kernel
def show_prompt(world: Bytes, state: Bytes, out: Bytes, at: int) -> int:
    at = show_state(world, state, out, put(out, put_grid(out, at, world), "Start: "))
    at = show_state(world, world[-2:], out, put(out, at, "\nGoal: "))
    return put(out, at, "\n")


@kernel
def read_prompt(text: Bytes, at: int, world: Bytes, state: Bytes) -> tuple[int, int]:
    at = read_floor(text, skip(text, read_grid(text, at, world), "Start: A="), world, state)
    if at == FAILED:
        return 0, 0
    goal = goal_index(world)
    at = read_floor(text, skip(text, skip_blanks(text, at), "Goal: A="), world, world[goal:])
    return (0, 0) if at == FAILED else (goal + 2, 2)


NAVIGATION = Puzzle(
    name="navigation",
    sample=sample,
    read_prompt=read_prompt,
    show_prompt=show_prompt,
    actions=actions,
    step=step,
    heuristic=heuristic,
    show_state=show_state,
    show_action=show_move,
    show_blocked=show_blocked,
    shape=shape,
    about=(
        "An agent A stands on a grid. Cells are (row,column), counted from 0. The actions U, D, L and R move it one "
        "cell: U lowers the row and L lowers the column. It cannot enter a wall or leave the grid. "
        "Bring it to the goal cell."
    ),
)
