"""Countdown against brute force."""

import re
from collections import Counter
from functools import cache
from itertools import combinations_with_replacement, permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

import datagen
from datagen.lintree.puzzles.countdown import COUNTDOWN
from datagen.lintree.puzzles.sampling import sample_problems
from datagen_formats.lintree.schema import SPLITS
from tests.lintree.traces.examples import column, made

PROMPT = "Domain: countdown\nNumbers: 3 5 7 9\nTarget: 24\n"
TRACE = """\
EXPAND sid=0 N={3,5,7,9}
EXPAND sid=0 ACT 9+7=16 -> sid=1 N={3,5,16}
EXPAND sid=1 ACT 16+5=21 -> sid=2 N={3,21}
EXPAND sid=2 ACT 21+3=24 -> sid=3 N={24}
GOAL_REACHED
PLAN 9+7=16 16+5=21 21+3=24"""


def moves(numbers):
    found = {}
    for one, other in permutations(range(len(numbers)), 2):
        a, b, rest = numbers[one], numbers[other], [n for at, n in enumerate(numbers) if at not in (one, other)]
        results = {"+": a + b, "*": a * b, "-": a - b, "/": a // b if b and a % b == 0 else -1}
        found |= {f"{a}{sign}{b}={n}": tuple(sorted([*rest, n])) for sign, n in results.items() if n >= 0}
    return found


@cache
def reachable(numbers):
    return {*numbers} if len(numbers) == 1 else set().union(*map(reachable, moves(numbers).values()))


def numbers_in(text):
    return tuple(map(int, re.findall(r"\d+", text)))


def prompt_of(numbers, target):
    return f"Domain: countdown\nNumbers: {' '.join(map(str, numbers))}\nTarget: {target}\n"


@given(st.lists(st.integers(0, 4) | st.integers(0, 999), min_size=2, max_size=6), st.randoms())
def test_the_moves_are_all_the_legal_ones_and_no_others(numbers, chance):
    problem = datagen.Problem.parse(prompt_of(numbers, 7))
    state = problem.start
    while found := problem.moves(state):
        shown = {action: numbers_in(problem.show(child)) for action, child in found.items()}
        assert shown == moves(numbers_in(problem.show(state)))
        state = found[chance.choice([action for action in found if "*" in action or chance.random() < 0.2])]


@given(st.lists(st.integers(1, 12), min_size=2, max_size=4), st.integers(1, 30))
def test_a_search_solves_exactly_the_problems_that_have_a_solution(numbers, target):
    solution = datagen.solve(prompt_of(numbers, target), max_expansions=5000)
    assert solution.ending == ("solved" if target in reachable(tuple(sorted(numbers))) else "exhausted")
    for a, b in re.findall(r"(\d+)[-+*/](\d+)=", solution.unfinished("explicit")):
        assert int(a) >= int(b)


def test_labels_agree_with_brute_force():
    for steps in made("countdown", 15, labels=True).rows("steps"):
        states = [numbers_in(line.partition("N=")[2]) for line in steps["completions"]]
        target = numbers_in(steps["prompt"])[-1]
        assert steps["distance"] == [len(state) - 1 if target in reachable(state) else None for state in states]


def test_the_generator_makes_every_solvable_problem_and_no_other():
    starts = combinations_with_replacement(range(1, 4), 4)
    solvable = {(*start, target) for start in starts for target in reachable(start) if 5 <= target <= 30}
    shape = COUNTDOWN.shape(numbers=4, largest=3, target="5-30")
    drawn = (sample_problems(COUNTDOWN, shape, 0, split, range(5000)) for split in SPLITS)
    packed = {problems.row(row).tobytes() for problems in drawn for row in range(problems.rows)}
    assert {numbers_in(datagen.Problem(COUNTDOWN, problem).prompt) for problem in packed} == solvable


def test_the_defaults_are_four_numbers_up_to_100_and_a_range_gives_each_count():
    for *numbers, target in map(numbers_in, column(made("countdown"), "prompt")):
        assert (len(numbers), min(numbers) >= 1, max(numbers) <= 100, 10 <= target <= 100) == (4, True, True, True)
    sizes = Counter(column(made("countdown", numbers="3-6"), "size"))
    assert sorted(sizes) == [3, 4, 5, 6]
    assert min(sizes.values()) > 20


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("9+7", "9+7", None),
        ("9+7", "7+9", None),
        ("21+3=24", "21+3=25", "illegal_action"),
        ("9+7=16", "7-9=-2", "illegal_action"),
        ("9+7=16", "9/7=1", "illegal_action"),
        ("9+7=16", "9+9=18", "illegal_action"),
        ("N={3,21}", "N={21,3}", "wrong_state"),
    ],
)
def test_a_trace_may_swap_the_operands_of_a_sum_and_may_not_cheat(old, new, code):
    fault = datagen.verify(PROMPT, trace := TRACE.replace(old, new)).fault
    assert (fault and fault.code) == code
    assert datagen.verify(PROMPT, re.sub(r"sid=\d+ ", "", trace)).ok == (code is None)


def test_the_target_beside_other_numbers_is_no_goal():
    trace = "EXPAND N={1,4,6}\nEXPAND ACT 6*4=24 -> N={1,24}\nGOAL_REACHED\nPLAN 6*4=24"
    assert datagen.verify(prompt_of([1, 4, 6], 24), trace).fault.code == "false_goal"


@pytest.mark.parametrize(
    "prompt",
    [
        prompt_of([], 5),
        prompt_of([2] * 11, 5),
        prompt_of([10**8] * 3, 5),
        prompt_of([2, 3], 0),
        prompt_of([2, 3], "5.5"),
    ],
)
def test_a_prompt_past_the_limits_is_refused(prompt):
    assert datagen.verify(prompt, TRACE).fault.code == "bad_prompt"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--numbers 6-3", "--numbers 6-3 is no number or rising range from 2 to 10"),
        ("--numbers 10", "largest=100 is out of range for 10 numbers; use 1 to 63"),
        ("--option largest=many", "--option largest cannot be 'many'"),
        ("--option biggest=9", "use --numbers and --option largest and --option target"),
        ("--option largest", "write NAME=VALUE"),
        ("--numbers 3 --option numbers=4", "set the same thing"),
    ],
)
def test_a_wrong_option_is_named(cli, flags, message):
    run = cli("traces", "--domain", "countdown", *flags.split())
    assert (run.code, message in run.err) == (2, True)
