"""`datagen compare`: compare search strategies and scorers, and print the results as tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from datagen.cli.common import AsJson, Seed, say, say_json, takes
from datagen.cli.traces import SCORER_HELP
from datagen.lintree.search.settings import STRATEGIES, SearchOptions
from datagen.llm.options import ServerOptions
from datagen.runtime.terminal import aligned

if TYPE_CHECKING:
    from datagen.lintree.search.calibration import Calibration
    from datagen.lintree.traces.comparison import Comparison


@takes(SearchOptions, ServerOptions)
def compare(
    datasets: Annotated[list[str], Argument(help="Trace datasets, whose problems are searched again.")],
    search: Annotated[
        list[str] | None, Option(help=f"trajectory, best-of-N, {', '.join(STRATEGIES)}; repeatable; by default, all.")
    ] = None,
    scorer: Annotated[list[str] | None, Option(help=f"{SCORER_HELP} Repeatable; by default, rule.")] = None,
    split: Annotated[str | None, Option(help="The split to search; by default test, if there is one.")] = None,
    limit: Annotated[int, Option(help="The most problems from each dataset.")] = 1000,
    seed: Seed = 0,
    plot: Annotated[Path, Option(help="The SVG file for the plot of solve rate against cost.")] = Path(
        "data/compare.svg"
    ),
    journal: Annotated[
        Path, Option(help="The folder that caches a model's replies, so that each is paid for once.")
    ] = Path("data/compare"),
    overwrite: Annotated[
        bool, Option("--overwrite", help="Let the plot replace a file that datagen did not write.")
    ] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Compare search strategies and scorers on the same problems, at equal budgets.

    \b
    datagen compare data/sokoban
    datagen compare data/blocks --search beam --search mcts --scorer rule --scorer oracle
    """
    from datagen.lintree.traces.comparison import SEARCHES, compare

    given = {"split": split, "limit": limit, "seed": seed, "plot": plot, "journal": journal, **options}
    comparison = compare(datasets, search=search or SEARCHES, scorer=scorer or "rule", overwrite=overwrite, **given)
    if as_json:
        say_json(comparison)
        return
    _say_results(comparison)
    for calibration in comparison.calibration:
        _say_calibration(calibration)
    say(f"\nThe plot of all budgets is in {plot}.")


def _say_results(comparison: "Comparison") -> None:
    budget = max(result.budget for result in comparison.results)
    paid = ["calls", "tokens", "illegal"] if any(result.calls for result in comparison.results) else []
    say(f"{comparison.problems:,} problems, at most {budget:,} expansions each. Costs are means over all of them.\n")
    share = comparison.problems / (comparison.problems + comparison.left_out)
    if comparison.left_out:
        say(f'"of all" counts as failures {comparison.left_out:,} more that the datasets left out as over budget.\n')
    _say_table(
        [
            "search",
            "scorer",
            "solved",
            *["of all"] * (share < 1),
            "pruned",
            "plan",
            "expansions",
            "scored",
            *paid,
            "ms",
        ],
        [
            [
                result.search,
                result.scorer,
                f"{result.solve_rate:.1%} ± {100 * (result.solve_rate_se or 0):.1f}",
                *[f"{result.solve_rate * share:.1%}"] * (share < 1),
                f"{result.endings['pruned'] / comparison.problems:.1%}",
                *(
                    _format_number(getattr(result, cost), ",.1f")
                    for cost in ("plan_length", "expansions", "scored", *paid)
                ),
                f"{1000 * result.seconds:,.3f}",
            ]
            for result in comparison.results
            if result.budget == budget
        ],
    )


def _say_calibration(calibration: "Calibration") -> None:
    left_out = f" {calibration.unjudged:,} with no verdict or no label are left out." if calibration.unjudged else ""
    say(f"\nDoes {calibration.scorer} tell which steps are closer to the goal?{left_out}\n")
    say("\n".join(calibration.lines()))


def _format_number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _say_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table whose first two columns hold names, aligned left, and whose other columns hold figures."""
    say("\n".join(aligned([header, *rows], names=2)))
