"""Fitting a GPU: the defaults, the estimate, LoRA and FSDP."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from peft import PeftModel
from torch.overrides import TorchFunctionMode
from transformers import AutoModelForCausalLM

import datagen
from benchmarks.training_memory import SMALL, STUDENTS, qwen3, real_run
from datagen.runtime.options import arguments_for
from datagen.train.launch import FSDP_CONFIG
from datagen.train.memory import GPU_BYTES
from datagen.train.record import TrainingRecord
from tests.train.made import round_of, template, weightless_model, weights, write_samples

slow = pytest.mark.skipif(not os.environ.get("DATAGEN_TEST_SLOW"), reason="set DATAGEN_TEST_SLOW to run it")


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    """A small model that datagen treats as it does any from the Hub."""
    folder = weightless_model(tmp_path_factory.mktemp("pretrained"), template("qwen3"))
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(qwen3(2, 32, 64, 2, key_heads=1, head=16, vocabulary=300)).save_pretrained(folder)
    return folder


def shaped_like(name):
    STUDENTS[name].save_pretrained(weightless_model(name, template("qwen3")))
    return name


def test_the_default_student_fits_one_gpu_with_its_longest_samples_by_lora(cli):
    command = ("train", write_samples("samples", round_of("x" * 62_000)), "--model", shaped_like("Qwen3-4B"))
    default, whole = (cli(*command, "--dry-run", "--json", *flags) for flags in ([], ["--no-lora"]))
    assert default.json["memory_bytes"] < GPU_BYTES < whole.json["memory_bytes"]
    assert "trained by LoRA" in default.err and "FSDP" in whole.json["summary"]


@pytest.mark.parametrize("method", ["sft", "grpo"])
def test_the_default_model_for_traces_fits_one_gpu_with_all_its_weights(cli, traces, method):
    flags = ["--engine", "transformers"] * (method == "grpo")
    run = cli("train", traces, "--model", shaped_like("Qwen3-0.6B"), "--method", method, *flags, "--dry-run", "--json")
    assert run.json["memory_bytes"] < GPU_BYTES and "all weights trained" in run.json["summary"]


@slow
@pytest.mark.parametrize("lora", [False, True])
def test_the_estimate_is_a_little_above_the_peak_of_a_real_run(tmp_path, lora):
    estimate, peak = real_run(tmp_path, SMALL, 1024, lora)
    assert peak < estimate < 1.5 * peak


def test_padding_builds_no_attention_mask_and_changes_no_loss(traces, pretrained, tmp_path):
    masks = []

    class Watch(TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), keywords=None):
            if function is torch.nn.functional.scaled_dot_product_attention:
                masks.append(keywords["attn_mask"])
            return function(*arguments, **keywords or {})

    options = {"model": pretrained, "max_steps": 1, "batch_size": 4}
    with Watch():
        padded = datagen.train_model(traces, out=tmp_path / "a", trainer_args={"pad_to_multiple_of": 128}, **options)
    alone = datagen.train_model(traces, out=tmp_path / "b", micro_batch_size=1, **options)
    assert masks and all(mask is None for mask in masks)
    assert padded.history[0].loss == pytest.approx(alone.history[0].loss, rel=1e-5)


def test_lora_ends_in_a_whole_model_that_equals_the_first_one_with_its_adapter(cli, traces, pretrained):
    command = ("train", traces, "--model", pretrained, "--lora", "--lora-rank", 4, "--max-steps", 3, "--batch-size", 2)
    assert cli(*command, "--learning-rate", 0.01, "--out", "model").code == 0
    before, after = weights(pretrained), weights("model")
    assert {name for name in before if before[name] != after[name]} == {name for name in before if "_proj" in name}
    merged, ids = AutoModelForCausalLM.from_pretrained("model"), torch.arange(20)[None]
    adapted = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(pretrained), "model/adapter")
    torch.testing.assert_close(merged(ids).logits, adapted(ids).logits, atol=1e-4, rtol=1e-4)
    assert merged.config.datagen["task"] == "explicit" and merged.generation_config.eos_token_id
    assert not any(str(pretrained).encode() in path.read_bytes() for path in Path("model").rglob("*.*"))
    assert datagen.evaluate(traces, model="model", max_tokens=4, limit=1).rows == 1


def test_grpo_by_lora_changes_the_model(traces, student, tmp_path):
    options = {"method": "grpo", "split": "train", "max_steps": 1, "batch_size": 4, "lora": True}
    record = datagen.train_model(traces, model=student, out=tmp_path, trainer_args={"temperature": 1.5}, **options)
    assert weights(record.path).keys() == weights(student).keys() and weights(record.path) != weights(student)


def test_rollouts_whose_cache_would_not_fit_together_are_written_one_problem_at_a_time(
    traces, pretrained, tmp_path, monkeypatch
):
    options = {"method": "grpo", "engine": "transformers", "rollouts": 2, "batch_size": 4, "max_length": 4}
    together = datagen.train_model(traces, model=pretrained, dry_run=True, **options)
    monkeypatch.setattr("datagen.train.grpo.ROLLOUT_BYTES", 1)
    assert datagen.train_model(traces, model=pretrained, dry_run=True, **options).memory_bytes < together.memory_bytes
    assert datagen.train_model(traces, model=pretrained, out=tmp_path, **options).history[-1].step == 8 // 4


@pytest.mark.parametrize(
    ("environment", "model", "message"),
    [
        ({"ACCELERATE_USE_FSDP": "true"}, "tiny", "FSDP is for sft and grpo on a pretrained model"),
        ({"ACCELERATE_USE_FSDP": "true"}, None, "only among several GPUs"),
        ({"ACCELERATE_USE_DEEPSPEED": "true", "ACCELERATE_DEEPSPEED_ZERO_STAGE": "3"}, None, "fsdp.yaml"),
    ],
)
def test_a_launch_that_cannot_end_well_is_refused_at_its_start(
    cli, traces, pretrained, monkeypatch, environment, model, message
):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert message in cli("train", traces, "--model", model or pretrained).err
    assert not Path("data").exists()


# accelerate shards only among accelerators, but torch's FSDP also runs on CPUs. So accelerate is told that it has GPUs.
AS_IF_ON_GPUS = """
import sys
from accelerate import DistributedType, PartialState
from torch.distributed.fsdp import FSDPModule
from datagen.cli import main
from datagen.train.job import TrainingJob
from datagen.runtime.options import arguments_for

start, run = PartialState.__init__, TrainingJob.run

def start_as_on_gpus(state, *arguments, **keywords):
    start(state, *arguments, **keywords)
    if state.distributed_type == DistributedType.MULTI_CPU:
        state.distributed_type = DistributedType.MULTI_GPU

def run_and_check(job, trainer, *arguments):
    run(job, trainer, *arguments)
    assert isinstance(trainer.model, FSDPModule)

PartialState.__init__, TrainingJob.run = start_as_on_gpus, run_and_check
main(sys.argv[1:])
"""


@slow
@pytest.mark.parametrize(
    ("state", "options"),
    [("FULL_STATE_DICT", {"eval_steps": 2}), ("SHARDED_STATE_DICT", {}), ("FULL_STATE_DICT", {"lora": True})],
)
def test_two_processes_under_fsdp_end_in_the_whole_model_of_one(traces, pretrained, tmp_path, state, options):
    (config := tmp_path / "fsdp.yaml").write_text(FSDP_CONFIG.read_text().replace("FULL_STATE_DICT", state))
    (script := tmp_path / "train.py").write_text(AS_IF_ON_GPUS)
    options = options | {"model": str(pretrained), "max_steps": 3, "batch_size": 8, "learning_rate": 0.01}
    launch = [Path(sys.executable).with_name("accelerate"), "launch", "--config_file", config, "--num_processes", 2]
    # The launcher listens on every interface, so it gets a network that has only loopback.
    alone = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    command = [*alone, *launch, "--mixed_precision", "no", script, "train", traces, *arguments_for(options)]
    run = subprocess.run(
        [*map(str, command), "--out", tmp_path / "two"],
        capture_output=True,
        text=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )
    assert run.returncode == 0, run.stderr.partition("Traceback")[2][:9000]
    one, two = datagen.train_model(traces, out=tmp_path / "one", **options), TrainingRecord.load(tmp_path / "two")
    assert [entry.loss for entry in two.history] == pytest.approx([entry.loss for entry in one.history], rel=1e-3)
    networks = (AutoModelForCausalLM.from_pretrained(record.path).state_dict() for record in (one, two))
    torch.testing.assert_close(*networks, atol=2e-3, rtol=0)
    assert json.loads(Path(two.path, "config.json").read_text())["architectures"] == ["Qwen3ForCausalLM"]
