import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import datagen
from datagen_formats.manifest import Manifest
from datagen_formats.tables import read_rows
from tests.cards.made import read_jsonl, write_jsonl

# Node 4 is a push from node 1 or a walk from node 3. It repeats node 2, so node 5 has two possible parents too.
AMBIGUOUS_PROMPT = "Domain: sokoban\nSize: 3x5\nWalls:\nStart: P=(1,0) B={(1,2)}\nGoal: B={(1,4)}\n"
AMBIGUOUS = """EXPAND P=(1,0) B={(1,2)}
EXPAND ACT R -> P=(1,1) B={(1,2)}
EXPAND ACT R -> P=(1,2) B={(1,3)}
EXPAND ACT L -> P=(1,1) B={(1,3)}
EXPAND ACT R -> P=(1,2) B={(1,3)}
EXPAND ACT R -> P=(1,3) B={(1,4)}
GOAL_REACHED
PLAN R R R"""


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("name", ["labelled", "samples", "corpus"])
def test_a_whole_folder_goes_to_parquet_and_back_with_its_rows_and_counts(cli, made, load_dataset, name):
    source = made(name)
    assert cli("convert", source.path, "--shards", "parquet", "--out", "there").code == 0
    assert cli("convert", "there", "--shards", "arrow", "--out", "back").code == 0
    for dataset in map(datagen.open_dataset, ("there", "back")):
        assert (dataset.configs, dataset.counts, dataset.kind) == (source.configs, source.counts, source.kind)
        assert all(list(dataset.rows(config)) == list(source.rows(config)) for config in source.configs)
        assert datagen.validate(dataset).ok
    assert load_dataset(Path("there").resolve(), split="train").to_list() == list(source.rows(split="train"))
    assert pl.scan_parquet(f"there/{source.default_config}/*").collect().height == source.counts.kept


def test_the_card_of_a_converted_folder_gives_commands_that_remake_it(cli, made):
    cli("convert", made("blocks").path, "--to", "implicit", "--out", "first")
    cli("convert", "first", "--to", "messages", "--out", "second")
    *earlier, last = Path("second/README.md").read_text().partition("```sh\n")[2].partition("\n```")[0].split("\n")
    assert [cli(*command.split()[1:]).code for command in [*earlier, f"{last} --out again"]] == [0, 0, 0]
    assert list(datagen.open_dataset("again").rows()) == list(datagen.open_dataset("second").rows())


@pytest.mark.parametrize("name", ["blocks", "navigation", "sokoban"])
@pytest.mark.parametrize("to", ["explicit", "implicit"])
def test_a_folder_converts_to_the_format_that_was_generated_beside_it(cli, made, name, to):
    assert cli("convert", made(name).path, "--to", to, "--out", "out").code == 0
    assert list(datagen.open_dataset("out").rows(to)) == list(made(name).rows(to))
    assert datagen.validate("out").ok


@pytest.mark.parametrize("first", ["jsonl", "parquet", "arrow"])
@pytest.mark.parametrize("second", ["jsonl", "parquet", "arrow"])
def test_a_file_survives_the_round_trip(cli, made, first, second):
    cli("convert", made("sokoban").path, "--to", "implicit", "--split", "train", "--out", f"a.{first}")
    assert cli("convert", f"a.{first}", "--to", "explicit", "--out", f"b.{second}").code == 0
    rows, expected = list(read_rows(Path(f"b.{second}"))), list(made("sokoban").rows(split="train"))
    assert (rows, list(rows[0])) == (expected, list(expected[0]))


def test_one_file_of_several_splits_says_which_each_row_is_from(cli, made):
    assert "--split" in cli("convert", made("blocks").path, "--to", "messages", "--out", "all.jsonl").err
    rows, first = read_jsonl(Path("all.jsonl")), next(made("blocks").rows())
    assert [row["split"] for row in rows] == ["train"] * 40 + ["test"] * 10
    assert [message["content"] for message in rows[0]["messages"]] == [first["prompt"], first["completion"]]
    assert not {"prompt", "completion"} & rows[0].keys()


@pytest.mark.parametrize("out", ["tree.jsonl", "tree"])
def test_a_tree_has_the_nodes_and_edges_of_the_search(cli, made, load_dataset, out):
    assert cli("convert", made("navigation").path, "--to", "tree", "--out", out).code == 0
    for row in read_jsonl(Path(out)) if "." in out else load_dataset(Path(out).resolve(), split="train"):
        assert [edge["parent"] for edge in row["tree"]["edges"]] == row["parents"]
        assert (len(row["tree"]["nodes"]), row["tree"]["plan"]) == (row["expansions"] + 1, row["plan"])


def test_ambiguous_steps_are_counted(cli):
    write_jsonl(Path("in.jsonl"), [{"prompt": AMBIGUOUS_PROMPT, "completion": AMBIGUOUS}] * 2)
    assert "ambiguous steps: 4" in cli("convert", "in.jsonl", "--to", "explicit", "--out", "out.jsonl").out
    assert "EXPAND sid=1 ACT R -> sid=4" in read_jsonl(Path("out.jsonl"))[0]["completion"]


@pytest.mark.parametrize("out", ["out.jsonl", "out.parquet", "out"])
def test_an_invalid_trace_is_named_by_row_and_line_or_left_out(cli, made, out):
    rows = list(made("blocks").rows())[:4]
    rows[2]["completion"] = rows[2]["completion"].replace("sid=1 ", "sid=7 ", 1)
    write_jsonl(Path("in.jsonl"), rows)
    run = cli("convert", "in.jsonl", "--to", "implicit", "--out", out)
    assert (run.code, "in.jsonl, row 2, line 2 cannot be converted (skipped_sid" in run.err) == (1, True)
    assert (
        "skipped 1: skipped_sid" in cli("convert", "in.jsonl", "--to", "implicit", "--skip-invalid", "--out", out).out
    )
    kept = read_rows(Path(out)) if "." in out else datagen.open_dataset(out).rows()
    assert [row["id"] for row in kept] == [rows[at]["id"] for at in (0, 1, 3)]


def test_one_trace_in_a_text_file_converts_to_text_or_to_a_table(cli, made):
    explicit, implicit = (next(made("navigation").rows(config)) for config in ("explicit", "implicit"))
    Path("in.txt").write_text(implicit["prompt"] + implicit["completion"], encoding="utf-8-sig", newline="\r\n")
    for to, out in (("explicit", "out.txt"), ("tree", "tree.json"), ("explicit", "out.jsonl")):
        assert cli("convert", "in.txt", "--to", to, "--out", out).code == 0
    assert Path("out.txt").read_text() == f"{explicit['prompt']}{explicit['completion']}\n"
    assert json.loads(Path("tree.json").read_text())["plan"] == explicit["plan"]
    assert read_jsonl(Path("out.jsonl")) == [{name: explicit[name] for name in ("prompt", "completion")}]

    Path("bare.txt").write_text(implicit["completion"])
    assert "a prompt" in cli("convert", "bare.txt", "--to", "explicit", "--out", "no.txt").err


TEXT = st.text() | st.sampled_from(["\ud800", "\u2028\x85", "1", ""])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=40)
@given(st.lists(st.dictionaries(st.sampled_from(["a", "b", "parents", "split"]), JSON), min_size=1, max_size=3))
def test_jsonl_to_jsonl_adds_no_key_and_changes_no_value(made, tmp_path_factory, others):
    folder = tmp_path_factory.getbasetemp()
    traces = (
        next(made("blocks").rows(config, columns=["prompt", "completion"])) for config in ("explicit", "implicit")
    )
    before, after = ([trace | columns for columns in others] for trace in traces)
    datagen.convert(write_jsonl(folder / "any.jsonl", before), folder / "same.jsonl", to="implicit", overwrite=True)
    assert json.dumps(read_jsonl(folder / "same.jsonl")) == json.dumps(after)


def test_a_column_that_first_appears_in_the_last_row_reaches_parquet(cli):
    write_jsonl(Path("in.jsonl"), [*[{"a": 1}] * 3000, {"a": 2, "late": "x"}])
    cli("convert", "in.jsonl", "--out", "out.parquet")
    assert list(read_rows(Path("out.parquet")))[-2:] == [{"a": 1, "late": None}, {"a": 2, "late": "x"}]


def test_a_conversion_that_was_cut_short_resumes_to_the_same_folder(cli, made):
    for out in ("whole", "cut"):
        cli("convert", made("blocks").path, "--shards", "parquet", "--out", out)
    manifest = Manifest.load(Path("cut"))
    manifest.parts, manifest.complete = manifest.parts[:1], False
    manifest.save(Path("cut"))
    kept = Path("cut") / manifest.shards[0].path
    written_at = kept.stat().st_mtime_ns
    assert "datagen convert blocks --shards parquet --out cut" in cli("show", "cut").err
    assert cli("convert", made("blocks").path, "--shards", "parquet", "--out", "cut").code == 0
    assert (files_of("cut"), kept.stat().st_mtime_ns) == (files_of("whole"), written_at)


@pytest.mark.parametrize("out", ["out.jsonl", "out"])
def test_other_rows_at_the_output_stay_unless_they_may_be_overwritten(cli, made, out):
    assert [cli("convert", made(name).path, "--out", out).code for name in ("blocks", "blocks", "sokoban")] == [0, 0, 2]
    assert "blocks" in cli("show", out, "--row", 0).out
    assert cli("convert", made("sokoban").path, "--out", out, "--overwrite").code == 0
    assert "sokoban" in cli("show", out, "--row", 0).out


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("d --out d --overwrite", "its own input"),
        ("d --out d/explicit/train-00000.arrow --overwrite", "its own input"),
        ("t.jsonl --out t.jsonl --overwrite", "its own input"),
        ("d --out a.csv", "ends in"),
        ("d --shards arrow --out a.parquet", "--shards is for a folder"),
        ("d --config steps --out a", "use explicit or implicit"),
        ("d --split rl --out a", "use --split train or test"),
        ("t.jsonl --split train --out a", "no configs or splits"),
        ("t.jsonl --to messages --out a", "has a"),
        ("t.jsonl --out a.parquet", "write .jsonl"),
        ("empty.jsonl --out a.parquet", "has no rows"),
    ],
)
def test_a_wrong_call_gets_one_error_and_changes_nothing(cli, made, arguments, said):
    shutil.copytree(made("blocks").path, "d")
    write_jsonl(Path("t.jsonl"), [{"a": 1}, {"a": "one"}])
    Path("empty.jsonl").touch()
    before = files_of(".")
    run = cli("convert", *arguments.split())
    assert (bool(run.code), run.err.count("error:"), files_of(".")) == (True, 1, before)
    assert said in run.err


@pytest.mark.parametrize("out", ["out.jsonl", "out.parquet"])
def test_a_completion_in_chat_messages_stays_in_them(tmp_path, out):
    def as_chat(row):
        prompt, completion = (
            {"role": "user", "content": row["prompt"]},
            {"role": "assistant", "content": row["completion"]},
        )
        return {"prompt": [prompt], "completion": [completion]}

    dataset = datagen.make_traces("blocks", train=5, rl=0, test=0, out=tmp_path / "made")
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(as_chat(row)) + "\n" for row in dataset.rows("explicit")))
    datagen.convert(tmp_path / "in.jsonl", tmp_path / out, to="implicit")
    assert list(read_rows(tmp_path / out)) == [*map(as_chat, dataset.rows("implicit"))]
