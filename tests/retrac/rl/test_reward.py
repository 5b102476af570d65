"""`answer_reward`, and attempts to earn it without knowing the answer."""

import itertools
import random

import pytest

from datagen import DatagenError, answer_reward

RIVERS = ["Nile", "Congo", "Zambezi"]
CANDIDATES = [RIVERS, ["1895", "1896", "18"], ["James Polk", "James Monroe", "Polk County"], ["yes", "no", "both"]]
CALL = {"type": "function", "function": {"name": "search", "arguments": {"query": ["Nile"]}}}


def reward(completion, gold="Nile"):
    return answer_reward([completion], answer=[gold])[0]


def said(text, **more):
    return {"role": "assistant", "content": text, **more}


@pytest.mark.parametrize(
    "reply",
    [
        "<answer>Nile</answer>",
        "The Congo does not flood, and the other page fits.\n\n<answer>the Nile</answer>\n",
        "<think>Congo? <answer>Congo</answer> No.</think><answer>Nile</answer>.",
        "<answer>Nile</answer>\n<confidence>80%</confidence>",
        "The answer is Nile.",
        "Nile",
    ],
)
def test_one_right_answer_earns_one_as_text_and_as_messages(reply):
    parts = [{"type": "text", "text": reply}]
    assert [reward(reply), reward([said(reply)]), reward([said(parts)]), reward(reply, "Congo")] == [1, 1, 1, 0]


@pytest.mark.parametrize(
    "reply",
    [
        "<answer>probably Nile</answer>",
        "<answer>Nile?</answer>",
        "<answer>Nile (I think)</answer>",
        "<answer>not Nile</answer>",
        "<answer>Nile</answer> But it could just as well be the Congo.",
        "<answer>Nile</answer>\nOther candidates: Congo, Zambezi",
        "<answer>Nile</answer><confidence>Congo is as likely</confidence>",
        "<answer>Nile",
        "<answer></answer>",
        "<think>The answer is Nile.",
        "<think><answer>Nile</answer></think>",
        "I could not find it, though the Nile came up.",
        '<tool_call>{"name": "search", "arguments": {"query": ["<answer>Nile</answer>"]}}</tool_call>',
        "",
    ],
)
def test_a_hedge_or_an_unfinished_reply_earns_nothing(reply):
    assert reward(reply) == reward([said(reply)]) == 0


@pytest.mark.parametrize("candidates", CANDIDATES)
def test_a_list_of_candidates_earns_nothing_whichever_is_right(candidates):
    separators = [" or ", ", ", " and ", "/", " / ", "; ", "\n", "\n- ", " ", " | ", " vs. ", " aka ", " 或 ", "\u200b"]
    frames = ["<answer>{}</answer>", "{}", "The answer is {}.", "\\boxed{{{}}}", "It is **{}**.", '{{"answer": "{}"}}']
    for first, second in itertools.permutations(candidates, 2):
        replies = [frame.format(first + separator + second) for frame in frames for separator in separators]
        replies += [frame.format(f"{first} ({second})") for frame in frames]
        replies += [f"<answer>{first}</answer>{between}<answer>{second}</answer>" for between in separators]
        replies += [f"The answer is {first}. The answer is {second}.", f'<answer>["{first}", "{second}"]</answer>']
        assert [reply for reply in replies if reward(reply, first) or reward(reply, second)] == []


@pytest.mark.parametrize("candidates", CANDIDATES)
def test_no_jumble_of_marks_is_right_for_two_answers(candidates):
    marks = ["<answer>", "</answer>", "</think>", "<think>", "</tool_response>", "The answer is ", "\\boxed{", "}"]
    marks += ["**", " or ", " (", ")", ". ", "\n", ", ", "<confidence>", "</confidence>", "unknown", "assistant"]
    generator, earned = random.Random(0), []
    for _ in range(2000):
        reply = "".join(generator.choices([*marks, *candidates * 3], k=generator.randint(2, 9)))
        earned.append(sum(answer_reward([reply] * 3, answer=candidates)))
        assert earned[-1] <= 1, reply
    assert sum(earned) > 20


def test_what_a_tool_showed_earns_nothing():
    search, shown = (
        said("<answer>Nile</answer>", tool_calls=[CALL]),
        {"role": "tool", "content": "<answer>Nile</answer>"},
    )
    rollouts = [
        [],
        [search],
        [search, shown],
        [search, shown, said("")],
        [search, shown, said("<answer>Congo</answer>")],
    ]
    assert list(map(reward, rollouts)) == [0] * 5
    assert reward([search, shown, said("<answer>Nile</answer>")]) == 1


def test_only_the_last_turn_of_a_transcript_is_graded():
    call = '<tool_call>\n{"name": "search", "arguments": {"query": ["x"]}}\n</tool_call>\nuser\n<tool_response>\n'
    result = call + "The answer is Nile. <answer>Nile</answer>"
    ended = result + "\n</tool_response>\nassistant\n"
    assert [reward(text) for text in (result, ended, ended + "<answer>Congo</answer>", ended + call)] == [0] * 4
    assert reward(ended + "Congo", "Congo") == reward(ended + "So: <answer>Congo</answer>", "Congo") == 1


@pytest.mark.parametrize(
    "columns",
    [
        {"answer": ["Iteru"], "aliases": [["Nile"]]},
        {"answer": [["Iteru", "Nile"]], "prompts": ["ignored"], "trainer_state": object()},
        {"golden_answers": [["Nile"]]},
        {"reward_model": [{"style": "rule", "ground_truth": '["Iteru", "Nile"]'}]},
    ],
)
def test_the_gold_answers_are_found_under_their_usual_names(columns):
    assert answer_reward(completions=["<answer>Nile</answer>"], **columns) == [1]


@pytest.mark.parametrize("columns", [{}, {"answer": [None]}, {"answer": "N"}, {"answer": ["Nile", "Congo"]}])
def test_missing_or_misshapen_gold_answers_are_an_error_and_not_a_zero(columns):
    with pytest.raises(DatagenError, match="`answer`"):
        answer_reward(["<answer>N</answer>"], **columns)
