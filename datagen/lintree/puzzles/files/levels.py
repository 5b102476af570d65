"""Reads Sokoban levels from XSB, SOK and Boxoban collections."""

import random
import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path

from datagen.lintree.puzzles.files.entry import FileEntry, read_lines
from datagen.lintree.puzzles.files.unusable import Unusable, too_large
from datagen.lintree.puzzles.grid import Cell, cell_bytes, grid_world
from datagen.lintree.puzzles.problem import Problem
from datagen.lintree.puzzles.rules import MAX_SIDE
from datagen.lintree.puzzles.sokoban import MAX_BOXES, SOKOBAN

_SPELLINGS = str.maketrans("-_\xa0pPbB", "   @+$*")
_CELL = r"[-#@+$*. _\xa0pPbB]"
_ROW = re.compile(rf"(?=[^#]*#)(?:[0-9]*+(?:{_CELL}|\()|[|)])++")
_RUN = re.compile(rf"([0-9]++)({_CELL})|([0-9]*+)\(([^()0-9]*)\)")
_COMMENT = re.compile(r"(?i)\s*comment(?::|([-_ ]end):?)")
_MAX_CELLS = (MAX_SIDE + 1) ** 2

Rows = list[tuple[int, str]]
"""Rows of a board, each with its line number in the file."""


def read_levels(path: Path, boxes: int | None = None, seed: int = 0) -> Iterator[FileEntry]:
    """Yield each level of the file. A level with more than `boxes` boxes is cut down to that many.

    The seed decides which boxes and which targets are kept.
    """
    for section in _board_sections(read_lines(path)):
        boards = [list(rows) for filled, rows in groupby(section, lambda row: bool(row[1])) if filled]
        levels = [(rows, _parse_level(rows, boxes, seed)) for rows in boards]
        for unusable, run in groupby(levels, lambda level: isinstance(level[1], Unusable)):
            pieces = list(run)
            # Neighbouring boards that are unusable apart, but valid together, are one level with blank lines in it.
            if unusable and len(pieces) > 1:
                joined = [row for rows, _ in pieces for row in rows]
                if isinstance(whole := _parse_level(joined, boxes, seed), Problem):
                    pieces = [(joined, whole)]
            for rows, level in pieces:
                is_ornament = len(rows) == 1 and not rows[0][1].strip("#-_* ")
                if not is_ornament:
                    yield FileEntry(rows[0][0], level)


def _board_sections(lines: list[str]) -> Iterator[Rows]:
    """Yield each run of board rows and blank lines. Titles, notes and solutions separate the runs."""
    texts = ["note" if line.lstrip().startswith(";") else line.partition(";")[0].rstrip() for line in lines]
    is_row = [bool(_ROW.fullmatch(text)) for text in texts]
    section: Rows = []
    marks = [(index, mark[1]) for index, text in enumerate(texts) if (mark := _COMMENT.fullmatch(text))]
    comments = {start: end for (start, ends_one), (end, closes) in pairwise(marks) if closes and not ends_one}
    resume = 0
    for index, text in enumerate(texts):
        resume = comments.get(index, resume)
        # A mistyped row must spoil its level, not cut it in two.
        is_mistyped = text.count("#") > 1 and 0 < index < len(texts) - 1 and is_row[index - 1] and is_row[index + 1]
        if index >= resume and (is_row[index] or is_mistyped or not text):
            section.append((index + 1, text))
            # A line with all of a level's rows on it needs no blank line after it.
            section += [(index + 1, "")] * ("|" in text and not text.endswith("|"))
        else:
            yield section
            section = []
    yield section


def _parse_level(lines: Rows, keep: int | None, seed: int) -> Problem | Unusable:
    """Turn the rows of one board into a problem with at most `keep` boxes, or say why they are unusable."""
    rows: list[str] = []
    for number, text in lines:
        if stray := re.search(r"[^-#@+$*. _\xa0pPbB|]", text := _expand_run_lengths(text)):
            if len(text) > _MAX_CELLS:
                return too_large("a longer row", f"{MAX_SIDE} cells")
            return Unusable(f"line {number} has {stray[0]!r}, which is no Sokoban cell")
        rows += [row.rstrip() for row in text.translate(_SPELLINGS).rstrip("|").split("|")]
    indent = min(len(row) - len(row.lstrip()) for row in rows)
    height, width = len(rows), max(map(len, rows)) - indent
    if max(height, width) > MAX_SIDE:
        return too_large(f"{height}x{width} cells", f"{MAX_SIDE}x{MAX_SIDE}")

    def cells(marks: str) -> list[Cell]:
        return [(r, c) for r, row in enumerate(rows) for c, mark in enumerate(row[indent:]) if mark in marks]

    walls, players, boxes, targets = cells("#"), cells("@+"), cells("$*"), cells(".+*")
    if len(players) != 1:
        return Unusable(f"it has {len(players)} players (@ or +), and needs one")
    if len(boxes) != len(targets) or not boxes:
        return Unusable(f"it has {len(boxes)} boxes and {len(targets)} targets, and needs as many of each")
    if not _is_enclosed(players[0], {*walls, *cells("*")}, height, width):
        return Unusable("its walls do not enclose the player; is a row missing?")
    if keep and keep < len(boxes):
        draw = random.Random(f"{seed} {walls} {players} {boxes} {targets}")
        boxes, targets = (sorted(sorted(group, key=lambda _: draw.random())[:keep]) for group in (boxes, targets))
    if len(boxes) > MAX_BOXES:
        return too_large(f"{len(boxes)} boxes", str(MAX_BOXES))
    return Problem.of(SOKOBAN, grid_world(height, width, walls, targets), cell_bytes([*players, *boxes]))


def _expand_run_lengths(text: str) -> str:
    """Expand run-length codes such as `3#` and `2(#-)`. Stop once the text is longer than any level can be."""

    def spell(run: re.Match[str]) -> str:
        count, cells = run[1] or run[3] or "1", run[2] or run[4]
        return cells * min(int(count[:6]), _MAX_CELLS // max(1, len(cells)) + 1)

    while len(text) <= _MAX_CELLS and _RUN.search(text):
        text = _RUN.sub(spell, text, count=1)
    return text


def _is_enclosed(player: Cell, barriers: set[Cell], height: int, width: int) -> bool:
    seen, waiting = barriers | {player}, [player]
    while waiting:
        row, column = waiting.pop()
        if row in (0, height - 1) or column in (0, width - 1):
            return False
        for cell in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
            if cell not in seen:
                seen.add(cell)
                waiting.append(cell)
    return True
