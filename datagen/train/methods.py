"""Starts a training job, and hands it to the trainer or the dry run of its method. This module imports torch."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from accelerate.utils import broadcast_object_list
from transformers import set_seed

from datagen.lintree.search.learned_heuristic import text_of
from datagen.llm.chat_template import HERMES, set_plain_text_template, set_template
from datagen.llm.identity import digest, identity_of
from datagen.llm.local_model import LocalModel, open_model
from datagen.llm.model_metadata import HEURISTIC, TINY, VERIFIERS
from datagen.llm.tiny_model import chat_tokenizer, trace_tokenizer
from datagen.runtime.options import refuse_unused
from datagen.runtime.terminal import log
from datagen.train.folder import FINISHED, FITTED, begin_run, last_checkpoint
from datagen.train.grpo import preview_grpo, train_grpo
from datagen.train.heuristic_training import fit_heuristic, frontier_pairs, reinforce_heuristic
from datagen.train.job import TrainingJob
from datagen.train.launch import check_launch, processes
from datagen.train.memory import GPU_BYTES, ROLLOUT_BYTES
from datagen.train.options import PRESETS, TrainOptions
from datagen.train.record import TrainingPreview, TrainingRecord
from datagen.train.research_grpo import preview_questions, set_call_parser, train_on_questions
from datagen.train.research_task import ResearchTask
from datagen.train.rows import SplitRows
from datagen.train.sft import preview_sft, train_sft
from datagen.train.tables import TEXT, Rows
from datagen.train.verifier_training import preview_verifier, train_verifier, verifier_examples
from datagen_formats.conversations import read_conversation
from datagen_formats.errors import UsageError
from datagen_formats.files import locked
from datagen_formats.samples import SAMPLES

# A stopped run may go on with other values of these options.
_MAY_CHANGE = ("micro_batch_size", "save_steps", "engine", "eval_steps", "eval_limit")


def new_job(
    source: Rows | ResearchTask, name: str, options: TrainOptions, folder: Path, method: str
) -> TrainingJob[Any]:
    """Open the model called `name`, without its weights, and check that the method can train it on these rows."""
    if isinstance(source, ResearchTask):
        return _choose_lora(TrainingJob(source, _open_policy(name, options), options, folder), "research")

    def new_tokenizer() -> Any:
        if source.config == SAMPLES:
            return chat_tokenizer(_texts_of_samples(source))
        if source.config == TEXT:
            return chat_tokenizer(source.texts("prompt", "completion"))
        if method == HEURISTIC:
            return trace_tokenizer(map(text_of, frontier_pairs(replace(source, split="train").texts("prompt"))))
        if method == "verifier" and isinstance(source, SplitRows):
            return trace_tokenizer(each.text.text for row in verifier_examples(source, options) for each in row)
        return trace_tokenizer(source.texts("prompt", "completion"))

    model = open_model(name, new_tokenizer)
    if model.metadata.task == HEURISTIC != method:
        raise UsageError(f"{name} is a heuristic, which writes no text; give another --model, or --method heuristic")
    if model.metadata.task in VERIFIERS and method != "verifier":
        raise UsageError(f"{name} is a verifier, which writes no text; give another --model, or --method verifier")
    if source.config == SAMPLES:
        choice = options.chat_template or (HERMES if name == TINY else None)
        set_template(model.tokenizer, name, choice, source.has_calls)
    elif method in ("sft", "grpo"):
        set_plain_text_template(model.tokenizer)
    job = TrainingJob(source, model, options, folder)
    if method == "sft":
        return _choose_lora(job, SAMPLES if source.config == SAMPLES else "traces")
    return _choose_lora(job, method) if method == "grpo" else job


def _choose_lora(job: TrainingJob[Any], stage: str) -> TrainingJob[Any]:
    """Unless the user has chosen, train by LoRA where all the weights would not fit the GPUs that the defaults are for.

    The GPU at hand has no say, nor has an option that a resumed run may change, so a command always gives one model.
    """
    options = job.options
    if (lora := options.lora) is None and not job.model.metadata.tiny:
        tokens = options.max_length or job.model.fit_to_context(PRESETS[stage].max_length)
        rollouts = ROLLOUT_BYTES if stage in ("grpo", "research") else 0
        if lora := sum(job.memory(PRESETS[stage].micro_batch_size * tokens, rollouts).values()) > GPU_BYTES:
            log.info("all weights of %s would not fit an 80 GB GPU, so it is trained by LoRA", job.model.name)
    if lora and job.model.name == TINY:
        raise UsageError("--lora adapts weights that are already trained; drop it, or give another --model")
    if not lora:
        refuse_unused("without --lora", options.changed("lora_rank"))
    return replace(job, options=replace(options, lora=lora or None))


def _texts_of_samples(source: Rows) -> Iterator[str]:
    for row in source.rows("messages", "tools"):
        yield str(row.get("tools") or "")
        yield from (message.content for message in read_conversation(row["messages"]))


def _open_policy(name: str, options: TrainOptions) -> LocalModel:
    """Open a model that is to research questions, so that it can both write tool calls and have them read back."""
    if name == TINY:
        raise UsageError("new weights never call a tool; train the tiny model on samples first, and give its folder")
    model = open_model(name)
    if model.metadata.task not in (None, SAMPLES):
        raise UsageError(f"{name} was trained on puzzles; give a chat model, or one that was trained on samples")
    set_template(model.tokenizer, name, options.chat_template)
    set_call_parser(model.tokenizer, name)
    return model


def train(job: TrainingJob[Any], method: str, overwrite: bool) -> TrainingRecord:
    """Train by the method, unless the folder already holds the model that this would give."""
    check_launch(can_shard=method in ("sft", "grpo") and not job.model.metadata.tiny)
    with ExitStack() as stack:
        record = None
        if processes().is_main_process:
            stack.enter_context(locked(job.folder))
            record = begin_run(job.folder, _settings(job, method), overwrite)
        if not broadcast_object_list([record])[0].complete:
            job = _as_begun(job)
            set_seed(job.options.seed)
            (train_on_questions if isinstance(job.source, ResearchTask) else _TRAINERS[method])(job)
        processes().wait_for_everyone()
    record = TrainingRecord.load(job.folder)
    assert record is not None
    return record


def _as_begun(job: TrainingJob[Any]) -> TrainingJob[Any]:
    """A stopped run of the tiny model keeps its shape and its tokenizer, which another release may make otherwise."""
    checkpoint = last_checkpoint(job.folder)
    if job.model.name == TINY and checkpoint and Path(checkpoint, "config.json").exists():
        return replace(job, model=replace(open_model(checkpoint), name=TINY))
    return job


def preview(job: TrainingJob[Any], method: str) -> TrainingPreview:
    """Show what the method would train on, without loading any weights."""
    return (preview_questions if isinstance(job.source, ResearchTask) else _PREVIEWS[method])(job)


def _settings(job: TrainingJob[Any], method: str) -> dict[str, Any]:
    """Return all that decides the weights. A rerun may go on from a checkpoint only if these are the same."""
    source = job.source
    options = {name: value for name, value in job.options.changed().items() if name not in _MAY_CHANGE}
    if job.options.chat_template:
        options["chat_template"] = digest(job.model.tokenizer.chat_template)[:8]
    if isinstance(source, ResearchTask):
        options |= source.settings
    model = TINY if job.model.name == TINY else identity_of(job.model.name)
    named = {"method": method, "config": source.config, "split": source.split, "model": model}
    return named | options | {"data": source.as_input.sha256}


def _train_heuristic(job: TrainingJob) -> None:
    """Train a heuristic by policy gradient. A new one is first fitted, by a run of its own in a subfolder."""
    if job.model.metadata.task != HEURISTIC:
        first = replace(job, source=replace(job.source, split="train"), folder=job.checkpoints / FINISHED / FITTED)
        job = replace(job, model=open_model(train(first, "fit", False).path))
        set_seed(job.options.seed)
    reinforce_heuristic(job)


def _preview_heuristic(job: TrainingJob) -> TrainingPreview:
    step, rows = next(frontier_pairs(replace(job.source, split="train").texts("prompt"))), len(job.source)
    summary = f"{rows:,} problems, each with {job.options.rollouts} searches, after a fit to train"
    return TrainingPreview(f"{text_of(step)}\n⟦h = {step.heuristic}⟧", rows, 0, summary)


_TRAINERS: dict[str, Callable[[TrainingJob[Any]], None]] = {
    "sft": train_sft,
    "grpo": train_grpo,
    "fit": fit_heuristic,
    HEURISTIC: _train_heuristic,
    "verifier": train_verifier,
}
_PREVIEWS: dict[str, Callable[[TrainingJob[Any]], TrainingPreview]] = {
    "sft": preview_sft,
    "grpo": preview_grpo,
    HEURISTIC: _preview_heuristic,
    "verifier": preview_verifier,
}
