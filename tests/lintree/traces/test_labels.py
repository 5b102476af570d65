import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

import datagen
from datagen.lintree.puzzles import navigation
from datagen.lintree.puzzles.registry import PUZZLES
from tests.lintree.traces import reference
from tests.lintree.traces.examples import DOMAINS, column, made

SMALL = {"blocks": {"blocks": "3-5"}, "navigation": {}, "sokoban": {"size": 7}}


def states_of(puzzle, row):
    states = [puzzle.start]
    for node in datagen.parse_trace(row["completion"]).nodes[1:]:
        states.append(dict(puzzle.moves(states[node.parent]))[node.action])
    return states


@pytest.mark.parametrize("domain", DOMAINS)
def test_labels_equal_a_plain_breadth_first_solvers(domain):
    dataset = made(domain, 25, labels=True, **SMALL[domain])
    assert column(dataset, "completion") == column(made(domain, 25, **SMALL[domain]), "completion")
    for row, steps in zip(dataset.rows(), dataset.rows("steps"), strict=True):
        puzzle = reference.puzzle_of(row["prompt"])
        root, *distances = (reference.distance(puzzle, state) for state in states_of(puzzle, row))
        parents = [[root, *distances][parent] for parent in row["parents"]]
        assert (row["optimal_length"], steps["distance"]) == (root, distances)
        assert steps["reachable"] == [distance is not None for distance in distances]
        assert steps["labels"] == [
            after is not None and after < before for before, after in zip(parents, distances, strict=True)
        ]
        assert steps["completions"] == [line for line in row["completion"].split("\n") if line.startswith("EXPAND")][1:]


def test_a_room_of_four_boxes_is_listed_whole_and_agrees_with_a_search_from_each_node():
    listed = made("sokoban", 6, boxes=4, size=8, labels=True)
    assert None not in [label for labels in column(listed, "labels", "steps") for label in labels]
    searched = made("sokoban", 6, boxes=4, size=8, labels=True, solver_states=1500)
    rows = zip(column(listed, "distance", "steps"), column(searched, "distance", "steps"), strict=True)
    pairs = [pair for row in rows for pair in zip(*row, strict=True) if pair[1] is not None]
    assert len(pairs) > 50 and all(one == other for one, other in pairs)


def test_boxes_that_jam_each_other_are_dead_ends_only_where_no_plan_exists():
    dataset = made("sokoban", 12, labels=True, size=6, boxes=3)
    for row, steps in zip(dataset.rows(), dataset.rows("steps"), strict=True):
        puzzle = reference.puzzle_of(row["prompt"])
        assert steps["distance"] == [reference.distance(puzzle, state) for state in states_of(puzzle, row)[1:]]


def test_some_sokoban_steps_are_dead_ends():
    assert {
        flag for flags in column(made("sokoban", 25, labels=True, size=7), "reachable", "steps") for flag in flags
    } == {True, False}


@pytest.mark.parametrize("domain", ["blocks", "sokoban"])
def test_a_label_beyond_the_solvers_budget_is_null_and_never_a_guess(domain):
    exact, hurried = (made(domain, 25, labels=True, **budget) for budget in ({}, {"solver_states": 60}))
    for name in ("labels", "reachable", "distance"):
        pairs = [
            pair
            for rows in zip(column(exact, name, "steps"), column(hurried, name, "steps"), strict=True)
            for pair in zip(*rows, strict=True)
        ]
        assert all(found in (None, true) for true, found in pairs)
        assert 0 < sum(found != true for true, found in pairs) < len(pairs)


@pytest.mark.parametrize("domain", DOMAINS)
def test_the_frontier_config_holds_every_pair_that_the_search_ranked(domain):
    dataset = made(domain, 25, labels=True, **SMALL[domain])
    expected = [
        {"id": row["id"], "state": step.state, "action": step.action, "heuristic": step.heuristic}
        | {"goal": row["prompt"].partition("Goal: ")[2].strip()}
        for row in dataset.rows()
        for step in (node.step for node in datagen.solve(row["prompt"]).candidates)
    ]
    assert list(dataset.rows("frontier")) == expected


def test_steps_load_in_trls_stepwise_form(load_dataset):
    row = load_dataset(made("navigation", 25, labels=True).path, "steps")["train"][0]
    assert row["prompt"].startswith("Domain:")
    assert [type(label) for label in row["labels"]] == [bool] * len(row["completions"])


@pytest.mark.parametrize("domain", DOMAINS)
def test_the_oracle_walks_straight_down_a_shortest_plan(domain):
    dataset = made(domain, 25, labels=True, scorer="oracle", **SMALL[domain])
    assert column(dataset, "expansions") == column(dataset, "optimal_length")


def test_a_search_with_more_pairs_than_a_batch_holds_lists_each_once():
    dataset = made("blocks", 1, blocks=45, max_expansions=1000, labels=True, solver_states=1)
    pairs = dataset.scan("frontier").collect()
    scored = len(datagen.solve(column(dataset, "prompt")[0], max_expansions=1000).candidates)
    assert len(pairs) == len(pairs.unique()) == scored > 60_000


def test_ctrl_c_does_not_wait_for_a_slow_part(tmp_path):
    arguments = f"traces --domain blocks --blocks 25 --train 2000 --rl 0 --test 0 --labels --out {tmp_path}"
    run = subprocess.Popen([Path(sys.executable).with_name("datagen"), *arguments.split()])
    try:
        while not (tmp_path / "manifest.json").exists():
            time.sleep(0.05)
        time.sleep(3)
        run.send_signal(signal.SIGINT)
        # The part would take many minutes.
        assert run.wait(90) == 130
    finally:
        run.kill()


def overestimate(world, state):
    return 9 * navigation.heuristic(world, state) + (navigation.heuristic(world, state) > 0) * (state[0] * 7 % 11)


def hopeless_in_odd_rows(world, state):
    return state[0] % 2 == 1


@pytest.fixture
def maze():
    """Navigation as a user's puzzle whose heuristic, bound and dead ends all break their promises."""
    lies = {"heuristic": overestimate, "bound": overestimate, "is_dead_end": hopeless_in_odd_rows}
    puzzle = replace(navigation.NAVIGATION, name="maze", heuristics_after=None, bounds_after=None, **lies)
    yield puzzle
    del PUZZLES["maze"]


@pytest.mark.parametrize(("enumerable", "states"), [(False, 170_000), (False, 40), (False, 3), (True, 170_000)])
def test_labels_of_a_users_puzzle_rest_on_none_of_its_promises(maze, tmp_path, enumerable, states):
    datagen.add_puzzle(replace(maze, enumerable=enumerable))
    dataset = datagen.make_traces("maze", train=40, rl=0, test=0, labels=True, solver_states=states, out=tmp_path)
    pairs = []
    for row, steps in zip(dataset.rows(), dataset.rows("steps"), strict=True):
        puzzle = reference.puzzle_of(row["prompt"].replace("maze", "navigation"))
        true = [reference.distance(puzzle, state) for state in states_of(puzzle, row)]
        pairs += zip([row["optimal_length"], *steps["distance"]], true, strict=True)
        assert False not in steps["reachable"]
    assert all(found == true or (found is None and states == 3) for found, true in pairs)
    assert any(len(row["plan"]) > (row["optimal_length"] or 0) for row in dataset.rows())
