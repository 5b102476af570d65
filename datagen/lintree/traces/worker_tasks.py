"""The two tasks that workers do in a trace run: search a batch of candidates, and write a part as shards.

Between the two, the main process picks the rows in order. A search is passed on as its events, which take a few bytes
for each expansion, so little data moves between processes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from datagen.lintree.puzzles.registry import puzzle_named
from datagen.lintree.puzzles.sampling import hashes_of
from datagen.lintree.search.run import AnyScorer, search_all
from datagen.lintree.search.settings import SearchSettings
from datagen.lintree.traces.labels import Labeller
from datagen.lintree.traces.problem_sources import BatchLoader, CandidateBatch
from datagen.lintree.traces.render import render
from datagen_formats.kernel import Ints
from datagen_formats.lintree.schema import FORMATS
from datagen_formats.manifest import Counts, Part
from datagen_formats.ragged import Ragged, offsets_of
from datagen_formats.schemas import REJECTED
from datagen_formats.shards import Layout, PartWriter

UNUSABLE = -1


@dataclass(frozen=True)
class SearchedBatch:
    """A batch of candidates with the hash of each problem and the result of its search."""

    candidates: CandidateBatch
    keys: NDArray[np.uint64]
    endings: Ints
    expansions: Ints
    events: Ragged


@dataclass(frozen=True)
class PartRows:
    """The rows of one part, which is the unit in which a dataset is written and resumed."""

    split: str
    number: int
    problems: Ragged
    events: Ragged
    sources: Sequence[str]
    rejects: Sequence[dict[str, Any]]
    counts: Counts
    cursor: int
    """How many of the split's candidates had been looked at when this part was closed."""


def part_name(split: str, number: int) -> str:
    return f"{split}-{number:05}"


def search_batch(domain: str, settings: SearchSettings, scorer: AnyScorer, load_batch: BatchLoader) -> SearchedBatch:
    """Load a batch and search its usable problems. The others get the ending `UNUSABLE`."""
    candidates = load_batch()
    problems = candidates.problems
    usable = problems.lengths > 0
    outcomes, events = search_all(puzzle_named(domain), problems.where(usable), settings, scorer)
    endings, expansions, lengths = (np.full(problems.rows, filler, np.int32) for filler in (UNUSABLE, 0, 0))
    endings[usable], expansions[usable], lengths[usable] = outcomes["ending"], outcomes["expansions"], events.lengths
    events = Ragged(events.data[: events.offsets[-1]], offsets_of(lengths))
    return SearchedBatch(candidates, hashes_of(problems), endings, expansions, events)


def write_part(domain: str, layout: Layout, solver_states: int | None, chosen: PartRows) -> Part:
    """Render the rows and write the part's shards. If `solver_states` is given, write the labels too."""
    puzzle = puzzle_named(domain)
    labeller = Labeller(puzzle, solver_states) if solver_states else None
    with PartWriter(layout, part_name(chosen.split, chosen.number), chosen.number) as part:

        def write(config: str, columns: dict[str, pa.Array]) -> None:
            schema = layout.schemas[config]
            part.write(config, chosen.split, pa.record_batch([columns[name] for name in schema.names], schema=schema))

        for rows, completions, columns in render(puzzle, chosen.problems, chosen.events):
            given = Ragged.of_texts(chosen.sources[rows]) if chosen.sources else None
            columns["source"] = (given or Ragged.repeated("generated", rows.stop - rows.start)).strings()
            if labeller:
                problems, events = (whole.between(rows.start, rows.stop) for whole in (chosen.problems, chosen.events))
                columns |= labeller.steps(problems, events, completions["explicit"])
                write("steps", columns)
                for pairs in labeller.frontier(problems, events, columns["id"], columns["prompt"]):
                    write("frontier", pairs)
            for config in FORMATS:
                write(config, columns | {"completion": completions[config]})
        for reject in chosen.rejects:
            part.add(REJECTED, chosen.split, reject)
        return part.close(chosen.counts, chosen.cursor)
