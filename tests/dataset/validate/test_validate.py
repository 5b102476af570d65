import json
import shutil

import pyarrow as pa
import pytest
from pyarrow import parquet

import datagen
from datagen.lintree.traces.convert import convert_traces
from datagen_cards.card import write_card
from datagen_formats.lintree.schema import trace_schemas
from datagen_formats.manifest import Counts, Recipe
from datagen_formats.shards import Layout, PartWriter
from datagen_formats.writer import DatasetWriter
from tests.lintree.traces.examples import DOMAINS, EXPLICIT, IMPLICIT, PROMPT, column, made

BROKEN = EXPLICIT.replace("sid=2 A=(5,6)", "sid=2 A=(4,6)")


def test_a_generated_folder_is_sound_in_both_formats(cli):
    run = cli("validate", made("sokoban", 30, rl=20, test=10).path, "--json")
    assert (run.code, run.json["rows"], run.json["valid"], run.json["errors"]) == (0, 120, 120, [])


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet", "rows.arrow"])
def test_each_refused_row_of_a_table_is_named(cli, tmp_path, name):
    rows = [{"prompt": PROMPT, "completion": text} for text in [IMPLICIT] * 600 + [BROKEN, None, EXPLICIT]]
    (tmp_path / "rows.jsonl").write_text("\ufeff" + "\r\n\r\n".join(map(json.dumps, rows)), encoding="utf-8")
    table = pa.Table.from_pylist(rows).cast(pa.schema({"prompt": pa.large_string(), "completion": pa.string()}))
    parquet.write_table(table, tmp_path / "rows.parquet", row_group_size=250)
    with pa.ipc.new_stream(tmp_path / "rows.arrow", table.schema) as stream:
        stream.write_table(table, max_chunksize=250)
    run = cli("validate", name, "--json")
    assert (run.code, run.json["rows"], run.json["valid"]) == (1, 603, 601)
    assert [(e["row"], e["line"], e["code"]) for e in run.json["errors"]] == [
        (600, 3, "wrong_state"),
        (601, 1, "missing_root"),
    ]
    assert "row 600, line 3: wrong_state: expected A=(5,6)" in cli("validate", name).out


def test_junk_in_one_row_costs_only_that_row_and_stays_out_of_the_terminal(cli, tmp_path):
    junk = ["\ud800\x1b[2J", 7, {"a": 1}, [{"role": "assistant", "content": EXPLICIT}]]
    (tmp_path / "rows.jsonl").write_text(
        "".join(json.dumps({"prompt": PROMPT, "completion": each}) + "\n" for each in junk)
    )
    run = cli("validate", "rows.jsonl")
    assert (run.code, "1 of 4 rows are sound" in run.out, "\x1b" in run.out) == (1, True, False)


def test_one_trace_in_a_text_file_is_checked_as_far_as_it_can_be(cli, tmp_path):
    (tmp_path / "bare.txt").write_text(BROKEN)
    bare = cli("validate", "bare.txt")
    assert (bare.code, "only the structure" in bare.out) == (0, True)
    (tmp_path / "whole.txt").write_bytes((PROMPT + BROKEN).replace("\n", "\r\n").encode("utf-8-sig"))
    assert [(e["line"], e["code"]) for e in cli("validate", "whole.txt", "--json").json["errors"]] == [
        (8, "wrong_state")
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"text": 1}', "needs prompt and completion"), ("", "no rows"), ("{}\n{oops", "line 2 is not JSON")],
)
def test_a_table_that_holds_no_traces_is_one_error(cli, tmp_path, text, message):
    (tmp_path / "rows.jsonl").write_text(text)
    run = cli("validate", "rows.jsonl")
    assert (run.code, message in run.err) == (1, True)


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("harm", "code"),
    [
        (lambda folder: (folder / "implicit/train-00000.arrow").unlink(), "damaged_shard"),
        (lambda folder: (folder / "implicit/train-00000.arrow").write_bytes(b"x"), "damaged_shard"),
        (lambda folder: (folder / "implicit/train-00009.arrow").write_bytes(b"x"), "stray_shard"),
        (lambda folder: edit_manifest(folder, lambda m: m["counts"].update(read=1)), "wrong_counts"),
        (lambda folder: edit_manifest(folder, lambda m: m["parts"][0]["shards"][0].update(rows=3)), "wrong_counts"),
        (lambda folder: edit_manifest(folder, lambda m: m["configs"]["explicit"].pop()), "wrong_schema"),
    ],
)
def test_a_folder_that_is_not_as_it_was_written_is_refused(tmp_path, harm, code):
    shutil.copytree(made("blocks").path, tmp_path / "copy")
    harm(tmp_path / "copy")
    assert {error.code for error in datagen.validate(tmp_path / "copy").errors} == {code}


def test_repeats_overlap_and_columns_that_contradict_the_text_are_found(tmp_path):
    a, b, c, d, e = list(made("blocks").rows())[:5]
    splits = {"train": [a, b, a, c | {"expansions": 999}, d | {"parents": [9] * d["expansions"]}], "test": [b]}
    splits["test"].append(e | {"plan": ["A:B->C", *e["plan"][1:]]})
    layout = Layout(tmp_path, {"explicit": trace_schemas(labels=False)["explicit"]})
    with (
        DatasetWriter(layout, Recipe(kind="traces", command=(), settings={})) as writer,
        PartWriter(layout, "all") as part,
    ):
        for split, rows in splits.items():
            for row in rows:
                part.add("explicit", split, row)
        writer.commit(part.close(Counts.of(7)))
        writer.finish(write_card)
    report = datagen.validate(tmp_path)
    found = {(error.row, error.code) for error in report.errors}
    assert found == {
        (2, "duplicate"),
        (3, "wrong_column"),
        (4, "wrong_column"),
        (5, "split_overlap"),
        (6, "wrong_column"),
    }
    assert report.valid == 2


def test_conversations_have_their_tool_calls_checked(cli, tmp_path):
    call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": '{"query": ["x"]}'}}
    asked = [{"role": "user", "content": "Who?"}, {"role": "assistant", "content": "", "tool_calls": [call]}]
    result, answer = (
        {"role": "tool", "tool_call_id": "1", "content": "Nobody."},
        {"role": "assistant", "content": "Nobody"},
    )
    rows = [{"messages": m, "tools": datagen.TOOLS} for m in ([*asked, result, answer], [*asked, answer], "hello")]
    (tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert [error["row"] for error in cli("validate", "chats.jsonl", "--json").json["errors"]] == [1, 2]


@pytest.mark.parametrize("domain", DOMAINS)
def test_a_generated_trace_survives_both_round_trips(domain):
    dataset = made(domain, 2000)
    prompts = pa.array(column(dataset, "prompt"))
    explicit, implicit = (pa.array(column(dataset, "completion", config)) for config in ("explicit", "implicit"))
    assert convert_traces(prompts, explicit, "implicit").texts == implicit
    back = convert_traces(prompts, implicit, "explicit")
    assert back.texts == explicit
    assert (back.ambiguous > 0) == (domain == "sokoban")


def test_the_parents_column_settles_what_the_earliest_parent_would_get_wrong():
    table = pa.Table.from_batches(made("sokoban", 2000, search="beam", policy_weight=0.5).batches()).combine_chunks()
    prompts, explicit, parents = (table[name].chunk(0) for name in ("prompt", "completion", "parents"))
    implicit = convert_traces(prompts, explicit, "implicit").texts
    assert convert_traces(prompts, implicit, "explicit").texts != explicit
    assert convert_traces(prompts, implicit, "explicit", parents).texts == explicit


def test_a_tree_is_json_nodes_and_edges_and_an_invalid_trace_has_none():
    converted = convert_traces(pa.array([PROMPT] * 2), pa.array([f"```\n{IMPLICIT}\n```", BROKEN]), "tree")
    tree = json.loads(converted.texts[0].as_py())
    assert tree["nodes"][2] == {"sid": 2, "state": "A=(5,6)", "blocked": ["L -> (5,5) WALL"]}
    assert tree["edges"][2] == {"parent": 1, "child": 3, "action": "L"}
    assert tree["plan"] == list("ULLULL")
    assert (converted.texts[1].as_py(), converted.faults[1].code) == (None, "wrong_state")


def test_a_text_file_may_hold_a_worked_example_first(tmp_path):
    example = next(made("blocks").rows())
    (tmp_path / "two.txt").write_text(f"{example['prompt']}{example['completion']}\n\nNow solve:\n{PROMPT}{EXPLICIT}")
    assert datagen.validate(tmp_path / "two.txt").valid == 1


def chat(completion, prompt=PROMPT, **fields):
    return [{"role": "user", "content": prompt}, {"role": "assistant", "content": completion, **fields}]


@pytest.mark.parametrize("name", ["chats.jsonl", "chats.parquet", "chats"])
def test_traces_in_messages_form_are_replayed(cli, tmp_path, name):
    search, _, plan = BROKEN.rpartition("\n")
    chats = [
        chat(EXPLICIT),
        chat(BROKEN),
        chat(plan, reasoning_content=search),
        chat("I give up."),
        chat(BROKEN) + chat(IMPLICIT),
        chat(EXPLICIT, "Solve the maze."),
        chat("Cells.", "Domain: biology\nWhat are we made of?"),
        [{"role": "system", "content": PROMPT}, *chat(IMPLICIT, "Go.")],
    ]
    (tmp_path / "chats.jsonl").write_text("\n".join(json.dumps({"messages": each}) for each in chats))
    if name != "chats.jsonl":
        assert cli("convert", "chats.jsonl", "--out", name).code == 0
    run = cli("validate", name, "--json")
    assert (run.code, run.json["valid"]) == (1, 3)
    assert [(error["row"], error["code"]) for error in run.json["errors"]] == [
        (1, "wrong_state"),
        (2, "wrong_state"),
        (3, "missing_root"),
        (4, "wrong_state"),
        (5, "bad_prompt"),
    ]
    assert any("hold no trace, only the form" in note for note in run.json["notes"])


@pytest.mark.parametrize("domain", DOMAINS)
def test_a_dataset_converted_to_messages_is_replayed_within_a_budget(cli, domain):
    dataset = made(domain)
    cli("convert", dataset.path, "--to", "messages", "--config", "explicit", "--out", "chats")
    assert cli("validate", "chats").code == 0
    errors = cli("validate", "chats", "--max-expansions", 12, "--json").json["errors"]
    too_long = [row for row, count in enumerate(column(dataset, "expansions")) if count > 12]
    assert too_long and [error["row"] for error in errors] == too_long


@pytest.mark.parametrize("row", [{"prompt": PROMPT, "completion": EXPLICIT}, {"messages": chat(EXPLICIT)}])
def test_a_broken_jsonl_line_is_an_error_of_that_row_alone(cli, tmp_path, row):
    line = json.dumps(row).encode()
    (tmp_path / "rows.jsonl").write_bytes(b"\n".join([b"{oops", line, b"", b"[1]", b'{"a": "\xff"}', line, line[:40]]))
    report = cli("validate", "rows.jsonl", "--json").json
    assert (report["rows"], report["valid"]) == (6, 2)
    assert [(error["row"], error["code"]) for error in report["errors"]] == [(n, "bad_row") for n in (0, 2, 3, 5)]
    assert "line 7" in report["errors"][-1]["message"]


def test_a_report_says_what_it_did_not_check(cli, tmp_path):
    labelled = cli("validate", made("navigation", 25, labels=True).path).out
    assert all(
        words in labelled for words in ("optimal_length were not computed", "Of steps, only", "Of frontier, only")
    )
    assert datagen.validate(made("blocks")).notes == []

    (tmp_path / "rows.jsonl").write_text(json.dumps({"prompt": PROMPT, "completion": EXPLICIT, "plan": ["X"]}))
    assert "duplicates were not looked for. These columns were not checked: plan." in cli("validate", "rows.jsonl").out

    call = {"id": "1", "function": {"name": "anything", "arguments": "{}"}}
    messages = [*chat("", "Who?", tool_calls=[call]), {"role": "tool", "content": "x"}, chat("Nobody")[1]]
    (tmp_path / "chats.jsonl").write_text(json.dumps({"messages": messages}))
    assert "declare no tools" in cli("validate", "chats.jsonl").out
