import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import datagen
from datagen.lintree.search.calibration import ScoredSteps, calibrate
from tests.lintree.traces import reference
from tests.lintree.traces.examples import EXPLICIT, PROMPT, column, made
from tests.retrac.distill.server import ChatServer, say


def test_strategies_and_scorers_meet_the_same_problems_and_budgets(cli, tmp_path):
    dataset = made("sokoban", 5, test=30, size=7)
    report = cli(
        "compare", dataset.path, "--scorer", "rule", "--scorer", "random", "--max-expansions", 400, "--json"
    ).json
    results = {(each["search"], each["scorer"], each["budget"]): each for each in report["results"]}
    assert len(results) == 8 * 2 * 4
    assert all(
        each["expansions"] <= each["budget"] and sum(each["endings"].values()) == 30 for each in results.values()
    )
    expansions = np.array(column(dataset, "expansions", split="test"))
    assert results["best-first", "rule", 400]["expansions"] == expansions.mean()
    assert results["best-first", "rule", 50]["solve_rate"] == (expansions <= 50).mean()
    assert results["best-first", "random", 50]["solve_rate"] < results["best-first", "rule", 50]["solve_rate"]
    assert results["trajectory", "rule", 400]["endings"]["pruned"] > 0
    assert "mcts, random" in "".join(ElementTree.parse(tmp_path / "data/compare.svg").getroot().itertext())


def test_the_table_names_each_search_and_calibrates_the_scorer(cli):
    out = cli("compare", made("blocks").path, made("navigation").path, "--search", "best-of-8", "--limit", 20).out
    assert re.search(r"best-of-8 +rule +\d+\.\d% ± ", out)
    assert re.search(r"domain +navigation +\d+ +0\.\d{3}", out)


def test_the_oracle_is_a_perfect_verifier_and_chance_is_none():
    comparison = datagen.compare(
        made("navigation"), search=["best-first", "mcts"], scorer=["oracle", "random"], limit=60
    )
    oracle, chance = comparison.calibration
    assert (oracle.overall.auroc, oracle.overall.top1_if_possible, oracle.overall.wrong_if_high) == (1, 1, 0)
    assert chance.overall.auroc == pytest.approx(0.5, abs=0.08)
    assert {name: set(groups) for name, groups in oracle.by.items() if name != "length"} == {
        "domain": {"navigation"},
        "strategy": {"best-first", "mcts"},
    }


def test_the_figures_of_a_small_case_are_those_worked_out_by_hand():
    # Three nodes in each of two problems: a clear hit, a tie with one closer step of two, and no closer step at all.
    scores, closer = np.tile([5.0, 4, 1, 1, 0, -2], 2), np.tile([True, False, True, False, False, False], 2)
    quality = calibrate("s", ScoredSteps(np.repeat([0, 1], 6), np.repeat(range(6), 2), scores, closer, {}), 0).overall
    assert (quality.top1, quality.top1_if_possible, quality.auroc) == (0.5, 0.75, 0.75)
    assert [(round(each.predicted, 1), each.observed) for each in quality.bins] == [(0.0, 0.0), (0.5, 0.5)]


def test_a_fit_is_judged_on_other_problems_than_its_own():
    # The score is right in one problem and wrong in the other, so each fit misleads.
    steps = ScoredSteps(
        np.repeat([0, 1], 2), np.repeat([0, 1], 2), np.tile([1.0, 0], 2), np.array([1, 0, 0, 1], bool), {}
    )
    assert calibrate("s", steps, 0).overall.wrong_if_high == 1


def asked(request):
    return request["messages"][-1]["content"]


def rate_by_distance(request):
    goal, after = (reference.cells(re.search(rf"{label} (.*)", asked(request))[1])[0] for label in ("Goal:", "gives"))
    return say(f"It is near.\n**Rating:** {max(0, 10 - reference.apart(goal, after) / 2)}")


def test_a_model_that_rates_as_the_heuristic_does_gives_the_papers_trace():
    with ChatServer(rate_by_distance) as server:
        solution = datagen.solve(PROMPT, scorer="rate:teacher", base_url=server.url)
    assert (solution.explicit, solution.calls) == (EXPLICIT, len(solution.candidates))
    assert solution.tokens > solution.calls


def test_illegal_proposals_are_counted_and_dropped():
    with ChatServer(lambda request: say("ACTIONS: L, JUMP, U")) as server:
        solution = datagen.solve(PROMPT, scorer="propose:teacher", base_url=server.url, search="breadth-first")
    assert datagen.verify(PROMPT, solution.explicit).ok
    assert {node.step.action for node in solution.candidates if node.sid} == {"L", "U"}
    assert solution.illegal > solution.calls


@pytest.mark.parametrize("form", ["{}", "`{}` (no other action helps)", "{0},{0}."])
def test_a_proposed_action_may_hold_commas_and_be_followed_by_a_remark(tmp_path, form):
    ferry = Path(__file__).parents[1] / "puzzles/strips/domains/ferry"
    [row] = datagen.make_traces(sources=[ferry], out=tmp_path / "ferry").rows()
    assert any("," in action for action in row["plan"])
    plan = iter(row["plan"])
    with ChatServer(lambda request: say(f"ACTIONS: {form.format(next(plan))}")) as server:
        solution = datagen.solve(row["prompt"], scorer="propose:teacher", base_url=server.url)
    assert (solution.ending, solution.illegal) == ("solved", 0)


@pytest.mark.parametrize("kind", ["rate", "propose"])
def test_a_model_that_gives_no_verdict_ends_the_search_as_invalid(kind):
    with ChatServer(lambda request: say("Hard to say.")) as server:
        assert datagen.solve(PROMPT, scorer=f"{kind}:teacher", base_url=server.url).ending == "invalid"


def test_a_models_replies_are_paid_for_once_and_its_url_is_not_published(cli, tmp_path):
    with ChatServer(rate_by_distance) as server:
        command = ("traces", "--from", made("navigation", 3).path, "--scorer", "rate:teacher", "--base-url", server.url)
        assert cli(*command, "--out", "rated").code == 0
        paid = len(server.requests)
        (tmp_path / "rated/explicit/train-00000.arrow").unlink()
        assert (cli(*command, "--out", "rated").code, len(server.requests)) == (0, paid)
    assert datagen.validate("rated").ok
    assert (
        "127.0.0.1" not in (tmp_path / "rated/manifest.json").read_text() + (tmp_path / "rated/README.md").read_text()
    )
