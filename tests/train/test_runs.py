"""Whole runs: learning, resuming, the folder, and wrong calls."""

import json
import logging
import os
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub.constants
import pytest
from filelock import FileLock
from huggingface_hub.utils import _telemetry
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

import datagen
from datagen.train.grpo import grpo_arguments
from datagen.train.job import LengthGroupedSampler
from datagen.train.record import TrainingRecord
from datagen.train.sft import sft_trainer
from tests.flags import overridden
from tests.train.made import job_of, round_of, template, weightless_model, weights, write_samples


class Crash(BaseException):
    pass


@contextmanager
def crash_at(step, stage=1):
    """Stop a run when it reports a step, which is before that step's checkpoint."""
    seen = []

    def watch(record):
        seen.extend([record] if record.getMessage().startswith(f"step {step} of") else [])
        if len(seen) == stage:
            raise Crash

    log = logging.getLogger("datagen")
    log.setLevel(logging.INFO)
    log.addFilter(watch)
    try:
        with pytest.raises(Crash):
            yield
    finally:
        log.removeFilter(watch)


def test_sft_teaches_the_tiny_model_its_rows(traces, student, tmp_path):
    history = TrainingRecord.load(Path(student)).history
    assert history[-1].loss < history[0].loss / 20
    assert datagen.evaluate(traces, model=student, split="train", out=tmp_path / "out").solve_rate > 0.8


def test_a_dataset_smaller_than_a_batch_still_moves_the_weights_and_gets_a_warning(cli, tmp_path):
    samples = write_samples(tmp_path / "samples", round_of())
    assert "fill only 1 steps" in cli("train", samples, "--model", "tiny", "--out", "first").err
    cli("train", samples, "--model", "first", "--out", "second")
    assert weights("first") != weights("second")


def test_a_finished_folder_is_a_plain_model_with_no_checkpoint_and_no_local_path(student):
    assert AutoModelForCausalLM.from_pretrained(student).config.use_cache
    files = list(Path(student).iterdir())
    assert all(path.is_file() and str(Path(student).parent).encode() not in path.read_bytes() for path in files)


@pytest.mark.parametrize(("method", "stage"), [("sft", 1), ("grpo", 1), ("heuristic", 1), ("heuristic", 2)])
def test_a_resumed_run_ends_with_the_weights_of_an_undisturbed_one(traces, student, tmp_path, method, stage):
    model = {"model": student, "split": "train", "rollouts": 2} if method == "grpo" else {"model": "tiny"}
    options = {"method": method, "max_steps": 6, "batch_size": 4, "save_steps": 4 if stage == 1 else 3, **model}
    whole = datagen.train_model(traces, out=tmp_path / "whole", **options)
    with crash_at(6, stage):
        datagen.train_model(traces, out=tmp_path / "resumed", **options)
    [checkpoint] = (tmp_path / "resumed").rglob("checkpoint-*")
    # What a kill in the middle of the next save leaves.
    torn = Path(shutil.copytree(checkpoint, checkpoint.with_name("checkpoint-5")))
    (torn / "trainer_state.json").write_text('{"global_step": 5')
    (torn / "model.safetensors").write_bytes(b"torn")
    with pytest.raises(datagen.DatagenError, match="unfinished"):
        datagen.evaluate(traces, model=tmp_path / "resumed")
    resumed = datagen.train_model(traces, out=tmp_path / "resumed", **options)
    assert weights(resumed.path) == weights(whole.path)
    assert resumed.history == whole.history


def test_a_stopped_tiny_model_goes_on_with_the_tokenizer_that_it_began_with(traces, tmp_path, monkeypatch):
    options = {"model": "tiny", "max_steps": 3, "save_steps": 2}
    whole = datagen.train_model(traces, out=tmp_path / "whole", **options)
    with crash_at(3):
        datagen.train_model(traces, out=tmp_path / "resumed", **options)
    monkeypatch.setattr("datagen.llm.tiny_model._VOCABULARY", 10)
    assert weights(datagen.train_model(traces, out=tmp_path / "resumed", **options).path) == weights(whole.path)


def test_a_full_disk_is_one_error_and_the_run_can_be_finished(cli, traces):
    command, limits = ("train", traces, "--model", "tiny", "--max-steps", 2), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        run = cli(*command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert run.code == 1
    assert "make room" in run.err
    assert cli(*command).code == 0


def test_a_finished_run_is_not_repeated_and_other_settings_need_overwrite(cli, traces):
    command = ("train", traces, "--model", "tiny", "--max-steps", 1)
    first, folder = cli(*command), Path("data/models/navigation-explicit-sft")
    before, again = weights(folder), cli(*command)
    assert (again.out, again.err) == (first.out, "")
    refused = cli(*command, "--seed", 1)
    assert refused.code == 2
    assert "--seed" in refused.err
    (folder / "notes.txt").write_text("mine")
    assert cli(*command, "--seed", 1, "--overwrite").code == 0
    assert (folder / "notes.txt").read_text() == "mine"
    assert weights(folder) != before


def test_a_model_stays_whole_until_the_one_that_overwrites_it_is(cli, traces):
    command, folder = ("train", traces, "--model", "tiny", "--max-steps", 1, "--out", "model"), Path("model")
    cli(*command)
    before, notes = weights(folder), folder / "checkpoints/notes.txt"
    notes.parent.mkdir()
    notes.write_text("mine")
    assert "checkpoints was not written by datagen" in cli(*command, "--overwrite").err
    notes = notes.parent.rename(folder / "mine") / notes.name
    assert cli(*command, "--overwrite", "--trainer-args", '{"optim": "none"}').code == 2
    assert TrainingRecord.load(folder).complete and weights(folder) == before
    assert cli(*command).code == 0
    secret = '{"hub_token": "k3y-Zq81-pWm0-77aa"}'
    assert cli(*command, "--seed", 1, "--overwrite", "--trainer-args", secret).code == 0
    assert weights(folder) != before and notes.read_text() == "mine"
    assert [path.name for path in folder.iterdir() if path.is_dir()] == ["mine"]
    assert not any(b"Zq81" in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_folder_that_is_not_the_trainers_to_write_is_left_alone(cli, traces, student):
    command = ("train", traces, "--max-steps", 1, "--overwrite")
    assert "was not written by" in cli(*command, "--model", "tiny", "--out", traces).err
    assert "would replace the model" in cli(*command, "--model", student, "--out", student).err
    with FileLock(Path(student, ".datagen.lock")):
        assert "another run" in cli(*command, "--model", "tiny", "--out", student).err
    assert TrainingRecord.load(Path(student)).complete
    assert datagen.validate(traces).ok


def test_a_record_cannot_name_files_outside_its_folder(cli, traces):
    Path("out").mkdir()
    Path("precious").write_text("mine")
    Path("out/training.json").write_text(json.dumps({"path": ".", "settings": {}, "files": ["../precious"]}))
    assert cli("train", traces, "--model", "tiny", "--out", "out", "--overwrite").code == 1
    assert Path("precious").exists()


def test_grpo_is_rewarded_for_solving_and_changes_the_model(traces, student, tmp_path):
    options = {"method": "grpo", "model": student, "split": "train", "max_steps": 1, "batch_size": 4}
    # Rollouts that are all alike would have no advantage over each other.
    options["trainer_args"] = {"temperature": 1.5}
    paid = datagen.train_model(traces, out=tmp_path / "paid", **options)
    assert 0 < paid.history[0].reward < 1
    assert weights(paid.path) != weights(student)
    starved = datagen.train_model(traces, out=tmp_path / "starved", max_expansions=1, **options)
    assert starved.history[0].reward == 0
    assert weights(starved.path) == weights(student)


def test_grpo_goes_on_from_the_default_sft_folder_in_its_format(cli, traces):
    command = ("train", traces, "--config", "implicit", "--max-steps", 1, "--batch-size", 1)
    assert "run --method sft first" in cli(*command, "--method", "grpo").err
    cli(*command, "--model", "tiny")
    settings = cli(*command, "--method", "grpo", "--json").json["settings"]
    assert (settings["split"], settings["model"].partition("@")[0]) == ("rl", "navigation-implicit-sft")


def test_grpo_takes_the_papers_settings_and_vllm_where_it_is_installed(traces, tmp_path, monkeypatch):
    job = job_of(traces, tmp_path, weightless_model(tmp_path / "model", None), "grpo")
    arguments = grpo_arguments(job, ["prompt"] * 100)
    assert (arguments.learning_rate, arguments.num_generations, arguments.num_train_epochs) == (1e-5, 8, 1)
    (tmp_path / "site/vllm").mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert grpo_arguments(job, ["prompt"] * 100).use_vllm
    assert not grpo_arguments(job_of(traces, tmp_path, job.model.name, "grpo", engine="transformers"), ["p"]).use_vllm


def test_sft_takes_the_papers_settings(traces, tmp_path):
    folder = weightless_model(tmp_path / "model", template("qwen2_5"))
    AutoModelForCausalLM.from_config(job_of(traces, tmp_path, folder).model.config).save_pretrained(folder)
    lintree = sft_trainer(job_of(traces, tmp_path / "a", folder))[0].args
    assert (lintree.learning_rate, lintree.num_train_epochs, lintree.report_to) == (1e-5, 4, [])
    retrac = sft_trainer(job_of(write_samples(tmp_path / "samples", round_of()), tmp_path / "b", folder))[0].args
    assert retrac.per_device_train_batch_size * retrac.gradient_accumulation_steps == 512
    assert (retrac.learning_rate, retrac.weight_decay, retrac.adam_beta1, retrac.adam_beta2) == (2e-5, 0.1, 0.9, 0.95)
    assert (retrac.lr_scheduler_type, retrac.get_warmup_steps(200)) == ("constant_with_warmup", 10)


def test_trl_sends_no_telemetry(traces, tmp_path, monkeypatch):
    started = []
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr(_telemetry, "_start_telemetry_thread", lambda: started.append(True))
    sft_trainer(job_of(traces, tmp_path))
    assert not started


def test_a_dry_run_writes_nothing(cli, traces, student):
    for method, model, mark in (("sft", "tiny", "⟦EXPAND"), ("grpo", student, "⟦the"), ("heuristic", "tiny", "⟦h = ")):
        assert mark in cli("train", traces, "--method", method, "--model", model, "--dry-run").out
    assert not any(Path().iterdir())


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--config", "steps"], "use explicit or implicit"),
        (["--model", "data/nope"], "does not exist"),
        (["--rollouts", 4], "does nothing for --method sft"),
        (["--chat-template", "hermes"], "drop --chat-template"),
        (["--lora"], "already trained"),
        (["--lora-rank", 8], "without --lora"),
        (["--eval-limit", 8], "without --eval-steps"),
        (["--method", "grpo", "--penalty", 0.5], "could earn nothing"),
        (["--epochs", 0], "out of range"),
        (["--learning-rate", "nan"], "out of range"),
        (["--trainer-args", "[1]"], "not a JSON object"),
        (["--trainer-args", '{"no_such": 1}'], "fields of SFTConfig"),
        (["--trainer-args", '{"output_dir": "x"}'], "use --out"),
        (["--method", "grpo", "--engine", "vllm"], "vLLM loads a saved model"),
    ],
)
def test_a_wrong_call_is_one_line_with_the_fix(cli, traces, flags, advice):
    run = cli("train", traces, *overridden(["--model", "tiny"], flags))
    assert run.code == 2
    assert advice in run.err.splitlines()[-1]


def test_a_loss_that_is_no_number_stops_the_run(cli, traces):
    run = cli("train", traces, "--model", "tiny", "--learning-rate", 1e30, "--max-steps", 20)
    assert run.code == 1
    assert "lower --learning-rate" in run.err


@given(st.lists(st.integers(1, 99), min_size=1, max_size=120), st.integers(1, 9), st.integers(0, 3))
def test_each_epoch_takes_every_row_once(lengths, batch, epoch):
    sampler = LengthGroupedSampler(lengths, batch, seed=0)
    sampler.set_epoch(epoch)
    assert sorted(sampler) == list(range(len(lengths)))


@pytest.mark.skipif(not os.environ.get("DATAGEN_TEST_SLOW"), reason="set DATAGEN_TEST_SLOW to start two trainers")
@pytest.mark.parametrize("method", ["sft", "grpo", "heuristic"])
def test_two_processes_train_one_model_under_accelerate_launch(traces, student, tmp_path, method):
    options = {"method": method, "model": student if method == "grpo" else "tiny", "max_steps": 3, "batch_size": 4}
    programs = Path(sys.executable).parent
    launch = [programs / "accelerate", "launch", "--multi_gpu", "--num_processes", 2, "--no_python"]
    flags = [word for name, value in options.items() for word in ("--" + name.replace("_", "-"), value)]
    # The launcher listens on every interface, so it gets a network that has only loopback.
    alone = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    command = [*alone, *launch, programs / "datagen", "train", traces, *flags, "--out", tmp_path / "two"]
    run = subprocess.run(
        [*map(str, command)], capture_output=True, text=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    )
    assert run.returncode == 0, run.stderr[-3000:]
    assert run.stdout.count("3 steps") == 1
    if method == "sft":
        one, two = datagen.train_model(traces, out=tmp_path / "one", **options), TrainingRecord.load(tmp_path / "two")
        assert [entry.loss for entry in two.history] == pytest.approx([entry.loss for entry in one.history], rel=1e-3)
