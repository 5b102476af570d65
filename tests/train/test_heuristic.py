import math
from collections import Counter
from pathlib import Path

import pytest
import torch

import datagen
from datagen.lintree.search.learned_heuristic import Heuristic, load_scorer, text_of
from datagen.llm.local_model import open_model
from datagen.train.heuristic_training import advantages, frontier_pairs, log_probability
from tests.train.made import weights


def prompts_of(traces, split="train"):
    return [row["prompt"] for row in datagen.open_dataset(traces).rows(split=split)]


def test_the_fit_takes_the_pairs_of_the_frontier_config(traces):
    stored = datagen.open_dataset(traces).rows("frontier", "train")
    made = [(step.problem.id, step.state, step.action, step.heuristic) for step in frontier_pairs(prompts_of(traces))]
    assert made == [(row["id"], row["state"], row["action"], row["heuristic"]) for row in stored]


def test_the_model_sees_one_step_and_no_history():
    prompt = "Domain: navigation\nSize: 3x3\nWalls: (1,1)\nStart: A=(0,0)\nGoal: A=(2,2)\n"
    step = next(step for step in frontier_pairs([prompt]) if step.depth == 2)
    assert text_of(step) == "Domain: navigation\nSize: 3x3\nWalls: (1,1)\nGoal: A=(2,2)\nState: A=(1,0)\nAction: D"


def test_the_fit_learns_the_rule_and_higher_scores_are_nearer(traces, tmp_path):
    options = {"method": "heuristic", "model": "tiny", "limit": 2, "epochs": 40, "rollouts": 2, "max_expansions": 1}
    datagen.train_model(traces, out=tmp_path / "h", **options)
    steps = list(frontier_pairs(prompts_of(traces)[:2]))
    scores = load_scorer(tmp_path / "h/fitted")(steps)
    assert scores == pytest.approx([-step.heuristic for step in steps], abs=0.7)


def test_policy_gradient_moves_the_fitted_model(heuristic):
    assert weights(heuristic).keys() == weights(Path(heuristic, "fitted")).keys()
    assert weights(heuristic) != weights(Path(heuristic, "fitted"))


def test_the_chance_of_a_search_is_how_often_it_is_drawn():
    prompt = "Domain: navigation\nSize: 3x3\nWalls: (2,2)\nStart: A=(0,0)\nGoal: A=(1,1)\n"
    drawn = [datagen.solve(prompt, temperature=1.0, seed=seed) for seed in range(1500)]
    by_text = {solution.explicit: solution for solution in drawn}
    for text, count in Counter(solution.explicit for solution in drawn).most_common(5):
        estimates = -torch.tensor([candidate.value for candidate in by_text[text].candidates])
        assert math.exp(log_probability(by_text[text], estimates)) == pytest.approx(count / len(drawn), abs=0.035)


def test_an_advantage_is_relative_to_the_same_problems_searches():
    rewards = torch.tensor([[1.0, 0.5], [0.0, 0.5], [0.5, 0.5]])
    assert advantages(rewards).flatten().tolist() == pytest.approx([1, 0, -1, 0, 0, 0], abs=1e-3)


def test_micro_batches_and_padding_change_neither_scores_nor_gradients(traces, heuristic):
    steps, results = list(frontier_pairs(prompts_of(traces)))[::12], []
    for micro_batch in (1, 100):
        network = Heuristic(open_model(heuristic), micro_batch)
        estimates = network(network.encode(steps))[:, 0]
        estimates.sum().backward()
        results.append(torch.cat([estimates, network.body.embed_tokens.weight.grad.flatten()]))
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


def test_it_plugs_into_the_search_and_into_eval(cli, traces, heuristic):
    assert cli("traces", "--from", traces, "--scorer", f"head:{heuristic}", "--workers", 1, "--out", "by").code == 0
    searched = datagen.open_dataset("by").scan(split="test").collect()["expansions"].mean()
    report = cli("eval", traces, "--model", heuristic, "--json").json
    assert (report["solve_rate"], report["expansions"]) == (1, pytest.approx(searched))
    assert cli("eval", traces, "--model", heuristic, "--max-expansions", 1, "--json").json["search_failures"] == 6


def test_a_heuristic_and_a_writer_are_not_taken_for_each_other(cli, traces, heuristic, student):
    assert "holds no trained heuristic" in cli("traces", "--from", traces, "--scorer", f"head:{student}").err
    assert "writes no text" in cli("train", traces, "--model", heuristic).err
    assert "writes no text" in cli("eval", traces, "--model", heuristic, "--constrain").err
