"""What Navigation and Sokoban share: a grid of walls, four moves, and their text.

A grid's world is its rows, its columns, one byte a cell that is 1 for a wall, and then the goal's cells.
A list of cells is a row and a column for each.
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
def place(world: Bytes, row: int, column: int) -> int:
    """Where a cell's byte is in the world."""
    return 2 + row * int64(world[1]) + column


@helper
def goal_at(world: Bytes) -> int:
    return place(world, world[0], 0)


@helper
def moved(row: int, column: int, move: int) -> Cell:
    return row + _DOWN[move], column + _RIGHT[move]


@helper
def is_inside(world: Bytes, row: int, column: int) -> bool:
    return 0 <= row < world[0] and 0 <= column < world[1]


@helper
def is_floor(world: Bytes, row: int, column: int) -> bool:
    return is_inside(world, row, column) and not world[place(world, row, column)]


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
    """The `Size` and `Walls` lines."""
    at = put_number(out, put(out, at, "Size: "), int64(world[0]))
    at = put_number(out, put(out, at, "x"), int64(world[1]))
    at = put(out, at, "\nWalls:")
    for row in range(world[0]):
        for column in range(world[1]):
            # Written always and kept only for a wall: a branch here would be a coin toss, and costs more.
            end = put_cell(out, put(out, at, " "), row, column)
            at += (end - at) * world[place(world, row, column)]
    return put(out, at, "\n")


@helper
def read_grid(text: Bytes, at: int, world: Bytes) -> int:
    rows, at = read_number(text, skip(text, skip_blanks(text, at), "Size: "))
    columns, at = read_number(text, skip(text, at, "x"))
    if at == FAILED or rows > MAX_SIDE or columns > MAX_SIDE:
        return FAILED
    world[0], world[1] = rows, columns
    world[2 : goal_at(world)] = 0
    at = skip_blanks(text, skip(text, skip_blanks(text, at), "Walls:"))
    while skip(text, at, "(") != FAILED:
        row, column, at = _read_cell(text, at, world)
        if at != FAILED:
            world[place(world, row, column)] = 1
        at = skip_blanks(text, at)
    return at


@helper
def read_floor(text: Bytes, at: int, world: Bytes, cell: Bytes) -> int:
    """Read a cell that is no wall into `cell`."""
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
