"""The puzzles, by the name that prompts and `--domain` use."""

import re

from datagen.lintree.puzzles.blocks import BLOCKS
from datagen.lintree.puzzles.navigation import NAVIGATION
from datagen.lintree.puzzles.puzzle import Puzzle
from datagen.lintree.puzzles.sokoban import SOKOBAN
from datagen_formats.errors import UsageError

BUILT_IN = {"blocks": BLOCKS, "navigation": NAVIGATION, "sokoban": SOKOBAN}
PUZZLES = dict(BUILT_IN)


def add_puzzle(puzzle: Puzzle) -> None:
    """Let this process generate, search, verify and convert the puzzle, under its name."""
    if puzzle.name in BUILT_IN or not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", puzzle.name):
        raise UsageError(f"a new puzzle cannot be called {puzzle.name!r}; use another short, lower-case word")
    PUZZLES[puzzle.name] = puzzle


def puzzle_named(domain: str) -> Puzzle:
    if domain.lower() not in PUZZLES:
        raise UsageError(f"there is no domain {domain!r}; use {', '.join(PUZZLES)}")
    return PUZZLES[domain.lower()]
