"""Starts a training job, and hands it to the trainer or the dry run of its method. This module imports torch."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from transformers import set_seed

from datagen.lintree.search.learned_heuristic import text_of
from datagen.llm.chat_template import HERMES, set_tool_template
from datagen.llm.local_model import open_model
from datagen.llm.model_metadata import HEURISTIC, TINY
from datagen.llm.tiny_model import chat_tokenizer, trace_tokenizer
from datagen.train.folder import TrainingPreview
from datagen.train.heuristic_training import fit_heuristic, frontier_pairs, reinforce_heuristic
from datagen.train.job import TrainingJob, processes
from datagen.train.options import TrainOptions
from datagen.train.rows import SplitRows
from datagen.train.trl_training import grpo_arguments, max_length, preview_sft, train_grpo, train_sft
from datagen_formats.errors import UsageError
from datagen_formats.samples import SAMPLES

_TRAINERS = {"sft": train_sft, "grpo": train_grpo, "fit": fit_heuristic, HEURISTIC: reinforce_heuristic}


def new_job(source: SplitRows, name: str, options: TrainOptions, folder: Path, method: str) -> TrainingJob:
    """Open the model called `name`, without its weights, and check that the method can train it on these rows."""

    def new_tokenizer() -> Any:
        if source.dataset.kind == SAMPLES:
            return chat_tokenizer(message["content"] for row in source.rows("messages") for message in row["messages"])
        if method == HEURISTIC:
            return trace_tokenizer(map(text_of, frontier_pairs(replace(source, split="train").texts("prompt"))))
        return trace_tokenizer(source.texts("prompt", "completion"))

    model = open_model(name, new_tokenizer)
    if model.metadata.task == HEURISTIC != method:
        raise UsageError(f"{name} is a heuristic, which writes no text; give another --model, or --method heuristic")
    if source.dataset.kind == SAMPLES:
        set_tool_template(model.tokenizer, name, options.chat_template or (HERMES if name == TINY else None))
    return TrainingJob(source, model, options, folder)


def train(job: TrainingJob, stage: str) -> None:
    """Run one stage: `sft`, `grpo`, or the heuristic's `fit` and then its policy gradient, `heuristic`."""
    if torch.cuda.device_count() > 1 and processes().num_processes == 1:
        raise UsageError(
            "several GPUs are visible; run `accelerate launch --no_python datagen train ...` to use them all, "
            "or choose one with CUDA_VISIBLE_DEVICES"
        )
    set_seed(job.options.seed)
    _TRAINERS[stage](job)


def preview(job: TrainingJob, method: str) -> TrainingPreview:
    """Show what the method would train on, without loading any weights."""
    source, rollouts = job.source, job.options.rollouts
    if method == "sft":
        example, counts = preview_sft(job)
        too_long = counts.dropped.pop("too_long", 0)
        summary = [
            f"{counts.rows:,} rows as {counts.sequences:,} sequences: {counts.tokens:,} tokens, "
            f"{counts.trained_tokens:,} of them trained (⟦marked⟧ above)",
            f"{too_long:,} rows are too long: the limit is {max_length(job):,} tokens, the longest {counts.longest:,}",
            *(f"{count:,} rows are dropped: {reason}" for reason, count in counts.dropped.items()),
        ]
        return TrainingPreview(example.marked(job.model.tokenizer), counts.rows, too_long, "\n".join(summary))
    prompts = list(source.texts("prompt"))
    if method == "grpo":
        room = grpo_arguments(job, prompts).max_completion_length
        example_text, attempts = f"{prompts[0]}⟦the rollout⟧", f"rollouts of at most {room:,} tokens"
    else:
        step = next(frontier_pairs(replace(source, split="train").texts("prompt")))
        example_text, attempts = f"{text_of(step)}\n⟦h = {step.heuristic}⟧", "searches, after a fit to train"
    return TrainingPreview(example_text, len(prompts), 0, f"{len(prompts):,} problems, each with {rollouts} {attempts}")
