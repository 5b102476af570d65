"""The strategies against best-first, A* beside pyperplan, and the time that labels take.

python -m benchmarks.search PEER_PYTHON PLANBENCH

PLANBENCH is a folder with domain.pddl and problems/. PEER_PYTHON is as for benchmarks.traces.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import datagen
from benchmarks.timing import DATAGEN, print_table, run
from datagen.lintree.puzzles.registry import BUILT_IN
from datagen.lintree.puzzles.sampling import sample_problems
from datagen.lintree.search.run import search_all
from datagen.lintree.search.settings import STRATEGIES, SearchSettings

PYPERPLAN = """
import pathlib, sys, time
from pyperplan import planner
folder, heuristic = pathlib.Path(sys.argv[1]), planner.HEURISTICS[sys.argv[2]]
started = time.process_time()
plans = [planner.search_plan(folder / "domain.pddl", path, planner.SEARCHES["astar"], heuristic)
         for path in (folder / "problems").iterdir()]
print(time.process_time() - started, sum(map(len, plans)))
"""


def least_cpu_s(work: Callable[[], object]) -> float:
    def once() -> float:
        started = time.process_time()
        work()
        return time.process_time() - started

    return min(once() for _ in range(4))


def strategies() -> Iterator[list[str]]:
    """The search alone, on the same problems. Writing the text costs every strategy the same for each expansion."""
    for name, puzzle in BUILT_IN.items():
        problems, rates = sample_problems(puzzle, puzzle.shape(), 7, "train", range(3000)), []
        for strategy in STRATEGIES:
            search = partial(search_all, puzzle, problems, SearchSettings(strategy=strategy), "rule")
            rates.append(search().outcomes["expansions"].sum() / least_cpu_s(search))
        yield [name, f"{rates[0] / 1e6:.1f} million", *(f"{rate / rates[0]:.2f}x" for rate in rates[1:])]


def astar(python: str, planbench: Path, out: Path) -> Iterator[list[str]]:
    make = partial(datagen.make_traces, sources=planbench / "problems", search="astar", out=out, overwrite=True)
    ours_s, moves = least_cpu_s(make), sum(len(row["plan"]) for row in make().rows())
    prompts = [row["prompt"] for row in make().rows()]
    command = (DATAGEN, "traces", "--from", planbench / "problems", "--search", "astar", "--out", out, "--overwrite")
    yield ["`make_traces`, from the files to shards and a card", f"{ours_s:.3f}", "", str(2 * moves)]
    yield [f"The command, with its start, for all {len(prompts)}", f"{run(*command).cpu_s:.3f}", "", ""]
    for heuristic in ("lmcut", "hmax", "blind"):
        seconds, actions = subprocess.check_output([python, "-c", PYPERPLAN, planbench, heuristic], text=True).split()
        yield [
            f"pyperplan, `{heuristic}`, without its start",
            f"{float(seconds):.2f}",
            f"{float(seconds) / ours_s:.0f}x",
            actions,
        ]


def labels(out: Path) -> Iterator[list[str]]:
    for domain in BUILT_IN:
        command = (DATAGEN, "traces", "--domain", domain, "--labels", "--out", out, "--overwrite")
        run(*command, "--train", 1, "--rl", 0, "--test", 0)
        cost, dataset = run(*command), datagen.open_dataset(out)
        nulls = dataset.scan("steps").select("labels").explode("labels").null_count().collect().item()
        pairs = sum(dataset.splits("frontier").values())
        yield [domain, f"{cost.wall_s:.1f}", f"{cost.peak_mb:.0f}", f"{nulls:,}", f"{pairs:,}"]


def main(python: str, planbench: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "traces")
        print_table(["Expansions a CPU-second", *STRATEGIES], strategies())
        print_table(["A* on PlanBench", "CPU-seconds", "Ratio", "Actions in all"], astar(python, Path(planbench), out))
        print_table(["`--labels` at the defaults", "Seconds", "Peak MB", "Null labels", "Frontier pairs"], labels(out))


if __name__ == "__main__":
    main(*sys.argv[1:])
