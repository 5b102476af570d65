"""Labels, the optional filters, and `datagen filter`."""

import json
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

from datagen import filter_samples, open_dataset
from datagen_formats.errors import DatagenError
from datagen_formats.state import tagged
from tests.retrac.distill.scripts import STATE, number, researcher, rows, write_rows
from tests.retrac.distill.server import ChatServer, say


def varied(request):
    """Question 1 is answered wrongly, 2 at once, 3 in other words, and 4 leaves half a state."""
    if request.wants_state:
        return say("0) Current Answer\nVell" if number(request) == 4 else STATE)
    answers = {(1, 2): "Orm", (2, 0): "Vell", (3, 2): "the river by Orm"}
    answer = answers.get((number(request), request.turn))
    return say(f"<answer>{answer}</answer>") if answer else researcher(request)


@pytest.fixture
def finished(distill, server):
    server.script = varied
    distill("--rounds", 2, questions=5)
    server.requests = []


def reasons(folder):
    return {row["id"]: row["reason"] for row in rows(folder, "rejected")}


@pytest.mark.parametrize(
    ("words", "dropped"),
    [
        ([], {}),
        (["--correct-only"], {"not_correct": 4}),
        (["--sound-state"], {"unsound_state": 4}),
        (["--drop-duplicates"], {"duplicate": 5}),
    ],
)
def test_filtering_anew_calls_nobody_and_equals_a_run_with_those_filters(
    finished, cli, distill, server, words, dropped
):
    assert open_dataset("out").counts.dropped == {"too_few_turns": 2}
    assert cli("filter", "out", "--min-turns", 1, *words, "--out", "again").code == 0
    assert (open_dataset("again").counts.read, open_dataset("again").counts.dropped) == (10, dropped)
    distill("--rounds", 2, "--min-turns", 1, *words, questions=5)
    assert all(rows("again", config) == rows("out", config) for config in ("samples", "rejected", "questions"))
    assert not server.requests


def test_the_token_limit_counts_with_the_students_tokenizer(finished, tmp_path):
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    (tmp_path / "student").mkdir()
    words.save(str(tmp_path / "student/tokenizer.json"))
    with pytest.raises(DatagenError, match=r"chat template of student is missing\); give the Hub id"):
        filter_samples("out", tokenizer="student", max_sample_tokens=100)
    # With ChatML's tokens and no template, the trainer uses the Hermes one.
    words.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    words.save(str(tmp_path / "student/tokenizer.json"))
    short = rows("out", "rejected")[0]
    size = len(" ".join([short["tools"], *(message["content"] for message in short["messages"])]).split())
    assert (
        filter_samples("out", out="none", min_turns=1, tokenizer="student", max_sample_tokens=size - 20).counts.kept
        == 0
    )
    made = filter_samples("out", min_turns=1, tokenizer=tmp_path / "student", max_sample_tokens=size + 45)
    assert [row["id"] for row in made.rows()] == [short["id"]]
    assert made.counts.dropped == {"too_many_tokens": 9}
    assert made.manifest.recipe.settings["tokenizer"] == "student"


def judge(request):
    if tagged(request.text, "record"):
        return say("It meant to look again. <verdict>yes</verdict>")
    return say(f"<verdict>{'Yes' if 'river by' in tagged(request.text, 'response') else 'no'}</verdict>")


def test_a_judge_labels_what_does_not_match_and_counts_unexplored_branches(finished, distill, server):
    with ChatServer(judge) as court:
        words = ("--rounds", 2, "--judge", "j", "--judge-url", court.url, "--judge-branches")
        assert "unexplored: 2 of 2" in distill(*words, questions=5).out
        distill(*words, "--min-turns", 1, questions=5)
    labels = [(row["correct"], row["unexplored_branch"]) for row in rows() if row["round"] == 1]
    assert labels == [(True, None), (False, True), (True, None), (True, None), (True, None)]
    assert (len(court.requests), len(server.requests)) == (3, 0)


def test_a_wrong_judge_comes_out_before_the_teacher_is_paid(distill, server):
    server.models = {"m": 65536}
    assert "has no model j" in distill("--judge", "j").err
    assert not server.requests


@pytest.mark.parametrize(
    ("reply", "label"),
    [("Hard to say.", None), ("No.", False), ("It says: No Way\n**Verdict:** yes", True), ("<verdict>yes", True)],
)
def test_a_verdict_is_read_however_it_is_marked_and_an_unclear_one_is_no_label(finished, cli, reply, label):
    with ChatServer(lambda request: say(reply)) as court:
        cli("filter", "out", "--judge", "j", "--base-url", court.url, "--min-turns", 3, "--out", "judged")
    assert [row["correct"] for row in rows("judged") if row["round"] == 1] == [True, label, label, True]


TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object", "required": ["at"]}}}]


def trajectory(id, arguments=None, result=True, last="It is <answer>42</answer>"):
    made = {"type": "function", "function": {"name": "look", "arguments": arguments or {"at": 0.3}}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "How many?"}]},
        {"role": "assistant", "content": None, "reasoning": "Hm\ud83d", "tool_calls": [made]},
        *[{"role": "tool", "content": "42"}] * result,
        {"role": "assistant", "content": last},
    ]
    return {"id": id, "messages": messages, "tools": TOOLS, "answer": 42}


def test_trajectories_from_elsewhere_pass_the_same_filters(cli, tmp_path, load_dataset):
    theirs = [trajectory(1), trajectory(2, {"on": 1}), trajectory(3, result=False), trajectory(4, last="None")]
    theirs.append(trajectory(5))
    theirs[-1]["messages"] += [{"role": "user", "content": "Sum up."}, {"role": "assistant", "content": STATE}]
    cli("filter", write_rows(tmp_path / "theirs.jsonl", theirs), "--min-turns", 2, "--out", "kept")
    assert reasons("kept") == {"2": "invalid_tool_call", "3": "invalid_tool_call", "4": "no_final_answer"}
    plain, with_state = load_dataset("kept")["train"]
    assert (plain["turns"], plain["correct"], plain["state"], plain["question"]) == (2, True, None, "How many?")
    assert (with_state["turns"], with_state["final_answer"], with_state["state_complete"]) == (2, "42", True)
    assert plain["messages"][1]["reasoning_content"] == "Hm?"
    assert plain["messages"][1]["tool_calls"][0]["function"]["arguments"] == '{"at": 0.3}'


def test_missing_values_are_no_fault_but_a_nameless_call_or_a_stray_message_is(cli, tmp_path):
    theirs = [trajectory(id) | {"tools": float("nan"), "round": float("nan")} for id in (1, 2, 3)]
    theirs[0] |= {"answer": "forty-two", "aliases": '["XLII", "42"]'}
    del theirs[1]["messages"][1]["tool_calls"][0]["function"]["name"]
    theirs[2]["messages"].insert(1, {"role": "system", "content": "Late."})
    cli("filter", write_rows(tmp_path / "theirs.jsonl", theirs), "--min-turns", 1, "--correct-only", "--out", "kept")
    assert reasons("kept") == {"2": "invalid_tool_call", "3": "malformed"}


def test_our_own_rows_in_a_file_get_the_same_verdicts(finished, cli):
    exported = sorted(rows() + rows(config="rejected"), key=lambda row: row["id"])
    parquet.write_table(pa.Table.from_pylist(exported), "export.parquet")
    cli("filter", "export.parquet", "--min-turns", 3, "--out", "again")
    assert reasons("again") == reasons("out")
    assert [row["messages"] for row in rows("again")] == [row["messages"] for row in rows()]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"text": "x"}, "row 2 has no `messages`"),
        ({"messages": [{"role": "robot"}]}, "message 0 has the role 'robot'"),
        ({"messages": [{"role": "user", "content": 3}]}, "$[0].content"),
        ({"messages": []}, "no user message"),
        (trajectory(2) | {"tools": "[1]"}, "row 2 is not a trajectory"),
    ],
)
def test_a_row_that_is_no_trajectory_is_named(cli, tmp_path, row, message):
    run = cli("filter", write_rows(tmp_path / "t.jsonl", [trajectory(1), row]), "--min-turns", 1)
    assert (run.code, message in run.err) == (1, True)
    assert cli("filter", write_rows(tmp_path / "t.jsonl", [trajectory(1)]), "--min-turns", 1).code == 0


def test_a_run_is_never_filtered_onto_itself(finished, cli):
    assert "would replace its own input" in cli("filter", "out", "--out", "out", "--overwrite").err


def test_long_rows_are_stored_in_batches_and_shards_of_bounded_bytes(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("datagen_formats.shards.SHARD_BYTES", 8 << 20)
    theirs = (trajectory(id, last="word " * 20_000 + "<answer>42</answer>") for id in range(200))
    made = filter_samples(write_rows(tmp_path / "long.jsonl", theirs), min_turns=1)
    assert (made.counts.kept, len(made.shards())) == (200, 3)
    assert max(batch.nbytes for batch in made.batches()) < 9 << 20
    assert json.loads(Path(made.path, "manifest.json").read_text())["facts"]["rounds"][0]["kept"] == 200
