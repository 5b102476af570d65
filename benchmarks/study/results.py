"""The result of a piece. It is a small JSON file in the repository, so another machine can go on with the others."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import msgspec

from benchmarks.study.plan import RECIPE_ARMS, Piece, Plan, recipe_pieces
from datagen.lintree.traces.metrics import Metrics
from datagen_formats.files import write_whole


@dataclass(frozen=True)
class Scores:
    """Counts of test problems, which can be added up over groups and seeds."""

    problems: int
    solved: int
    correct_plans: int
    search_failures: int
    extraction_failures: int
    expansions: int
    """The sum over the solved problems."""
    faults: dict[str, int]

    @staticmethod
    def of(metrics: Metrics) -> "Scores":
        solved, correct = (round(rate * metrics.rows) for rate in (metrics.solve_rate, metrics.correct_rate))
        failures = metrics.search_failures, metrics.extraction_failures
        return Scores(
            metrics.rows, solved, correct, *failures, round(solved * (metrics.expansions or 0)), metrics.faults
        )

    @staticmethod
    def total(parts: Iterable["Scores"]) -> "Scores":
        parts = list(parts)
        counts = {
            name: sum(getattr(part, name) for part in parts) for name in Scores.__annotations__ if name != "faults"
        }
        return Scores(**counts, faults=dict(sum((Counter(part.faults) for part in parts), Counter())))


@dataclass(frozen=True)
class PieceResult:
    piece: Piece
    weights: int
    """The model's weights, without its input embeddings."""
    sft_rows: int
    cpu_seconds: int | None
    """The time of the whole piece, or None if it was stopped and resumed."""
    scores: Scores
    by_backtracks: dict[str, Scores]
    backtrack_faults: int
    """The failures whose first fault is on a line that cites an earlier node than the newest."""


@dataclass(frozen=True)
class ResultFolder:
    path: Path

    def save(self, result: PieceResult) -> None:
        write_whole(self.path / f"{result.piece.name}.json", msgspec.json.format(msgspec.json.encode(result)) + b"\n")

    def load(self, piece: Piece) -> PieceResult | None:
        """Return the piece's result, or None if it has not been run."""
        file = self.path / f"{piece.name}.json"
        result = msgspec.json.decode(file.read_bytes(), type=PieceResult) if file.exists() else None
        if result and result.piece != piece:
            raise SystemExit(f"{file} was measured with other settings than the plan's; delete it to run it again")
        return result

    def finished(self, pieces: Iterable[Piece]) -> list[PieceResult]:
        return [result for piece in pieces if (result := self.load(piece))]

    def best_recipe(self, plan: Plan) -> str | None:
        """Return the arm of experiment 2 that solved the most problems, or None while any of its pieces is left."""
        results = self.finished(pieces := list(recipe_pieces(plan)))
        if len(results) < len(pieces):
            return None
        return max(RECIPE_ARMS, key=lambda arm: fmean(each.scores.solved for each in results if each.piece.arm == arm))
