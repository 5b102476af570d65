import json
import math
from collections import Counter

import pytest

import datagen
from datagen import Score
from tests.lintree.traces import reference
from tests.lintree.traces.examples import DOMAINS, PROMPT, column, made

STRATEGIES = ("best-first", "breadth-first", "depth-first", "astar", "beam", "mcts")
SMALL = {"blocks": {"blocks": "3-5"}, "navigation": {"size": 7}, "sokoban": {"size": 6, "boxes": 2}}


def grid(size, start, goal, walls=""):
    return f"Domain: navigation\nSize: {size}\nWalls: {walls}\nStart: A={start}\nGoal: A={goal}\n"


def by_cell(scores, otherwise=0.1):
    return lambda steps: [scores.get(step.next_state[2:], otherwise) for step in steps]


def made_in_order(solution):
    nodes = sorted((node for node in solution.candidates if node.sid), key=lambda node: node.sid)
    return [(node.parent, node.step.next_state[2:]) for node in nodes]


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("scorer", ["rule", "random"])
def test_every_strategy_writes_sound_traces_that_repeat_no_state(domain, strategy, scorer):
    dataset = made(domain, 100, search=strategy, scorer=scorer, **SMALL[domain])
    report = datagen.validate(dataset)
    assert (report.rows, report.errors) == (200, [])
    for completion in column(dataset, "completion"):
        states = [node.state for node in datagen.parse_trace(completion).nodes]
        assert len(set(states)) == len(states)


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("strategy", ["breadth-first", "depth-first"])
def test_the_queue_and_the_stack_equal_the_reference(domain, strategy):
    for row in made(domain, 100, search=strategy, scorer="rule", **SMALL[domain]).rows():
        assert row["completion"] == reference.search(row["prompt"], strategy)[0]


@pytest.mark.parametrize("domain", DOMAINS)
def test_astar_finds_plans_as_short_as_breadth_firsts_on_the_same_problems(domain):
    source = made(domain, 200, rl=20, test=20, **SMALL[domain])
    astar, breadth = (
        made(None, None, rl=None, test=None, sources=str(source.path), search=each, max_expansions=50_000)
        for each in ("astar", "breadth-first")
    )
    assert (astar.splits(), column(astar, "id")) == (source.splits(), column(source, "id"))
    assert [*map(len, column(astar, "plan"))] == [*map(len, column(breadth, "plan"))]


def test_astar_gives_half_of_planbenchs_published_lengths(real_data, tmp_path):
    published = json.loads((real_data / "planbench/info.json").read_text())
    dataset = datagen.make_traces(sources=real_data / "planbench/problems", search="astar", out=tmp_path)
    ours = {row["source"].partition(":")[0]: 2 * len(row["plan"]) for row in dataset.rows()}
    lengths = {name: entry["length"] for name, entry in published.items() if entry.get("length")}
    assert len(lengths) >= 500
    assert {name: ours[name] for name in lengths} == lengths


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("strategy", STRATEGIES[:3] + STRATEGIES[4:])
def test_a_python_scorer_runs_the_same_loop_as_the_kernel(domain, strategy, tmp_path):
    batches = []

    def rule(steps):
        batches.append(len({step.problem for step in steps}))
        return [-step.heuristic for step in steps]

    options = {"train": 12, "rl": 0, "test": 0, "search": strategy, "max_expansions": 80, **SMALL[domain]}
    inside, outside = (
        datagen.make_traces(domain, scorer=each, out=tmp_path / str(at), **options)
        for at, each in enumerate(("rule", rule))
    )
    assert list(outside.rows()) == list(inside.rows())
    assert batches[0] > 1


@pytest.mark.parametrize("strategy", ["best-first", "astar"])
def test_offering_children_one_at_a_time_changes_no_trace(strategy):
    rows = list(made("blocks", 300, search=strategy).rows())
    # `solve` keeps every candidate, so it puts them all on the frontier at once.
    solutions = datagen.solve_many([row["prompt"] for row in rows], search=strategy)
    assert [solution.explicit for solution in solutions] == [row["completion"] for row in rows]


def test_a_beam_keeps_the_best_of_all_children_not_of_each_parents():
    values = {"(2,1)": 0.9, "(1,2)": 0.8, "(3,1)": 0.7, "(2,0)": 0.6, "(1,3)": 0.5, "(3,2)": 0.9, "(3,3)": 1.0}
    solution = datagen.solve(grid("4x4", "(1,1)", "(3,3)"), search="beam", beam_width=2, scorer=by_cell(values))
    # The second level's two best both come from node 1, so node 2's best, at 0.5, is pruned.
    assert made_in_order(solution) == [
        *[(0, "(2,1)"), (0, "(1,2)")],
        *[(1, "(3,1)"), (1, "(2,0)")],
        *[(3, "(3,2)"), (3, "(3,0)")],
        (5, "(3,3)"),
    ]


def test_a_beam_weighs_the_whole_paths_log_probability_against_the_value():
    scores = {
        "(2,1)": Score(0, -2),
        "(1,2)": Score(0, -1),
        "(3,1)": Score(0, -0.1),
        "(0,2)": Score(0, -0.5),
        "(1,3)": Score(2, -1.5),
    }
    options = {"search": "beam", "beam_width": 2, "max_expansions": 4, "scorer": by_cell(scores, Score(0, -9))}
    # The paths' sums are -2.1, -1.5 and -2.5. At half weight, the last gains 1 by its value and comes first.
    by_policy, by_both = (
        datagen.solve(grid("4x4", "(1,1)", "(3,3)"), policy_weight=weight, **options) for weight in (1, 0.5)
    )
    assert made_in_order(by_policy)[2:] == [(1, "(0,2)"), (2, "(3,1)")]
    assert made_in_order(by_both)[2:] == [(1, "(1,3)"), (1, "(0,2)")]


def test_a_finished_candidate_keeps_its_place_in_the_beam_and_is_not_expanded():
    scorer = by_cell({"(0,1)": 0.5, "(1,0)": 0.6, "(1,1)": 0.9, "(2,0)": 0.8})
    options = {"search": "beam", "beam_width": 2, "candidates": 2, "max_expansions": 4, "scorer": scorer}
    # At a cost of 0.35 an action the goal scores 0.15, between the next level's 0.2 and 0.1.
    free, costly = (datagen.solve(grid("3x3", "(0,0)", "(0,1)"), cost_weight=cost, **options) for cost in (0, 0.35))
    assert made_in_order(free) == [(0, "(1,0)"), (0, "(0,1)"), (1, "(1,1)"), (1, "(2,0)")]
    assert made_in_order(costly) == [(0, "(1,0)"), (0, "(0,1)"), (1, "(1,1)"), (3, "(0,1)")]
    assert costly.plans == (("R",), ("D", "R", "U"))
    assert costly.explicit.endswith("sid=2 A=(0,1)\nGOAL_REACHED\nPLAN R")


def test_puct_follows_the_prior_first_and_backs_values_up_with_their_sign():
    left, right = Score(0.2, math.log(0.7)), Score(0.9, math.log(0.3))
    scorer = by_cell({"(0,4)": left, "(0,3)": 0.1, "(0,2)": 0.0, "(0,6)": right}, 0.9)
    corridor = grid("1x9", "(0,5)", "(0,8)")
    # Left against right: 0.70 to 0.30, then 0.69 to 0.42, then 0.55 to 0.52, and then 0.45 to 0.60.
    solution = datagen.solve(corridor, search="mcts", scorer=scorer)
    assert [cell for _, cell in made_in_order(solution)] == ["(0,4)", "(0,3)", "(0,2)", "(0,6)", "(0,7)", "(0,8)"]
    assert [(node.visits, node.value) for node in solution.candidates[:2]] == [(3, 0.2), (3, 0.9)]
    # With twice the exploration the third choice is 0.96 to 1.04.
    bolder = datagen.solve(corridor, search="mcts", scorer=scorer, exploration=2)
    assert [cell for _, cell in made_in_order(bolder)][:3] == ["(0,4)", "(0,3)", "(0,6)"]


def test_astar_replaces_a_waiting_state_when_it_finds_a_cheaper_path():
    # The lower row is tried first and leaves (0,2) waiting at a cost of 4; then (0,1) reaches it at 2.
    scorer = by_cell({"(0,1)": -4, "(0,2)": -9, "(0,3)": 0}, 0)
    solution = datagen.solve(grid("2x4", "(0,0)", "(0,3)", "(1,3)"), search="astar", scorer=scorer)
    routes = [(node.step.depth, node.dropped) for node in solution.candidates if node.step.next_state == "A=(0,2)"]
    assert (routes, solution.plans) == ([(4, True), (2, False)], (("R", "R", "R"),))


@pytest.mark.parametrize(
    ("ending", "prompt", "options"),
    [
        ("solved", PROMPT, {}),
        ("exhausted", grid("1x4", "(0,0)", "(0,3)", "(0,2)"), {}),
        ("exhausted", grid("1x4", "(0,0)", "(0,3)", "(0,2)"), {"search": "mcts"}),
        ("over_budget", PROMPT, {"max_expansions": 6}),
        ("over_budget", PROMPT, {"max_depth": 5}),
        ("over_budget", PROMPT, {"max_scorer_calls": 5, "scorer": by_cell({}, Score(0, calls=1))}),
        ("over_budget", PROMPT, {"max_scorer_tokens": 50, "scorer": by_cell({}, Score(0, tokens=10))}),
        ("over_budget", PROMPT, {"max_scorer_seconds": 1e-12, "scorer": by_cell({})}),
        ("pruned", PROMPT, {"scorer": by_cell({}, -math.inf)}),
        ("pruned", grid("1x3", "(0,1)", "(0,2)"), {"search": "beam", "beam_width": 1, "scorer": by_cell({"(0,2)": 0})}),
        ("invalid", PROMPT, {"scorer": by_cell({}, math.nan)}),
    ],
)
def test_the_endings_are_told_apart(ending, prompt, options):
    solution = datagen.solve(prompt, **options)
    assert (solution.ending, solution.explicit is not None) == (ending, ending == "solved")


def test_a_temperature_draws_from_the_softmax_of_the_frontier():
    scorer = by_cell({"(0,0)": math.log(3), "(0,2)": 0})
    runs = (
        datagen.solve(grid("1x4", "(0,1)", "(0,3)"), scorer=scorer, temperature=1, seed=seed) for seed in range(400)
    )
    assert Counter(made_in_order(run)[0][1] for run in runs)["(0,0)"] == pytest.approx(300, abs=30)


def test_a_scorer_that_miscounts_is_one_clear_error():
    with pytest.raises(datagen.DatagenError, match="gave 1 scores for 4 steps"):
        datagen.solve(PROMPT, scorer=lambda steps: [0])


def test_a_scorer_can_be_named_on_the_command_line(cli, tmp_path):
    (tmp_path / "my_scorers.py").write_text("def greedy(steps):\n    return [-step.heuristic for step in steps]\n")
    arguments = ("--domain", "navigation", "--train", 5, "--rl", 0, "--test", 0, "--scorer", "python:my_scorers.greedy")
    assert cli("traces", *arguments, "--out", "mine").code == 0
    assert column(datagen.open_dataset("mine"), "completion") == column(made("navigation"), "completion")[:5]


def test_another_function_of_the_same_name_does_not_get_the_first_ones_rows(tmp_path):
    options = {"train": 3, "rl": 0, "test": 0, "out": tmp_path}
    datagen.make_traces("navigation", scorer=lambda steps: [-step.heuristic for step in steps], **options)
    with pytest.raises(datagen.DatagenError, match="other input"):
        datagen.make_traces("navigation", scorer=lambda steps: [-step.depth for step in steps], **options)
