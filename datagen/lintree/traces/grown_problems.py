"""The source of problems for `--from FOLDER --train N`: new STRIPS problems that grow from the given ones."""

import inspect
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from datagen.lintree.puzzles.options import checked_options, stated_options
from datagen.lintree.puzzles.problem import Problem
from datagen.lintree.puzzles.puzzle import Shape
from datagen.lintree.puzzles.sampling import sample_problems
from datagen.lintree.puzzles.strips.kernels import STRIPS
from datagen.lintree.puzzles.strips.prompt import read_problem
from datagen.lintree.puzzles.strips.walks import shape_of_walks
from datagen.lintree.traces.problem_sources import (
    CANDIDATE_BATCH_BYTES,
    BatchLoader,
    CandidateBatch,
    FileProblems,
    checked_counts,
)
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.reader import Dataset


class GrownProblems:
    """An endless stream of STRIPS problems. It has the attributes that problem_sources.py describes."""

    domain = STRIPS.name

    def __init__(
        self,
        sources: Sequence[str | Path | Dataset],
        domain: str | None,
        counts: dict[str, int | None],
        options: dict[str, Any],
        split: str | None,
        seed: int,
    ) -> None:
        given = FileProblems(sources, domain, {}, {}, None, seed)
        if given.domain != self.domain:
            flag = next(name for name, rows in counts.items() if rows is not None)
            hint = ", or add --domain strips to grow new ones from PDDL" * (given.domain == "blocks")
            raise UsageError(
                f"--{flag} is for generated problems, and --from takes all that it finds; leave it out{hint}"
            )
        if split:
            raise UsageError("--split is for the given problems themselves; with --train, --rl or --test, leave it out")
        self.wanted = checked_counts({name: rows or 0 for name, rows in counts.items()})
        packed = dict.fromkeys(problem for _, problem in given.read_as_given() if isinstance(problem, bytes))
        if not packed:
            raise DatagenError(f"no problem in {given.paths[0]} can be used, so none can grow; the reason is above")
        seeds = [read_problem(Problem(STRIPS, problem).prompt.partition("\n")[2]) for problem in packed]
        grow = partial(shape_of_walks, seeds)
        self._shape, self._seed = grow(**checked_options(self.domain, inspect.signature(grow), options)), seed
        self._most_per_batch = max(1, CANDIDATE_BATCH_BYTES // max(map(len, packed)))
        self.options = {**self.wanted, **stated_options(self._shape.options)}
        self.paths, self.inputs, self.attribution = given.paths, given.inputs, given.attribution

    def batches(self, split: str, start: int, size: int) -> Iterator[BatchLoader]:
        size = min(size, self._most_per_batch)
        return (partial(_grow, self._shape, self._seed, split, range(at, at + size)) for at in count(start, size))


def _grow(shape: Shape, seed: int, split: str, candidates: range) -> CandidateBatch:
    return CandidateBatch(sample_problems(STRIPS, shape, seed, split, candidates))
