"""GRPO on puzzles with the LinTree reward, by TRL's `GRPOTrainer`."""

import math
from typing import Any, cast

import datasets
from trl import GRPOConfig, GRPOTrainer  # type: ignore[attr-defined]

from datagen.lintree.traces.rewards import reward
from datagen.lintree.traces.verdicts import verify_many
from datagen.llm.local_model import tokens_of
from datagen.llm.model_metadata import TINY
from datagen.runtime.terminal import log
from datagen.train.job import TrainingJob, largest_divisor
from datagen.train.launch import processes
from datagen.train.memory import ROLLOUT_BYTES
from datagen.train.options import Preset
from datagen.train.record import TrainingPreview
from datagen.train.tables import Rows
from datagen_formats.chunking import chunks
from datagen_formats.errors import DatagenError, UsageError


def train_grpo(job: TrainingJob[Rows]) -> None:
    # TRL strips special tokens from a completion's text. The reward is told of them, or a model could think in them
    # at no cost.
    added = job.model.tokenizer.added_tokens_decoder
    special = {token: entry.content for token, entry in added.items() if entry.special}

    # TRL logs the reward under the name of this function.
    def lintree(
        prompts: list[str], completions: list[str], completion_ids: list[list[int]], log_metric: Any, **_: Any
    ) -> list[float]:
        messages = [
            [{"content": text, "special_tokens": "".join(special.get(token, "") for token in tokens[:-1])}]
            for text, tokens in zip(completions, completion_ids, strict=True)
        ]
        options = job.options
        rewards = reward(
            prompts, messages, max_expansions=options.max_expansions, penalty=options.penalty, decay=options.decay
        )
        for earned, verdict in zip(rewards, verify_many(prompts, completions), strict=True):
            log_metric("solve_rate", float(earned > 0))
            if earned > 0:
                log_metric("expansions", verdict.expansions)
        return rewards

    model, prompts = job.model, list(job.source.texts("prompt"))
    if model.metadata.task != job.source.config:
        log.warning(
            "warning: with no SFT on %s traces first, %s may never earn a reward", job.source.config, model.name
        )
    arguments = grpo_arguments(job, prompts)
    model.set_task(job.source.config, model.metadata.reply_tokens)
    model.tokenizer.padding_side = "left"
    trainer = GRPOTrainer(
        job.network(arguments),
        lintree,  # type: ignore[arg-type]
        arguments,
        train_dataset=datasets.Dataset.from_dict({"prompt": prompts}),
        processing_class=model.tokenizer,
    )
    job.watch_solve_rate(trainer, cast(int, arguments.max_completion_length))
    job.run(trainer, len(prompts), {})


def preview_grpo(job: TrainingJob[Rows]) -> TrainingPreview:
    prompts = list(job.source.texts("prompt"))
    arguments = grpo_arguments(job, prompts)
    room = arguments.max_completion_length
    summary = f"{len(prompts):,} problems, each with {job.options.rollouts} rollouts of at most {room:,} tokens"
    return with_memory(job, TrainingPreview(f"{prompts[0]}⟦the rollout⟧", len(prompts), 0, summary), arguments)


def with_memory(job: TrainingJob[Any], preview: TrainingPreview, arguments: Any) -> TrainingPreview:
    """Add the memory that the run needs if every rollout is as long as it may be."""
    window, at_once = arguments.vllm_max_model_length, arguments.generation_batch_size // arguments.world_size
    rollouts = ROLLOUT_BYTES if arguments.use_vllm else at_once * job.shape.cache_bytes(window, not job.lora_rank)
    return job.with_memory(preview, arguments.per_device_train_batch_size * window, rollouts)


def grpo_arguments(job: TrainingJob[Rows], prompts: list[str]) -> GRPOConfig:
    model, preset = job.model, job.preset("grpo")
    longest_prompt = max(len(ids) for chunk in chunks(prompts, 512) for ids in tokens_of(model.tokenizer, chunk))
    rollout_tokens = job.options.max_length or model.metadata.reply_tokens or preset.max_length
    return rollout_arguments(job, preset, len(prompts), longest_prompt, rollout_tokens)


def rollout_arguments(
    job: TrainingJob[Any], preset: Preset, rows: int, longest_prompt: int, rollout_tokens: int, **more: Any
) -> GRPOConfig:
    """Build TRL's config, with as much room for a rollout as the longest prompt leaves in the model's context."""
    model, options = job.model, job.options
    if options.engine == "vllm" and model.name == TINY:
        raise UsageError("vLLM loads a saved model; train the tiny one by sft first, and give its folder as --model")
    window = model.fit_to_context(longest_prompt + rollout_tokens)
    if window <= longest_prompt:
        raise DatagenError(f"a prompt of {longest_prompt:,} tokens fills {model.name}; choose a longer context")
    # TRL leaves out a last batch that is not full, which could be the only one.
    batch, count = min(preset.batch_size, rows) * options.rollouts, processes().num_processes
    if not (uses_vllm := model.metadata.uses_vllm(options.engine)) and batch % count == 0:
        # transformers holds the cache of all the rollouts that it writes together, so a step may need several turns.
        unit = math.lcm(options.rollouts, count * largest_divisor(batch // count, preset.micro_batch_size))
        room = count * ROLLOUT_BYTES // job.shape.cache_bytes(window, not job.lora_rank)
        more["generation_batch_size"] = unit * largest_divisor(batch // unit, max(1, room // unit))
    return job.arguments(
        GRPOConfig,
        preset,
        batch,
        preset.micro_batch_size,
        num_generations=options.rollouts,
        max_completion_length=window - longest_prompt,
        use_vllm=uses_vllm,
        vllm_mode="colocate",
        vllm_max_model_length=window,
        **more,
    )
