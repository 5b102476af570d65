"""The options of `train` and `eval`, and what they are when left out."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from datagen.llm.model_metadata import Engine
from datagen.runtime.options import Options, at_least
from datagen_formats.errors import UsageError

Method = Literal["sft", "grpo", "heuristic"]

DEFAULT_MODELS = {"traces": "Qwen/Qwen3-0.6B", "samples": "Qwen/Qwen3-4B-Instruct-2507"}
TRACE_TOKENS = 16_384


@dataclass(frozen=True, kw_only=True)
class TrainOptions(Options):
    """None stands for the method's own value."""

    limit: Annotated[int | None, "Train on the first N rows of each split."] = None
    epochs: Annotated[float | None, "Passes over the rows."] = None
    max_steps: Annotated[int | None, "Take this many steps instead."] = None
    learning_rate: Annotated[float | None, "The peak learning rate."] = None
    batch_size: Annotated[int | None, "Rows in one step, over all processes; in RL, problems."] = None
    micro_batch_size: Annotated[int | None, "Sequences in memory at once, in each process."] = None
    max_length: Annotated[int | None, "Drop rows of more tokens; for grpo, the most tokens in a rollout."] = None
    rollouts: Annotated[int, "RL: the attempts at each problem."] = 8
    max_expansions: Annotated[int, "RL: a longer search earns nothing."] = 500
    engine: Annotated[Engine, "grpo: what writes the rollouts; auto is vLLM where it is installed."] = "auto"
    chat_template: Annotated[str | None, "Samples: a Jinja file, or `hermes`, in place of the model's own."] = None
    save_steps: Annotated[int | None, "Steps between checkpoints."] = None
    trainer_args: Annotated[
        str | Mapping[str, Any] | None, 'More fields of TRL\'s config as JSON, such as \'{"report_to": "wandb"}\'.'
    ] = None
    seed: Annotated[int, "Decides new weights, the order of the rows and the rollouts."] = 0

    def __post_init__(self) -> None:
        counts = ("limit", "max_steps", "batch_size", "micro_batch_size", "max_length", "max_expansions", "save_steps")
        at_least(1, **{name: getattr(self, name) for name in counts})
        at_least(1e-12, epochs=self.epochs, learning_rate=self.learning_rate)
        at_least(2, rollouts=self.rollouts)
        _check_seed(self.seed)
        _check_engine(self.engine)
        try:
            given = json.loads(self.trainer_args) if isinstance(self.trainer_args, str) else self.trainer_args
            object.__setattr__(self, "trainer_args", {**given} if given else None)
        except (ValueError, TypeError):
            raise UsageError("--trainer-args is not a JSON object; write it like '{\"max_grad_norm\": 0.5}'") from None


@dataclass(frozen=True, kw_only=True)
class EvalOptions(Options):
    """How traces are written and judged."""

    max_expansions: Annotated[int, "Traces: a longer search is a failure."] = 200
    constrain: Annotated[bool, "Traces: let the model decode legal steps only."] = False
    brief: bool | None = None
    engine: Annotated[Engine, "Traces: what runs a checkpoint; auto is vLLM where it is installed."] = "auto"
    batch_size: Annotated[int | None, "Traces: the prompts that transformers decodes together."] = None
    max_tokens: int | None = None
    seed: Annotated[int, "Traces: decides the sampling, at a temperature above the default of 0."] = 0

    def __post_init__(self) -> None:
        at_least(1, max_expansions=self.max_expansions, batch_size=self.batch_size, max_tokens=self.max_tokens)
        _check_seed(self.seed)
        _check_engine(self.engine)


@dataclass(frozen=True, kw_only=True)
class ResearchOptions(Options):
    corpus: Annotated[str | None, "Questions: a corpus folder, or `wikipedia`; by default, the fictional one."] = None
    answer_column: Annotated[str | None, "Questions: a table's column of gold answers, if oddly named."] = None
    rounds: Annotated[int, "Questions: the rounds on each."] = 8
    runs: Annotated[int | None, "Questions: independent one-round runs, for the votes; by default, as many."] = None
    workers: Annotated[int | None, "Questions: cores to use; by default, all."] = None
    ray: Annotated[str | None, "Questions: run on the Ray cluster at this address."] = None


def _check_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise UsageError(f"--seed {seed} is out of range; use 0 to {2**31 - 1:,}")


def _check_engine(engine: str) -> None:
    if engine not in ("auto", "transformers", "vllm"):
        raise UsageError(f"there is no engine {engine!r}; use auto, transformers or vllm")


@dataclass(frozen=True, kw_only=True)
class Preset:
    learning_rate: float
    batch_size: int
    micro_batch_size: int
    epochs: float = 1
    max_length: int = TRACE_TOKENS
    save_steps: int = 100
    schedule: str = "linear"
    warm_up: float = 0.02
    """A share of the steps."""
    weight_decay: float = 0.0
    adam_beta2: float = 0.999

    def under(self, options: TrainOptions) -> "Preset":
        return replace(self, **options.changed(*vars(self)))


# By stage: SFT on traces and on samples, GRPO, and the heuristic's fit and its policy gradient.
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
    "fit": Preset(learning_rate=1e-5, batch_size=256, micro_batch_size=64, save_steps=500),
    "policy": Preset(learning_rate=1e-5, batch_size=8, micro_batch_size=64, save_steps=25),
}
TINY_PRESETS = {
    "traces": Preset(learning_rate=1e-2, batch_size=32, micro_batch_size=32, epochs=4, save_steps=500),
    "samples": Preset(learning_rate=1e-2, batch_size=4, micro_batch_size=1, max_length=65_536),
    "grpo": Preset(learning_rate=1e-4, batch_size=8, micro_batch_size=64, save_steps=25),
    "fit": Preset(learning_rate=5e-3, batch_size=128, micro_batch_size=128, save_steps=500),
    "policy": Preset(learning_rate=3e-4, batch_size=16, micro_batch_size=2048, save_steps=25),
}
TINY_TRACES = 150_000
"""The tiny model's epochs end early, once it has seen about this many traces."""
