"""Writes the tables and the plot of docs/results.md from the finished pieces. The page's sentences stay as they are."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.study.plan import (
    FORMAT_ARMS,
    RECIPE_ARMS,
    Piece,
    Plan,
    Scale,
    format_pieces,
    paper_pieces,
    recipe_pieces,
)
from benchmarks.study.results import PieceResult, ResultFolder, Scores
from datagen_cards.plots import line_plot
from datagen_formats.files import write_whole

_PAPER_SOLVED = {"navigation": "95.2%", "blocks": "89.6%"}
# Each group of problems, by the fewest backtracks in it.
_GROUPS = {0: "0", 1: "1 to 3", 4: "4 to 7", 8: "8 or more"}

ByArm = Mapping[str, Sequence[PieceResult]]
"""The results of an experiment's arms, by their labels, with one result for each seed that has been run."""


def write_page(page: Path, plan: Plan, results: ResultFolder) -> None:
    """Replace the text between each pair of marks `<!-- NAME -->` and `<!-- end -->`, and draw the plot beside it."""
    formats = {
        scale: _by_arm(results, [piece for piece in format_pieces(plan) if piece.scale == scale], FORMAT_ARMS)
        for scale in plan.formats
    }
    sections = {
        "formats": "\n\n".join(_section(scale, arms, _format_table(arms)) for scale, arms in formats.items()),
        "recipes": _section(
            plan.recipes, arms := _by_arm(results, recipe_pieces(plan), RECIPE_ARMS), _recipe_table(arms)
        ),
        "paper": _paper_section(plan, results),
    }
    text = re.sub(
        r"(?s)(<!-- (\w+) -->\n).*?(<!-- end -->)",
        lambda mark: f"{mark[1]}{sections[mark[2]]}\n{mark[3]}",
        page.read_text("utf-8"),
    )
    write_whole(page, text.encode())
    # The plot shows the scale with the most results, and of those the largest.
    scale = max(reversed(formats), key=lambda scale: sum(map(len, formats[scale].values())))
    write_whole(page.with_suffix(".svg"), _plot(scale, formats[scale]).encode())


def _by_arm(results: ResultFolder, pieces: Iterable[Piece], arms: Mapping[str, tuple[str, object]]) -> ByArm:
    finished = results.finished(pieces)
    return {label: [each for each in finished if each.piece.arm == arm] for arm, (label, _) in arms.items()}


def _section(scale: Scale, arms: ByArm, rows: Iterable[Sequence[str]]) -> str:
    title = f"**{scale.title}, {scale.teraflops:g} TFLOP a model.**"
    if not any(arms.values()):
        return f"{title} Not run yet."
    missing = "; ".join(label for label, seeds in arms.items() if not seeds)
    return f"{title}{f' Not run yet: {missing}.' * bool(missing)}\n\n{_markdown(rows)}"


def _format_table(arms: ByArm) -> Iterator[Sequence[str]]:
    yield (
        "Model",
        "Rows",
        "Solved, each seed",
        *_GROUPS.values(),
        "Search failures",
        "Extraction failures",
        "At a pointer",
    )
    for label, seeds in arms.items():
        if seeds:
            groups = _by_group(seeds)
            hard = Scores.total(scores for least, scores in groups.items() if least)
            yield (
                label,
                f"{fmean(each.sft_rows for each in seeds):,.0f}",
                _each_seed(seeds, "solved"),
                *(_share(scores.solved, scores) for scores in groups.values()),
                _share(hard.search_failures, hard),
                _share(hard.extraction_failures, hard),
                _at_a_pointer(seeds),
            )


def _at_a_pointer(seeds: Sequence[PieceResult]) -> str:
    failures = sum(each.scores.search_failures for each in seeds)
    has_pointers = failures and seeds[0].piece.training.format == "explicit"
    return f"{sum(each.backtrack_faults for each in seeds) / failures:.0%}" if has_pointers else "–"


def _recipe_table(arms: ByArm) -> Iterator[Sequence[str]]:
    yield "Recipe", "Solved, each seed", "Right plan, each seed", "Expansions", "CPU-minutes"
    for label, seeds in arms.items():
        if seeds:
            yield label, _each_seed(seeds, "solved"), _each_seed(seeds, "correct_plans"), *_costs(seeds)


def _paper_section(plan: Plan, results: ResultFolder) -> str:
    if not (best := results.best_recipe(plan)):
        return "Not run yet. It waits for the winner of experiment 2."
    rows = [["Puzzle", "Weights", "Solved", "The paper", "Expansions", "CPU-minutes"]]
    for piece in paper_pieces(plan, best):
        if result := results.load(piece):
            solved = _each_seed([result], "solved"), _PAPER_SOLVED[piece.scale.domain]
            rows.append([piece.scale.title, f"{result.weights:,}", *solved, *_costs([result])])
        else:
            rows.append([piece.scale.title, "–", "not run yet", _PAPER_SOLVED[piece.scale.domain], "–", "–"])
    return f"The best recipe of experiment 2 is: {RECIPE_ARMS[best][0]}.\n\n{_markdown(rows)}"


def _plot(scale: Scale, arms: ByArm) -> str:
    series = {
        label: [(least, 100 * each.solved / each.problems) for least, each in _by_group(seeds).items() if each.problems]
        for label, seeds in arms.items()
        if seeds
    }
    x_label = "backtracks needed, in groups from 0, 1, 4 and 8"
    return line_plot(series, title=f"Solve rate by difficulty, {scale.title}", x_label=x_label, y_label="solved, %")


def _by_group(seeds: Sequence[PieceResult]) -> dict[int, Scores]:
    """Add up the scores of all seeds in each of the `_GROUPS`."""
    named = [(int(name.split("-")[0]), scores) for each in seeds for name, scores in each.by_backtracks.items()]
    return {
        least: Scores.total(scores for low, scores in named if min(low, max(_GROUPS)) == least) for least in _GROUPS
    }


def _costs(seeds: Sequence[PieceResult]) -> tuple[str, str]:
    """The mean expansions of the solved problems, and the mean time of the pieces that were timed."""
    total, seconds = (
        Scores.total(each.scores for each in seeds),
        [each.cpu_seconds for each in seeds if each.cpu_seconds],
    )
    return (
        f"{total.expansions / total.solved:.2f}" if total.solved else "–",
        f"{fmean(seconds) / 60:.0f}" if seconds else "–",
    )


def _each_seed(seeds: Sequence[PieceResult], count: str) -> str:
    return ", ".join(_share(getattr(each.scores, count), each.scores) for each in seeds)


def _share(count: int, scores: Scores) -> str:
    return f"{count / scores.problems:.1%}" if scores.problems else "–"


def _markdown(rows: Iterable[Sequence[str]]) -> str:
    header, *body = rows
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *body]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
