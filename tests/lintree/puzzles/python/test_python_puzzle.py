"""A puzzle in plain Python: its traces, its options, its workers, and the mistakes that its author can make."""

import heapq
import math
import os
import random
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

import datagen
from datagen.lintree.puzzles.python import states
from tests.lintree.puzzles.python.jugs import Jugs
from tests.lintree.traces.examples import column

JUGS = Path(__file__).with_name("jugs.py")
FEW = {"train": 20, "rl": 0, "test": 0}
FLAGS = ("--train", 20, "--rl", 0, "--test", 0)

SHELF = """
import datagen

class Shelf(datagen.PythonPuzzle):
    name = "shelf"
    def sample(self, random): return tuple(sorted(random.sample("abcdefghij", 3)))
    def start(self, wanted): return frozenset()
    def moves(self, wanted, held): return [(book, held ^ {book}) for book in {*wanted, "x", "y"}]
    def is_goal(self, wanted, held): return held == set(wanted)
    def show_problem(self, wanted): return "Goal: " + " ".join(wanted) + "\\nNote: any order"
    def read_problem(self, text): return tuple(text.split()[1:4])
"""


def by_hand(puzzle, problem):
    """The explicit trace of a greedy best-first search."""
    start, order, lines = puzzle.start(problem), count(), []
    frontier, seen = [(0, 0, None, start, ())], {start}
    for sid in count():
        _, _, parent, state, plan = heapq.heappop(frontier)
        step = f"sid={parent} ACT {plan[-1]} -> " if sid else ""
        lines.append(f"EXPAND {step}sid={sid} {puzzle.show_state(problem, state)}\n")
        if puzzle.is_goal(problem, state):
            return "".join(lines) + "GOAL_REACHED\nPLAN " + " ".join(plan)
        for action, child in puzzle.moves(problem, state):
            if child not in seen:
                seen.add(child)
                heapq.heappush(frontier, (puzzle.heuristic(problem, child), next(order), sid, child, (*plan, action)))
    return None


def problem_of(row):
    return Jugs().read_problem(row["prompt"].partition("\n")[2])


def test_the_traces_are_those_of_a_plain_best_first_search(tmp_path):
    rows = [*datagen.make_traces(Jugs(largest=30), train=200, rl=0, test=0, out=tmp_path).rows()]
    assert [row["completion"] for row in rows] == [by_hand(Jugs(), problem_of(row)) for row in rows]
    assert max(problem_of(row)[0] for row in rows) == 30


class Liar(Jugs):
    name = "liar"

    def heuristic(self, problem, state):
        return math.inf if state == (0, problem[1]) else -9.5 * state[0]


def test_labels_never_rest_on_the_heuristic(tmp_path):
    class Blind(Jugs):
        heuristic = datagen.PythonPuzzle.heuristic

    rows = [*datagen.make_traces(Liar, **FEW, labels=True, out=tmp_path).rows()]
    shortest = [len(by_hand(Blind(), problem_of(row)).partition("PLAN")[2].split()) for row in rows]
    assert [row["optimal_length"] for row in rows] == shortest != [len(row["plan"]) for row in rows]


def test_the_cards_command_makes_the_same_rows_on_any_number_of_workers(cli, tmp_path):
    shutil.copy(JUGS, tmp_path)
    assert cli("traces", "--plugin", JUGS, "--domain", "jugs", "--option", "largest=12", *FLAGS, "--out", "a").code == 0
    [command] = [line for line in Path("a/README.md").read_text().splitlines() if line.startswith("datagen traces")]
    assert "--plugin jugs.py:Jugs" in command
    assert cli(*shlex.split(command)[1:], "--workers", 2, "--out", "b").code == 0
    assert [*datagen.open_dataset("a").rows()] == [*datagen.open_dataset("b").rows()]


def test_a_run_does_not_go_on_with_changed_code(cli, tmp_path):
    for text, code in ((JUGS.read_text(), 0), (JUGS.read_text().replace("/ 2", "/ 3"), 1)):
        (tmp_path / "jugs.py").write_text(text)
        assert bool(cli("traces", "--domain", "jugs.py:Jugs", *FLAGS).code) == code


def test_sets_of_strings_give_rows_that_are_sound_in_any_process(cli, tmp_path):
    (tmp_path / "shelf.py").write_text(SHELF)
    assert cli("traces", "--plugin", "shelf.py", "--domain", "shelf", *FLAGS, "--workers", 2).code == 0
    command, environment = [Path(sys.executable).with_name("datagen"), "validate", "data/shelf"], os.environ.copy()
    without = subprocess.run(command, capture_output=True, text=True)
    assert (without.returncode, "add --plugin shelf.py:Shelf" in without.stderr) == (2, True)
    assert not subprocess.run([*command, "--plugin", "shelf.py"], env=environment | {"PYTHONHASHSEED": "7"}).returncode
    row = next(datagen.open_dataset("data/shelf").rows())
    (tmp_path / "trace.txt").write_text(row["prompt"] + row["completion"])
    assert cli("validate", "trace.txt", "--plugin", "shelf.py").code == 0


def test_each_fault_of_a_batch_is_explained_with_its_own_states_on_any_thread(tmp_path):
    rows = [*datagen.make_traces(Jugs, **FEW, out=tmp_path).rows()]
    prompts, cut = [row["prompt"] for row in rows], [row["completion"].replace("\nGOAL", "0\nGOAL") for row in rows]
    with ThreadPoolExecutor(3) as pool:
        for verdicts in pool.map(lambda _: datagen.verify_many(prompts, cut), range(6)):
            for row, verdict in zip(rows, verdicts, strict=True):
                assert verdict.fault.expected.startswith(" ".join(row["completion"].split("\nGOAL")[0].split()[-2:]))


def test_the_states_of_finished_problems_are_freed(tmp_path):
    before = len(states._tables)
    assert datagen.validate(datagen.make_traces(Jugs(30), train=300, rl=0, test=0, out=tmp_path)).ok
    assert len(states._tables) <= before + 1


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"is_goal": lambda self, problem, state: 1 / 0}, "raised ZeroDivisionError at test_python_puzzle.py, line"),
        ({"heuristic": lambda self, problem, state: "far"}, "could not convert string to float"),
        ({"start": lambda self, problem: [0, 0]}, "unhashable"),
        ({"moves": lambda self, problem, state: [("fill a", (problem[2], 0))]}, "write it as one word"),
        ({"moves": lambda self, problem, state: [("go", (1, 0)), ("go", (0, 1))]}, "two states for the action 'go'"),
        ({"show_state": lambda self, problem, state: "two\nlines"}, "give one line"),
        ({"read_problem": lambda self, text: (2, 3, 1)}, "make read_problem undo show_problem"),
        ({"sample": lambda self, _: (9, 8, random.random())}, "draw only from the `random`"),
        ({"start": lambda self, problem: (0, self.largest)}, "rules that depend on an option"),
        ({"__init__": lambda self, largest: None}, "no default for its option largest"),
        ({"moves": datagen.PythonPuzzle.moves}, "lacks moves"),
        ({"name": "blocks"}, "cannot be called 'blocks'"),
    ],
)
def test_a_mistake_in_a_puzzle_is_named(tmp_path, methods, message):
    with pytest.raises(datagen.DatagenError) as error:
        datagen.make_traces(type("Wrong", (Jugs,), methods), **FEW, options={"largest": 12}, out=tmp_path)
    assert message in str(error.value)


def test_options_from_the_command_line_get_their_types(cli, tmp_path):
    typed = "def __init__(self, most: int = 3, share=0.5, deep: bool = False, word: str = 'a', some: list[int] = ()):"
    body = "\n        self.given = [most, share, deep, word, some]\n    def sample(self, random):\n"
    check = "        assert self.given == [4, 2.0, True, '12', [1, 2]], self.given\n        return"
    (tmp_path / "typed.py").write_text(SHELF.replace("def sample(self, random): return", typed + body + check))
    options = [f"--option={pair}" for pair in ("most=4", "share=2", "deep=true", "word=12", "some=[1,2]")]
    run = cli("traces", "--domain", "typed.py:Shelf", *FLAGS, *options)
    assert run.code == 0, run.err
    assert len(column(datagen.open_dataset("data/shelf"), "id")) == 20


@pytest.mark.parametrize(("text", "message"), [(None, "no such file"), ("x = 1", "defines no puzzle"), ("x", "line 1")])
def test_a_wrong_plugin_file_is_named(cli, tmp_path, text, message):
    if text:
        (tmp_path / "mine.py").write_text(text)
    assert message in cli("show", "anything", "--plugin", "mine.py").err
