"""Reads a puzzle's board and pieces from the text of its prompt and states, so that `show` can draw them.

Only the built-in puzzles have boards.
"""

import re

from datagen_cards.views import Grid, Pieces, Stacks
from datagen_formats.lintree.prompt import cells, parse_prompt

_MOST_CELLS = 1 << 16


def board_of(prompt: str) -> Grid | Stacks | None:
    lines = parse_prompt(prompt)
    domain, goal = lines.get("Domain"), lines.get("Goal", "")
    if domain == "blocks":
        if goal.startswith("ON{"):
            return Stacks(None, dict(re.findall(r"([^\s:;{}]+):([^\s:;{}]+)", goal)))
        stacks = _stacks(goal)
        below = {block: under for stack in stacks for under, block in zip(["TABLE", *stack], stack, strict=False)}
        return Stacks(stacks, below)
    size = re.fullmatch(r"([0-9]{1,4})x([0-9]{1,4})", lines.get("Size", ""))
    if domain in ("navigation", "sokoban") and size and 0 < int(size[1]) * int(size[2]) <= _MOST_CELLS:
        return Grid(int(size[1]), int(size[2]), cells(lines.get("Walls", "")), cells(goal))
    return None


def pieces_of(board: Grid | Stacks | None, state: str) -> Pieces | None:
    """The cells or the stacks of blocks that the text of a state names, or None if there are none."""
    found = cells(state) if isinstance(board, Grid) else _stacks(state) if board else []
    return [list(piece) for piece in found] or None


def _stacks(state: str) -> list[list[str]]:
    return [stack.split("<") for stack in re.findall(r"[0-9]:([^\s;}]+)", state)]
