"""`convert --to verl`, and the function that scores its rows."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import datagen
from tests.retrac.distill.scripts import write_rows


@pytest.fixture(scope="module")
def puzzles(tmp_path_factory):
    out = tmp_path_factory.mktemp("verl") / "navigation"
    return datagen.make_traces("navigation", size=4, train=4, rl=3, test=2, workers=1, out=out)


def score(row, text):
    return datagen.compute_score(row["data_source"], text, row["reward_model"]["ground_truth"], row["extra_info"])


def test_a_question_becomes_a_prompt_for_the_tool_agent_and_each_of_its_answers_scores(cli, tmp_path):
    table = [{"Problem": "Which river floods?", "golden_answers": ['The "Vell"', "Véllwater"], "notes": "SECRET"}]
    assert (
        cli(
            "convert",
            write_rows(tmp_path / "q.jsonl", table),
            "--to",
            "verl",
            "--collection",
            "web",
            "--out",
            "rl.jsonl",
        ).code
        == 0
    )
    row = json.loads((tmp_path / "rl.jsonl").read_text())
    assert list(row) == ["data_source", "prompt", "reward_model", "extra_info", "agent_name"]
    assert (row["prompt"], row["agent_name"]) == (
        datagen.research_prompt("Which river floods?", collection="web"),
        "tool_agent",
    )
    assert [score(row, f"<answer>{text}</answer>") for text in ("Vell", "Véllwater", "Vell or Orm")] == [1, 1, 0]


def test_a_puzzle_is_scored_by_replay_and_shares_the_schema_of_questions(cli, puzzles):
    cli("convert", puzzles.path, "--to", "verl", "--split", "train", "--out", "puzzles.parquet")
    rows, traces = pq.read_table("puzzles.parquet").to_pylist(), list(puzzles.rows(split="train"))
    assert [row["prompt"] for row in rows] == [[{"role": "user", "content": each["prompt"]}] for each in traces]
    assert (
        score(rows[0], traces[0]["completion"])
        == datagen.reward([traces[0]["prompt"]], [traces[0]["completion"]])[0]
        > 0
    )
    assert score(rows[0], "PLAN U") == 0
    datagen.make_questions(count=3, out="made")
    cli("convert", "made", "--to", "verl", "--split", "train", "--out", "questions.parquet")
    assert pq.read_schema("questions.parquet") == pq.read_schema("puzzles.parquet")


def test_a_folder_gets_a_parquet_shard_for_each_split(cli, puzzles):
    assert cli("convert", puzzles.path, "--to", "verl", "--out", "verl").code == 0
    made = datagen.open_dataset("verl")
    assert made.splits() == puzzles.splits()
    assert {shard.path.rpartition(".")[2] for shard in made.manifest.shards} == {"parquet"}
    assert cli("show", "verl", "--row", 0).code == cli("validate", "verl").code == 0


@pytest.mark.parametrize(("out", "message"), [("all.parquet", "give --split"), ("rows.arrow", "verl reads Parquet")])
def test_a_file_that_would_mix_the_splits_or_that_verl_cannot_read_is_refused(cli, puzzles, out, message):
    run = cli("convert", puzzles.path, "--to", "verl", "--out", out)
    assert (run.code, message in run.err) == (2, True)


@pytest.mark.parametrize(
    ("row", "code"),
    [({"question": "Why?"}, "no_answer"), ({"title": "Vell"}, "no_question"), ({"prompt": "Hello"}, "bad_prompt")],
)
def test_a_row_that_could_not_be_scored_is_refused(cli, tmp_path, row, code):
    run = cli("convert", write_rows(tmp_path / "q.jsonl", [row]), "--to", "verl", "--out", "rl.parquet")
    assert (run.code, code in run.err) == (1, True)


def test_rows_from_elsewhere_are_not_scored_in_silence():
    with pytest.raises(datagen.DatagenError, match="not openai/gsm8k"):
        datagen.compute_score("openai/gsm8k", "4", "4")


@pytest.mark.parametrize("out", ["rows.jsonl", "rows"])
def test_a_problem_with_several_samples_gives_one_prompt(tmp_path, out):
    options = {"samples": 3, "search_temperature": 1.0, "train": 6, "rl": 0, "test": 0, "workers": 1}
    traces = datagen.make_traces("navigation", size=5, out=tmp_path / "traces", **options)
    done = datagen.convert(traces, tmp_path / out, to="verl")
    assert (done.rows, done.skipped) == (6, {"repeated_prompt": traces.counts.kept - 6})
    assert traces.counts.kept > 6


def test_a_question_that_a_table_repeats_gives_one_prompt(cli):
    rows = [{"id": str(id), "question": question, "answer": "a"} for id, question in enumerate(("A?", "B?", "A?"))]
    Path("asked.jsonl").write_text("\n".join(map(json.dumps, rows)))
    cli("convert", "asked.jsonl", "--to", "verl", "--out", "rows.parquet")
    assert [row["extra_info"]["id"] for row in pq.read_table("rows.parquet").to_pylist()] == ["0", "1"]
