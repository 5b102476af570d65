"""The hand-over to TRL for GRPO on questions. TRL runs the tool calls, and leaves their results out of the loss."""

import os
from typing import Any

import datasets
from trl import GRPOConfig, GRPOTrainer  # type: ignore[attr-defined]
from trl.chat_template_utils import add_response_schema, qwen3_template

from datagen.retrac.rl.reward import answer_reward
from datagen.train.grpo import rollout_arguments, with_memory
from datagen.train.job import TrainingJob
from datagen.train.record import TrainingPreview
from datagen.train.research_task import ResearchTask
from datagen_formats.errors import DatagenError
from datagen_formats.samples import SAMPLES


def train_on_questions(job: TrainingJob[ResearchTask]) -> None:
    task, model = job.source, job.model
    arguments = _arguments(job)
    model.set_task(SAMPLES)
    model.tokenizer.padding_side = "left"
    # TRL warns that its interface for environments may change, which concerns this module and not its users.
    os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")
    trainer = GRPOTrainer(
        job.network(arguments),
        answer_reward,  # type: ignore[arg-type]
        arguments,
        train_dataset=datasets.Dataset.from_list(task.rows),
        processing_class=model.tokenizer,
        environment_factory=task.environment,
    )
    job.run(trainer, len(task.rows), {})


def preview_questions(job: TrainingJob[ResearchTask]) -> TrainingPreview:
    task, arguments = job.source, _arguments(job)
    room = arguments.max_completion_length
    summary = (
        f"{len(task.rows):,} questions, each with {job.options.rollouts} rollouts of at most "
        f"{job.options.max_turns} turns and {room:,} tokens, results included\n{task.guessing}"
    )
    example = f"{_prompt_text(job, task.rows[0])}⟦the rollout, without the tools' results⟧"
    return with_memory(job, TrainingPreview(example, len(task.rows), 0, summary), arguments)


def set_call_parser(tokenizer: Any, model_name: str) -> None:
    """Tell the tokenizer how to read tool calls back from a reply. TRL knows that only for some templates."""
    if getattr(tokenizer, "response_template", None):
        return
    try:
        add_response_schema(tokenizer)
    except ValueError:
        call = {"type": "function", "function": {"name": "probe", "arguments": {}}}
        turns = [{"role": "user", "content": "?"}, {"role": "assistant", "content": "", "tool_calls": [call]}]
        text = tokenizer.apply_chat_template(turns, tokenize=False)
        if "<|im_start|>assistant\n" not in text or '<tool_call>\n{"name": "probe"' not in text:
            raise DatagenError(
                f"TRL cannot read tool calls in the format of {model_name}; use --chat-template hermes, "
                "or add a `response_template` to its tokenizer_config.json"
            ) from None
        # Qwen3 writes its calls in the Hermes format too.
        tokenizer.response_template = qwen3_template


def _arguments(job: TrainingJob[ResearchTask]) -> GRPOConfig:
    preset, rows = job.preset("research"), job.source.rows
    # The prompts differ only in their questions, and the longest of a large set is among those with the most bytes.
    longest = sorted(rows, key=lambda row: len(row["prompt"][-1]["content"].encode()))[-100:]
    texts = [_prompt_text(job, row) for row in longest]
    prompt_tokens = max(map(len, job.model.tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]))
    return rollout_arguments(
        job, preset, len(rows), prompt_tokens, preset.max_length, max_tool_calling_iterations=job.options.max_turns - 1
    )


def _prompt_text(job: TrainingJob[ResearchTask], row: dict[str, Any]) -> str:
    # TRL lists an environment's tools by name.
    tools = sorted(job.source.environment.declarations, key=lambda tool: tool["function"]["name"])
    text: str = job.model.tokenizer.apply_chat_template(
        row["prompt"], tools=tools, add_generation_prompt=True, tokenize=False
    )
    return text
