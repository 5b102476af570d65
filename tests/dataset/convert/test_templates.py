"""`convert --to messages --tokenizer`, and what each export tells its trainer."""

import json
from pathlib import Path

import pytest
import trl
from transformers import AutoModelForCausalLM, AutoTokenizer

import datagen
from datagen.llm.tiny_model import tiny_config
from datagen_formats.messages import Message, ToolCall
from tests.train.made import job_of, real_batch, round_of, template, weightless_model, write_samples

TO_MESSAGES = ("--to", "messages", "--out", "out.jsonl", "--tokenizer")


@pytest.fixture
def samples(tmp_path):
    return write_samples(tmp_path / "samples", round_of(), round_of("ANOTHER-PAGE"))


def written(path="out.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.mark.parametrize("render", [[], ["--render"]])
@pytest.mark.parametrize(
    ("name", "fault"),
    [("smollm2", "tool calls"), ("smollm3", "tool calls"), ("qwen2_5", "the reasoning"), ("gemma4", "the reasoning")],
)
def test_a_template_that_would_drop_calls_or_reasoning_is_refused(cli, samples, name, fault, render):
    model = weightless_model("model", template(name))
    run = cli("convert", samples, *TO_MESSAGES, model, "--skip-invalid", *render)
    assert (run.code, f"leaves out {fault}" in run.err, Path("out.jsonl").exists()) == (1, True, False)
    fixed = cli("convert", samples, *TO_MESSAGES, model, "--chat-template", "hermes", *render)
    assert Path(fixed.out.split()[-1].rstrip(".")).read_text().startswith("{#- ChatML")


def test_a_template_that_passes_changes_no_row_and_reasoning_is_dropped_only_when_asked(cli, samples):
    cli("convert", samples, "--to", "messages", "--drop-reasoning", "--out", "plain.jsonl")
    model = weightless_model("model", template("qwen2_5"))
    assert cli("convert", samples, *TO_MESSAGES, model, "--drop-reasoning").code == 0
    assert written() == written("plain.jsonl")
    assert "THE-URL" in str(written()) and "THOUGHT" not in str(written())


def test_reasoning_that_the_state_request_would_erase_is_kept_by_rendering(cli, samples):
    model = weightless_model("model", template("qwen3"))
    assert "add --render" in cli("convert", samples, *TO_MESSAGES, model).err
    assert cli("convert", samples, *TO_MESSAGES, model, "--render").code == 0
    assert [(row["id"], "THOUGHT" in row["text"]) for row in written()] == [
        ("0", True),
        ("0", False),
        ("1", True),
        ("1", False),
    ]


def test_trl_trains_the_rendered_rows_on_what_datagen_would(samples, tmp_path, load_dataset):
    (tmp_path / "qwen3.jinja").write_text(template("qwen3"))
    job = job_of(samples, tmp_path / "job", chat_template=str(tmp_path / "qwen3.jinja"), micro_batch_size=4)
    job.model.tokenizer.save_pretrained(tmp_path / "model")
    folder = datagen.convert(samples, tmp_path / "rows", to="messages", tokenizer=tmp_path / "model", render=True).path
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "model")
    config = trl.SFTConfig(tmp_path, use_cpu=True, bf16=False, report_to="none", max_length=None)
    network, rows = AutoModelForCausalLM.from_config(tiny_config(tokenizer)), load_dataset(folder, split="train")
    batch = next(
        iter(trl.SFTTrainer(network, config, train_dataset=rows, processing_class=tokenizer).get_train_dataloader())
    )
    trained = [tokenizer.decode(labels[labels != -100]) for labels in batch["labels"]]
    assert sorted(rows["text"]) == sorted(text for text, _ in real_batch(job))
    assert sorted(trained) == sorted(text for _, text in real_batch(job))
    assert datagen.validate(folder).ok
    assert not any(str(tmp_path) in (folder / name).read_text() for name in ("README.md", "manifest.json"))


@pytest.mark.parametrize(("name", "cause"), [("llama3_1", "single tool-calls"), ("gptoss", "only one call a turn")])
def test_a_turn_with_two_calls_is_refused_for_the_templates_own_reason(cli, tmp_path, name, cause):
    calls = tuple(ToolCall.of(f"call0000{number}", "search", query=[str(number)]) for number in (1, 2))
    both = (Message("user", "?"), Message("assistant", "", None, calls))
    samples, model = write_samples(tmp_path / "samples", round_of(), both), weightless_model("model", template(name))
    command = ("convert", samples, *TO_MESSAGES, model, "--render", "--drop-reasoning")
    run = cli(*command)
    assert "row 1" in run.err and cause in run.err
    assert "skipped 1: unfit_for_template" in cli(*command, "--skip-invalid").out
    assert {row["id"] for row in written()} == {"0"}


def test_traces_are_rendered_as_a_chat_with_the_loss_on_the_reply(cli):
    traces = datagen.make_traces("navigation", size=4, train=3, rl=0, test=0, workers=1, out="traces")
    model = weightless_model("model", template("smollm2"))
    assert cli("convert", traces.path, *TO_MESSAGES, model, "--render").code == 0
    decode = AutoTokenizer.from_pretrained(model).decode
    trained = [decode([token for token in row["labels"] if token != -100]) for row in written()]
    assert trained == [row["completion"] + "<|im_end|>" for row in traces.rows()]


@pytest.mark.parametrize(
    ("to", "setting"),
    [("messages", "assistant_only_loss"), ("sharegpt", "cutoff_len"), ("verl", "data.max_response_length")],
)
def test_the_last_line_and_the_card_say_what_the_trainer_needs(cli, to, setting):
    traces = datagen.make_traces("navigation", size=4, train=3, rl=0, test=0, workers=1, out="traces")
    assert setting in cli("convert", traces.path, "--to", to, "--out", "out").out.splitlines()[-1]
    assert setting in Path("out/README.md").read_text()


@pytest.mark.parametrize(
    "flags", [["--to", "sharegpt", "--tokenizer", "x"], ["--to", "messages", "--render"], ["--drop-reasoning"]]
)
def test_an_option_for_templates_is_refused_where_it_does_nothing(cli, samples, flags):
    assert "does nothing" in cli("convert", samples, "--out", "out", *flags).err


def test_a_mistyped_folder_is_not_taken_for_a_hub_id(cli, samples):
    assert "data/nope does not exist" in cli("convert", samples, *TO_MESSAGES, "data/nope").err
