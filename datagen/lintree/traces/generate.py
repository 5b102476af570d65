"""`make_traces`: from settings to a dataset folder."""

import inspect
import logging
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count, takewhile
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from datagen.hub.address import input_name
from datagen.lintree.puzzles.files.attribution import Attribution
from datagen.lintree.puzzles.puzzle import Puzzle, Shape
from datagen.lintree.puzzles.registry import BUILT_IN, puzzle_named
from datagen.lintree.search.hash_table import KeySet
from datagen.lintree.search.run import SEARCHES_PER_BATCH, AnyScorer
from datagen.lintree.search.scorer_config import ScorerChoice, ScorerConfig, parse_scorer, refuse_unused_options
from datagen.lintree.search.settings import MAX_SOLVER_STATES, SOLVER_STATES, SearchOptions, SearchSettings
from datagen.lintree.traces.problem_sources import FileProblems, GeneratedProblems
from datagen.lintree.traces.selection import RowSelector, ShortageError, check_enough_exist, watch_yield
from datagen.lintree.traces.worker_tasks import PartRows, part_name, search_batch, write_part
from datagen.runtime.options import arguments_for, refuse_unused
from datagen.runtime.terminal import progress
from datagen.runtime.workers import Workers, start_workers
from datagen_cards.card import write_card
from datagen_formats.errors import UsageError
from datagen_formats.lintree.schema import SPLITS, trace_schemas
from datagen_formats.manifest import Part, Recipe
from datagen_formats.reader import Dataset
from datagen_formats.shards import Layout
from datagen_formats.tables import read_rows
from datagen_formats.writer import DatasetWriter

log = logging.getLogger("datagen")

PAPER_SIZES = {"train": 20_000, "rl": 20_000, "test": 1_000}
MAX_ROWS = 500_000_000
# About 60 MB of text, or with labels a few seconds of solving.
_PART_EXPANSIONS, _LABELLED_PART_EXPANSIONS = 1_000_000, 100_000


def make_traces(
    domain: str | None = None,
    *,
    train: int | None = None,
    rl: int | None = None,
    test: int | None = None,
    seed: int = 0,
    blocks: int | str | None = None,
    size: int | None = None,
    boxes: int | None = None,
    sources: Sequence[str | Path | Dataset] | str | Path | Dataset = (),
    split: str | None = None,
    search: str = "best-first",
    scorer: ScorerChoice = "rule",
    labels: bool = False,
    solver_states: int = SOLVER_STATES,
    out: str | Path | None = None,
    overwrite: bool = False,
    license: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
    **options: Any,
) -> Dataset:
    """Search generated problems, or those in `sources`, and write each trace in both formats.

    `options` are the command's other flags: those of the search, such as `max_expansions`, and of a scorer's server.
    """
    settings = SearchSettings(strategy=search, seed=seed, **vars(SearchOptions.pop(options)))
    choice = parse_scorer(scorer, options)
    refuse_unused_options(settings, [search], [choice], options)
    if not labels and solver_states != SOLVER_STATES:
        refuse_unused("without --labels", {"solver_states": solver_states})
    if sources and not boxes and choice.kind != "random":
        refuse_unused("with --from, unless --boxes or --scorer random draws by it", {"seed": seed or None})
    counts = {"train": train, "rl": rl, "test": test}
    sizes = {name: value for name, value in (("blocks", blocks), ("size", size), ("boxes", boxes)) if value is not None}
    sources = [sources] if isinstance(sources, str | Path | Dataset) else sources
    domain = puzzle_named(domain).name if domain else None
    problem_source = (
        _given(sources, domain, counts, sizes, split, seed)
        if sources
        else _generated(domain, counts, sizes, split, seed)
    )
    if not 1 <= solver_states <= MAX_SOLVER_STATES:
        raise UsageError(f"--solver-states {solver_states} is out of range; use 1 to {MAX_SOLVER_STATES:,}")
    if ray and problem_source.domain not in BUILT_IN:
        raise UsageError(f"a cluster's workers do not know the puzzle {problem_source.domain}; leave out `ray`")

    asked = (
        {**sizes, **({"split": split} if split else {})}
        if isinstance(problem_source, FileProblems)
        else {**problem_source.wanted, **problem_source.shape.options}
    )
    asked |= {"labels": labels, "solver_states": solver_states} if labels else {}
    layout = Layout(Path(out or _default_folder(problem_source, search)).expanduser(), trace_schemas(labels))
    recipe = _recipe(problem_source, asked, settings, choice, license)
    recipe = choice.recipe_in(layout.folder, recipe)
    reads = problem_source.paths if isinstance(problem_source, FileProblems) else []
    with (
        DatasetWriter(layout, recipe, overwrite=overwrite, reads=reads) as writer,
        choice.start(layout.folder) as ready_scorer,
        start_workers(workers, ray=ray) as pool,
        progress(f"{problem_source.domain} traces", sum(problem_source.wanted.values())) as advance,
    ):
        if choice.function and writer.parts:
            log.warning("keeping the rows in %s; if what the scorer reads has changed, overwrite them", layout.folder)
        chosen = _choose_rows(problem_source, settings, ready_scorer, labels, writer, pool)
        write = partial(write_part, problem_source.domain, layout, solver_states if labels else None)
        done = attrgetter("counts.read" if sources else "counts.kept")
        advance(sum(map(done, writer.parts.values())))
        try:
            for part in pool.map(write, chosen):
                writer.commit(part)
                advance(done(part))
        except ShortageError:
            writer.give_up()
            raise
        return writer.finish(write_card)


def _generated(
    domain: str | None, counts: dict[str, int | None], sizes: dict[str, Any], split: str | None, seed: int
) -> GeneratedProblems:
    if domain is None:
        raise UsageError(f"say what to make: --domain {'|'.join(BUILT_IN)}, or --from FILE")
    if split:
        raise UsageError("--split is for problems that come --from files; use --train, --rl and --test")
    wanted = {name: PAPER_SIZES[name] if rows is None else rows for name, rows in counts.items()}
    for name, rows in wanted.items():
        if not 0 <= rows <= MAX_ROWS:
            raise UsageError(f"--{name} {rows} is out of range; use 0 to {MAX_ROWS:,}")
    if not any(wanted.values()):
        raise UsageError("--train, --rl and --test are all 0; ask for at least one row")
    shape = _shape(puzzle_named(domain), sizes)
    check_enough_exist(shape, wanted)
    return GeneratedProblems(domain, shape, seed, wanted)


def _shape(puzzle: Puzzle, sizes: dict[str, Any]) -> Shape:
    known = [name for name in inspect.signature(puzzle.shape).parameters if name in ("blocks", "size", "boxes")]
    if unknown := sorted(sizes.keys() - known):
        instead = f"use --{' and --'.join(known)}" if known else "leave it out"
        raise UsageError(f"--{unknown[0]} is not an option of {puzzle.name}; {instead}")
    return puzzle.shape(**sizes)


def _given(
    sources: Sequence[str | Path | Dataset],
    domain: str | None,
    counts: dict[str, int | None],
    sizes: dict[str, Any],
    split: str | None,
    seed: int,
) -> FileProblems:
    for name, value in (counts | sizes).items():
        if value is not None and name != "boxes":
            raise UsageError(f"--{name} is for generated problems, and --from takes all that it finds; leave it out")
    if split not in (None, *SPLITS):
        raise UsageError(f"there is no split {split!r}; use {', '.join(SPLITS)}")
    if sizes.get("boxes", 1) < 1:
        raise UsageError(f"--boxes {sizes['boxes']} leaves nothing to push; use 1 or more")
    given = FileProblems(sources, domain, split, sizes.get("boxes"), seed)
    if sizes and given.domain != "sokoban":
        raise UsageError(f"--boxes is not an option of {given.domain}; leave it out")
    return given


def _default_folder(problem_source: GeneratedProblems | FileProblems, search: str) -> Path:
    source = (
        problem_source.paths[0].resolve().stem.removeprefix(problem_source.domain).strip("-")
        if isinstance(problem_source, FileProblems)
        else ""
    )
    name = "-".join(filter(None, (problem_source.domain, source, "" if search == "best-first" else search)))
    return Path(
        "data",
        f"{name}-again" if isinstance(problem_source, FileProblems) and name == problem_source.paths[0].name else name,
    )


def _recipe(
    problem_source: GeneratedProblems | FileProblems,
    asked: dict[str, Any],
    settings: SearchSettings,
    scorer: ScorerConfig,
    license: str | None,
) -> Recipe:
    unusual = {name: value for name, value in settings.changed().items() if name != "strategy"}
    search = {"search": settings.strategy, "max_expansions": settings.max_expansions, "seed": settings.seed}
    stated = {"domain": problem_source.domain, **asked, **search, **unusual, **scorer.settings}
    given = problem_source if isinstance(problem_source, FileProblems) else None
    attribution = given.attribution if given else Attribution("cc0-1.0", ())
    names = [*map(input_name, given.paths)] if given else None
    return Recipe(
        kind="traces",
        command=("traces", *arguments_for({**stated, "from": names, "license": license})),
        settings=stated,
        seed=settings.seed,
        inputs=((given.input,) if given else ()) + scorer.inputs,
        license=license or attribution.license,
        credits=attribution.credits,
    )


def _choose_rows(
    problem_source: GeneratedProblems | FileProblems,
    settings: SearchSettings,
    scorer: AnyScorer,
    labels: bool,
    writer: DatasetWriter,
    pool: Workers,
) -> Iterator[PartRows]:
    """The parts that the folder still lacks."""
    written = writer.parts
    if writer.is_complete:
        return
    seen = KeySet(sum(problem_source.wanted.values()))
    search = partial(search_batch, problem_source.domain, settings, scorer)
    part_expansions = _LABELLED_PART_EXPANSIONS if labels else _PART_EXPANSIONS
    for split, wanted in problem_source.wanted.items():
        earlier = [written[name] for name in takewhile(written.__contains__, map(partial(part_name, split), count()))]
        for part in earlier:
            _remember(seen, writer, part)
        selector = RowSelector(problem_source.domain, split, wanted, seen, earlier, part_expansions)
        if selector.counts.kept == wanted:
            continue
        if callable(scorer):
            # It may cost money and need not be thread-safe, so it gets no work ahead of need.
            searched = map(search, problem_source.batches(split, selector.cursor, min(wanted, SEARCHES_PER_BATCH)))
        else:
            batch_rows = max(64, min(wanted // 8, 2 * part_expansions // settings.max_expansions, 4096))
            searched = pool.map(search, problem_source.batches(split, selector.cursor, batch_rows))  # type: ignore[assignment]
        watched = (
            watch_yield(searched, selector, split, callable(scorer))
            if isinstance(problem_source, GeneratedProblems)
            else searched
        )
        yield from (chosen for chosen in selector.parts(watched) if part_name(split, chosen.number) not in written)


def _remember(seen: KeySet, writer: DatasetWriter, part: Part) -> None:
    for shard in part.shards:
        if shard.config == "explicit":
            keys = np.array([int(row["id"][-16:], 16) for row in read_rows(writer.file(shard), ["id"])], np.uint64)
            seen.add(keys, np.ones(len(keys), np.bool_), len(keys))
