"""The generation constraint lets every valid trace through, and no illegal step."""

import random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

import datagen
from datagen.evaluation.constraint import TraceConstraint, start_of_trace

PROMPTS = [
    "Domain: navigation\nSize: 3x3\nWalls: (1,1) (0,2)\nStart: A=(0,0)\nGoal: A=(2,2)\n",
    "Domain: blocks\nStart: S{ 0:A<B ; 1:C }\nGoal: S{ 0:C<B<A }\n",
    "Domain: sokoban\nSize: 3x4\nWalls: (0,0)\nStart: P=(2,0) B={(1,1)}\nGoal: B={(1,3)}\n",
]
# What a model can still get wrong: it may never find the goal, or write a plan that stops elsewhere.
ALLOWED = {None, "missing_goal", "plan_misses_goal"}


def fault_of(prompt, text, budget):
    verdict = datagen.verify(prompt, text, budget)
    return verdict.fault and verdict.fault.code


@settings(max_examples=60)
@given(st.sampled_from(PROMPTS), st.booleans(), st.integers(0, 10**6))
def test_any_text_that_the_grammar_allows_holds_legal_steps_only(prompt, explicit, seed):
    cursor, text, chance = start_of_trace(prompt, explicit, 15), "", random.Random(seed)
    while character := chance.choice(sorted(cursor.next_characters) + [""] * cursor.may_end):
        cursor, text = cursor.after(character), text + character
    assert fault_of(prompt, text, 15) in ALLOWED


@settings(max_examples=60)
@given(st.sampled_from(PROMPTS), st.booleans(), st.integers(0, 10**6), st.integers(1, 40))
def test_a_search_in_any_order_is_allowed_however_it_is_cut_into_tokens(prompt, explicit, seed, size):
    solution = datagen.solve(prompt, scorer="random", seed=seed)
    text, cursor = solution.explicit if explicit else solution.implicit, start_of_trace(prompt, explicit, 350)
    for at in range(0, len(text), size):
        cursor = cursor.after(text[at : at + size])
    assert cursor.may_end


@pytest.mark.parametrize(
    "line",
    [
        "EXPAND sid=0 ACT U",
        "EXPAND sid=1",
        "EXPAND sid=0 ACT D -> sid=2",
        "EXPAND sid=0 ACT D -> sid=1 A=(0,1)",
        "BLOCKED",
        "GOAL_REACHED",
    ],
)
def test_a_wrong_line_is_not(line):
    after_root = start_of_trace(PROMPTS[0], True, 9).after("EXPAND sid=0 A=(0,0)\n")
    assert after_root.after("EXPAND sid=0 ACT D -> sid=1 A=(1,0)\n")
    assert not after_root.after(line)
    assert not after_root.may_end


@pytest.mark.parametrize("config", ["explicit", "implicit"])
def test_an_untrained_model_cannot_decode_an_illegal_action(cli, traces, config):
    command = ("eval", traces, "--model", "tiny", "--config", config, "--temperature", 1, "--json")
    free = cli(*command, "--max-tokens", 20).json
    assert not ALLOWED & free["faults"].keys()
    bound = cli(*command, "--constrain", "--max-tokens", 200).json
    assert bound["faults"].keys() <= ALLOWED
    assert all(row["expansions"] >= 3 for row in datagen.open_dataset(bound["outputs"]).rows())


def test_it_leaves_a_right_trace_as_the_model_wrote_it(traces, student, tmp_path):
    reports = [
        datagen.evaluate(traces, model=student, split="train", constrain=on, out=tmp_path / str(on))
        for on in (False, True)
    ]
    pairs = zip(*(datagen.open_dataset(report.outputs).rows() for report in reports), strict=True)
    same = [free == bound for free, bound in pairs if free["error"] is None]
    assert same
    assert all(same)


def test_it_binds_a_real_subword_vocabulary(smollm):
    tokenizer = AutoTokenizer.from_pretrained(smollm)
    constraint, noise = TraceConstraint(tokenizer, tokenizer.eos_token_id), torch.Generator().manual_seed(0)
    logits = torch.randn(len(tokenizer), generator=noise)
    for prompt in PROMPTS:
        cursor, tokens = start_of_trace(prompt, True, 6), []
        while tokenizer.eos_token_id not in tokens:
            logits = logits.roll(997)
            token, cursor = constraint.enforce(cursor, int(logits.argmax()), logits, torch.argmax)
            tokens.append(token)
        assert fault_of(prompt, tokenizer.decode(tokens[:-1]), 6) in ALLOWED
