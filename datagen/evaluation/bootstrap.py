"""`bootstrap_traces`, which keeps a model's own shortest sound traces as a dataset to train on.

This is the bootstrapping of Searchformer, and one round of expert iteration. It lies here, and not beside
`make_traces`, because it runs a model in the ways that `datagen eval` does.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from datagen.evaluation.options import EvalOptions
from datagen.evaluation.solvers import TraceEvaluation, format_for, metadata_of
from datagen.hub.locate import open_dataset
from datagen.lintree.puzzles.problem import Problem
from datagen.lintree.puzzles.registry import code_of, require_puzzle_of
from datagen.lintree.search.loop import SOLVED
from datagen.lintree.search.settings import SOLVER_STATES, SearchOptions
from datagen.lintree.search.tree import EVENT
from datagen.lintree.traces.options import MAX_SAMPLES, label_budget
from datagen.lintree.traces.parts import ROW_FACTS, PartRows, part_name, write_part
from datagen.lintree.traces.steps import WrittenStep, steps_of
from datagen.lintree.traces.verdicts import Verdict, verify_many
from datagen.llm.cache import with_generation
from datagen.llm.identity import identity_of, public_name
from datagen.llm.model_metadata import TINY, model_name
from datagen.llm.options import ServerOptions
from datagen.runtime.options import arguments_for, at_least
from datagen.runtime.terminal import log, progress
from datagen.train.rows import SplitRows
from datagen_cards.card import write_card
from datagen_cards.provenance import commands_into, made_after
from datagen_formats.chunking import chunks
from datagen_formats.errors import UsageError
from datagen_formats.lintree.schema import trace_schemas
from datagen_formats.manifest import Counts, Recipe
from datagen_formats.ragged import Ragged, offsets_of
from datagen_formats.reader import Dataset
from datagen_formats.shards import Layout
from datagen_formats.writer import DatasetWriter

_PART_PROBLEMS = 512
_NO_SOUND_SAMPLE = "no_sound_sample"


def bootstrap_traces(
    source: str | Path | Dataset,
    *,
    model: str | Path,
    samples: int = 8,
    split: str = "train",
    limit: int | None = None,
    seed: int = EvalOptions.seed,
    max_expansions: int = SearchOptions.max_expansions,
    constrain: bool = EvalOptions.constrain,
    brief: bool | None = EvalOptions.brief,
    labels: bool = False,
    solver_states: int = SOLVER_STATES,
    out: str | Path | None = None,
    overwrite: bool = False,
    license: str | None = None,
    base_url: str | Sequence[str] = ServerOptions.base_url,
    vllm_args: str | None = ServerOptions.vllm_args,
    concurrency: int = ServerOptions.concurrency,
    temperature: float | None = ServerOptions.temperature,
    top_p: float | None = ServerOptions.top_p,
    max_tokens: int | None = EvalOptions.max_tokens,
    extra_body: str | Mapping[str, Any] | None = ServerOptions.extra_body,
    timeout_s: float = ServerOptions.timeout_s,
    retries: int = ServerOptions.retries,
    fresh: bool = ServerOptions.fresh,
) -> Dataset:
    """Sample a model on a dataset's problems, and keep its shortest sound trace of each, in both formats.

    This is `datagen traces --from DIR --model FOLDER`, and the keywords that are not described here are its flags.
    Calling it again with the same settings finishes an interrupted run.

    Args:
        source: A folder or Hub id of traces of one puzzle.
        model: A folder, a Hub id, or a server's name for its model.
        samples: The attempts at each problem. Several are sampled, by default at a temperature of 1.
        split: The split whose problems are taken, and in which the rows are written.
        limit: Take only the first problems, this many.
        max_expansions: A longer trace is not kept.
        out: The folder to write; by default, one under `data/`.

    Example:
        own = datagen.bootstrap_traces("data/navigation", model="data/models/sft", samples=8)
        datagen.train_model(own, model="data/models/sft")
    """
    arguments = dict(locals())
    at_least(1, limit=limit)
    label_states = label_budget(labels, solver_states)
    evaluation = _evaluation(open_dataset(source), model_name(model), arguments)
    problems, data = evaluation.source, evaluation.source.dataset
    domain = _domain_of(problems)
    folder = Path(out or Path("data", f"{data.path.resolve().name}-bootstrapped")).expanduser()
    layout = Layout(folder, trace_schemas(labels), computed=("completion", "completions", "plan", "parents"))
    recipe = _recipe(evaluation, domain, label_states, license)
    recipe = with_generation(recipe, folder, evaluation.server, evaluation.model if evaluation.is_served else None)

    with DatasetWriter(layout, recipe, overwrite=overwrite, reads=[data.path]) as writer:
        if writer.is_complete:
            return writer.finish(write_card)
        with evaluation.start(folder) as solve, progress("sampling", len(problems) * samples) as advance:
            for number, rows in enumerate(chunks(problems.rows("prompt", "source"), _PART_PROBLEMS)):
                if part_name(split, number) in writer.parts:
                    advance(len(rows) * samples)
                    continue
                prompts = [row["prompt"] for row in rows]
                texts = [solve(prompts, number, run, advance) for run in range(samples)]
                judged = [list(zip(run, verify_many(prompts, run, max_expansions), strict=True)) for run in texts]
                part = _part_of(split, number, rows, list(zip(*judged, strict=True)))
                writer.commit(write_part(domain, layout, label_states, part))
        earlier = made_after(commands_into(data.manifest, problems.as_input.name), "traces")
        return writer.finish(write_card, earlier | _compared_with_source(writer, problems))


def _evaluation(data: Dataset, name: str, arguments: Mapping[str, Any]) -> TraceEvaluation:
    """Check the call, and return the model with the problems that it is to attempt."""
    if data.kind != "traces":
        raise UsageError(f"{data.path} holds {data.kind}; give a folder that `datagen traces` made")
    require_puzzle_of(data)
    if arguments["split"] == "test":
        raise UsageError("a test split of only the problems that a model solves would flatter it; use train or rl")
    if not 1 <= arguments["samples"] <= MAX_SAMPLES:
        raise UsageError(f"--samples {arguments['samples']} is out of range; use 1 to {MAX_SAMPLES:,}")
    server = ServerOptions.take({**arguments, "max_tokens": ServerOptions.max_tokens})
    metadata = metadata_of(name, server)
    if name == TINY and not server.base_url:
        raise UsageError("new weights solve nothing; train the tiny model first, and give its folder as --model")
    if not metadata.writes_text:
        raise UsageError(f"{name} writes no text; to search with it, use --scorer head:{name} in place of --model")
    problems = SplitRows(data, format_for(data, metadata), arguments["split"], arguments["limit"], one_per_problem=True)
    return TraceEvaluation(problems, name, metadata, EvalOptions.take(arguments), server, arguments["samples"])


def _domain_of(problems: SplitRows) -> str:
    domain, *others = sorted(set(problems.texts("domain")))
    if others:
        raise UsageError(f"{problems.dataset.path} mixes {domain} and {others[0]}; bootstrap each alone, then mix them")
    return domain


def _recipe(evaluation: TraceEvaluation, domain: str, label_states: int | None, license: str | None) -> Recipe:
    source, model, code = evaluation.source, evaluation.model or "", code_of(domain)
    flags: dict[str, Any] = {"plugin": code.name} if code else {}
    flags |= {"model": public_name(model), "samples": evaluation.runs, "split": source.split}
    flags |= evaluation.options.changed() | {"max_expansions": evaluation.options.max_expansions}
    flags |= evaluation.server.sampling | ({"labels": True, "solver_states": label_states} if label_states else {})
    more = {"limit": source.limit, "no_brief": flags.get("brief") is False, "license": license}
    made = source.dataset.manifest.recipe
    return Recipe(
        kind="traces",
        command=("traces", "--from", source.as_input.name, *arguments_for(flags | more)),
        settings={"domain": domain, **flags, "weights": identity_of(model), "format": source.config},
        seed=evaluation.options.seed,
        inputs=(source.as_input, *([code] if code else [])),
        adjustable={"limit": source.limit},
        license=license or made.license,
        credits=made.credits,
    )


def _part_of(
    split: str, number: int, rows: Sequence[Mapping[str, Any]], attempts: Sequence[Sequence[tuple[str, Verdict]]]
) -> PartRows:
    """Choose each problem's trace, and give it as the events of a search, from which both formats are written."""
    problems, events, lengths, sources, rejects = [], [], [], [], []
    for row, judged in zip(rows, attempts, strict=True):
        problem = Problem.parse(row["prompt"])
        if steps := _shortest_sound(problem, judged):
            problems.append(problem.packed)
            events += [(each.parent, each.step.action_code) for each in steps]
            lengths.append(len(steps))
            sources.append(row["source"])
        else:
            faults = Counter(verdict.fault.code for _, verdict in judged if verdict.fault)
            detail = ", ".join(f"{count} {code}" for code, count in faults.most_common())
            known = {"id": problem.id, "domain": problem.puzzle.name, "size": int(problem.world[0])}
            rejects.append({**row, **known, "reason": _NO_SOUND_SAMPLE, "detail": detail})
    facts = np.zeros(len(problems), ROW_FACTS)
    facts["ending"] = SOLVED
    searches = Ragged(np.array(events, EVENT), offsets_of(lengths))
    counts = Counts.of(len(problems), {_NO_SOUND_SAMPLE: len(rejects)})
    return PartRows(split, number, Ragged.of(problems), searches, facts, sources, rejects, counts, cursor=0)


def _shortest_sound(problem: Problem, judged: Sequence[tuple[str, Verdict]]) -> list[WrittenStep] | None:
    """Return the steps of the solved trace with the fewest expansions, and among those with the shortest plan."""
    solved = {text: verdict for text, verdict in judged if verdict.ok and verdict.expansions}
    fewest = min((verdict.expansions for verdict in solved.values()), default=0)
    shortest = (steps_of(problem, text, verdict) for text, verdict in solved.items() if verdict.expansions == fewest)
    return min(shortest, key=lambda steps: steps[-1].step.depth, default=None)


def _compared_with_source(writer: DatasetWriter, problems: SplitRows) -> dict[str, Any]:
    """Measure the kept traces against the source's own traces of the same problems, for the card."""
    own = {row["id"]: row["expansions"] for row in writer.rows("explicit", ["id", "expansions"])}
    rows = problems.rows("id", "expansions")
    if not (pairs := [(own[row["id"]], row["expansions"]) for row in rows if row["id"] in own]):
        return {}
    (mean, source_mean), shorter = np.mean(pairs, axis=0).tolist(), sum(new < old for new, old in pairs)
    log.info("the kept traces have %.2f expansions on average, and the source's had %.2f", mean, source_mean)
    return {"mean_expansions": mean, "source_mean_expansions": source_mean, "shorter_than_source": shorter}
