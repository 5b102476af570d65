"""Scores a model on the puzzles of a dataset of traces, and words the report."""

from dataclasses import dataclass
from pathlib import Path

from datagen.evaluation.outputs import RULE, measure_outputs, write_outputs
from datagen.evaluation.solvers import TraceEvaluation
from datagen.lintree.traces.left_out import left_out_of, unsolvable_among
from datagen.lintree.traces.metrics import Metrics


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
