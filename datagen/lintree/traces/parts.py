"""Turns chosen searches into the rows of each config, and writes them as one part of a dataset.

The main process picks the rows in order, and workers render and write them. A search is passed on as its events, which
take a few bytes for each expansion, so little data moves between processes.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from datagen.lintree.puzzles.registry import puzzle_named
from datagen.lintree.search.loop import SOLVED
from datagen.lintree.search.settings import STRATEGIES
from datagen.lintree.traces.labels import Labeller
from datagen.lintree.traces.render import render
from datagen.lintree.traces.searcher import FAILURES
from datagen_formats.kernel import Records
from datagen_formats.lintree.schema import FORMATS
from datagen_formats.manifest import Counts, Part
from datagen_formats.ragged import Ragged, numbers
from datagen_formats.schemas import REJECTED
from datagen_formats.shards import Layout, PartWriter

# What a row's events do not tell: its number among its problem's traces, its index in `STRATEGIES`, and its ending.
ROW_FACTS = np.dtype([("sample", np.int32), ("strategy", np.int32), ("ending", np.int32)])
_ENDING_NAMES = [name for _, name in sorted(({SOLVED: "solved"} | FAILURES).items())]


@dataclass(frozen=True)
class PartRows:
    """The rows of one part, which is the unit in which a dataset is written and resumed."""

    split: str
    number: int
    problems: Ragged
    events: Ragged
    facts: Records
    """One `ROW_FACTS` record for each row."""
    sources: Sequence[str]
    rejects: Sequence[dict[str, Any]]
    counts: Counts
    cursor: int
    """How many of the split's candidates had been looked at when this part was closed."""


def part_name(split: str, number: int) -> str:
    return f"{split}-{number:05}"


def write_part(domain: str, layout: Layout, solver_states: int | None, chosen: PartRows) -> Part:
    """Render the rows and write the part's shards. This is one unit of a worker's work."""
    with PartWriter(layout, part_name(chosen.split, chosen.number), chosen.number) as part:
        for config, batch in record_batches(domain, layout.schemas, solver_states, chosen):
            part.write(config, chosen.split, batch)
        for reject in chosen.rejects:
            part.add(REJECTED, chosen.split, reject)
        return part.close(chosen.counts, chosen.cursor)


def record_batches(
    domain: str, schemas: Mapping[str, pa.Schema], solver_states: int | None, chosen: PartRows
) -> Iterator[tuple[str, pa.RecordBatch]]:
    """Yield the rows of each config in `schemas`, with the config's name. Labels need `solver_states`."""
    puzzle = puzzle_named(domain)
    labeller = Labeller(puzzle, solver_states) if solver_states else None
    formats = [name for name in FORMATS if name in schemas or (labeller and name == "explicit")]
    names = {name for schema in schemas.values() for name in schema.names}

    def batch_of(config: str, columns: dict[str, pa.Array]) -> tuple[str, pa.RecordBatch]:
        return config, pa.record_batch([columns[name] for name in schemas[config].names], schema=schemas[config])

    solved = chosen.facts["ending"] == SOLVED
    for rows, completions, columns in render(puzzle, chosen.problems, chosen.events, solved, formats):
        given, facts = Ragged.of_texts(chosen.sources[rows]) if chosen.sources else None, chosen.facts[rows]
        columns["source"] = (given or Ragged.repeated("generated", len(facts))).strings()
        columns |= {"sample": numbers(facts["sample"]), "solved": numbers(solved[rows])}
        for name, words, field in (("search", STRATEGIES, "strategy"), ("ending", _ENDING_NAMES, "ending")):
            if name in names:
                columns[name] = Ragged.of_texts(words).take(facts[field]).strings()
        if labeller:
            problems, events = (whole.between(rows.start, rows.stop) for whole in (chosen.problems, chosen.events))
            columns |= labeller.steps(problems, events, completions["explicit"])
            if "steps" in schemas:
                yield batch_of("steps", columns)
            if "frontier" in schemas:
                keys = {name: columns[name] for name in ("id", "sample")}
                for pairs in labeller.frontier(problems, events, keys, columns["prompt"]):
                    yield batch_of("frontier", pairs)
        for config in FORMATS:
            if config in schemas:
                yield batch_of(config, columns | {"completion": completions[config]})
