"""Training on a mix and on plain tables."""

import json
import re
from pathlib import Path

import pytest

import datagen
from datagen.llm.model_metadata import local_metadata
from tests.train.made import round_of, template, weightless_model, write_samples


def table(*rows):
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "rows.jsonl"


def preview(source, **options):
    return datagen.train_model(source, **{"model": "tiny"} | options, dry_run=True)


def test_a_mix_trains_on_the_rows_of_all_its_datasets(cli, traces):
    blocks = datagen.make_traces("blocks", train=5, rl=0, test=2, workers=1, out="blocks")
    record = datagen.train_model(datagen.mix([traces, blocks]), model="tiny", max_steps=1, eval_steps=1)
    assert (record.rows, record.history[-1].test_solve_rate) == (12 + 5, 0)


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet"])
def test_an_exported_table_trains_like_its_folder_and_keeps_its_test_rows_out(cli, traces, name):
    datagen.convert(traces, name, config="implicit")
    assert preview(name) == preview(traces, config="implicit")
    assert preview(name, method="grpo").rows == 8
    assert preview(name, split="all").rows == 12 + 8 + 6


def test_a_model_from_a_table_of_traces_knows_its_format_and_notices_other_rows(cli, traces):
    datagen.convert(traces, "rows.jsonl", config="implicit", split="train")
    command = ("train", "rows.jsonl", "--model", "tiny", "--max-steps", 1)
    assert local_metadata(cli(*command, "--json").json["path"]).task == "implicit"
    datagen.convert(traces, "rows.jsonl", config="implicit", split="rl", overwrite=True)
    assert "other rows" in cli(*command).err


@pytest.mark.parametrize("out", ["rows.jsonl", "rows.parquet", "rows"])
def test_exported_conversations_train_like_their_samples(cli, out):
    samples = write_samples("samples", round_of())
    model = weightless_model("model", template("qwen3"))
    assert preview(datagen.convert(samples, out, to="messages").path, model=model) == preview(samples, model=model)


def test_conversations_and_pairs_may_share_a_table_and_need_no_template_for_tools(cli):
    user, assistant = ({"role": role, "content": role.upper()} for role in ("user", "assistant"))
    rows = table(
        {"prompt": "ASKED", "completion": "SAID"},
        {"messages": [user, assistant]},
        {"prompt": [user], "completion": [assistant]},
    )
    run = cli("train", rows, "--model", weightless_model("model", template("smollm2")), "--dry-run")
    assert re.findall("⟦(.*)⟧", run.out)[0] == "SAID<|im_end|>"
    assert "3 rows as 3 sequences" in run.out and "Hermes" not in run.err


def test_a_spreadsheet_of_prompts_and_completions_is_trained_as_plain_text(cli):
    lines = ["Prompt;Completion;Split;Solved", "a;b;test;TRUE", "c;d;train;FALSE", "Domain: law. Où?;Là;train;TRUE", ""]
    Path("rows.csv").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert (preview("rows.csv").example, preview("rows.csv").rows) == ("Domain: law. Où?⟦Là<|im_end|>⟧", 1)


@pytest.mark.parametrize(
    ("row", "flags", "message"),
    [
        ({"prompt": "a"}, [], "row 1: it has neither"),
        ({"messages": [{"role": "robot"}]}, [], "row 1: message 0 has the role 'robot'"),
        ({"prompt": "a", "completion": "b"}, ["--split", "test"], "no test rows"),
        ({"prompt": "a", "completion": "b"}, ["--eval-steps", 1], "holds none"),
    ],
)
def test_a_table_that_cannot_be_trained_on_gets_one_error_and_no_folder(cli, row, flags, message):
    assert message in cli("train", table({"prompt": "a", "completion": "b"}, row), "--model", "tiny", *flags).err
    assert not Path("data").exists()
