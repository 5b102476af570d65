"""Which data teaches a tiny model to search: runs the pieces that have no result yet, and writes docs/results.md.

python -m benchmarks.study                 # all that is left, one piece on each core
python -m benchmarks.study --list          # the pieces that are left, with their expected times
python -m benchmarks.study navigation8     # only the pieces whose names hold one of these words
python -m benchmarks.study --toy           # every piece at a size that takes a minute, written under data/

It may be stopped at any time. Run again, it goes on from the last checkpoint of each piece.
"""

import argparse
import multiprocessing
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from benchmarks.study.page import write_page
from benchmarks.study.plan import FULL, TOY, Piece, Plan, format_pieces, paper_pieces, recipe_pieces
from benchmarks.study.results import PieceResult, ResultFolder
from benchmarks.timing import print_table

PAGE = Path(__file__).parents[2] / "docs/results.md"
RESULTS = Path(__file__).with_name("pieces")


@dataclass(frozen=True)
class Study:
    plan: Plan
    results: ResultFolder
    page: Path
    work: Path
    """The folder for each piece's rows and models. Nothing in it is needed once the piece has a result."""

    def left(self, words: Sequence[str] = (), best_arm: str | None = None) -> list[Piece]:
        """Return the pieces that have no result. Those of experiment 3 wait for the winner of experiment 2."""
        pieces = [*format_pieces(self.plan), *recipe_pieces(self.plan)]
        if best_arm := self.results.best_recipe(self.plan) or best_arm:
            pieces += paper_pieces(self.plan, best_arm)
        chosen = (piece for piece in dict.fromkeys(pieces) if any(word in piece.name for word in words or [""]))
        return [piece for piece in chosen if not self.results.load(piece)]

    def run(self, words: Sequence[str], workers: int) -> None:
        write_page(self.page, self.plan, self.results)
        while pieces := self.left(words):
            for result in _results_of(pieces, self.work, workers):
                self.results.save(result)
                write_page(self.page, self.plan, self.results)
                print(f"{result.piece.name}: {result.scores.solved / result.scores.problems:.1%} solved", flush=True)


def _results_of(pieces: list[Piece], work: Path, workers: int) -> Iterable[PieceResult]:
    """Run the pieces, each with one thread, and yield each result as soon as it is there."""
    os.environ |= {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    from benchmarks.study.training import run_piece

    if workers == 1:
        yield from (run_piece(piece, work) for piece in pieces)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
    try:
        yield from (done.result() for done in as_completed([pool.submit(run_piece, piece, work) for piece in pieces]))
    finally:
        pool.shutdown(cancel_futures=True)


def _list(study: Study, words: Sequence[str]) -> None:
    # Until experiment 2 has a winner, plain SFT stands for it.
    minutes = {piece.name: piece.expected_minutes for piece in study.left(words, best_arm="explicit")}
    rows = [*minutes.items(), ("all", sum(minutes.values()))]
    print_table(["Piece", "Expected CPU-minutes"], ([name, f"{each:.0f}"] for name, each in rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", help="run only the pieces whose names hold one of these")
    parser.add_argument("--list", action="store_true", help="run nothing, and list the pieces that are left")
    parser.add_argument("--toy", action="store_true", help="try the whole study at a tiny size")
    parser.add_argument(
        "--workers", type=int, default=os.cpu_count(), help="pieces that run at once; by default, one a core"
    )
    parser.add_argument("--work", type=Path, default=Path("data/study"), help="the folder for rows and models")
    given = parser.parse_args()
    if given.workers < 1:
        parser.error("--workers must be 1 or more")
    study = Study(FULL, ResultFolder(RESULTS), PAGE, given.work)
    if given.toy:
        (folder := given.work / "toy").mkdir(parents=True, exist_ok=True)
        study = Study(TOY, ResultFolder(folder / "pieces"), Path(shutil.copy(PAGE, folder)), folder)
    if given.words and not study.left(given.words):
        print(f"no piece that can run now has {' or '.join(given.words)} in its name; see --list", file=sys.stderr)
    if given.list:
        _list(study, given.words)
    else:
        study.run(given.words, given.workers)
        print(f"the results are in {study.page}")


if __name__ == "__main__":
    main()
