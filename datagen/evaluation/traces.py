"""Scores a model on puzzles: writes the dataset of its completions and their verdicts, and words the report."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from datagen.evaluation.solvers import TraceEvaluation
from datagen.lintree.traces.left_out import left_out_of, unsolvable_among
from datagen.lintree.traces.metrics import Metrics, measure
from datagen.lintree.traces.verdicts import Verdict, verify_many
from datagen.llm.cache import with_generation
from datagen.llm.identity import digest, identity_of, public_name
from datagen.llm.model_metadata import TINY
from datagen.runtime.options import arguments_for
from datagen.runtime.terminal import log, progress
from datagen_cards.card import write_card
from datagen_formats.chunking import chunks
from datagen_formats.lintree.schema import TRACES
from datagen_formats.manifest import Counts, Recipe
from datagen_formats.reader import Dataset
from datagen_formats.schemas import column
from datagen_formats.shards import Layout, PartWriter
from datagen_formats.writer import DatasetWriter

OUTPUTS = "outputs"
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
_PART_ROWS = 256


@dataclass(frozen=True)
class TraceReport(Metrics):
    """The scores of one model on one split of a dataset of traces."""

    model: str
    format: str
    outputs: str
    """The folder that holds every completion and its verdict."""
    left_out: int
    """The problems that the split lacks because its own search ran out of budget; with a limit, their share."""
    solve_rate_with_left_out: float
    """The solve rate if those problems count as failures."""
    unsolvable: int
    """Those of them that are proved to have no plan."""
    solve_rate_of_solvable: float
    """The solve rate if only the others count as failures."""

    def lines(self) -> list[str]:
        def mean(value: float | None, error: float | None, style: str) -> str:
            return "–" if value is None else f"{value:{style}}" + ("" if error is None else f" ± {error:{style}}")

        figures = {
            "solved": mean(self.solve_rate, self.solve_rate_se, ".1%"),
            "": self.left_out
            and f"{self.solve_rate_with_left_out:.1%} of {self.rows + self.left_out:,}, counting as failures the "
            f"{self.left_out:,} problems that the dataset left out as over budget",
            " ": self.unsolvable
            and f"{self.solve_rate_of_solvable:.1%} of {self.rows + self.left_out - self.unsolvable:,}, without the "
            f"{self.unsolvable:,} of those that have no solution",
            "valid": f"{self.valid_rate:.1%}",
            "correct": f"{self.correct_rate:.1%}",
            "expansions": mean(self.expansions, self.expansions_se, ".2f"),
            "tree paths": self.path_rate is not None and f"{self.path_rate:.1%} of the solved rows' plans",
            "diversity": self.diversity is not None and mean(self.diversity, self.diversity_se, ".2f"),
            "failures": f"{self.search_failures:,} in the search, {self.extraction_failures:,} in extracting the plan",
            "faults": ", ".join(f"{code} {count:,}" for code, count in self.faults.items()),
            "outputs": self.outputs,
        }
        title = f"{self.model} on {self.rows:,} problems, in the {self.format} format; ± is one standard error"
        return [title, *(f"  {name:<12}{text}" for name, text in figures.items() if text)]


def evaluate_traces(evaluation: TraceEvaluation, out: str | Path | None, overwrite: bool) -> TraceReport:
    """Write the model's traces to the folder `out`, or find them there, and score them."""
    source, outputs = evaluation.source, write_outputs(evaluation, out, overwrite)
    # The figures are measured again, because an earlier release may have stored those that came with the outputs.
    figures = measure_outputs(outputs, evaluation.options.max_expansions)
    rows, left_out = figures["rows"], left_out_of(source.dataset, source.split, figures["rows"])
    unsolvable = unsolvable_among(source.dataset, source.split, left_out)
    return TraceReport(
        **figures,
        model=evaluation.model or RULE,
        format=source.config,
        outputs=str(outputs.path),
        left_out=left_out,
        solve_rate_with_left_out=figures["solve_rate"] * rows / (rows + left_out),
        unsolvable=unsolvable,
        solve_rate_of_solvable=figures["solve_rate"] * rows / (rows + left_out - unsolvable),
    )


def write_outputs(evaluation: TraceEvaluation, out: str | Path | None, overwrite: bool) -> Dataset:
    """Complete and verify the problems part by part. The parts that an earlier run finished are kept."""
    source, recipe, budget = evaluation.source, _recipe(evaluation), evaluation.options.max_expansions
    layout = Layout(Path(out).expanduser() if out else _default_out(recipe), {OUTPUTS: SCHEMA})
    recipe = with_generation(
        recipe, layout.folder, evaluation.server, evaluation.model if evaluation.is_served else None
    )
    with DatasetWriter(layout, recipe, overwrite=overwrite, reads=[source.dataset.path]) as writer:
        if writer.is_complete:
            log.info("these outputs are from an earlier run; --overwrite makes them again")
            return writer.finish(write_card)
        with evaluation.start(layout.folder) as solve, progress("solving", len(source)) as advance:
            for number, part in enumerate(chunks(source.rows("id", "domain", "prompt"), _PART_ROWS)):
                if f"{number:05}" in writer.parts:
                    advance(len(part))
                    continue
                prompts = [row["prompt"] for row in part]
                completions = solve(prompts, number, advance)
                verdicts = verify_many(prompts, completions, budget)
                with PartWriter(layout, f"{number:05}", number) as shard:
                    for row, text, verdict in zip(part, completions, verdicts, strict=True):
                        shard.add(OUTPUTS, source.split, row | _columns(text, verdict))
                    writer.commit(shard.close(Counts.of(len(part))))
        return writer.finish(write_card, {"metrics": measure_outputs(writer, budget)})


def measure_outputs(outputs: Dataset | DatasetWriter, budget: int) -> dict[str, Any]:
    """Return the fields of `Metrics` for the saved completions, when a search may take `budget` expansions."""
    saved = list(outputs.rows(OUTPUTS, columns=["prompt", "completion"]))
    return asdict(measure([row["prompt"] for row in saved], [row["completion"] for row in saved], budget))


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
