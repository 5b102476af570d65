"""Starts workers that know a run's puzzle, which for a user's puzzle means sending it along with the work."""

import uuid
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from datagen.lintree.puzzles.puzzle import Puzzle
from datagen.lintree.puzzles.registry import PLUGINS, register
from datagen.runtime.plugins import Plugin
from datagen.runtime.workers import Result, Unit, Workers, cores, start_workers

# A worker process takes about a second to start, in which a simple puzzle in plain Python makes this many rows.
_ROWS_PER_PROCESS = 5_000

_run_of_puzzle: dict[str, str] = {}
"""In a worker process: for each user's puzzle, the run that sent it."""


class _NoWorkers(Workers):
    """Does each unit when its result is asked for. A thread that ran Python ahead of the reader would only waste it."""

    def map(self, work: Callable[[Unit], Result], units: Iterable[Unit]) -> Generator[Result, None, None]:
        return (work(unit) for unit in units)


@dataclass(frozen=True)
class _PluginWorkers(Workers):
    plugin: Plugin
    run: str

    def map(self, work: Callable[[Unit], Result], units: Iterable[Unit]) -> Generator[Result, None, None]:
        return super().map(partial(_work_with_puzzle, self.plugin, self.run, work), units)


def _work_with_puzzle(plugin: Plugin, run: str, work: Callable[[Unit], Result], unit: Unit) -> Result:
    # A cluster's worker outlives a run, and the next run may bring another puzzle of the same name.
    if _run_of_puzzle.get(plugin.value.name) != run:
        register(plugin)
        _run_of_puzzle[plugin.value.name] = run
    return work(unit)


@contextmanager
def start_puzzle_workers(domain: str, count: int | None, ray: str | None, rows: int) -> Iterator[Workers]:
    """Start the workers for a run of this many rows: threads for a compiled puzzle, and processes for one in Python."""
    plugin = PLUGINS.get(domain)
    is_python = plugin is not None and not isinstance(plugin.value, Puzzle)
    if is_python and count is None and not ray:
        count = max(1, min(cores(), rows // _ROWS_PER_PROCESS))
    if plugin is None or not (ray or (is_python and count != 1)):
        with start_workers(count, ray=ray) as pool:
            yield _NoWorkers(pool.executor, 1) if is_python else pool
        return
    # A copy of a compiled puzzle holds no machine code, which could not be pickled.
    plugin = plugin if is_python else replace(plugin, value=replace(plugin.value))
    plugin.check_picklable()
    with start_workers(count, processes=True, ray=ray) as pool:
        yield _PluginWorkers(pool.executor, pool.count, plugin, uuid.uuid4().hex)
