"""`datagen research`, and the scores behind `datagen eval`."""

from collections import Counter

import pytest

from datagen import DatagenError, evaluate, research
from tests.retrac.distill.scripts import STATE, at_turn, number, researcher, unless, write_questions, write_rows
from tests.retrac.distill.server import refuse, say

ROUNDS = {0: ["Orm", "Vell", "Orm"], 1: ["None", "Orm", "vell"]}
RUNS = {0: [("Orm", 30), ("orm.", 30), ("Vell", 0.9)], 1: [("Vell", 60), ("Orm", 70), ("the Vell", 20)]}


def test_every_metric_has_its_worked_value_with_tokens_and_calls(server, tiny_wiki, tmp_path):
    asked = Counter()

    def script(request):
        if request.wants_state or request.turn == 0:
            return researcher(request)
        key = number(request), "<confidence>" in request.messages[1]["content"]
        asked[key] += 1
        answer, sure = RUNS[key[0]][asked[key] - 1] if key[1] else (ROUNDS[key[0]][asked[key] - 1], 0)
        return say(f"<answer>{answer}</answer> <confidence>{sure}%</confidence>")

    server.script = script
    questions = write_questions(tmp_path / "q.jsonl", 2)
    report = evaluate(questions, model="m", base_url=server.url, corpus=tiny_wiki, rounds=3, concurrency=1)
    found = {
        name: [report.scores[f"{name}@{n}"].accuracy for n in (1, 2, 3)]
        for name in ["RT", "AP", "Pass", "MV", "WV", "Best"]
    }
    assert found == {
        "RT": [0, 0.5, 0.5],
        "AP": [0, 0.5, 1],
        "Pass": [0.5, 0.5, 1],
        "MV": [0.5, 0.5, 0.5],
        "WV": [0.5, 0, 1],
        "Best": [0.5, 0, 0.5],
    }
    assert (report.scores["RT@3"].tokens, report.scores["MV@3"].tokens, report.scores["AP@2"].calls) == (990, 660, 2)
    assert "  3   50.0%  100.0%   50.0%   50.0%         990     3.0" in list(report.lines())


def test_an_interrupted_evaluation_goes_on_and_a_finished_one_is_reused(server, tiny_wiki, tmp_path):
    def score():
        questions = write_rows(tmp_path / "q.jsonl", [{"question": f"In {tmp_path}?", "answer": "Vell"}])
        return evaluate(questions, model="m", base_url=server.url, corpus=tiny_wiki, rounds=1, runs=0)

    server.script = unless(at_turn(2), refuse(400))
    with pytest.raises(DatagenError, match="1 of 1 questions are unfinished"):
        score()
    server.script, server.requests = researcher, []
    assert (score().scores["RT@1"].accuracy, len(server.requests)) == (1, 2)
    assert (score().scores["RT@1"].accuracy, len(server.requests)) == (1, 2)


def test_research_shows_each_rounds_state_as_plain_text(cli, server, tiny_wiki):
    server.script = unless(lambda request: request.wants_state, say(STATE + "\x1b[2J"))
    run = cli("research", "Which river?", "--corpus", tiny_wiki, "--teacher", "m", "--base-url", server.url)
    assert run.out.count(STATE + "\\x1b[2J") == 8
    assert "=== Round 8: 3 turns, 2 calls, answered Vell" in run.out
    assert run.out.endswith("Answer: Vell\n")


def test_research_that_runs_out_of_turns_gives_its_states_answer(server, tiny_wiki):
    found = research("Which river?", corpus=tiny_wiki, teacher="m", base_url=server.url, rounds=1, max_turns=1)
    assert (found.answer, found.rounds[0].ending) == ("Vell", "turn_limit")


@pytest.mark.parametrize(("limit", "cut"), [({"max_turns": 1}, None), ({}, say("It is", "length"))])
def test_eval_scores_a_round_that_hits_a_limit_by_its_state(server, tiny_wiki, tmp_path, limit, cut):
    wrong_state = unless(lambda request: request.wants_state and number(request), say("0) Current Answer\nOrm"))
    server.script = unless(lambda request: cut and at_turn(2)(request), cut, wrong_state)
    questions = write_questions(tmp_path / "q.jsonl", 2)
    report = evaluate(questions, model="m", base_url=server.url, corpus=tiny_wiki, rounds=1, runs=0, **limit)
    assert report.scores["RT@1"].accuracy == 0.5
