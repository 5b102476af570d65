"""The report on a model's traces, and the words and tables in which one or several reports are printed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from datagen.evaluation.reranking import Reranking
from datagen.lintree.traces.metrics import Metrics
from datagen.runtime.terminal import aligned


@dataclass(frozen=True)
class TraceReport(Metrics):
    """The scores of one model on one split of a dataset of traces. With several runs, `rows` counts every attempt."""

    model: str
    format: str
    outputs: str
    """The folder that holds every completion and its verdict."""
    problems: int
    pass_at: dict[int, float]
    """For each k up to the number of runs, the share of the problems that at least one of k runs solves."""
    by: dict[str, dict[str, Metrics]]
    """The figures for each group of problems, by the `size`, `plan_length` and `backtracks` of the dataset's own
    trace. A mix of puzzles is also split by `domain`."""
    reranking: Reranking | None
    """How well a verifier picked among the runs, if one was given."""
    left_out: int
    """The problems that the split lacks because its own search ran out of budget; with a limit, their share."""
    solve_rate_with_left_out: float
    """The solve rate if those problems count as failures."""
    unsolvable: int
    """Those of them that are proved to have no plan."""
    solve_rate_of_solvable: float
    """The solve rate if only the others count as failures."""

    def lines(self) -> list[str]:
        every = self.problems + self.left_out
        figures = {
            "solved": _mean(self.solve_rate, self.solve_rate_se, ".1%"),
            "": self.left_out
            and f"{self.solve_rate_with_left_out:.1%} of {every:,}, counting as failures the "
            f"{self.left_out:,} problems that the dataset left out as over budget",
            " ": self.unsolvable
            and f"{self.solve_rate_of_solvable:.1%} of {every - self.unsolvable:,}, without the "
            f"{self.unsolvable:,} of those that have no solution",
            **self._rates_of_runs(),
            "valid": f"{self.valid_rate:.1%}",
            "correct": f"{self.correct_rate:.1%}",
            "expansions": _mean(self.expansions, self.expansions_se, ".2f"),
            "tree paths": self.path_rate is not None and f"{self.path_rate:.1%} of the solved rows' plans",
            "diversity": self.diversity is not None and _mean(self.diversity, self.diversity_se, ".2f"),
            "failures": f"{self.search_failures:,} in the search, {self.extraction_failures:,} in extracting the plan",
            "faults": ", ".join(f"{code} {count:,}" for code, count in self.faults.items()),
            "outputs": self.outputs,
        }
        runs = f", {len(self.pass_at)} runs on each" if len(self.pass_at) > 1 else ""
        return [
            f"{self.model} on {self.problems:,} problems{runs}, in the {self.format} format; ± is one standard error",
            *(f"  {name:<12}{text}" for name, text in figures.items() if text),
            "",
            "By the dataset's own trace of each problem:",
            *aligned(list(self._group_table()), names=2),
            *self._calibration_lines(),
        ]

    def figures(self) -> dict[str, str]:
        """The figures that are printed beside those of other models, by name."""
        return {
            "format": self.format,
            "problems": f"{self.problems:,}",
            "solved": _mean(self.solve_rate, self.solve_rate_se, ".1%"),
            **({"solved, with those left out": f"{self.solve_rate_with_left_out:.1%}"} if self.left_out else {}),
            **self._rates_of_runs(),
            "valid": f"{self.valid_rate:.1%}",
            "correct": f"{self.correct_rate:.1%}",
            "expansions": _mean(self.expansions, self.expansions_se, ".2f"),
            "search failures": f"{self.search_failures:,}",
            "extraction failures": f"{self.extraction_failures:,}",
            **{
                f"solved, {grouping} {name}": _mean(group.solve_rate, group.solve_rate_se, ".1%")
                for grouping, name, group in self._groups()
            },
        }

    def _rates_of_runs(self) -> dict[str, str]:
        return _rates_at("pass@", self.pass_at) | _rates_at(
            "best of ", self.reranking.best_of if self.reranking else {}
        )

    def _calibration_lines(self) -> list[str]:
        if self.reranking is None:
            return []
        calibration = self.reranking.calibration
        return ["", f"Does {calibration.scorer} tell which traces are solved?", "", *calibration.lines("traces")]

    def _groups(self) -> Iterator[tuple[str, str, Metrics]]:
        for grouping, groups in self.by.items():
            yield from ((grouping.replace("_", " "), name, group) for name, group in groups.items())

    def _group_table(self) -> Iterator[Sequence[str]]:
        yield "", "", "problems", "solved", "expansions", "search failures", "extraction failures"
        for grouping, name, group in self._groups():
            yield (
                f"  {grouping}",
                name,
                f"{group.rows // len(self.pass_at):,}",
                _mean(group.solve_rate, group.solve_rate_se, ".1%"),
                _mean(group.expansions, None, ".2f"),
                f"{group.search_failures:,}",
                f"{group.extraction_failures:,}",
            )


class Comparable(Protocol):
    """A report on traces or on questions."""

    @property
    def model(self) -> str: ...
    @property
    def outputs(self) -> str: ...
    def figures(self) -> dict[str, str]: ...


def side_by_side(reports: Sequence[Comparable]) -> list[str]:
    """Return the lines of a table with a column for each model's report."""
    columns = [report.figures() for report in reports]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [[name, *(column.get(name, "–") for column in columns)] for name in names]
    table = aligned([["", *(report.model for report in reports)], *rows], names=1)
    return [*table, "", *(f"outputs of {report.model}: {report.outputs}" for report in reports)]


def _mean(value: float | None, error: float | None, style: str) -> str:
    return "–" if value is None else f"{value:{style}}" + ("" if error is None else f" ± {error:{style}}")


def _rates_at(prefix: str, rates: Mapping[int, float]) -> dict[str, str]:
    """Name and word the rates for 2, 4, 8 and so on runs, and for all runs."""
    return {
        f"{prefix}{k}": f"{rate:.1%}" for k, rate in rates.items() if k > 1 and (k.bit_count() == 1 or k == len(rates))
    }
