"""`make_traces`, which searches problems and writes their traces as a dataset folder."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import count, takewhile
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from datagen.hub.locate import input_name
from datagen.lintree.puzzles.registry import BUILT_IN, puzzle_named
from datagen.lintree.search.hash_table import KeySet
from datagen.lintree.search.run import SEARCHES_PER_BATCH, AnyScorer
from datagen.lintree.search.scorer_config import ScorerChoice, ScorerConfig, parse_scorer, refuse_unused_options
from datagen.lintree.search.settings import MAX_SOLVER_STATES, SOLVER_STATES, SearchOptions, SearchSettings
from datagen.lintree.traces.problem_sources import FileProblems, GeneratedProblems, ProblemSource
from datagen.lintree.traces.selection import RowSelector, ShortageError, watch_yield
from datagen.lintree.traces.worker_tasks import PartRows, part_name, search_batch, write_part
from datagen.llm.options import ServerOptions
from datagen.runtime.options import arguments_for, refuse_unused
from datagen.runtime.terminal import progress
from datagen.runtime.workers import Workers, start_workers
from datagen_cards.card import write_card
from datagen_formats.errors import UsageError
from datagen_formats.lintree.schema import trace_schemas
from datagen_formats.manifest import Part, Recipe
from datagen_formats.reader import Dataset
from datagen_formats.shards import Layout
from datagen_formats.tables import read_rows
from datagen_formats.writer import DatasetWriter

log = logging.getLogger("datagen")

# A part is closed after this many expansions: about 60 MB of text or, with labels, a few seconds of solving.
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
    max_expansions: int = SearchOptions.max_expansions,
    max_depth: int | None = SearchOptions.max_depth,
    beam_width: int = SearchOptions.beam_width,
    policy_weight: float = SearchOptions.policy_weight,
    cost_weight: float = SearchOptions.cost_weight,
    exploration: float = SearchOptions.exploration,
    max_scorer_calls: int | None = SearchOptions.max_scorer_calls,
    max_scorer_tokens: int | None = SearchOptions.max_scorer_tokens,
    max_scorer_seconds: float | None = SearchOptions.max_scorer_seconds,
    base_url: str | Sequence[str] = ServerOptions.base_url,
    vllm_args: str | None = ServerOptions.vllm_args,
    concurrency: int = ServerOptions.concurrency,
    temperature: float | None = ServerOptions.temperature,
    top_p: float | None = ServerOptions.top_p,
    max_tokens: int = ServerOptions.max_tokens,
    extra_body: str | Mapping[str, Any] | None = ServerOptions.extra_body,
    timeout_s: float = ServerOptions.timeout_s,
    retries: int = ServerOptions.retries,
    fresh: bool = ServerOptions.fresh,
) -> Dataset:
    """Search generated problems, or those in `sources`, and write each trace in both formats.

    Calling it again with the same settings finishes an interrupted run.

    Args:
        domain: The puzzle: `blocks`, `navigation`, `sokoban` or one from `add_puzzle`. Files in `sources` imply it.
        train, rl, test: The number of generated rows in each split; by default 20,000, 20,000 and 1,000.
        seed: The same settings and seed give the same rows.
        blocks: For Blocks World, the number of blocks or a range such as "4-10".
        size: For Navigation and Sokoban, the side of the grid.
        boxes: For Sokoban, the number of boxes. Levels from files are cut down to it.
        sources: Puzzle files, folders, tables or trace datasets whose problems are searched instead of generated ones.
        split: The split for the problems of `sources`; by default `train`, or a dataset's own splits.
        search: `best-first`, `breadth-first`, `depth-first`, `astar`, `beam` or `mcts`.
        scorer: `rule`, `random`, `oracle`, `rate:MODEL`, `propose:MODEL`, `head:FOLDER`, or a function of `Step`s.
        labels: Add the `optimal_length` column, and the `steps` and `frontier` configs.
        solver_states: The most states that the solver may visit for one label. Past that, the label is null.
        out: The folder to write; by default, one under `data/`.
        overwrite: Replace the dataset that is already in the folder.
        license: The licence id for the card; by default that of the inputs, or `cc0-1.0`.
        workers, ray: The number of cores to use, or the address of a Ray cluster to run on.
        max_expansions, max_depth: Give up on a problem after this many expansions; expand no node deeper than this.
        beam_width, policy_weight, cost_weight: For a beam: its width, and the weights of log-probability and cost.
        exploration: For MCTS: the constant c of PUCT.
        max_scorer_calls, max_scorer_tokens, max_scorer_seconds: What a scorer may spend on one problem.
        base_url, vllm_args, concurrency, timeout_s, retries: Where a scorer's model is served, and how it is reached.
        temperature, top_p, max_tokens, extra_body: How that model's replies are sampled.
        fresh: Ask that model again instead of using its cached replies.

    Example:
        dataset = datagen.make_traces("blocks", blocks="4-6", train=1000, rl=0, test=100)
        print(next(dataset.rows("explicit", "train"))["completion"])
    """
    arguments = dict(locals())
    settings, server = SearchSettings.from_arguments(arguments, search), ServerOptions.take(arguments)
    scorer_config = parse_scorer(scorer, server)
    refuse_unused_options(settings, [search], [scorer_config], server)
    if not labels and solver_states != SOLVER_STATES:
        refuse_unused("without --labels", {"solver_states": solver_states})
    if sources and not boxes and scorer_config.kind != "random":
        refuse_unused("with --from, unless --boxes or --scorer random draws by it", {"seed": seed or None})
    counts = {"train": train, "rl": rl, "test": test}
    sizes = {name: value for name, value in (("blocks", blocks), ("size", size), ("boxes", boxes)) if value is not None}
    sources = [sources] if isinstance(sources, str | Path | Dataset) else sources
    domain = puzzle_named(domain).name if domain else None
    problem_source: ProblemSource = (
        FileProblems(sources, domain, counts, sizes, split, seed)
        if sources
        else GeneratedProblems(domain, counts, sizes, split, seed)
    )
    if not 1 <= solver_states <= MAX_SOLVER_STATES:
        raise UsageError(f"--solver-states {solver_states} is out of range; use 1 to {MAX_SOLVER_STATES:,}")
    if ray and problem_source.domain not in BUILT_IN:
        raise UsageError(f"a cluster's workers do not know the puzzle {problem_source.domain}; leave out `ray`")

    label_options = {"labels": labels, "solver_states": solver_states} if labels else {}
    layout = Layout(
        Path(out or _default_folder(problem_source, search)).expanduser(),
        trace_schemas(labels),
        computed=("completion", "completions", "plan", "parents"),
    )
    recipe = _recipe(problem_source, label_options, settings, scorer_config, license)
    recipe = scorer_config.recipe_in(layout.folder, recipe)
    with (
        DatasetWriter(layout, recipe, overwrite=overwrite, reads=problem_source.paths) as writer,
        scorer_config.start(layout.folder) as started_scorer,
        start_workers(workers, ray=ray) as pool,
        progress(f"{problem_source.domain} traces", sum(problem_source.wanted.values())) as advance,
    ):
        if scorer_config.function and writer.parts:
            log.warning("keeping the rows in %s; if what the scorer reads has changed, overwrite them", layout.folder)
        chosen = _choose_rows(problem_source, settings, started_scorer, labels, writer, pool)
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


def _default_folder(problem_source: ProblemSource, search: str) -> Path:
    """Return a folder under `data/` that is named after the puzzle, the first input and the strategy."""
    first = next(iter(problem_source.paths), None)
    origin = first.resolve().stem.removeprefix(problem_source.domain).strip("-") if first else ""
    name = "-".join(filter(None, (problem_source.domain, origin, "" if search == "best-first" else search)))
    return Path("data", f"{name}-again" if first and name == first.name else name)


def _recipe(
    problem_source: ProblemSource,
    label_options: dict[str, Any],
    settings: SearchSettings,
    scorer: ScorerConfig,
    license: str | None,
) -> Recipe:
    """Describe the run for the manifest, with the command that makes the same dataset again."""
    changed = {name: value for name, value in settings.changed().items() if name != "strategy"}
    search = {"search": settings.strategy, "max_expansions": settings.max_expansions, "seed": settings.seed}
    stated = {"domain": problem_source.domain, **problem_source.options, **label_options}
    stated |= search | changed | scorer.settings
    attribution, names = problem_source.attribution, [*map(input_name, problem_source.paths)]
    return Recipe(
        kind="traces",
        command=("traces", *arguments_for({**stated, "from": names, "license": license})),
        settings=stated,
        seed=settings.seed,
        inputs=problem_source.inputs + scorer.inputs,
        license=license or attribution.license,
        credits=attribution.credits,
    )


def _choose_rows(
    problem_source: ProblemSource,
    settings: SearchSettings,
    scorer: AnyScorer,
    labels: bool,
    writer: DatasetWriter,
    pool: Workers,
) -> Iterator[PartRows]:
    """Search the candidates of each split, and yield the rows of each part that the folder still lacks."""
    written = writer.parts
    if writer.is_complete:
        return
    seen = KeySet(sum(problem_source.wanted.values()))
    search = partial(search_batch, problem_source.domain, settings, scorer)
    part_expansions = _LABELLED_PART_EXPANSIONS if labels else _PART_EXPANSIONS
    for split, wanted in problem_source.wanted.items():
        earlier = [written[name] for name in takewhile(written.__contains__, map(partial(part_name, split), count()))]
        for part in earlier:
            _remember_problems(seen, writer, part)
        selector = RowSelector(problem_source.domain, split, wanted, seen, earlier, part_expansions)
        if selector.counts.kept == wanted:
            continue
        if callable(scorer):
            # A Python scorer may cost money and need not be thread-safe, so each batch is searched only when needed.
            searched = map(search, problem_source.batches(split, selector.cursor, min(wanted, SEARCHES_PER_BATCH)))
        else:
            batch_rows = max(64, min(wanted // 8, 2 * part_expansions // settings.max_expansions, 4096))
            searched = pool.map(search, problem_source.batches(split, selector.cursor, batch_rows))  # type: ignore[assignment]
        watched = searched if problem_source.paths else watch_yield(searched, selector, callable(scorer))
        yield from (chosen for chosen in selector.parts(watched) if part_name(split, chosen.number) not in written)


def _remember_problems(seen: KeySet, writer: DatasetWriter, part: Part) -> None:
    """Add the problems of a part that an earlier run wrote to `seen`. A row's id ends in its problem's hash."""
    for shard in part.shards:
        if shard.config == "explicit":
            keys = np.array([int(row["id"][-16:], 16) for row in read_rows(writer.file(shard), ["id"])], np.uint64)
            seen.add(keys, np.ones(len(keys), np.bool_), len(keys))
