"""Reads Navigation problems from Moving AI scenario files. Each line is a start and a goal on a map in another file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from datagen.lintree.puzzles.files.entry import FileEntry, read_lines
from datagen.lintree.puzzles.files.unusable import Unusable, too_large
from datagen.lintree.puzzles.grid import Cell, cell_bytes, grid_world
from datagen.lintree.puzzles.navigation import NAVIGATION
from datagen.lintree.puzzles.problem import Problem
from datagen.lintree.puzzles.rules import MAX_SIDE
from datagen_formats.errors import DatagenError

_GAP = r"[\s,;]+"
_SCENARIO = re.compile(
    rf"\s*[0-9]+{_GAP}(.*?[^\s,;])" + rf"{_GAP}(-?[0-9]{{1,9}})" * 6 + rf"{_GAP}[0-9][0-9.,e+]*[\s,;]*"
)
_LONGEST_LINE = 1000
_FLOOR, _WALL = ".GS", "@OTW"


@dataclass(frozen=True)
class _GridMap:
    height: int
    width: int
    walls: frozenset[Cell]
    world: bytes
    """The map as a Navigation world, to which only the goal has to be added."""


def read_scenarios(path: Path, known_maps: Sequence[Path] = ()) -> Iterator[FileEntry]:
    """Yield each scenario of the file.

    Its map is looked for by name: first among `known_maps`, then beside the file, and then in neighbouring folders.
    """
    maps: dict[str, _GridMap | Unusable] = {}
    for number, line in enumerate(read_lines(path), 1):
        if match := _SCENARIO.fullmatch(line[:_LONGEST_LINE]):
            name, (width, height, *places) = match[1].strip('"'), map(int, match.groups()[1:])
            if name not in maps:
                maps[name] = _read_map(_find_map(name, path, known_maps))
            grid = maps[name]
            yield FileEntry(number, grid if isinstance(grid, Unusable) else _problem(grid, height, width, places))
        elif re.match(r"\s*[0-9]+[\s,;]", line):
            yield FileEntry(number, Unusable("it is not: bucket, map, width, height, start x, y, goal x, y, length"))


def _problem(grid: _GridMap, height: int, width: int, places: list[int]) -> Problem | Unusable:
    if (height, width) != (grid.height, grid.width):
        return Unusable(f"it is for a map {width} wide and {height} high, but the map is {grid.width} by {grid.height}")
    start, goal = (places[1], places[0]), (places[3], places[2])
    for name, (row, column) in (("start", start), ("goal", goal)):
        if not (0 <= row < height and 0 <= column < width) or (row, column) in grid.walls:
            return Unusable(f"its {name}, x={column} y={row}, is in a wall or off the map")
    return Problem.of(NAVIGATION, grid.world + cell_bytes([goal]), cell_bytes([start]))


def _find_map(written: str, scenarios: Path, known_maps: Sequence[Path]) -> Path:
    name, folder = PureWindowsPath(written).name, scenarios.resolve().parent
    for places in (known_maps, folder.glob("*"), folder.glob("*/*"), folder.parent.glob("*/*")):
        if found := sorted(path for path in places if path.name.lower() == name.lower() and path.is_file()):
            return min(found, key=lambda path: path.resolve().parent != folder)
    if len(known_maps) == 1:
        return known_maps[0]
    raise DatagenError(f"{scenarios} needs the map {name}; put it in the same folder, or name it in another --from")


def _read_map(path: Path) -> _GridMap | Unusable:
    lines = [line.strip() for line in read_lines(path) if line.strip()]
    first_row = next((index + 1 for index, line in enumerate(lines) if line.lower() == "map"), 0)
    header = dict(re.findall(r"(height|width)\s+([0-9]{1,9})\b", " ".join(lines[:first_row]).lower()))
    if len(header) < 2:
        return Unusable(f"{path.name} does not start with height, width and map lines")
    height, width, rows = int(header["height"]), int(header["width"]), lines[first_row:]
    if max(height, width) > MAX_SIDE:
        return too_large(f"a map of {height}x{width} cells", f"{MAX_SIDE}x{MAX_SIDE}")
    if [len(row) for row in rows] != [width] * height:
        return Unusable(f"{path.name} does not have {height} rows of {width} cells")
    if stray := set("".join(rows).upper()) - set(_FLOOR + _WALL):
        return Unusable(f"{path.name} has {min(stray)!r}, which is none of {_FLOOR + _WALL}")
    walls = frozenset((r, c) for r, row in enumerate(rows) for c, mark in enumerate(row.upper()) if mark in _WALL)
    return _GridMap(height, width, walls, grid_world(height, width, walls, []))
