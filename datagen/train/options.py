"""The options of `datagen train`, and the hyperparameters that each stage uses where they are left out."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from datagen.llm.model_metadata import Engine
from datagen.retrac.agent.options import LoopOptions
from datagen.runtime.options import Options, at_least
from datagen_formats.errors import UsageError

Method = Literal["sft", "grpo", "heuristic"]

DEFAULT_MODELS = {"traces": "Qwen/Qwen3-0.6B", "samples": "Qwen/Qwen3-4B-Instruct-2507"}
TRACE_TOKENS = 16_384


@dataclass(frozen=True, kw_only=True)
class TrainOptions(Options):
    """How to train. An option that is None takes its value from the stage's `Preset`."""

    limit: Annotated[int | None, "Train on the first N rows of each split."] = None
    epochs: Annotated[float | None, "Passes over the rows."] = None
    max_steps: Annotated[int | None, "Take this many steps instead."] = None
    learning_rate: Annotated[float | None, "The peak learning rate."] = None
    batch_size: Annotated[int | None, "Rows in one step, over all processes; in RL, problems or questions."] = None
    micro_batch_size: Annotated[int | None, "Sequences in memory at once, in each process."] = None
    max_length: Annotated[int | None, "Drop rows of more tokens; for grpo, the most tokens in a rollout."] = None
    rollouts: Annotated[int, "RL: the attempts at each problem or question."] = 8
    max_expansions: Annotated[int, "RL on traces: a longer search earns nothing."] = 500
    max_turns: Annotated[int, "Questions: the most assistant turns in a rollout."] = LoopOptions.max_turns
    max_tool_chars: Annotated[int, "Questions: the most characters in one tool result."] = LoopOptions.max_tool_chars
    page_chars: Annotated[int, "Questions: the most characters that `visit` shows of a page."] = LoopOptions.page_chars
    prompts: Annotated[str | Path | None, "Questions: a folder of prompt files that replace the built-in ones."] = None
    engine: Annotated[Engine, "grpo: what writes the rollouts; auto is vLLM where it is installed."] = "auto"
    chat_template: Annotated[str | None, "Research: a Jinja file, or `hermes`, in place of the model's own."] = None
    keep_failed: Annotated[bool, "sft: also train on the searches that failed, which end in NO_PLAN."] = False
    save_steps: Annotated[int | None, "Steps between checkpoints."] = None
    trainer_args: Annotated[
        str | Mapping[str, Any] | None, "More fields of TRL's config as JSON, such as '{\"max_grad_norm\": 0.5}'."
    ] = None
    seed: Annotated[int, "Decides new weights, the order of the rows and the rollouts."] = 0

    def __post_init__(self) -> None:
        counts = ("limit", "max_steps", "batch_size", "micro_batch_size", "max_length", "max_expansions", "save_steps")
        at_least(1, **{name: getattr(self, name) for name in counts})
        at_least(1e-12, epochs=self.epochs, learning_rate=self.learning_rate)
        at_least(2, rollouts=self.rollouts, max_turns=self.max_turns)
        check_seed_and_engine(self.seed, self.engine)
        try:
            given = json.loads(self.trainer_args) if isinstance(self.trainer_args, str) else self.trainer_args
            object.__setattr__(self, "trainer_args", {**given} if given else None)
        except (ValueError, TypeError):
            raise UsageError("--trainer-args is not a JSON object; write it like '{\"max_grad_norm\": 0.5}'") from None


def check_seed_and_engine(seed: int, engine: str) -> None:
    """Check the two options that `train` and `eval` both take."""
    if not 0 <= seed < 2**31:
        raise UsageError(f"--seed {seed} is out of range; use 0 to {2**31 - 1:,}")
    if engine not in get_args(Engine):
        raise UsageError(f"there is no engine {engine!r}; use auto, transformers or vllm")


@dataclass(frozen=True, kw_only=True)
class Preset:
    """The default hyperparameters of one stage of training."""

    learning_rate: float
    batch_size: int
    micro_batch_size: int
    epochs: float = 1
    max_length: int = TRACE_TOKENS
    save_steps: int = 100
    schedule: str = "linear"
    warm_up: float = 0.02
    """The share of the steps over which the learning rate rises from 0."""
    weight_decay: float = 0.0
    adam_beta2: float = 0.999

    def overridden_by(self, options: TrainOptions) -> "Preset":
        return replace(self, **options.changed(*vars(self)))


# The stages are SFT on traces, SFT on samples, GRPO on puzzles, GRPO on questions, the heuristic's supervised fit, and
# its policy gradient.
PRESETS = {
    "traces": Preset(learning_rate=1e-5, batch_size=32, micro_batch_size=2, epochs=4),
    "samples": Preset(
        learning_rate=2e-5,
        batch_size=512,
        micro_batch_size=1,
        max_length=65_536,
        save_steps=10,
        schedule="constant_with_warmup",
        warm_up=0.05,
        weight_decay=0.1,
        adam_beta2=0.95,
    ),
    "grpo": Preset(learning_rate=1e-5, batch_size=8, micro_batch_size=2, save_steps=25),
    "research": Preset(
        learning_rate=1e-6, batch_size=16, micro_batch_size=1, save_steps=10, schedule="constant_with_warmup"
    ),
    "fit": Preset(learning_rate=1e-5, batch_size=256, micro_batch_size=64, save_steps=500),
    "policy": Preset(learning_rate=1e-5, batch_size=8, micro_batch_size=64, save_steps=25),
}
TINY_PRESETS = {
    "traces": Preset(learning_rate=1e-2, batch_size=32, micro_batch_size=32, epochs=4, save_steps=500),
    "samples": Preset(learning_rate=1e-2, batch_size=4, micro_batch_size=1, max_length=65_536),
    "grpo": Preset(learning_rate=1e-4, batch_size=8, micro_batch_size=64, save_steps=25),
    "research": Preset(learning_rate=3e-4, batch_size=4, micro_batch_size=8, max_length=2048, save_steps=25),
    "fit": Preset(learning_rate=5e-3, batch_size=128, micro_batch_size=128, save_steps=500),
    "policy": Preset(learning_rate=3e-4, batch_size=16, micro_batch_size=2048, save_steps=25),
}
TINY_TRACES = 150_000
"""The tiny model's epochs end early, once it has seen about this many traces."""
