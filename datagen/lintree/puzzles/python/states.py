"""Numbers the states of a puzzle in plain Python, since kernels know a state only as a few bytes.

The world of such a problem is its size, the puzzle's name, a newline and the problem's text. A state is a 32-bit
number, and the start is 0. Numbers are handed out as states turn up, so they mean something only while the problem's
`StateTable` lives: as long as a thread works on that problem, or a `Problem` object holds it.

An action is its place among the state's actions in alphabetical order. That is the same in every process, even if the
puzzle yields its moves in the order of a set.
"""

import threading
from collections.abc import Hashable
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

from datagen.lintree.puzzles.python.puzzle import PythonPuzzle
from datagen.lintree.puzzles.rules import MAX_ACTIONS, PROMPT_BYTES
from datagen.runtime.plugins import Plugin
from datagen_formats.lintree.faults import quoted

MAX_SIZE = 127
MAX_PROBLEM_CHARACTERS = PROMPT_BYTES // 4 - 100

RULE_SETS: dict[str, Plugin] = {}
"""For each puzzle's name, the object whose methods are its rules. It is built with the default options."""


class StateTable:
    """One problem, with the states that have been seen and the moves that have been listed. Threads may share it."""

    def __init__(self, world: bytes) -> None:
        name, _, text = world[1:].decode().partition("\n")
        self.world, self.plugin = world, RULE_SETS[name]
        self.rules: PythonPuzzle = self.plugin.value
        try:
            self.problem = self.rules.read_problem(text)
            again, start = self.rules.show_problem(self.problem).strip(), self.rules.start(self.problem)
            self.states, self._numbers = {0: start}, {start: 0}
        except Exception as error:
            raise self.plugin.failure(error) from error
        if again != text:
            raise self.plugin.error(
                f"reads the problem {quoted(text)} as {quoted(again)}; make read_problem undo show_problem"
            )
        self._moves: dict[int, tuple[dict[str, Hashable], list[str]]] = {}
        self.estimated: dict[Hashable, bytes] = {}
        """For each state whose heuristic is known, its number and that heuristic, packed for the search loop."""
        self._unused = count(1)

    def number_of(self, state: Hashable) -> int:
        number = self._numbers.get(state)
        if number is None:
            self.states[number := next(self._unused)] = state
            number = self._numbers.setdefault(state, number)
        return number

    def moves_from(self, number: int) -> tuple[dict[str, Hashable], list[str]]:
        """Return the state that each action gives, in the puzzle's order, and the actions in alphabetical order."""
        known = self._moves.get(number)
        if known is None:
            try:
                pairs = list(self.rules.moves(self.problem, self.states[number]))
                children = dict(pairs)
                known = self._moves[number] = children, sorted(children)
            except Exception as error:
                raise self.plugin.failure(error) from error
            if len(children) != len(pairs) or len(pairs) > MAX_ACTIONS:
                self._check_moves(pairs, children)
        return known

    def _check_moves(self, pairs: list[tuple[str, Hashable]], children: dict[str, Hashable]) -> None:
        if len(children) > MAX_ACTIONS:
            raise self.plugin.error(f"has {len(children):,} moves in one state; the limit is {MAX_ACTIONS:,}")
        for action, child in pairs:
            if children[action] != child:
                raise self.plugin.error(f"gives two states for the action {action!r}; name each move differently")


def world_of(plugin: Plugin, problem: Any) -> bytes:
    """Pack a problem into the bytes that kernels carry about."""
    try:
        text, size = plugin.value.show_problem(problem).strip(), int(plugin.value.size(problem))
    except Exception as error:
        raise plugin.failure(error) from error
    if not 0 < len(text) <= MAX_PROBLEM_CHARACTERS or "Domain: " in text or "\r" in text:
        raise plugin.error(
            f"shows a problem as {quoted(text)}; write 1 to {MAX_PROBLEM_CHARACTERS:,} characters, "
            "with no 'Domain: ' and no carriage return"
        )
    if not 0 <= size <= MAX_SIZE:
        raise plugin.error(f"gives a problem the size {size}; use 0 to {MAX_SIZE}")
    return f"{size:c}{plugin.value.name}\n{text}".encode()


class _Current(threading.local):
    table: StateTable | None = None


_current, _tables, _lock = _Current(), WeakValueDictionary[bytes, StateTable](), threading.RLock()


def table_of(world: bytes) -> StateTable:
    """Return the problem's table, and keep it alive until this thread turns to another problem."""
    table = _current.table
    if table is None or table.world != world:
        with _lock:
            table = _tables.get(world)
            if table is None:
                table = _tables[world] = StateTable(world)
        _current.table = table
    return table


def set_rules(plugin: Plugin) -> None:
    """Use this object for the puzzle of its name from now on, and forget what an earlier one of that name found."""
    name = plugin.value.name
    RULE_SETS[name], _current.table = plugin, None
    with _lock:
        for world in [world for world in _tables if world[1:].startswith(f"{name}\n".encode())]:
            _tables.pop(world, None)
