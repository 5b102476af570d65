"""Ranges of sizes, such as `--size 6-10 --boxes 1-3`, for generators that make problems of one size at a time.

The candidates take the sizes in turn, so each size is tried equally often however many draws its problems need.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np

from datagen.lintree.puzzles.puzzle import Puzzle, Shape
from datagen.lintree.puzzles.rng import seed_of
from datagen.lintree.puzzles.sampling import sample_problems
from datagen.runtime.options import range_text, read_range
from datagen_formats.ragged import Ragged

RANGED_OPTIONS = ("size", "boxes")


@dataclass(frozen=True)
class ShapeMix:
    """One shape for each combination of sizes."""

    shapes: tuple[Shape, ...]
    whole: Shape
    """Stands for all the shapes together: its options hold the ranges, and its bound counts all their problems."""

    @classmethod
    def of(cls, shape_of: Callable[[dict[str, Any]], Shape], options: Mapping[str, Any]) -> Self:
        """Call `shape_of` with each combination of the options, which refuses any that the puzzle cannot make."""
        # A user's puzzle may have an option of such a name that takes words or fractions.
        numeric = (name for name in RANGED_OPTIONS if re.fullmatch(r"[0-9]+(\s*-\s*[0-9]*)?", str(options.get(name))))
        ranges = {name: read_range(name, options[name]) for name in numeric}
        # The ends come first, so that a range that goes far past a limit is refused before it is listed.
        shape_of({**options, **{name: numbers[-1] for name, numbers in ranges.items()}})
        shapes = tuple(
            shape_of({**options, **dict(zip(ranges, sizes, strict=True))}) for sizes in product(*ranges.values())
        )
        bounds = [shape.most for shape in shapes if shape.most is not None]
        stated = {**shapes[0].options, **{name: range_text(numbers) for name, numbers in ranges.items()}}
        return cls(shapes, replace(shapes[0], options=stated, most=sum(bounds) if len(bounds) == len(shapes) else None))

    def sample(self, puzzle: Puzzle, seed: int, split: str, candidates: range) -> Ragged:
        """Return the packed problems with these candidate numbers. Candidate `i` has shape `i` modulo their count."""
        count = len(self.shapes)
        if count == 1:
            return sample_problems(puzzle, self.shapes[0], seed, split, candidates)
        pieces = []
        for first in candidates[:count]:
            turn, which = divmod(first, count)
            turns = range(turn, turn + len(range(first, candidates.stop, count)))
            pieces.append(sample_problems(puzzle, self.shapes[which], int(seed_of(seed, which)), split, turns))
        starts, places = np.cumsum([0, *(piece.rows for piece in pieces)]), np.arange(len(candidates))
        return Ragged.joined(pieces).take(starts[places % count] + places // count)
