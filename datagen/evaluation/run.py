"""`evaluate`: how well a model searches, on puzzles or on questions."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datagen.evaluation.outputs import RULE, measure_outputs, write_outputs
from datagen.evaluation.solvers import Attempt, metadata_of
from datagen.hub.locate import locate
from datagen.lintree.traces.left_out import left_out_of, unsolvable_among
from datagen.lintree.traces.metrics import Metrics
from datagen.llm.model_metadata import model_name
from datagen.llm.options import ServerOptions
from datagen.retrac.agent.options import JudgeOptions, LoopOptions, WikiOptions
from datagen.runtime.options import at_least, refuse_others, refuse_unused
from datagen.train.settings import EvalOptions, ResearchOptions
from datagen.train.source import Source
from datagen_formats.errors import UsageError
from datagen_formats.lintree.schema import FORMATS
from datagen_formats.reader import Dataset

if TYPE_CHECKING:
    from datagen.evaluation.questions import ResearchReport

log = logging.getLogger("datagen")


@dataclass(frozen=True)
class TraceReport(Metrics):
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


def evaluate(
    dataset: str | Path | Dataset,
    *,
    model: str | Path | None = None,
    config: str | None = None,
    split: str | None = None,
    limit: int | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> "TraceReport | ResearchReport":
    """Score a model on a dataset of traces, or on a question set. With no model, the rule-based program is scored.

    `model` is a Hub id, a folder, `tiny` or a server's name for it. `options` are the other flags of `datagen eval`.
    """
    at_least(1, limit=limit)
    path, name = locate(dataset), None if model is None else model_name(model)
    data = Dataset.open(path) if path.is_dir() else None
    if data and data.kind not in ("traces", "questions", "samples"):
        raise UsageError(f"{path} holds {data.kind}; give a folder of traces, or a question set")
    chosen = EvalOptions.pop(options)
    if data is None or data.kind != "traces":
        options |= chosen.changed("max_tokens")
        unused = [*chosen.changed(), *["config"] * (config not in (None, "questions")), *["overwrite"] * overwrite]
        refuse_unused("on questions", {each: True for each in unused if each not in options})
        return _on_questions(path, data, name, split, limit, out, options)

    server = ServerOptions.pop(options)
    for group in (ResearchOptions, LoopOptions, JudgeOptions, WikiOptions):
        refuse_unused("on traces", group.pop(options).changed())
    refuse_others(options)
    metadata, formats = metadata_of(name, server), [each for each in data.manifest.configs if each in FORMATS]
    config = config or (metadata.task if metadata.task in formats else None) or formats[0]
    if config not in formats:
        raise UsageError(f"{path} has no config {config!r} of traces; use {' or '.join(formats)}")
    attempt = Attempt(Source(data, config, split or "test", limit), name, metadata, chosen, server)
    outputs = write_outputs(attempt, out, overwrite)
    # An earlier release may have written these outputs, and the figures that it stored with them.
    figures = measure_outputs(outputs, chosen.max_expansions)
    rows, left_out = figures["rows"], left_out_of(data, attempt.source.split, figures["rows"])
    unsolvable = unsolvable_among(data, attempt.source.split, left_out)
    return TraceReport(
        **figures,
        model=name or RULE,
        format=config,
        outputs=str(outputs.path),
        left_out=left_out,
        solve_rate_with_left_out=figures["solve_rate"] * rows / (rows + left_out),
        unsolvable=unsolvable,
        solve_rate_of_solvable=figures["solve_rate"] * rows / (rows + left_out - unsolvable),
    )


def _on_questions(
    path: Path,
    data: Dataset | None,
    model: str | None,
    split: str | None,
    limit: int | None,
    out: str | Path | None,
    options: dict[str, Any],
) -> "ResearchReport":
    from datagen.evaluation.questions import evaluate_questions

    # A student has seen the train split of its own questions.
    if split is None and data and "test" in data.splits("questions"):
        log.info("scoring the test split; --split all takes every question")
        split = "test"
    return evaluate_questions(
        path, model=model, split=None if split == "all" else split, limit=limit, out=out, **options
    )
