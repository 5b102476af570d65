"""Countdown, STRIPS and a puzzle in plain Python, each beside its peer.

python -m benchmarks.puzzles PEER_PYTHON PLANBENCH_STRIPS [countdown] [strips] [python]

PEER_PYTHON is the interpreter of an environment that has benchmarks/requirements-traces.txt. PLANBENCH_STRIPS has one
folder for each domain, with its `domain.pddl` and its problems.
"""

import heapq
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

import datagen
from benchmarks.strips_plans import write_problems
from benchmarks.timing import DATAGEN, print_table, run
from benchmarks.traces import peer_rate

PYPERPLAN = """
import logging, sys, time
from pyperplan import planner
expansions = 0
def search(task, heuristic):
    successors = task.get_successor_states
    def counted(state):
        global expansions
        expansions += 1
        return successors(state)
    task.get_successor_states = counted
    return planner.SEARCHES["gbf"](task, heuristic)
started = time.process_time()
for problem in sys.argv[2:]:
    planner.search_plan(sys.argv[1], problem, search, planner.HEURISTICS["hff"])
print(expansions, time.process_time() - started, time.process_time())
"""
GROWN, GROWN_FOR_PEER = 2_000, 20


def traces(out: Path, *flags: object) -> tuple[float, datagen.Dataset]:
    """Return the CPU time of the whole command, and what it made."""
    return run(DATAGEN, "traces", *flags, "--out", out, "--overwrite").cpu_s, datagen.open_dataset(out)


def expansions_of(dataset: datagen.Dataset) -> int:
    return sum(row["expansions"] for split in dataset.splits() for row in dataset.rows(None, split, ["expansions"]))


def countdown(python: str, out: Path) -> Iterator[list[str]]:
    traces(out, "--domain", "countdown", "--train", 1, "--rl", 0, "--test", 0)
    settings = "min_numbers=4, max_numbers=4, min_value=1, max_value=100, min_target=10, max_target=100"
    peer = peer_rate(python, f"'countdown', {settings}", 500)
    for counts in ((), ("--train", 200_000, "--rl", 0, "--test", 0)):
        cpu_s, dataset = traces(out, "--domain", "countdown", *counts)
        rows = dataset.counts.kept
        figures = (f"{expansions_of(dataset) / rows:.1f}", f"{rows / cpu_s:,.0f}", f"{peer:,.0f}")
        yield [f"{rows:,}", *figures, f"{rows / cpu_s / peer:,.0f}x"]


def pyperplan(python: str, domain: Path, problems: list[Path]) -> list[float]:
    """Return its expansions, its CPU time without its start, and that with it. One process solves all the problems."""
    said = subprocess.run([python, "-c", PYPERPLAN, domain, *problems], capture_output=True, text=True, check=True)
    return [*map(float, said.stdout.split())]


def strips(python: str, planbench: Path, out: Path) -> Iterator[list[str]]:
    folders = sorted(path.parent for path in planbench.glob("*/domain.pddl"))
    traces(out, "--from", folders[0], "--train", 1)
    # pyperplan has no budget, so ours is lifted too.
    unbounded, peer_total_s = ("--max-expansions", 100_000), 0.0
    for folder in folders:
        given_s, _ = traces(out, "--from", folder, *unbounded)
        *_, peer_s = pyperplan(python, folder / "domain.pddl", sorted(folder.glob("instance*.pddl")))
        peer_total_s += peer_s
        grown_s, dataset = traces(out, "--from", folder, "--train", GROWN, *unbounded)
        rate = expansions_of(dataset) / grown_s
        some = write_problems(islice(dataset.rows(), GROWN_FOR_PEER), folder, out.parent / folder.name)
        expansions, search_s, _ = pyperplan(python, folder / "domain.pddl", some)
        figures = (f"{rate:,.0f}", f"{expansions / search_s:,.0f}", f"{rate * search_s / expansions:,.0f}x")
        yield [folder.name, *figures, f"{given_s:.1f}", f"{peer_s:.1f}"]
    yield ["all", "", "", "", f"{traces(out, '--from', planbench, *unbounded)[0]:.1f}", f"{peer_total_s:.1f}"]


class Sliding(datagen.PythonPuzzle):
    """The 3x3 sliding puzzle, whose rules cost more than those of the manual's jugs."""

    name = "sliding"
    BESIDE = tuple(tuple(b for b in range(9) if abs(a // 3 - b // 3) + abs(a % 3 - b % 3) == 1) for a in range(9))

    def sample(self, random: random.Random) -> str:
        state = "012345678"
        for _ in range(random.randint(100, 101)):
            state = random.choice([*self.moves(state, state)])[1]
        return state

    def start(self, problem: str) -> str:
        return problem

    def moves(self, problem: str, state: str) -> Iterator[tuple[str, str]]:
        for tile in (state[place] for place in self.BESIDE[state.index("0")]):
            yield tile, state.replace(tile, "_").replace("0", tile).replace("_", "0")

    def is_goal(self, problem: str, state: str) -> bool:
        return state == "012345678"

    def heuristic(self, problem: str, state: str) -> int:
        return sum(abs(at // 3 - tile // 3) + abs(at % 3 - tile % 3) for at, tile in enumerate(map(int, state)) if tile)

    def show_problem(self, problem: str) -> str:
        return f"Start: {problem}"

    def read_problem(self, text: str) -> str:
        return text.removeprefix("Start: ")


def row_by_hand(puzzle: Any, problem: Any, budget: int = 350) -> tuple[str, str, str] | None:
    """Return the prompt and both formats of a greedy best-first search, as a user would write it."""
    start, order, explicit, implicit = puzzle.start(problem), count(), [], []
    frontier, seen, steps = [(0.0, 0, 0, "", start)], {start}, []
    while frontier and len(steps) <= budget:
        _, _, parent, action, state = heapq.heappop(frontier)
        sid, shown = len(steps), puzzle.show_state(problem, state)
        steps.append((parent, action))
        explicit.append(
            f"EXPAND sid={parent} ACT {action} -> sid={sid} {shown}\n" if sid else f"EXPAND sid=0 {shown}\n"
        )
        implicit.append(f"EXPAND ACT {action} -> {shown}\n" if sid else f"EXPAND {shown}\n")
        if puzzle.is_goal(problem, state):
            plan = []
            while sid:
                sid, action = steps[sid]
                plan.append(action)
            end, prompt = "GOAL_REACHED\nPLAN " + " ".join(plan[::-1]), puzzle.show_problem(problem)
            texts = f"Domain: {puzzle.name}\n{prompt}\n", "".join(explicit) + end, "".join(implicit) + end
            return texts if plan else None
        for action, child in puzzle.moves(problem, state):
            if child not in seen:
                seen.add(child)
                heapq.heappush(frontier, (puzzle.heuristic(problem, child), next(order), sid, action, child))
    return None


def rows_by_hand(puzzle: Any, wanted: int) -> None:
    chance, rows = random.Random(0), set[tuple[str, str, str] | None]([None])
    while len(rows) <= wanted:
        rows.add(row_by_hand(puzzle, puzzle.sample(chance)))


def cpu_seconds(work: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    started = time.process_time()
    work(*arguments, **keywords)
    return time.process_time() - started


def plain_python(out: Path) -> Iterator[list[str]]:
    from tests.lintree.puzzles.python.jugs import Jugs

    puzzle: Any
    for puzzle, rows in ((Jugs(largest=99), 4_000), (Sliding(), 1_000)):
        options: dict[str, Any] = {"rl": 0, "test": 0, "workers": 1, "out": out, "overwrite": True}
        for row in datagen.make_traces(puzzle, train=50, **options).rows():
            by_hand = row_by_hand(puzzle, puzzle.read_problem(row["prompt"].partition("\n")[2].strip()))
            assert by_hand is not None
            assert by_hand[:2] == (row["prompt"], row["completion"])
        ours = rows / cpu_seconds(datagen.make_traces, puzzle, train=rows, **options)
        peer = rows / cpu_seconds(rows_by_hand, puzzle, rows)
        mean = expansions_of(datagen.open_dataset(out)) / rows
        yield [puzzle.name, f"{mean:.0f}", f"{ours:,.0f}", f"{peer:,.0f}", f"{ours / peer:.2f}x"]


def main(python: str, planbench: str, *parts: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "traces")
        if "countdown" in parts or not parts:
            header = ["Rows", "Mean expansions", "Rows a CPU-second", "reasoning-gym", "Ratio"]
            print_table(header, countdown(python, out))
        if "strips" in parts or not parts:
            header = ["Domain", "Expansions a CPU-second", "pyperplan", "Ratio", "Given problems, CPU s", "pyperplan"]
            print_table(header, strips(python, Path(planbench), out))
        if "python" in parts or not parts:
            print_table(["Puzzle", "Mean expansions", "Rows a CPU-second", "By hand", "Ratio"], plain_python(out))


if __name__ == "__main__":
    main(*sys.argv[1:])
