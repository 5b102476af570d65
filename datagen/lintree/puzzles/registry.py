"""The puzzles, by the name that prompts and `--domain` use, and the ways in which users add their own."""

import hashlib
import inspect
import re
from contextlib import suppress
from pathlib import Path

from datagen.lintree.puzzles.blocks import BLOCKS
from datagen.lintree.puzzles.countdown import COUNTDOWN
from datagen.lintree.puzzles.navigation import NAVIGATION
from datagen.lintree.puzzles.puzzle import Puzzle
from datagen.lintree.puzzles.python.puzzle import PythonPuzzle
from datagen.lintree.puzzles.sokoban import SOKOBAN
from datagen.lintree.puzzles.strips.kernels import STRIPS
from datagen.runtime.plugins import Plugin, is_reference, load_file, load_plugin
from datagen_cards.provenance import plugins_of
from datagen_formats.errors import UsageError
from datagen_formats.manifest import Input
from datagen_formats.reader import Dataset

OwnPuzzle = Puzzle | PythonPuzzle | type[PythonPuzzle]

BUILT_IN = {puzzle.name: puzzle for puzzle in (BLOCKS, NAVIGATION, SOKOBAN, COUNTDOWN, STRIPS)}
PUZZLES = dict(BUILT_IN)
PLUGINS: dict[str, Plugin] = {}
"""For each puzzle that is not built in, the user's object and where it came from."""


def add_puzzle(puzzle: OwnPuzzle | str | Path) -> None:
    """Register a puzzle under its name, so that this process can generate, search, verify and convert it.

    Args:
        puzzle: A subclass of `PythonPuzzle`, an object of one, or a compiled `Puzzle`. Its name must be a short
            lower-case word that no built-in puzzle has. `FILE.py` adds every puzzle in that file, as `--plugin` does,
            and `FILE.py:NAME` or `MODULE:NAME` adds one.

    Example:
        datagen.add_puzzle("jugs.py")
        datagen.make_traces("jugs", options={"largest": 12}, train=20, rl=0, test=5)
    """
    if not isinstance(puzzle, str | Path) or is_reference(puzzle):
        register(load_plugin("plugin", puzzle, instantiate=False))
        return
    found = [plugin for plugin in load_file("plugin", puzzle) if _is_named_puzzle(plugin.value)]
    found = [plugin for plugin in found if plugin.value not in BUILT_IN.values()]
    if not found:
        raise UsageError(
            f"{puzzle} defines no puzzle; give it a subclass of datagen.PythonPuzzle that has a `name`, "
            "or a variable that holds a datagen.Puzzle"
        )
    for plugin in found:
        register(plugin)


def register(plugin: Plugin) -> Puzzle:
    if not _is_named_puzzle(plugin.value):
        raise UsageError(f"{plugin.label} is no puzzle; give a subclass of datagen.PythonPuzzle that has a `name`")
    name, puzzle = plugin.value.name, plugin.value
    if name in BUILT_IN or not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        raise UsageError(f"a new puzzle cannot be called {name!r}; use another short, lower-case word")
    if not isinstance(puzzle, Puzzle):
        from datagen.lintree.puzzles.python.adapter import numbered_puzzle

        puzzle = numbered_puzzle(plugin)
    PUZZLES[name], PLUGINS[name] = puzzle, plugin
    return PUZZLES[name]


def _is_named_puzzle(value: object) -> bool:
    kind = value if inspect.isclass(value) else type(value)
    is_puzzle = isinstance(value, Puzzle) or issubclass(kind, PythonPuzzle)
    return is_puzzle and isinstance(getattr(value, "name", None), str)


def puzzle_named(domain: str | OwnPuzzle) -> Puzzle:
    """Return the puzzle of this name. A user's object, or a `FILE.py:NAME`, is registered first."""
    if not isinstance(domain, str) or is_reference(domain):
        return register(load_plugin("plugin", domain, instantiate=False))
    if domain.lower() not in PUZZLES:
        raise UsageError(f"there is no domain {domain!r}; use {', '.join(PUZZLES)}, or add it with --plugin FILE.py")
    return PUZZLES[domain.lower()]


def require_puzzle_of(dataset: Dataset) -> None:
    """Stop if the dataset was made with a plugin that has not been loaded. A dataset never loads code by itself."""
    for domain, file in plugins_of(dataset.manifest).items():
        if domain not in PUZZLES:
            raise UsageError(
                f"{dataset.path} holds the puzzle {domain}, whose rules are not built in; "
                f"add --plugin {file}, or call datagen.add_puzzle"
            )


def code_of(domain: str) -> Input | None:
    """Name and hash the code of a user's puzzle, so that a run never goes on with other rules than it began with.

    That is the whole of a plugin's file, or the source of a class. It is None where there is neither.
    """
    if plugin := PLUGINS.get(domain):
        file = Path((plugin.reference or "").rpartition(":")[0])
        with suppress(OSError, TypeError):
            if file.suffix == ".py":
                return Input(plugin.label, hashlib.sha256(file.read_bytes()).hexdigest())
            if plugin.reference or not isinstance(plugin.value, Puzzle):
                source = inspect.getsource(plugin.value if inspect.isclass(plugin.value) else type(plugin.value))
                return Input(plugin.label, hashlib.sha256(source.encode()).hexdigest())
    return None
