"""`stream_traces`, which gives the rows of `make_traces` in memory, with no folder and no end."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from datagen.lintree.puzzles.options import given_options
from datagen.lintree.puzzles.registry import OwnPuzzle, puzzle_named
from datagen.lintree.puzzles.workers import start_puzzle_workers
from datagen.lintree.search.hash_table import KeySet
from datagen.lintree.search.run import SEARCHES_PER_BATCH
from datagen.lintree.search.scorer_config import ScorerChoice, ScorerConfig
from datagen.lintree.search.settings import SOLVER_STATES, SearchOptions
from datagen.lintree.traces.grown_problems import GrownProblems
from datagen.lintree.traces.options import RowOptions, label_budget
from datagen.lintree.traces.parts import record_batches
from datagen.lintree.traces.problem_sources import BatchLoader, GeneratedProblems
from datagen.lintree.traces.searcher import TraceSearcher
from datagen.lintree.traces.selection import ENDLESS, RowSelector
from datagen.runtime.options import at_least
from datagen_formats.errors import UsageError
from datagen_formats.lintree.schema import SPLITS, trace_schemas
from datagen_formats.schemas import REJECTED

if TYPE_CHECKING:
    import datasets

# The most expansions that one batch of candidates may take, and the most candidates in it.
_BATCH_EXPANSIONS, _MOST_CANDIDATES = 3_000_000, 8192
# Rows that are made in small groups are gone again before the garbage collector has to look at them.
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class TraceStream:
    """An iterator over rows, each a dict. `batches` and `to_iterable_dataset` give the same rows from the first on."""

    schema: pa.Schema
    _config: str
    _split: str
    _limit: int | None
    _source: GeneratedProblems | GrownProblems
    _searcher: TraceSearcher
    _scorer: ScorerConfig
    _solver_states: int | None
    _workers: int

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._rows

    def __next__(self) -> dict[str, Any]:
        return next(self._rows)

    @cached_property
    def _rows(self) -> Iterator[dict[str, Any]]:
        return _rows_of(self)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Yield the rows as Arrow batches of a few megabytes, which is the quickest way to read them."""
        domain, searcher, wanted = self._source.domain, self._searcher, self._limit or ENDLESS
        selector = RowSelector(domain, self._split, wanted, searcher, KeySet(0))
        with self._scorer.start() as scorer, start_puzzle_workers(domain, self._workers, None, wanted) as pool:
            fitting = _BATCH_EXPANSIONS // (searcher.settings.max_expansions * searcher.samples)
            most = SEARCHES_PER_BATCH if callable(scorer) or self._solver_states else _MOST_CANDIDATES
            loaders = self._loaders(max(1, min(fitting, most, wanted)))
            # A scorer in Python need not be thread-safe, and one worker has no use for a thread.
            in_order: Any = map if callable(scorer) or self._workers == 1 else pool.map
            searched = in_order(partial(searcher.search_batch, domain, scorer), loaders)
            chosen = selector.parts(selector.watch_yield(searched, callable(scorer)), part_expansions=1)
            render = partial(record_batches, domain, {self._config: self.schema}, self._solver_states)
            for batches in in_order(lambda rows: list(render(rows)), chosen):
                yield from (batch for _, batch in batches)

    def _loaders(self, most: int) -> Iterator[BatchLoader]:
        """Yield batches of candidates that double in size, so that even a slow puzzle gives its first row soon."""
        start, size = 0, min(most, SEARCHES_PER_BATCH)
        while True:
            yield next(self._source.batches(self._split, start, size))
            start, size = start + size, min(2 * size, most)

    def to_iterable_dataset(self) -> "datasets.IterableDataset":
        """Return the rows as a `datasets.IterableDataset`, which TRL's trainers take."""
        import datasets

        features = datasets.Features.from_arrow_schema(self.schema)
        # `datasets` pickles the stream, so it gets a copy that has not begun to give rows.
        return datasets.IterableDataset.from_generator(partial(_rows_of, replace(self)), features)


def _rows_of(stream: TraceStream) -> Iterator[dict[str, Any]]:
    """Turn the batches into dicts. Column by column, this takes a third of the time of Arrow's own `to_pylist`."""
    names = repeat(stream.schema.names)
    for batch in stream.batches():
        for first in range(0, len(batch), _ROWS_AT_ONCE):
            columns = (column.to_pylist() for column in batch.slice(first, _ROWS_AT_ONCE).columns)
            yield from map(dict, map(zip, names, zip(*columns, strict=True)))


def stream_traces(
    domain: str | OwnPuzzle,
    *,
    split: str = "train",
    config: str = "explicit",
    limit: int | None = None,
    seed: int = 0,
    blocks: int | str | None = None,
    size: int | str | None = None,
    boxes: int | str | None = None,
    numbers: int | str | None = None,
    options: Mapping[str, Any] | None = None,
    sources: Sequence[str | Path] | str | Path = (),
    search: str | Sequence[str] = "best-first",
    scorer: ScorerChoice = "rule",
    labels: bool = False,
    solver_states: int = SOLVER_STATES,
    workers: int = 1,
    min_expansions: int = RowOptions.min_expansions,
    min_backtracks: int = RowOptions.min_backtracks,
    plan_length: int | str | None = RowOptions.plan_length,
    samples: int | None = RowOptions.samples,
    search_temperature: float = RowOptions.search_temperature,
    keep_failed: bool = RowOptions.keep_failed,
    max_expansions: int = SearchOptions.max_expansions,
    max_depth: int | None = SearchOptions.max_depth,
    beam_width: int = SearchOptions.beam_width,
    policy_weight: float = SearchOptions.policy_weight,
    cost_weight: float = SearchOptions.cost_weight,
    exploration: float = SearchOptions.exploration,
) -> TraceStream:
    """Generate traces in memory, in the order in which `make_traces` writes them with the same settings.

    No problem comes twice, so the stream remembers up to 48 bytes for each. If the problems run out, it raises
    `DatagenError`. The keywords that are not described here are those of `make_traces`.

    Args:
        domain: The puzzle.
        split: `train`, `rl` or `test`. No seed's stream of one split holds a problem of another split.
        config: `explicit` or `implicit`; with `labels`, also `steps` or `frontier`.
        limit: Stop after this many problems. By default the stream has no end.
        sources: For `strips`, the PDDL files or folders from whose problems the new ones grow.
        scorer: Any scorer but a served model, whose replies need a folder to be kept in.
        workers: The number of cores that work ahead of the reader. The rows do not depend on it.

    Example:
        for row in datagen.stream_traces("navigation", seed=1, limit=3):
            print(row["prompt"] + row["completion"])
    """
    arguments = dict(locals())
    searcher, scorer_config = TraceSearcher.from_arguments(arguments)
    at_least(1, limit=limit, workers=workers)
    if scorer_config.server:
        raise UsageError(f"a stream cannot keep the replies of {scorer_config.name}; use make_traces, which does")
    if split not in SPLITS:
        raise UsageError(f"there is no split {split!r}; use {', '.join(SPLITS)}")
    schemas = trace_schemas(labels, searcher.samples > 1, keep_failed)
    if config not in (configs := [name for name in schemas if name != REJECTED]):
        raise UsageError(f"there is no config {config!r} here; use {', '.join(configs)}" + ", or labels" * (not labels))
    counts: dict[str, int | None] = dict.fromkeys(SPLITS, 0)
    request = puzzle_named(domain).name, counts | {split: limit or 1}, given_options(arguments), None, seed
    sources = [sources] if isinstance(sources, str | Path) else sources
    source = GrownProblems(sources, *request) if sources else GeneratedProblems(*request)
    budget = label_budget(labels, solver_states)
    return TraceStream(schemas[config], config, split, limit, source, searcher, scorer_config, budget, workers)
