"""No reader of messages drops a part that it does not know."""

import json
from pathlib import Path

import pytest

ASK = {"role": "user", "content": "Where?"}


def converted(cli, messages, to="messages"):
    Path("in.jsonl").write_text(json.dumps({"messages": messages}))
    run = cli("convert", "in.jsonl", "--to", to, "--out", "out.jsonl")
    return run.err if run.code else json.loads(Path("out.jsonl").read_text())


def test_parts_that_keep_their_words_under_value_are_read(cli):
    row = json.loads(Path(__file__).with_name("content-parts.jsonl").read_text())
    assert converted(cli, row["messages"])["messages"] == [
        {"role": "user", "content": "Where was Ada Marsh born?"},
        {"role": "assistant", "content": "In Bree.", "reasoning_content": "I recall her town."},
    ]


@pytest.mark.parametrize(
    "reply",
    [
        {"content": [{"type": "thinking", "thinking": "Hm."}, {"type": "output_text", "text": "Bree."}]},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, "Br", "ee."]},
        {"content": [{"type": "reasoning", "text": "Hm."}, {"type": "text", "text": "Bree.", "value": None}]},
        {"content": "Bree.", "thinking": "Hm."},
        {"content": None, "refusal": "Bree.", "reasoning": "Hm."},
    ],
)
def test_reasoning_and_text_are_kept_apart_however_they_are_written(cli, reply):
    turns = converted(cli, [ASK, {"role": "assistant", **reply}], "sharegpt")["conversations"]
    assert turns[1]["value"] == "<think>\nHm.\n</think>\n\nBree."


def test_a_call_in_openais_older_form_is_kept(cli):
    call = {"role": "assistant", "content": "", "function_call": {"name": "look", "arguments": "{}"}}
    _, asked, result = converted(cli, [ASK, call, {"role": "function", "content": "Bree"}])["messages"]
    assert (asked["tool_calls"][0]["function"]["name"], result["tool_call_id"]) == (
        "look",
        asked["tool_calls"][0]["id"],
    )


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"content": [{"type": "image_url", "image_url": {"url": "x"}}]}, "type 'image_url'"),
        ({"content": [{"type": "tool_use", "name": "look", "input": {}}]}, "type 'tool_use'"),
        ({"content": [{"type": "text", "body": "Bree."}]}, "no words"),
        ({"parts": [{"text": "Bree."}]}, "has `parts`"),
        ({"role": "user", "content": [{"type": "reasoning", "text": "Hm."}]}, "only an assistant"),
    ],
)
def test_a_part_that_would_be_lost_is_refused_by_every_reader(cli, message, cause):
    error = converted(cli, [ASK, {"role": "assistant", **message}])
    assert cause in error and "message 1" in error
    assert cause in cli("filter", "in.jsonl", "--out", "kept").err
    assert cli("validate", "in.jsonl").code == 1
