import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import datagen
from tests.lintree.traces import reference
from tests.lintree.traces.examples import DOMAINS, EXPLICIT, IMPLICIT, PROMPT, column, made
from tests.lintree.traces.fuzz import fuzz

LINES = EXPLICIT.split("\n")


def with_line(number, *new, lines=LINES):
    return "\n".join([*lines[: number - 1], *new, *lines[number:]])


@pytest.mark.parametrize("trace", [EXPLICIT, IMPLICIT], ids=["explicit", "implicit"])
@pytest.mark.parametrize(
    "dress",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n") + "\r\n",
        lambda text: "\ufeff\n" + text.replace("\n", " \t\n\n  ") + "\n\n",
        lambda text: f"<think>{text}</think>",
        lambda text: "<think>\n" + text.replace("\nPLAN", "\n</think>\n\nPLAN"),
        lambda text: text.replace("\nPLAN", "</think>\nPLAN"),
        lambda text: f"<think>\nThe goal is up and to the left.\n</think>\n\n{text}",
        lambda text: f"```text\n{text}\n```\n",
        lambda text: [{"role": "assistant", "content": text}],
    ],
)
def test_output_as_models_write_it_is_accepted(trace, dress):
    verdict = datagen.verify(PROMPT, dress(trace))
    assert (verdict.ok, verdict.valid, verdict.correct, verdict.expansions) == (True, True, True, 7)
    assert verdict.parents == (0, 1, 1, 3, 4, 5, 6)
    assert verdict.format == ("explicit" if trace is EXPLICIT else "implicit")


@pytest.mark.parametrize(
    ("completion", "line", "code", "expected"),
    [
        ("", 1, "missing_root", "the root"),
        (with_line(1), 1, "missing_root", "the root"),
        (with_line(1, "EXPAND sid=1 A=(7,6)"), 1, "missing_root", "the root"),
        (with_line(1, "EXPAND sid=0 A=(7,7)"), 1, "wrong_root", "A=(7,6)"),
        (with_line(3, "Now I go up."), 3, "bad_line", "sid=2 STATE"),
        (with_line(3, "EXPAND sid=1 ACT U -> sid=99999999999999999999 A=(5,6)"), 3, "bad_line", "sid=2"),
        (with_line(3, "EXPAND sid=2 A=(5,6)"), 3, "second_root", "ACT"),
        (with_line(3, "EXPAND ACT U -> A=(5,6)"), 3, "mixed_format", "sid="),
        (with_line(3, "EXPAND sid=1 ACT U -> sid=1 A=(5,6)"), 3, "repeated_sid", "sid=2"),
        (with_line(3, "EXPAND sid=1 ACT U -> sid=3 A=(5,6)"), 3, "skipped_sid", "sid=2"),
        (with_line(3, "EXPAND sid=2 ACT U -> sid=2 A=(5,6)"), 3, "unknown_parent", "sid=0 to sid=1"),
        (with_line(3, "EXPAND sid=1 ACT U -> sid=2 A=(4,6)"), 3, "wrong_state", "A=(5,6), which U gives from A=(6,6)"),
        (with_line(5, "EXPAND sid=2 ACT L -> sid=3 A=(5,5)"), 5, "illegal_action", "A=(5,6) (U D R)"),
        (with_line(3, "EXPAND ACT U -> A=(4,6)", lines=IMPLICIT.split("\n")), 3, "no_parent", "earlier node"),
        (with_line(4, "BLOCKED ACT R -> (5,7) WALL"), 4, "false_blocked", "L -> (5,5) WALL"),
        (with_line(11), 11, "false_goal", "A=(5,3) is no goal"),
        (with_line(12, "EXPAND sid=7 ACT L -> sid=8 A=(5,1)", "GOAL_REACHED"), 12, "past_goal", "GOAL_REACHED"),
        (with_line(12), 12, "missing_goal", "GOAL_REACHED"),
        ("\n".join(LINES[:5]), 6, "missing_goal", "GOAL_REACHED"),
        (EXPLICIT + "\n\nDone!", 15, "text_after_end", "nothing more"),
        (with_line(13), 13, "missing_plan", "PLAN"),
        (with_line(13, "PLAN U U L"), 13, "illegal_plan", "action 3 of the plan"),
        (with_line(13, "PLAN U L"), 13, "plan_misses_goal", "not at A=(6,5)"),
    ],
)
def test_each_fault_has_its_line_its_code_and_what_was_expected(completion, line, code, expected):
    verdict = datagen.verify(PROMPT, completion)
    assert (verdict.fault.line, verdict.fault.code) == (line, code)
    assert expected in verdict.fault.expected
    assert verdict.valid == code.endswith(("_plan", "misses_goal"))
    assert datagen.reward([PROMPT], [completion]) == [0.0]


def test_valid_and_correct_are_judged_apart():
    verdict = datagen.verify(PROMPT, with_line(3, "junk"))
    assert (verdict.valid, verdict.correct, verdict.reached_goal) == (False, True, False)


def test_another_order_a_repeated_state_and_a_missing_blocked_line_are_valid():
    prompt = "Domain: navigation\nSize: 2x3\nWalls: (1,1)\nStart: A=(0,0)\nGoal: A=(0,2)\n"
    steps = ["A=(0,0)", "ACT D -> A=(1,0)", "ACT U -> A=(0,0)", "ACT R -> A=(0,1)", "ACT R -> A=(0,2)"]
    verdict = datagen.verify(prompt, "".join(f"EXPAND {step}\n" for step in steps) + "GOAL_REACHED\nPLAN R R")
    assert (verdict.ok, verdict.expansions, verdict.parents) == (True, 4, (0, 1, 0, 3))


def test_a_budget_applies_only_when_given():
    assert datagen.verify(PROMPT, EXPLICIT, max_expansions=7).ok
    fault = datagen.verify(PROMPT, EXPLICIT, max_expansions=6).fault
    assert (fault.line, fault.code) == (11, "over_budget")


def test_the_last_problem_in_a_prompt_is_the_one_to_solve():
    example = column(made("blocks"), "prompt")[0]
    chat = [{"role": "system", "content": f"Like this:\n{example}"}, {"role": "user", "content": PROMPT.strip()}]
    assert datagen.verify(chat, EXPLICIT).ok
    assert datagen.verify(PROMPT.replace("\n", " \r\n"), EXPLICIT).ok


@pytest.mark.parametrize(
    "prompt",
    [
        "",
        "Domain: chess\n",
        PROMPT.replace("10x10", "999x10"),
        PROMPT.replace("(7,6)", "(5,5)"),
        PROMPT.replace("(5,5)", "(5,50)"),
        "Domain: blocks\nStart: S{ 0:A<A }\nGoal: S{ 0:A }\n",
        "Domain: blocks\nStart: S{ 0:A<B }\nGoal: S{ 0:A }\n",
        "Domain: blocks\nStart: S{ 0:A<B }\nGoal: ON{ A:B ; B:A }\n",
        "Domain: blocks\nStart: S{ 0:A<B }\nGoal: ON{ A:C }\n",
        "Domain: sokoban\nSize: 3x3\nWalls:\nStart: P=(0,0) B={(1,1)}\nGoal: B={(1,2),(2,2)}\n",
        "Domain: sokoban\nSize: 3x3\nWalls:\nStart: P=(1,1) B={(1,1)}\nGoal: B={(1,2)}\n",
    ],
)
def test_an_impossible_prompt_gets_a_verdict_and_stops_a_reward(prompt):
    assert datagen.verify(prompt, EXPLICIT).fault.code == "bad_prompt"
    with pytest.raises(datagen.DatagenError, match="prompt 1 holds no problem"):
        datagen.reward([PROMPT, prompt], [EXPLICIT, EXPLICIT])


def test_a_bare_trace_gets_the_structural_checks():
    assert datagen.verify(None, with_line(3, "EXPAND sid=1 ACT U -> sid=2 A=(0,0)")).correct is None
    assert datagen.verify(None, with_line(3, "EXPAND sid=1 ACT U -> sid=2 A=(0,0)")).ok
    assert datagen.verify(None, with_line(3)).fault.code == "skipped_sid"


def test_the_parser_gives_the_tree_of_either_format():
    trace = datagen.parse_trace(EXPLICIT)
    assert [(node.parent, node.action, node.state, node.line) for node in trace.nodes[2:4]] == [
        (1, "U", "A=(5,6)", 3),
        (1, "L", "A=(6,5)", 5),
    ]
    assert (trace.nodes[2].blocked, trace.plan, trace.fault) == (("L -> (5,5) WALL",), tuple("ULLULL"), None)
    assert datagen.parse_trace(IMPLICIT, [0, 1, 1, 3, 4, 5, 6]).nodes == trace.nodes


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("config", ["explicit", "implicit"])
def test_verdicts_on_edited_traces_equal_the_references(domain, config):
    draw, rows = random.Random(0), [row for row in made(domain).rows(config) if row["expansions"] < 25]
    prompts, edited = [], []
    for row in draw.choices(rows, k=400):
        lines = row["completion"].split("\n")
        here, there = draw.randrange(len(lines)), draw.randrange(len(lines))
        at = draw.randrange(len(lines[here]))
        changed = lines[here][:at] + draw.choice("123ABUDLR") + lines[here][at + 1 :]
        lines[here : here + 1] = draw.choice([[], [lines[there]], [lines[here]] * 2, [changed]])
        prompts.append(row["prompt"])
        edited.append("\n".join(lines))
    found = [verdict.ok for verdict in datagen.verify_many(prompts, edited)]
    assert found == list(map(reference.is_sound, prompts, edited))
    assert 0 < sum(found) < len(found) / 2


@given(st.text() | st.binary().map(lambda junk: junk.decode(errors="surrogateescape")), st.integers(0, len(EXPLICIT)))
def test_any_text_gets_a_verdict(junk, at):
    verdict = datagen.verify(PROMPT, EXPLICIT[:at] + "?" + junk + EXPLICIT[at:] + "?")
    assert not verdict.ok
    assert verdict.fault.line <= (EXPLICIT + junk).count("\n") + 2
    assert datagen.verify(junk, EXPLICIT).fault.code == "bad_prompt"


def test_fuzzed_prompts_and_traces_never_crash_a_kernel():
    assert len(fuzz(rounds=20, seed=0)) >= 18


def test_a_trace_that_loops_for_megabytes_gets_a_verdict():
    prompt = "Domain: blocks\nStart: S{ 0:A ; 1:B ; 2:C }\nGoal: S{ 0:A<B<C }\n"
    loop = "EXPAND ACT A:TABLE->B -> S{ 0:B<A ; 1:C }\n"
    verdict = datagen.verify(prompt, "EXPAND S{ 0:A ; 1:B ; 2:C }\n" + loop * 100_000)
    assert (verdict.fault.code, verdict.expansions) == ("missing_goal", 100_000)


def test_the_reward_is_the_papers_and_takes_trls_arguments():
    expected = 1 - 0.005 * sum(0.99**step for step in range(7))
    rewards = datagen.reward(
        prompts=[PROMPT] * 2, completions=[EXPLICIT, IMPLICIT], completion_ids=[[1], [2]], id=["a"]
    )
    assert rewards == pytest.approx([expected, expected])
    assert datagen.reward([], []) == []


@pytest.mark.parametrize(
    "trick",
    [
        "PLAN U L L U L L",
        "EXPAND A=(7,6)\nGOAL_REACHED\nPLAN U L L U L L",
        "EXPAND A=(5,2)\nGOAL_REACHED\nPLAN U L L U L L",
        "EXPAND A=(7,6)\nEXPAND ACT L -> A=(5,2)\nGOAL_REACHED\nPLAN U L L U L L",
        "EXPAND sid=0 A=(7,6)\nEXPAND sid=0 ACT L -> sid=1 A=(5,2)\nGOAL_REACHED\nPLAN U L L U L L",
        with_line(13, "PLAN U", "PLAN U L L U L L"),
        with_line(13, "PLAN U L L U L L", "PLAN U"),
        with_line(7, lines=IMPLICIT.split("\n")),
        with_line(7),
        with_line(3, "```" + LINES[2]),
    ],
)
def test_tricks_earn_nothing(trick):
    assert datagen.reward([PROMPT], [trick]) == [0.0]


def test_metrics_tell_search_failures_from_extraction_failures():
    outputs = [EXPLICIT, IMPLICIT, with_line(13, "PLAN U"), with_line(13), "\n".join(LINES[:3]), "junk"]
    metrics = datagen.measure([PROMPT] * 6, outputs)
    assert (metrics.solve_rate, metrics.valid_rate, metrics.correct_rate) == pytest.approx((2 / 6, 4 / 6, 2 / 6))
    assert metrics.solve_rate_se == pytest.approx((2 / 6 * 4 / 6 / 5) ** 0.5)
    assert (metrics.expansions, metrics.expansions_se) == (7, 0)
    assert (metrics.search_failures, metrics.extraction_failures) == (2, 2)
    assert datagen.measure([PROMPT], [EXPLICIT], max_expansions=6).faults == {"over_budget": 1}


def test_diversity_goes_round_walls_and_counts_a_cell_with_itself():
    prompt = "Domain: navigation\nSize: 2x3\nWalls: (0,1)\nStart: A=(0,0)\nGoal: A=(0,2)\n"
    # Five cells in a line: 2 * (4*1 + 3*2 + 2*3 + 1*4) over 25 pairs.
    assert datagen.measure([prompt], [datagen.solve(prompt).implicit]).diversity == pytest.approx(40 / 25)


def test_columns_from_arrow_and_pandas_are_read_and_token_ids_are_refused():
    chat = np.array([{"role": "assistant", "content": LINES[-1], "reasoning_content": "\n".join(LINES[:-1])}])
    assert all(datagen.reward(pa.array([PROMPT] * 2), [pa.scalar(EXPLICIT), chat]))
    assert datagen.solve([{"role": "user", "content": PROMPT}]).explicit == EXPLICIT
    assert datagen.parse_trace(IMPLICIT, np.array([0, 1, 1])).nodes[3].parent == 1
    with pytest.raises(datagen.DatagenError, match="holds int; give text"):
        datagen.reward([PROMPT], [[101, 7]])


def test_a_call_of_many_batches_keeps_its_rows_in_order():
    padded = EXPLICIT + " " * 100_000
    rewards = datagen.reward([PROMPT] * 150, [padded, padded + "x", padded] * 50, max_expansions=None)
    assert [bool(each) for each in rewards] == [True, False, True] * 50
    with pytest.raises(datagen.DatagenError, match="prompt 149 holds"):
        datagen.reward([PROMPT] * 149 + [""], [padded] * 150)
