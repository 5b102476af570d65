"""`make_traces`, which searches problems and writes their traces as a dataset folder."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import count, takewhile
from operator import attrgetter
from pathlib import Path
from typing import Any

from datagen.hub.locate import input_name
from datagen.lintree.puzzles.options import given_options
from datagen.lintree.puzzles.registry import OwnPuzzle, code_of, puzzle_named
from datagen.lintree.puzzles.workers import start_puzzle_workers
from datagen.lintree.search.hash_table import KeySet
from datagen.lintree.search.run import SEARCHES_PER_BATCH, AnyScorer
from datagen.lintree.search.scorer_config import ScorerChoice, ScorerConfig
from datagen.lintree.search.settings import SOLVER_STATES, SearchOptions
from datagen.lintree.traces.grown_problems import GrownProblems
from datagen.lintree.traces.options import RowOptions, label_budget
from datagen.lintree.traces.parts import PartRows, part_name, write_part
from datagen.lintree.traces.problem_sources import FileProblems, GeneratedProblems
from datagen.lintree.traces.searcher import TraceSearcher
from datagen.lintree.traces.selection import RowSelector, ShortageError
from datagen.llm.options import ServerOptions
from datagen.runtime.options import arguments_for, refuse_unused
from datagen.runtime.terminal import progress
from datagen.runtime.workers import Workers
from datagen_cards.card import write_card
from datagen_formats.lintree.schema import BACKTRACKS, trace_schemas
from datagen_formats.manifest import MANIFEST, Manifest, Recipe
from datagen_formats.reader import Dataset
from datagen_formats.shards import Layout
from datagen_formats.tables import read_rows
from datagen_formats.writer import DatasetWriter

log = logging.getLogger("datagen")

ProblemSource = GeneratedProblems | FileProblems | GrownProblems

# A part is closed after this many expansions: about 60 MB of text or, with labels, a few seconds of solving.
_PART_EXPANSIONS, _LABELLED_PART_EXPANSIONS = 1_000_000, 100_000


def make_traces(
    domain: str | OwnPuzzle | None = None,
    *,
    train: int | None = None,
    rl: int | None = None,
    test: int | None = None,
    seed: int = 0,
    blocks: int | str | None = None,
    size: int | str | None = None,
    boxes: int | str | None = None,
    numbers: int | str | None = None,
    options: Mapping[str, Any] | None = None,
    sources: Sequence[str | Path | Dataset] | str | Path | Dataset = (),
    split: str | None = None,
    search: str | Sequence[str] = "best-first",
    scorer: ScorerChoice = "rule",
    labels: bool = False,
    solver_states: int = SOLVER_STATES,
    out: str | Path | None = None,
    overwrite: bool = False,
    license: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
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
        domain: The puzzle: `blocks`, `navigation`, `sokoban`, `countdown`, `strips`, or your own, as its name or as
            anything that `add_puzzle` takes but a whole file. Files in `sources` imply it.
        train, rl, test: The number of generated problems in each split; by default 20,000, 20,000 and 1,000.
        seed: The same settings and seed give the same rows.
        blocks: For Blocks World, the number of blocks or a range such as "4-10".
        size: For Navigation and Sokoban, the side of the grid or a range such as "6-10".
        boxes: For Sokoban, the number of boxes or a range. Levels from files are cut down to the number.
        numbers: For Countdown, how many numbers a problem has, or a range such as "3-6".
        options: Any other options of the puzzle's generator, by name.
        sources: Puzzle files, folders, tables or trace datasets whose problems are searched instead of generated ones.
            With `train`, `rl` or `test`, that many new problems grow from STRIPS ones.
        split: The split for the problems of `sources`; by default `train`, or a dataset's own splits.
        search: `best-first`, `breadth-first`, `depth-first`, `astar`, `beam` or `mcts`. Several take turns in samples.
        scorer: `rule`, `random`, `oracle`, `rate:MODEL`, `propose:MODEL`, `head:FOLDER`, or a function of `Step`s.
        labels: Add the `optimal_length` column, and the `steps` and `frontier` configs.
        solver_states: The most states that the solver may visit for one label. Past that, the label is null.
        out: The folder to write; by default, one under `data/`.
        overwrite: Replace the dataset that is already in the folder.
        license: The licence id for the card; by default that of the inputs, or `cc0-1.0`.
        workers, ray: The number of cores to use, or the address of a Ray cluster to run on.
        min_expansions, min_backtracks: Keep only the traces that have at least this many.
        plan_length: Keep only the traces whose plan has this many actions, or a number in a range such as "10-20".
        samples: Write up to this many different traces of each problem; by default, one for each strategy.
        search_temperature: Above 0, each expansion is drawn from the softmax of the frontier's ranking.
        keep_failed: Keep the searches that reach no goal, as rows that end in `NO_PLAN`.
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
    searcher, scorer_config = TraceSearcher.from_arguments(arguments)
    label_states = label_budget(labels, solver_states)
    grows = bool(sources) and (train, rl, test) != (None, None, None)
    if sources and not (grows or boxes or search_temperature or scorer_config.kind == "random"):
        draws = "--boxes, --search-temperature or --scorer random"
        refuse_unused(f"with --from, unless {draws} draws by it", {"seed": seed or None})
    counts = {"train": train, "rl": rl, "test": test}
    sizes = given_options(arguments)
    sources = [sources] if isinstance(sources, str | Path | Dataset) else sources
    domain = puzzle_named(domain).name if domain else None
    problem_source: ProblemSource = (
        (GrownProblems if grows else FileProblems)(sources, domain, counts, sizes, split, seed)
        if sources
        else GeneratedProblems(domain, counts, sizes, split, seed)
    )
    rows = sum(problem_source.wanted.values()) * searcher.samples

    label_options = {"labels": labels, "solver_states": solver_states} if labels else {}
    folder = Path(out or _default_folder(problem_source, searcher.strategies)).expanduser()
    recipe = scorer_config.recipe_in(folder, _recipe(problem_source, label_options, searcher, scorer_config, license))
    schemas = trace_schemas(labels, searcher.samples > 1, keep_failed, overwrite or _has_backtracks(folder, recipe))
    layout = Layout(folder, schemas, computed=("completion", "completions", "plan", "parents"))
    with (
        DatasetWriter(layout, recipe, overwrite=overwrite, reads=problem_source.paths) as writer,
        scorer_config.start(layout.folder) as started_scorer,
        start_puzzle_workers(problem_source.domain, workers, ray, rows) as pool,
        progress(f"{problem_source.domain} traces", rows) as advance,
    ):
        if scorer_config.function and writer.parts:
            log.warning("keeping the rows in %s; if what the scorer reads has changed, overwrite them", layout.folder)
        chosen = _choose_rows(problem_source, searcher, started_scorer, labels, writer, pool)
        write = partial(write_part, problem_source.domain, layout, label_states)
        done = attrgetter("counts.read" if sources and not grows else "counts.kept")
        advance(sum(map(done, writer.parts.values())))
        try:
            for part in pool.map(write, chosen):
                writer.commit(part)
                advance(done(part))
        except ShortageError:
            writer.give_up()
            raise
        return writer.finish(write_card)


def _default_folder(problem_source: ProblemSource, strategies: Sequence[str]) -> Path:
    """Return a folder under `data/` that is named after the puzzle, the first input and the strategy."""
    first = next(iter(problem_source.paths), None)
    origin = first.resolve().stem.removeprefix(problem_source.domain).strip("-") if first else ""
    search = "-".join(strategies)
    name = "-".join(filter(None, (problem_source.domain, origin, "" if search == "best-first" else search)))
    return Path("data", f"{name}-again" if first and name == first.name else name)


def _has_backtracks(folder: Path, recipe: Recipe) -> bool:
    """Tell whether to write the `backtracks` column. A run goes on without it in a folder that was begun without it."""
    earlier = Manifest.load(folder) if (folder / MANIFEST).is_file() else None
    if earlier is None or earlier.recipe.difference(recipe):
        return True
    return any(column.name == BACKTRACKS.name for column in earlier.configs["explicit"])


def _recipe(
    problem_source: ProblemSource,
    label_options: dict[str, Any],
    searcher: TraceSearcher,
    scorer: ScorerConfig,
    license: str | None,
) -> Recipe:
    """Describe the run for the manifest, with the command that makes the same dataset again."""
    code = code_of(problem_source.domain)
    stated: dict[str, Any] = {"plugin": code.name} if code else {}
    stated |= {"domain": problem_source.domain, **problem_source.options, **label_options}
    stated |= searcher.stated | scorer.settings
    attribution, names = problem_source.attribution, [*map(input_name, problem_source.paths)]
    return Recipe(
        kind="traces",
        command=("traces", *arguments_for({**stated, "from": names, "license": license})),
        settings=stated,
        seed=searcher.settings.seed,
        inputs=problem_source.inputs + scorer.inputs + ((code,) if code else ()),
        license=license or attribution.license,
        credits=attribution.credits,
    )


def _choose_rows(
    problem_source: ProblemSource,
    searcher: TraceSearcher,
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
    search = partial(searcher.search_batch, problem_source.domain, scorer)
    part_expansions = _LABELLED_PART_EXPANSIONS if labels else _PART_EXPANSIONS
    for split, wanted in problem_source.wanted.items():
        selector = RowSelector(problem_source.domain, split, wanted, searcher, seen)
        for name in takewhile(written.__contains__, map(partial(part_name, split), count())):
            files = (writer.file(shard) for shard in written[name].shards if shard.config == "explicit")
            selector.resume_after(written[name], (row["id"] for file in files for row in read_rows(file, ["id"])))
        if selector.is_full:
            continue
        if callable(scorer):
            # A Python scorer may cost money and need not be thread-safe, so each batch is searched only when needed.
            searched = map(search, problem_source.batches(split, selector.cursor, min(wanted, SEARCHES_PER_BATCH)))
        else:
            most = min(wanted // 8, 2 * part_expansions // searcher.settings.max_expansions, 4096)
            batch_rows = max(1, max(64, most) // searcher.samples)
            searched = pool.map(search, problem_source.batches(split, selector.cursor, batch_rows))  # type: ignore[assignment]
        is_finite = isinstance(problem_source, FileProblems)
        watched = searched if is_finite else selector.watch_yield(searched, callable(scorer))
        parts = selector.parts(watched, part_expansions)
        yield from (chosen for chosen in parts if part_name(split, chosen.number) not in written)
