"""Countdown, STRIPS and a puzzle in plain Python work with every strategy and every command."""

import random

import pytest

import datagen
from datagen.lintree.puzzles.registry import PUZZLES
from datagen.lintree.search.settings import STRATEGIES
from tests.evaluation.test_traces import solves
from tests.lintree.puzzles.python.test_python_puzzle import JUGS
from tests.lintree.puzzles.strips.reference import DOMAINS
from tests.lintree.traces.examples import column
from tests.retrac.distill.server import ChatServer

PLUGIN = ("--plugin", JUGS)
SOURCES = {
    "countdown": ("--domain", "countdown", "--numbers", 3),
    "strips": ("--from", DOMAINS / "lamps"),
    "jugs": ("--domain", "jugs"),
}


@pytest.fixture(params=SOURCES)
def make(request, cli):
    def run(*flags):
        done = cli(
            "traces", *PLUGIN, *SOURCES[request.param], "--train", 8, "--rl", 2, "--test", 2, "--out", "d", *flags
        )
        assert done.code == 0, done.err
        return datagen.open_dataset("d")

    return run


@pytest.mark.parametrize("search", STRATEGIES)
def test_every_strategy_gives_sound_labelled_rows_that_earn_a_reward(make, cli, search):
    dataset = make("--search", search, "--labels")
    assert cli("validate", "d", *PLUGIN).code == 0
    for config in ("explicit", "implicit"):
        assert min(datagen.reward(column(dataset, "prompt", config), column(dataset, "completion", config))) > 0.5
    assert all(row["goal"] and row["goal"] in "".join(column(dataset, "prompt")) for row in dataset.rows("frontier"))
    if search == "breadth-first":
        assert [*map(len, column(dataset, "plan"))] == column(dataset, "optimal_length")


def test_the_oracle_goes_straight_to_the_goal_and_a_search_can_find_several(make):
    dataset = make("--scorer", "oracle", "--labels")
    assert column(dataset, "expansions") == column(dataset, "optimal_length")
    assert max(len(each.plans) for each in datagen.solve_many(column(dataset, "prompt"), candidates=2)) == 2


def test_show_compare_convert_and_eval_replay_the_rules(make, cli):
    dataset = make()
    assert "solved" in cli("show", "d", *PLUGIN).out
    assert cli("compare", "d", *PLUGIN).code == 0
    assert cli("eval", "d", *PLUGIN, "--json").json["solve_rate"] == 1
    assert cli("convert", "d", *PLUGIN, "--to", "messages", "--out", "chat").code == 0
    assert cli("validate", "chat", *PLUGIN).code == 0
    assert cli("traces", "--from", "d", *PLUGIN, "--out", "again").code == 0
    assert column(datagen.open_dataset("again"), "completion") == column(dataset, "completion")


def test_a_models_traces_are_kept_and_give_a_verifier_its_labels(make, cli):
    dataset = make("--labels")
    with ChatServer(solves) as server:
        command = ("traces", "--from", "d", *PLUGIN, "--model", "m", "--base-url", server.url, "--samples", 1)
        assert cli(*command, "--out", "own").code == 0
    assert [*datagen.open_dataset("own").rows("implicit")] == [
        {name: value for name, value in row.items() if name != "optimal_length"}
        for row in dataset.rows("implicit", "train")
    ]
    example = datagen.train_model("d", method="verifier", model="tiny", dry_run=True).example
    assert "⟦sound, closer⟧" in example


def test_failed_searches_and_several_samples_validate_and_mix(make, cli):
    dataset = make("--keep-failed", "--max-expansions", 3, "--samples", 2, "--search-temperature", 1)
    assert False in column(dataset, "solved")
    assert cli("mix", "d", *PLUGIN, "--out", "mixed").code == 0
    assert cli("validate", "d", *PLUGIN).code == cli("validate", "mixed", *PLUGIN).code == 0


@pytest.mark.parametrize("flags", ["--to plan", "--drop 1", "--to preference --instruct", "--to messages --instruct"])
def test_every_export_validates(make, cli, flags):
    make("--keep-failed", "--max-expansions", 12, "--samples", 4, "--search-temperature", 3, "--min-expansions", 2)
    assert cli("convert", "d", *PLUGIN, *flags.split(), "--out", "export").code == 0
    assert cli("validate", "export", *PLUGIN).code == 0


def test_a_mix_of_all_three_remembers_which_plugin_it_needs(cli):
    for name, source in SOURCES.items():
        assert cli("traces", *PLUGIN, *source, "--train", 8, "--rl", 0, "--test", 2, "--out", name).code == 0
    assert cli("mix", *SOURCES, *PLUGIN, "--out", "all").code == 0
    assert cli("validate", "all").code == cli("compare", "all", "--search", "astar").code == 0
    assert cli("eval", "all", "--json").json["solve_rate"] == 1
    del PUZZLES["jugs"]
    for command in (("validate", "all"), ("mix", "all"), ("convert", "all", "--to", "plan", "--out", "plans")):
        assert "add --plugin jugs.py" in cli(*command).err


def test_a_stream_gives_the_rows_of_a_folder(make):
    rows = [*make().rows("explicit", "train")]
    options = {"countdown": {"numbers": 3}, "strips": {"sources": DOMAINS / "lamps"}}.get(rows[0]["domain"], {})
    assert [*datagen.stream_traces(rows[0]["domain"], limit=8, **options)] == rows
    assert [*datagen.stream_traces(rows[0]["domain"], **options).to_iterable_dataset().take(8)] == rows


@pytest.mark.parametrize("config", ["explicit", "implicit"])
def test_the_constraint_allows_each_trace_and_only_legal_steps(make, config):
    from datagen.evaluation.constraint import start_of_trace

    for row in make().rows(config, "test"):
        cursor, text, chance = start_of_trace(row["prompt"], config == "explicit", 350), "", random.Random(0)
        assert cursor.after(row["completion"]).may_end
        cursor = start_of_trace(row["prompt"], config == "explicit", 8)
        while character := chance.choice(sorted(cursor.next_characters) + [""] * cursor.may_end):
            cursor, text = cursor.after(character), text + character
        fault = datagen.verify(row["prompt"], text).fault
        assert fault is None or fault.code in ("missing_goal", "plan_misses_goal")
