"""What Navigation and Sokoban share: a grid with walls, the four moves, and their text.

The world of a grid puzzle holds the number of rows, the number of columns, one byte for each cell (1 for a wall), and
then the cells of the goal. A list of cells takes two bytes for each cell: its row and its column.
"""

from collections.abc import Iterable

import numpy as np

from datagen.lintree.puzzles.rules import MAX_SIDE
from datagen_formats.kernel import Bytes, helper, int64, kernel
from datagen_formats.text import FAILED, put, put_number, read_number, skip, skip_blanks

Cell = tuple[int, int]

MOVES = 4
_LETTERS = np.frombuffer(b"UDLR", np.int8)
_DOWN, _RIGHT = np.array([-1, 1, 0, 0]), np.array([0, 0, -1, 1])


def grid_world(rows: int, columns: int, walls: Iterable[Cell], goal: Iterable[Cell]) -> bytes:
    cells = bytearray(rows * columns)
    for row, column in walls:
        cells[row * columns + column] = 1
    return bytes([rows, columns]) + cells + cell_bytes(sorted(goal))


def cell_bytes(cells: Iterable[Cell]) -> bytes:
    return bytes(number for cell in cells for number in cell)


@helper
def cell_index(world: Bytes, row: int, column: int) -> int:
    """Return the index in the world of the byte that says whether this cell is a wall."""
    return 2 + row * int64(world[1]) + column


@helper
def goal_index(world: Bytes) -> int:
    """Return the index in the world at which the cells of the goal start."""
    return cell_index(world, world[0], 0)


@helper
def neighbour(row: int, column: int, move: int) -> Cell:
    return row + _DOWN[move], column + _RIGHT[move]


@helper
def is_inside(world: Bytes, row: int, column: int) -> bool:
    return 0 <= row < world[0] and 0 <= column < world[1]


@helper
def is_floor(world: Bytes, row: int, column: int) -> bool:
    return is_inside(world, row, column) and not world[cell_index(world, row, column)]


@kernel
def show_move(world: Bytes, move: int, out: Bytes, at: int) -> int:
    out[at] = _LETTERS[move]
    return at + 1


@helper
def put_cell(out: Bytes, at: int, row: int, column: int) -> int:
    at = put_number(out, put(out, at, "("), int64(row))
    at = put_number(out, put(out, at, ","), int64(column))
    return put(out, at, ")")


@helper
def put_grid(out: Bytes, at: int, world: Bytes) -> int:
    """Write the `Size` and `Walls` lines of a prompt."""
    at = put_number(out, put(out, at, "Size: "), int64(world[0]))
    at = put_number(out, put(out, at, "x"), int64(world[1]))
    at = put(out, at, "\nWalls:")
    for row in range(world[0]):
        for column in range(world[1]):
            # Every cell is written, but the position advances only for a wall. An unpredictable branch is slower.
            end = put_cell(out, put(out, at, " "), row, column)
            at += (end - at) * world[cell_index(world, row, column)]
    return put(out, at, "\n")


@helper
def read_grid(text: Bytes, at: int, world: Bytes) -> int:
    """Read the `Size` and `Walls` lines of a prompt into `world`."""
    rows, at = read_number(text, skip(text, skip_blanks(text, at), "Size: "))
    columns, at = read_number(text, skip(text, at, "x"))
    if at == FAILED or rows > MAX_SIDE or columns > MAX_SIDE:
        return FAILED
    world[0], world[1] = rows, columns
    world[2 : goal_index(world)] = 0
    at = skip_blanks(text, skip(text, skip_blanks(text, at), "Walls:"))
    while skip(text, at, "(") != FAILED:
        row, column, at = _read_cell(text, at, world)
        if at != FAILED:
            world[cell_index(world, row, column)] = 1
        at = skip_blanks(text, at)
    return at


@helper
def read_floor(text: Bytes, at: int, world: Bytes, cell: Bytes) -> int:
    """Read `(row,column)` into `cell`. The read fails if that cell is a wall or lies outside the grid."""
    row, column, at = _read_cell(text, at, world)
    if at == FAILED or not is_floor(world, row, column):
        return FAILED
    cell[0], cell[1] = row, column
    return at


@helper
def _read_cell(text: Bytes, at: int, world: Bytes) -> tuple[int, int, int]:
    row, at = read_number(text, skip(text, at, "("))
    column, at = read_number(text, skip(text, at, ","))
    at = skip(text, at, ")")
    return row, column, at if at != FAILED and is_inside(world, row, column) else FAILED
