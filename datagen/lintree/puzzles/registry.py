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
    """Register a puzzle under its name, so that this process can generate, search, verify and convert it.

    Args:
        puzzle: Its name must be a short lower-case word that no built-in puzzle has.

    Example:
        datagen.add_puzzle(datagen.Puzzle(name="sliding", sample=sample, ...))
        datagen.make_traces("sliding", train=20, rl=0, test=5)
    """
    if puzzle.name in BUILT_IN or not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", puzzle.name):
        raise UsageError(f"a new puzzle cannot be called {puzzle.name!r}; use another short, lower-case word")
    PUZZLES[puzzle.name] = puzzle


def puzzle_named(domain: str) -> Puzzle:
    if domain.lower() not in PUZZLES:
        raise UsageError(f"there is no domain {domain!r}; use {', '.join(PUZZLES)}")
    return PUZZLES[domain.lower()]
