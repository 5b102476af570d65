"""From `eval`'s pass rates through `filter` to the commands that take a question set, and `--exclude`."""

from collections import Counter

import pytest

import datagen
from tests.retrac.distill.scripts import STATE, number, rows, write_rows
from tests.retrac.distill.server import say

RIVERS = ["Vell", "Ouse", "Tane", "Lorn", "Isk"]


@pytest.fixture
def asked(tmp_path):
    table = [{"id": f"q{n}", "question": f"Which river? (#{n})", "answer": name} for n, name in enumerate(RIVERS)]
    return write_rows(tmp_path / "asked.jsonl", table)


@pytest.fixture
def model(server, tiny_wiki):
    """The flags of a served model that answers question n rightly on its first n attempts."""
    attempts = Counter()

    def script(request):
        if request.wants_state:
            return say(STATE)
        attempts[n := number(request)] += 1
        return say(f"<answer>{RIVERS[n] if attempts[n] <= n else 'Orm'}</answer>")

    server.script = script
    return ["--base-url", server.url, "--corpus", tiny_wiki]


@pytest.fixture
def rate(cli, asked, model):
    return lambda *more, runs=4, rounds=0: cli(
        "eval", asked, "--model", "m", *model, "--runs", runs, "--rounds", rounds, *more
    )


def by_id(folder, column, config="questions"):
    return {row["id"]: row[column] for row in rows(folder, config)}


def test_eval_saves_each_questions_pass_rate_where_show_and_validate_open_it(cli, rate, load_dataset):
    outputs = rate("--json").json["outputs"]
    assert by_id(outputs, "pass_rate") == {"q0": 0, "q1": 0.25, "q2": 0.5, "q3": 0.75, "q4": 1}
    assert sorted(by_id(outputs, "given_answers")["q1"]) == ["Orm", "Orm", "Orm", "Ouse"]
    assert "Questions by pass rate" in cli("show", outputs).out
    assert "Orm ×3 · Ouse ×1" in " ".join(cli("show", outputs, "--id", "q1").out.split())
    assert cli("show", outputs, "--html", "rates.html").code == cli("validate", outputs).code == 0
    assert "pass_rate" in load_dataset(outputs, split="train").column_names


def test_without_independent_runs_only_the_first_round_counts(rate):
    rate("--out", "rated", rounds=3, runs=0)
    assert by_id("rated", "pass_rate") == {"q0": 0, "q1": 1, "q2": 1, "q3": 1, "q4": 1}


def test_replaced_pass_rates_come_back_with_no_request(rate, server):
    rate("--out", "rated")
    first, requests = rows("rated", "questions"), len(server.requests)
    rate("--out", "rated", "--limit", 2, runs=2)
    assert by_id("rated", "runs") == {"q0": 2, "q1": 2}
    rate("--out", "rated")
    assert (rows("rated", "questions"), len(server.requests)) == (first, requests)


def test_another_dataset_in_the_folder_is_refused_before_a_request(rate, server, tiny_wiki):
    run = rate("--out", tiny_wiki)
    assert (run.code, "holds corpus" in run.err, server.requests) == (2, True, [])


def test_filter_keeps_the_range_with_its_ends_and_its_output_feeds_the_other_commands(cli, rate, model):
    rate("--out", "rated")
    assert "kept 3 of 5" in cli("filter", "rated", "--pass-rate", "0.25-0.75", "--out", "kept").out
    assert by_id("kept", "reason", "rejected") == {"q0": "pass_rate_too_low", "q4": "pass_rate_too_high"}
    assert cli("validate", "kept").code == 0
    assert "--pass-rate 0.25-0.75" in cli("show", "kept").out
    run = cli(
        "distill", "--questions", "kept", "--teacher", "m", *model, "--rounds", 1, "--min-turns", 1, "--out", "out"
    )
    assert (run.code, "another corpus" in run.err, sorted(by_id("out", "id"))) == (0, False, ["q1", "q2", "q3"])
    assert cli("convert", "kept", "--to", "verl", "--out", "verl").code == 0
    assert sorted(row["extra_info"]["id"] for row in rows("verl", "questions")) == ["q1", "q2", "q3"]


def test_made_questions_keep_their_trees_and_their_proofs(cli):
    made = datagen.make_questions(count=6, out="made")
    assert cli("eval", "made", "--split", "all", "--rounds", 0, "--runs", 1, "--out", "rated").code == 0
    assert cli("filter", "rated", "--pass-rate", "0-1", "--out", "kept").code == 0
    assert list(datagen.read_questions("kept")) == list(datagen.read_questions(made))
    assert "6 of 6 rows are sound" in cli("validate", "kept", "--corpus", "fiction").out


@pytest.mark.parametrize("given", ["0.9-0.1", "10-90", "0.5", "-0.1-0.9", "0.1,0.9", "nan-1", ""])
def test_a_pass_rate_that_is_no_range_is_refused(cli, asked, given):
    run = cli("filter", asked, f"--pass-rate={given}")
    assert (run.code, "write it like 0.1-0.9" in run.err) == (2, True)


def test_a_filter_that_cannot_work_says_why(cli, asked):
    assert "run `datagen eval` on it" in cli("filter", asked, "--pass-rate", "0.1-0.9").err
    assert "--min-turns does nothing on questions" in cli("filter", asked, "--exclude", asked, "--min-turns", 1).err
    assert "no filter is given" in cli("filter", asked).err


@pytest.fixture
def benchmark(tmp_path):
    table = [
        {"question": "What feeds the mill?", "answer": "the Vell"},
        {"question": "Which river? (#2)", "answer": "?"},
    ]
    return write_rows(tmp_path / "benchmark.jsonl", table)


def test_filter_excludes_a_benchmark_from_a_table_of_questions(cli, asked, benchmark, model):
    datagen.filter_questions(
        asked, exclude=benchmark, filters=[lambda row: "short" if row["id"] == "q4" else None], out="kept"
    )
    assert by_id("kept", "reason", "rejected") == {"q0": "excluded_answer", "q2": "excluded_text", "q4": "short"}
    assert cli("validate", "kept").code == 0
    run = cli("eval", "kept", "--model", "m", *model, "--rounds", 0, "--runs", 1, "--split", "all")
    assert (run.code, "on 2 questions" in run.out, "another corpus" in run.err) == (0, True, False)


def test_distill_never_asks_an_excluded_question_and_notices_a_changed_benchmark(cli, asked, benchmark, model, server):
    words = ["distill", "--questions", asked, "--teacher", "m", *model, "--rounds", 1, "--min-turns", 1, "--out", "out"]
    assert "leaves out 2 of the questions" in cli(*words, "--exclude", benchmark, "--limit", 2).err
    assert set(map(number, server.requests)) == {1, 3}
    write_rows(benchmark, [{"question": "Where?", "answer": "Ouse"}])
    cli(*words, "--exclude", benchmark, "--limit", 2)
    assert sorted(by_id("out", "id")) == ["q0", "q2"]


def test_distill_excludes_among_the_questions_that_it_makes():
    options = {"limit": 3, "rounds": 1, "min_turns": 1}
    first = next(datagen.make_samples(out="all", **options).rows("questions"))
    benchmark = write_rows(datagen.open_dataset("all").path.parent / "b.jsonl", [first])
    assert first["id"] not in by_id(datagen.make_samples(out="fewer", exclude=benchmark, **options).path, "id")


def test_filter_removes_an_excluded_question_from_every_config_of_samples(cli, asked, benchmark, model):
    cli("distill", "--questions", asked, "--teacher", "m", *model, "--rounds", 2, "--min-turns", 1, "--out", "out")
    assert "kept 6 of 10" in cli("filter", "out", "--min-turns", 1, "--exclude", benchmark, "--out", "clean").out
    assert {row["question_id"] for row in rows("clean")} == {*by_id("clean", "id")} == {"q1", "q3", "q4"}
    assert (rows("clean", "rejected"), cli("validate", "clean").code) == ([], 0)
    assert "warning" not in cli("filter", "clean", "--min-turns", 1, "--out", "again").err
