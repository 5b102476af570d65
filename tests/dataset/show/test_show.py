import json
import re
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import datagen
from datagen_cards.rows import RowReader
from tests.cards.made import write_jsonl

PROMPT = "Domain: sokoban\nSize: 2x4\nWalls: (1,3)\nStart: P=(0,0) B={(0,1)}\nGoal: B={(0,3)}\n"
TRACE = """EXPAND P=(0,0) B={(0,1)}
EXPAND ACT R -> P=(0,1) B={(0,2)}
EXPAND ACT D -> P=(1,0) B={(0,1)}
EXPAND ACT R -> P=(0,2) B={(0,3)}
GOAL_REACHED
PLAN R R"""


@pytest.fixture(autouse=True)
def wide_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")


@pytest.mark.parametrize("name", ["blocks", "corpus", "questions", "samples"])
def test_a_summary_gives_the_rows_and_the_command(cli, made, name):
    dataset = made(name)
    out = cli("show", dataset.path).out
    assert re.search(rf"{dataset.default_config} +{dataset.splits()['train']}", out)
    assert " ".join(dataset.manifest.recipe.command) in out


def test_a_trace_is_its_board_and_its_tree_with_the_plan_marked(cli):
    Path("trace.txt").write_text(PROMPT + TRACE)
    out = cli("show", "trace.txt").out
    assert "│@ $ • . │\n│◦     ##│" in out
    assert re.findall(r"^(\S+) (\d) (\w+)  ", out, re.MULTILINE) == [
        ("●", "0", "start"),
        ("├─○", "2", "D"),
        ("●", "1", "R"),
        ("●", "3", "R"),
    ]
    assert "solved; 3 expansions" in out


def test_an_invalid_trace_shows_the_line_where_it_goes_wrong(cli):
    Path("trace.txt").write_text(PROMPT + TRACE.replace("P=(0,2) B={(0,3)}", "P=(1,2) B={(0,3)}"))
    out = cli("show", "trace.txt").out
    assert "invalid search, right plan" in out
    assert "line 9: no_parent" in out
    assert ">    9 EXPAND ACT R -> P=(1,2)" in out


def test_a_puzzle_that_we_do_not_know_is_shown_as_its_prompt_and_its_tree(cli):
    trace = (
        "EXPAND sid=0 N=3\nEXPAND sid=0 ACT +1 -> sid=1 N=4\nEXPAND sid=0 ACT *2 -> sid=2 N=6\nGOAL_REACHED\nPLAN *2"
    )
    write_jsonl(Path("rows.jsonl"), [{"prompt": "Domain: sums\nGoal: N=6\n", "completion": trace}])
    out = cli("show", "rows.jsonl", "--row", 0).out
    assert all(text in out for text in ("Domain: sums", "├─○ 1 +1  N=4", "● 2 *2  N=6", "not replayed"))


def test_a_labelled_trace_shows_each_steps_label(cli, made):
    steps = list(made("labelled").rows("steps"))[4]
    out = cli("show", made("labelled").path, "--id", steps["id"]).out
    assert len(re.findall(r"\}  closer, \d+ to go", out)) == sum(label is True for label in steps["labels"]) > 0
    assert out.count("dead end") == steps["reachable"].count(False)


def test_a_row_is_found_by_id_or_by_position_in_any_split_and_config(cli, made):
    path, row = made("blocks").path, list(made("blocks").rows(split="test"))[3]
    assert cli("show", path, "--id", row["id"]).out == cli("show", path, "--row", 43).out
    assert cli("show", path, "--split", "test", "--config", "implicit", "--row", 3).out.startswith(row["id"])


def test_a_sample_is_a_conversation_and_a_question_id_opens_all_its_rounds(cli, made):
    sample = next(made("samples").rows())
    short, full = (cli("show", made("samples").path, "--id", sample["id"], *more).out for more in ([], ["--full"]))
    assert len(re.findall(r"→ (search|visit) ", short)) == sample["calls"]
    assert ("--full shows them" in short, "--full shows them" in full) == (True, False)
    rounds = cli("show", made("samples").path, "--id", sample["question_id"]).out
    assert re.findall(r"^Round (\d)", rounds, re.MULTILINE) == ["1", "2", "3", "4"]


def test_a_reject_says_why(cli, made):
    reject = next(made("samples").rows("rejected"))
    assert f"dropped: {reject['reason']}" in cli("show", made("samples").path, "--id", reject["id"]).out


def test_a_rejected_problem_shows_its_board_and_its_reason(cli):
    Path("levels.xsb").write_text("#####\n#@$.#\n#####\n\n#####\n#$@.#\n#####\n")
    cli("traces", "--domain", "sokoban", "--from", "levels.xsb", "--out", "d")
    out = cli("show", "d", "--config", "rejected", "--row", 0).out
    assert "##$ @ . ##" in out
    assert next(datagen.open_dataset("d").rows("rejected"))["reason"] in out


def test_a_question_is_its_entity_tree_with_evidence(cli, made):
    question = next(made("questions").rows())
    out, nodes = cli("show", made("questions").path, "--row", 0).out, json.loads(question["tree"])["nodes"]
    assert all(f"→ {node['title']} ({'hidden' if 'clues' in node else 'named'})" in out for node in nodes[1:])
    assert all(line in out for node in nodes for clue in node.get("clues", ()) for line in clue["evidence"].split("\n"))


def test_an_article_is_found_by_its_title(cli, made):
    article = list(made("corpus").rows())[77]
    assert article["text"].split("\n")[0] in cli("show", made("corpus").path, "--id", article["title"]).out


@pytest.mark.parametrize("column", ["completion", "question", "messages", "other"])
def test_text_cannot_steer_the_terminal(cli, column):
    text = "[red]a[/red] :smile: \x1b[2J\u202e\ud800"
    write_jsonl(
        Path("rows.jsonl"), [{"id": text, column: [{"role": text, "content": text}] if column == "messages" else text}]
    )
    for out in (cli("show", "rows.jsonl", "--row", 0).out, cli("show", "rows.jsonl").out):
        assert "[red]a[/red] :smile: \\x1b[2J\\u202e\\ud800" in out
        assert "\x1b" not in out


NAMES = ["id", "prompt", "completion", "parents", "messages", "role", "tool_calls", "function", "question", "tree"]
NAMES += ["question_id", "round", "state", "reason", "error", "conversations"]
ANY = st.recursive(
    st.none() | st.integers(-1, 3) | st.sampled_from(["", "x", PROMPT, TRACE, "Domain: blocks\nStart: 0:\nGoal: S{ }"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=150)
@given(st.dictionaries(st.sampled_from(NAMES), ANY, max_size=6))
def test_a_row_of_any_shape_is_shown(tmp_path_factory, row):
    folder = tmp_path_factory.getbasetemp()
    datagen.show(write_jsonl(folder / "odd.jsonl", [row]), row=0)
    datagen.show(folder / "odd.jsonl", html=folder / "odd.html")
    assert '"entries":[{' in (folder / "odd.html").read_text()


@pytest.mark.parametrize("name", ["rows.arrow", "stream.arrow", "rows.parquet", "rows.jsonl"])
def test_rows_are_taken_and_found_across_batches(tmp_path, name):
    path, table = tmp_path / name, pa.table({"id": list(map(str, range(100)))})
    if name.endswith(".arrow"):
        with (pa.ipc.new_file if name == "rows.arrow" else pa.ipc.new_stream)(str(path), table.schema) as writer:
            writer.write_table(table, 7)
    elif name.endswith(".parquet"):
        parquet.write_table(table, path, row_group_size=7)
    else:
        write_jsonl(path, table.to_pylist())
    rows, wanted = RowReader.of_file(path), [0, 6, 7, 8, 10, 50, 99]
    assert [(row.position, row.values["id"]) for row in rows.take(wanted)] == [(at, str(at)) for at in wanted]
    assert list(rows.find("id", map(str, wanted))) == wanted


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--id nope", "no row with the id 'nope'"),
        ("--row 50", "has 50 rows"),
        ("--row 0 --id a", "give one of them"),
        ("--split rl", "explicit (train, test)"),
        ("--config nope", "use explicit or implicit"),
        ("--html README.md", "end its name in .html"),
        ("--html a.html --limit 0", "--limit"),
    ],
)
def test_a_wrong_call_gets_one_error(cli, made, arguments, said):
    run = cli("show", made("blocks").path, *arguments.split())
    assert (bool(run.code), run.err.count("\n"), said in run.err) == (True, 1, True)


@pytest.mark.parametrize("arguments", [[], ["--row", 0], ["--id", "x"]])
def test_a_damaged_shard_is_one_error(cli, made, arguments):
    shard = shutil.copytree(made("blocks").path, Path("d")) / "explicit" / "train-00000.arrow"
    shard.write_bytes(bytes(shard.stat().st_size))
    run = cli("show", "d", *arguments)
    assert (run.code, run.err.count("\n")) == (1, 1)
