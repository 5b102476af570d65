"""STRIPS rules, heuristics and grown problems, against a plain reference that reads only the prompt."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import datagen
from tests.lintree.puzzles.strips.reference import DOMAINS, Strips, state_of
from tests.lintree.traces.examples import column, made

NAMES = sorted(folder.name for folder in DOMAINS.iterdir())
FERRY = """\
Domain: strips
Name: ferry
Objects: c1 c2 east harbour reef t1 west
Types: car={c1 c2} place={east harbour reef west} truck={t1} vehicle={c1 c2 t1}
Action: sail(?from:place,?to:place) PRE {ferry-at(?from) !=(?from,?to) !shallow(?to)} ADD {ferry-at(?to)} \
DEL {ferry-at(?from)}
Action: board(?v:vehicle,?p:place) PRE {ferry-at(?p) parked(?v,?p) empty} ADD {aboard(?v)} DEL {parked(?v,?p) empty}
Action: land-car(?c:car,?p:place) PRE {ferry-at(?p) aboard(?c)} ADD {parked(?c,?p) empty} DEL {aboard(?c)}
Action: land-truck(?t:truck,?p:place) PRE {ferry-at(?p) aboard(?t) =(?p,harbour)} ADD {parked(?t,harbour) empty} \
DEL {aboard(?t)}
Facts: {shallow(reef)}
Start: {empty ferry-at(east) parked(c1,east) parked(c2,west) parked(t1,west)}
Goal: {parked(c1,west) parked(c2,east) parked(t1,harbour)}
"""


def given_problem(name, **options):
    return made(None, None, rl=None, test=None, sources=DOMAINS / name, **options)


def grown(name, train=12, **options):
    return made(None, train, sources=DOMAINS / name, **options)


def test_the_prompt_states_the_whole_problem_and_its_id_never_changes():
    assert column(given_problem("ferry"), "prompt") == [FERRY]
    assert column(given_problem("ferry"), "id") == [datagen.Problem.parse(FERRY).id] == ["strips-91f6c176c7538023"]


@pytest.mark.parametrize("name", NAMES)
def test_moves_and_goals_are_those_of_the_prompt(name):
    for prompt in column(given_problem(name), "prompt") + column(grown(name), "prompt"):
        problem, reference, chance = datagen.Problem.parse(prompt), Strips(prompt), random.Random(prompt)
        state = problem.start
        for _ in range(15):
            atoms, moves = state_of(problem.show(state)), problem.moves(state)
            assert {action: state_of(problem.show(child)) for action, child in moves.items()} == reference.moves(atoms)
            assert (
                problem.is_goal(state) == reference.satisfies(atoms, reference.goal) == (problem.heuristic(state) == 0)
            )
            state = chance.choice([*moves.values()] or [problem.start])


# With few states allowed, the solver cannot list them all, so each label comes from A* with the landmark cut.
@pytest.mark.parametrize(("name", "states"), [*((name, 170_000) for name in NAMES), ("ferry", 14), ("snacks", 8)])
def test_astar_plans_and_labels_are_exact(name, states):
    dataset, pairs = grown(name, search="astar", labels=True, solver_states=states), []
    for row, steps in zip(dataset.rows(), dataset.rows("steps"), strict=True):
        reference = Strips(row["prompt"])
        assert len(row["plan"]) == reference.distance(reference.start)
        true = [reference.distance(state_of(line[line.index("{") :])) for line in steps["completions"]]
        pairs += zip(steps["distance"], true, strict=True)
    assert all(found == true or (found is None and states < 100) for found, true in pairs)
    assert any(found for found, _ in pairs)


def test_a_step_into_a_dead_end_is_labelled_so():
    steps = next(given_problem("snacks", search="breadth-first", labels=True).rows("steps"))
    assert steps["completions"][0].startswith("EXPAND sid=0 ACT eat(g1,f1)")
    assert steps["reachable"][:3] == [False, True, True]


def test_grown_problems_are_new_and_ask_for_what_the_given_goal_asks_for():
    dataset = grown("ferry", 150, test=20)
    prompts = column(dataset, "prompt", split="train") + column(dataset, "prompt", split="test")
    assert len({FERRY, *prompts}) == 171
    assert {atom.partition("(")[0] for prompt in prompts for atom in Strips(prompt).goal} == {"parked"}
    assert "unsolvable" not in dataset.counts.dropped
    assert not {*column(grown("ferry", 150, seed=1), "id")} & {*column(dataset, "id", split="test")}
    assert datagen.validate(dataset).ok


def test_a_given_problem_never_comes_back_even_when_all_others_have(tmp_path):
    options = {"sources": DOMAINS / "snacks", "options": {"walk": 4}}
    ids = {*column(datagen.make_traces(**options, train=40, rl=40, test=5, out=tmp_path / "a"), "id")}
    again = datagen.make_traces(sources=tmp_path / "a", train=40, options={"walk": 4}, out=tmp_path / "b")
    assert not ids & {*column(again, "id")}


def test_a_short_walk_gives_short_plans(cli):
    assert cli("traces", "--from", DOMAINS / "ferry", "--train", 9, "--option", "walk=3", "--search", "astar").code == 0
    dataset = datagen.open_dataset("data/strips-ferry-astar")
    assert max(map(len, column(dataset, "plan"))) <= 3
    assert "walk=3" in dataset.manifest.recipe.command


@given(st.integers(15, len(FERRY)), st.integers(0, 6), st.text("(){},:!?=| \nac1", max_size=4))
def test_any_damage_to_a_prompt_gives_a_sound_problem_or_an_error(at, cut, junk):
    prompt = FERRY[:at] + junk + FERRY[at + cut :]
    if datagen.verify(prompt, "EXPAND {}").fault.code != "bad_prompt":
        problem = datagen.Problem.parse(prompt)
        assert datagen.Problem.parse(problem.prompt) == problem


def test_a_prompt_may_have_other_line_ends_and_its_facts_in_its_start():
    moved = FERRY.replace("{shallow(reef)}", "{}").replace("Start: {", "Start: {shallow(reef) ")
    assert datagen.Problem.parse(moved.replace("\n", "\r\n")).prompt == FERRY


@pytest.mark.parametrize(("name", "solved"), [("logistics", 40), ("depots", 29), ("mystery", 40)])
def test_planbench_plans_reach_their_goals(real_data, tmp_path, name, solved):
    dataset = datagen.make_traces(sources=real_data / "planbench-strips" / name, out=tmp_path)
    assert (dataset.counts.read, dataset.counts.kept, dataset.manifest.recipe.license) == (40, solved, "mit")
    for row in [*dataset.rows()][:3]:
        reference = Strips(row["prompt"])
        state = reference.start
        for action in row["plan"]:
            state = reference.moves(state)[action]
        assert reference.satisfies(state, reference.goal)
    assert datagen.validate(dataset).ok
