from collections import Counter
from itertools import combinations
from statistics import fmean, stdev

import numpy as np
import pytest

import datagen
from datagen.evaluation.scores import best_of, pass_at
from tests.evaluation.test_traces import problem_in, rows_of, solves
from tests.retrac.distill.server import ChatServer, say


@pytest.mark.parametrize("seed", range(5))
def test_pass_at_and_best_of_are_the_means_over_every_choice_of_runs(seed):
    random = np.random.default_rng(seed)
    solved, scores = random.random((7, 5)) < 0.4, random.integers(3, size=(7, 5)).astype(float)
    for k in range(1, 6):
        choices = [(row, list(runs)) for row in range(7) for runs in combinations(range(5), k)]
        assert pass_at(solved)[k] == pytest.approx(fmean(solved[row, runs].any() for row, runs in choices))
        picked = [solved[row, runs[scores[row, runs].argmax()]] for row, runs in choices]
        assert best_of(solved, scores)[k] == pytest.approx(fmean(picked))


def test_several_runs_are_sampled_apart_and_the_error_is_taken_over_problems(cli, traces):
    prompts, asked = [row["prompt"] for row in rows_of(traces, split="test")], Counter()
    wins = dict(zip(prompts, [0, 0, 1, 2, 4, 4], strict=True))

    def reply(request):
        asked[problem_in(request)] += 1
        return solves(request) if asked[problem_in(request)] <= wins[problem_in(request)] else say("no")

    with ChatServer(reply) as server:
        command = ("eval", traces, "--model", "m", "--base-url", server.url, "--runs", 4)
        report, text = cli(*command, "--json").json, cli(*command).out
    assert len(server.requests) == 24
    assert {request["temperature"] for request in server.requests} == {1}
    assert (report["problems"], report["rows"]) == (6, 24)
    assert report["pass_at"]["1"] == report["solve_rate"] == pytest.approx(11 / 24)
    assert report["pass_at"]["4"] == pytest.approx(4 / 6)
    assert report["solve_rate_se"] == pytest.approx(stdev(count / 4 for count in wins.values()) / 6**0.5)
    assert "pass@4      66.7%" in text
    saved = rows_of(report["outputs"])
    assert [(row["prompt"], row["run"]) for row in saved] == [(prompt, run) for prompt in prompts for run in range(4)]
    assert cli("validate", report["outputs"], "--json").json["rows"] == 24


def test_runs_that_repeat_each_other_do_not_shrink_the_errors(cli, traces):
    with ChatServer(solves) as server:
        once, often = (datagen.evaluate(traces, model="m", base_url=[server.url], runs=runs) for runs in (1, 3))
    assert often.expansions_se == pytest.approx(once.expansions_se) != 0


def test_the_runs_of_a_local_model_differ(traces, student, tmp_path):
    report = datagen.evaluate(traces, model=student, runs=2, temperature=2.0, max_tokens=20, out=tmp_path / "out")
    texts = [row["completion"] for row in rows_of(report.outputs)]
    assert texts[::2] != texts[1::2]


def test_the_report_is_split_by_the_difficulty_of_the_datasets_own_traces(cli):
    datagen.make_traces("navigation", size="7-8", train=0, rl=0, test=60, workers=1, out="mazes")
    rows = {row["prompt"]: row for row in rows_of("mazes")}

    def reply(request):
        row = rows[problem_in(request)]
        return say(
            row["completion"] if not row["backtracks"] else row["completion"][: -2 if row["backtracks"] < 4 else 9]
        )

    with ChatServer(reply) as server:
        by = cli("eval", "mazes", "--model", "m", "--base-url", server.url, "--json").json["by"]
    assert list(by) == ["size", "plan_length", "backtracks"]
    for grouping, value in (("size", lambda row: row["size"]), ("plan_length", lambda row: len(row["plan"]))):
        for name, group in by[grouping].items():
            bounds = [int(bound) for bound in name.split("-")]
            inside = [row for row in rows.values() if bounds[0] <= value(row) <= bounds[-1]]
            assert group["rows"] == len(inside)
            assert group["solve_rate"] == pytest.approx(fmean(not row["backtracks"] for row in inside))
        assert sum(group["rows"] for group in by[grouping].values()) == 60
    none, few, more, *_ = by["backtracks"].values()
    assert list(by["backtracks"])[:3] == ["0", "1-3", "4-7"]
    assert (none["solve_rate"], few["extraction_failures"], more["search_failures"]) == (1, few["rows"], more["rows"])


def test_several_models_are_printed_side_by_side(cli, traces):
    with ChatServer(lambda request: solves(request) if request["model"] == "org/good" else say("no")) as server:
        command = ("eval", traces, "--model", "org/good", "--model", "bad", "--base-url", server.url, "--out", "both")
        lines, reports = [line.split() for line in cli(*command).out.splitlines()], cli(*command, "--json").json
    assert lines[0] == ["org/good", "bad"]
    assert ["search", "failures", "0", "6"] in lines
    assert [(each["outputs"], each["solve_rate"]) for each in reports] == [("both/org-good", 1), ("both/bad", 0)]
