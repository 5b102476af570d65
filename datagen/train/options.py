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

Method = Literal["sft", "grpo", "heuristic", "verifier"]
Supervision = Literal["process", "outcome"]

DEFAULT_MODELS = {"traces": "Qwen/Qwen3-0.6B", "samples": "Qwen/Qwen3-4B-Instruct-2507"}
TRACE_TOKENS = 16_384
EVAL_BUDGET = 200
"""The most expansions of a search that counts as solved when a model is scored."""


@dataclass(frozen=True, kw_only=True)
class TrainOptions(Options):
    """How to train. An option that is None takes its value from the stage's `Preset`."""

    limit: Annotated[int | None, "Train on only the first N rows of the split."] = None
    epochs: Annotated[float | None, "How many times to go through the rows."] = None
    max_steps: Annotated[int | None, "Take exactly this many steps, in place of --epochs."] = None
    learning_rate: Annotated[float | None, "The peak learning rate."] = None
    batch_size: Annotated[int | None, "The rows, problems or questions in one step, over all GPUs."] = None
    micro_batch_size: Annotated[int | None, "The sequences that each GPU holds at once. It only bounds memory."] = None
    max_length: Annotated[int | None, "sft drops a row with more tokens than this; grpo stops a rollout there."] = None
    lora: bool | None = None
    lora_rank: Annotated[int, "The rank of the LoRA adapters."] = 32
    eval_steps: Annotated[int | None, "For puzzles, measure the solve rate on the test split every N steps."] = None
    eval_limit: Annotated[int, "The most test problems that --eval-steps tries."] = 200
    rollouts: Annotated[int, "For RL, the attempts at each problem or question."] = 8
    max_expansions: Annotated[int, "For RL on puzzles, a search with more expansions earns nothing."] = 500
    penalty: Annotated[float, "For RL on puzzles, what the first expansion costs: the reward's λ."] = 0.005
    decay: Annotated[float, "For RL on puzzles, the factor on the cost of each further one: the reward's γ."] = 0.99
    max_turns: Annotated[int, "For questions, the most assistant turns in a rollout."] = LoopOptions.max_turns
    max_tool_chars: Annotated[int, "For questions, the most characters in a tool's result."] = (
        LoopOptions.max_tool_chars
    )
    page_chars: Annotated[int, "For questions, the most characters that `visit` shows."] = LoopOptions.page_chars
    prompts: Annotated[str | Path | None, "For questions, a folder of prompts that replace the built-in ones."] = None
    engine: Annotated[Engine, "For grpo, what writes the rollouts. auto takes vLLM where it is installed."] = "auto"
    chat_template: Annotated[str | None, "A Jinja file, or `hermes`, in place of the model's chat template."] = None
    keep_failed: Annotated[bool, "For sft, also train on the searches that failed, which end in NO_PLAN."] = False
    supervision: Annotated[Supervision, "A verifier learns to judge each line (process) or the whole trace."] = (
        "process"
    )
    save_steps: Annotated[int | None, "Save a checkpoint every N steps."] = None
    trainer_args: Annotated[
        str | Mapping[str, Any] | None, "More fields of TRL's config as JSON, such as '{\"max_grad_norm\": 0.5}'."
    ] = None
    seed: Annotated[int, "Decides new weights, the order of the rows and the rollouts."] = 0

    def __post_init__(self) -> None:
        counts = ("limit", "max_steps", "batch_size", "micro_batch_size", "max_length", "max_expansions", "save_steps")
        at_least(1, **{name: getattr(self, name) for name in counts})
        at_least(1, lora_rank=self.lora_rank, eval_steps=self.eval_steps, eval_limit=self.eval_limit)
        if not (0 < self.decay < 1 and 0 <= self.penalty < 1 - self.decay):
            raise UsageError(
                f"with --penalty {self.penalty} and --decay {self.decay}, a solved problem could earn nothing; "
                "keep the decay between 0 and 1, and the penalty from 0 to below 1 minus the decay"
            )
        at_least(1e-12, epochs=self.epochs, learning_rate=self.learning_rate)
        at_least(2, rollouts=self.rollouts, max_turns=self.max_turns)
        if self.supervision not in get_args(Supervision):
            raise UsageError(f"there is no supervision {self.supervision!r}; use process or outcome")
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

    def for_lora(self) -> "Preset":
        """Adapters learn best at about ten times the rate that suits all the weights."""
        return replace(self, learning_rate=10 * self.learning_rate)

    def overridden_by(self, options: TrainOptions) -> "Preset":
        return replace(self, **options.changed(*vars(self)))


# The stages are SFT on traces, SFT on samples, GRPO on puzzles, GRPO on questions, a verifier's fit, the heuristic's
# supervised fit, and its policy gradient.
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
    "verifier": Preset(learning_rate=1e-5, batch_size=32, micro_batch_size=2),
    "fit": Preset(learning_rate=1e-5, batch_size=256, micro_batch_size=64, save_steps=500),
    "policy": Preset(learning_rate=1e-5, batch_size=8, micro_batch_size=64, save_steps=25),
}
TINY_PRESETS = {
    "traces": Preset(learning_rate=1e-2, batch_size=32, micro_batch_size=32, epochs=4, save_steps=500),
    "samples": Preset(learning_rate=1e-2, batch_size=4, micro_batch_size=1, max_length=65_536),
    "grpo": Preset(learning_rate=1e-4, batch_size=8, micro_batch_size=64, save_steps=25),
    "research": Preset(learning_rate=3e-4, batch_size=4, micro_batch_size=8, max_length=2048, save_steps=25),
    "verifier": Preset(learning_rate=3e-3, batch_size=32, micro_batch_size=32, save_steps=500),
    "fit": Preset(learning_rate=5e-3, batch_size=128, micro_batch_size=128, save_steps=500),
    "policy": Preset(learning_rate=3e-4, batch_size=16, micro_batch_size=2048, save_steps=25),
}
TINY_TRACES = 150_000
"""The tiny model's epochs end early, once it has seen about this many traces."""
