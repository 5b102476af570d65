"""Scores a model on puzzles: writes the dataset of its completions and their verdicts, and measures them."""

import re
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any

import pyarrow as pa

from datagen.evaluation.report import TraceReport
from datagen.evaluation.reranking import Reranker
from datagen.evaluation.scores import DIFFICULTY_COLUMNS, Attempts, pass_at
from datagen.evaluation.solvers import TraceEvaluation
from datagen.lintree.traces.left_out import left_out_of, unsolvable_among
from datagen.lintree.traces.verdicts import Verdict, verify_many
from datagen.llm.cache import with_generation
from datagen.llm.identity import digest, identity_of, public_name
from datagen.llm.model_metadata import TINY
from datagen.runtime.options import arguments_for
from datagen.runtime.terminal import log, progress
from datagen.train.rows import OUTPUTS
from datagen_cards.card import write_card
from datagen_formats.chunking import chunks
from datagen_formats.lintree.schema import TRACES
from datagen_formats.manifest import Counts, Recipe
from datagen_formats.reader import Dataset
from datagen_formats.schemas import column
from datagen_formats.shards import Layout, PartWriter
from datagen_formats.writer import DatasetWriter

RULE = "rule-based search"
SCHEMA = pa.schema(
    [
        *map(TRACES.field, ("id", "domain", "prompt")),
        column("completion", pa.string(), "What the model wrote."),
        column("valid", pa.bool_(), "Whether every line follows the rules, within the budget."),
        column("correct", pa.bool_(), "Whether the plan leads from the start to the goal."),
        column("expansions", pa.int32(), "The steps that the completion holds."),
        column("error", pa.string(), "The code of the first fault, if there is one."),
        column("error_line", pa.int32(), "Its line, counted from 1."),
    ]
)
RUN = column("run", pa.int32(), "Tells the attempts at one problem apart, counted from 0.")
_PART_ROWS = 256


def evaluate_traces(
    evaluation: TraceEvaluation, out: str | Path | None, overwrite: bool, reranker: Reranker | None
) -> TraceReport:
    """Write the model's traces to the folder `out`, or find them there, and score them."""
    source, outputs = evaluation.source, write_outputs(evaluation, out, overwrite)
    # The figures are measured again, because an earlier release may have stored those that came with the outputs.
    attempts = read_attempts(evaluation, outputs)
    metrics, problems = attempts.metrics(), len(attempts.problems)
    left_out = left_out_of(source.dataset, source.split, problems)
    unsolvable = unsolvable_among(source.dataset, source.split, left_out)
    return TraceReport(
        **vars(metrics),
        model=evaluation.model or RULE,
        format=source.config,
        outputs=str(outputs.path),
        problems=problems,
        pass_at=pass_at(attempts.solved),
        by={
            grouping: {name: attempts.metrics(places) for name, places in groups.items()}
            for grouping, groups in attempts.groups().items()
        },
        reranking=reranker.rerank(attempts) if reranker else None,
        left_out=left_out,
        solve_rate_with_left_out=metrics.solve_rate * problems / (problems + left_out),
        unsolvable=unsolvable,
        solve_rate_of_solvable=metrics.solve_rate * problems / (problems + left_out - unsolvable),
    )


def write_outputs(evaluation: TraceEvaluation, out: str | Path | None, overwrite: bool) -> Dataset:
    """Complete and verify the problems part by part. The parts that an earlier run finished are kept."""
    source, recipe, budget = evaluation.source, _recipe(evaluation), evaluation.options.max_expansions
    runs = evaluation.runs
    schema = SCHEMA.append(RUN) if runs > 1 else SCHEMA
    layout = Layout(Path(out).expanduser() if out else _default_out(recipe), {OUTPUTS: schema})
    recipe = with_generation(
        recipe, layout.folder, evaluation.server, evaluation.model if evaluation.is_served else None
    )
    with DatasetWriter(layout, recipe, overwrite=overwrite, reads=[source.dataset.path]) as writer:
        if writer.is_complete:
            log.info("these outputs are from an earlier run; --overwrite makes them again")
            return writer.finish(write_card)
        with evaluation.start(layout.folder) as solve, progress("solving", len(source) * runs) as advance:
            for number, part in enumerate(chunks(source.rows("id", "domain", "prompt"), _PART_ROWS)):
                if f"{number:05}" in writer.parts:
                    advance(len(part) * runs)
                    continue
                prompts = [row["prompt"] for row in part]
                texts = [solve(prompts, number, run, advance) for run in range(runs)]
                verdicts = [verify_many(prompts, completions, budget) for completions in texts]
                with PartWriter(layout, f"{number:05}", number) as shard:
                    for (place, row), run in product(enumerate(part), range(runs)):
                        judged = _columns(texts[run][place], verdicts[run][place])
                        shard.add(OUTPUTS, source.split, row | judged | ({"run": run} if runs > 1 else {}))
                    writer.commit(shard.close(Counts.of(len(part) * runs)))
        return writer.finish(write_card, {"metrics": asdict(read_attempts(evaluation, writer).metrics())})


def read_attempts(evaluation: TraceEvaluation, outputs: Dataset | DatasetWriter) -> Attempts:
    """Read the saved completions, pair them with the dataset's rows, and judge them."""
    texts = (row["completion"] for row in outputs.rows(OUTPUTS, columns=["completion"]))
    problems = list(evaluation.source.rows("prompt", *DIFFICULTY_COLUMNS))
    return Attempts.judge(problems, list(chunks(texts, evaluation.runs)), evaluation.options.max_expansions)


def _columns(completion: str, verdict: Verdict) -> dict[str, Any]:
    fault = {"error": verdict.fault.code, "error_line": verdict.fault.line} if verdict.fault else {}
    judged = {"valid": verdict.valid, "correct": verdict.correct, "expansions": verdict.expansions}
    return {"completion": completion, **judged, **fault}


def _recipe(evaluation: TraceEvaluation) -> Recipe:
    """Record all that decides the outputs. The batch size and the engine change only how fast they come."""
    source, model = evaluation.source, evaluation.model
    deciding = {
        name: value for name, value in evaluation.options.changed().items() if name not in ("batch_size", "engine")
    }
    flags = {"config": source.config, "split": source.split, **deciding, **evaluation.server.sampling}
    flags |= {"runs": evaluation.runs} if evaluation.runs > 1 else {}
    name, made = model and public_name(model), source.dataset.manifest.recipe
    command = arguments_for({"model": name, **flags, "limit": source.limit, "no_brief": deciding.get("brief") is False})
    weights = {"weights": identity_of(model)} if model and model != TINY else {}
    return Recipe(
        kind=OUTPUTS,
        command=("eval", source.as_input.name, *command),
        settings={"model": name or RULE, **weights, **flags},
        seed=evaluation.options.seed,
        inputs=(source.as_input,),
        adjustable={"limit": source.limit},
        license=made.license,
        credits=made.credits,
    )


def _default_out(recipe: Recipe) -> Path:
    """Name the folder by a hash of the settings and weights, so that another call never finds it taken."""
    words = (recipe.inputs[0].name, Path(recipe.settings["model"]).name, digest((recipe.settings, recipe.inputs))[:6])
    return Path("data/outputs", re.sub(r"[^\w.-]+", "-", "-".join(words)))
