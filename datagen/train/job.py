"""What every training method shares: the Trainer's arguments, the order of the rows, checkpoints and the last save."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, cast

import numpy as np
import torch
from msgspec.structs import replace
from peft import get_peft_model
from safetensors import SafetensorError
from transformers import PrinterCallback, Trainer, TrainingArguments
from typing_extensions import TypeVar

from datagen.llm.local_model import LocalModel, best_device, has_fast_bfloat16
from datagen.runtime.terminal import log, progress
from datagen.train.callbacks import Reporter, SolveRate
from datagen.train.folder import CHECKPOINTS, FINISHED, last_checkpoint, publish
from datagen.train.launch import FSDP_COMMAND, processes, uses_fsdp
from datagen.train.lora import ADAPTER, lora_config, merge_adapter
from datagen.train.memory import GB, GPU_BYTES, ROLLOUT_BYTES, ModelShape, describe
from datagen.train.muon import Muon
from datagen.train.options import PRESETS, TINY_PRESETS, Preset, TrainOptions
from datagen.train.record import TrainingPreview, TrainingRecord
from datagen.train.rows import SplitRows
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.lintree.schema import PLAN

Arguments = TypeVar("Arguments", bound=TrainingArguments)
Source = TypeVar("Source", default=SplitRows)

_LOG_ENTRIES = 40
_FEW_STEPS = 10
_BATCHES_SORTED_TOGETHER = 50
# The fields that --trainer-args may not set, each with what to use instead.
_RESERVED_FIELDS = {
    "output_dir": "--out",
    "per_device_train_batch_size": "--micro-batch-size",
    "gradient_accumulation_steps": "--batch-size",
    "fsdp": f"`{FSDP_COMMAND}`",
    "deepspeed": "a config file of `accelerate launch`",
}


@dataclass(frozen=True)
class TrainingJob(Generic[Source]):
    """One stage of training: the rows, the model that it starts from, the options and the folder that it writes."""

    source: Source
    model: LocalModel
    options: TrainOptions
    folder: Path

    @property
    def checkpoints(self) -> Path:
        """The folder for the checkpoints, and for all else that only an unfinished run needs."""
        return self.folder / CHECKPOINTS

    @cached_property
    def shape(self) -> ModelShape:
        return ModelShape.of(self.model.config)

    @property
    def lora_rank(self) -> int | None:
        return self.options.lora_rank if self.options.lora else None

    def preset(self, stage: str) -> Preset:
        if self.model.metadata.tiny:
            return TINY_PRESETS[stage].overridden_by(self.options)
        return (PRESETS[stage].for_lora() if self.options.lora else PRESETS[stage]).overridden_by(self.options)

    def memory(self, tokens: int, rollout_bytes: int = 0) -> dict[str, int]:
        """Estimate the bytes on each GPU by their use, with this many tokens in a micro-batch."""
        parts = self.shape.training_bytes(tokens, self.lora_rank, processes().num_processes, uses_fsdp())
        return parts | ({"rollouts": rollout_bytes} if rollout_bytes else {})

    def with_memory(self, preview: TrainingPreview, tokens: int, rollout_bytes: int = 0) -> TrainingPreview:
        """Add the estimate of memory to the result of a dry run."""
        if self.model.metadata.tiny:
            return preview
        parts = self.memory(tokens, rollout_bytes)
        how = f"LoRA of rank {self.lora_rank}" if self.lora_rank else "all weights trained"
        lines = [preview.summary, f"with {how}, each GPU needs {describe(parts)}"]
        if sum(self.shape.training_bytes(tokens, None).values()) + rollout_bytes > GPU_BYTES:
            sharded = sum(self.shape.training_bytes(tokens, None, 8, sharded=True).values()) + rollout_bytes
            lines.append(f"to train all weights under FSDP, each of 8 GPUs would need about {sharded / GB:.1f} GB")
        return replace(preview, summary="\n".join(lines), memory_bytes=sum(parts.values()))

    def network(self, arguments: TrainingArguments) -> Any:
        """Load the language model. With LoRA its weights are frozen, so they need no more than bfloat16."""
        if not self.lora_rank:
            return self.model.load_weights()
        frozen = self.model.load_weights(dtype=torch.bfloat16 if arguments.bf16 else torch.float32)
        return get_peft_model(frozen, lora_config(self.lora_rank))

    def watch_solve_rate(self, trainer: Trainer, max_tokens: int) -> None:
        """Have the test problems solved as often as `--eval-steps` asks."""
        if steps := self.options.eval_steps:
            source = cast(SplitRows, self.source)
            prompts = sorted(source.test_problems(self.options.eval_limit).texts("prompt"), key=len)
            batch = max(1, min(64, ROLLOUT_BYTES // self.shape.cache_bytes(max_tokens, not self.lora_rank)))
            trainer.add_callback(SolveRate(self.model, prompts, steps, max_tokens, batch, source.config == PLAN))

    def arguments(self, kind: type[Arguments], preset: Preset, batch: int, micro_batch: int, **more: Any) -> Arguments:
        """Build the Trainer's arguments, as an instance of the class `kind`.

        One step takes `batch` items, however many processes share it. Each process holds at most `micro_batch` of them
        in memory at once. `more` sets further fields, and the user's `--trainer-args` come last.
        """
        count, large = processes().num_processes, not self.model.metadata.tiny
        if batch % count:
            raise UsageError(f"a batch of {batch} cannot be shared by {count} processes; change --batch-size")
        micro_batch = largest_divisor(batch // count, micro_batch)
        chosen = {
            "output_dir": str(self.checkpoints),
            "per_device_train_batch_size": micro_batch,
            "gradient_accumulation_steps": batch // count // micro_batch,
            "num_train_epochs": preset.epochs,
            "max_steps": self.options.max_steps or -1,
            "learning_rate": preset.learning_rate,
            "lr_scheduler_type": preset.schedule,
            "warmup_steps": preset.warm_up,
            "weight_decay": preset.weight_decay,
            "adam_beta2": preset.adam_beta2,
            "save_steps": preset.save_steps,
            # The older one is there if a crash tears the newer one.
            "save_total_limit": 2,
            "seed": self.options.seed,
            "use_cpu": best_device().type == "cpu",
            "bf16": large and has_fast_bfloat16(),
            # Only the heuristic takes plain TrainingArguments, and it checkpoints its activations itself.
            "activation_checkpointing": large and kind is not TrainingArguments,
            "ddp_find_unused_parameters": False,
            "dataloader_pin_memory": torch.cuda.is_available(),
            # Between micro-batches, FSDP would otherwise keep the gradients whole on every GPU.
            "accelerator_config": {"gradient_accumulation_kwargs": {"sync_each_batch": uses_fsdp()}},
            "logging_steps": 1 / _LOG_ENTRIES,
            "logging_first_step": True,
            "logging_nan_inf_filter": False,
            "disable_tqdm": True,
            "report_to": "none",
        }
        given = cast(Mapping[str, Any], self.options.trainer_args or {})
        for name in given:
            if name in _RESERVED_FIELDS:
                raise UsageError(f"--trainer-args cannot set {name}; use {_RESERVED_FIELDS[name]}")
            if name not in {field.name for field in fields(kind)}:
                raise UsageError(f"--trainer-args cannot set {name}; see the fields of {kind.__name__}")
        try:
            return kind(**chosen | more | dict(given))
        except (ValueError, TypeError) as error:
            raise UsageError(f"the trainer refuses its settings ({error}); change them") from None

    def optimizers(self, network: torch.nn.Module, preset: Preset) -> tuple[Any, None]:
        """Return the Trainer's optimiser and scheduler for a supervised stage. For None, it makes its usual one."""
        is_new = self.model.metadata.tiny and not self.lora_rank
        return Muon(network.named_parameters(), preset.learning_rate) if is_new else None, None

    def run(
        self, trainer: Trainer, rows: int, dropped: Mapping[str, int], save: Callable[[Path], None] | None = None
    ) -> None:
        """Train from the last checkpoint, if there is one, and leave the finished model in the folder."""
        if (begun := TrainingRecord.load(self.checkpoints)) is None:
            raise DatagenError(f"{self.folder} has no record of this run; give every process the same, shared --out")
        if checkpoint := last_checkpoint(self.folder):
            log.info("going on from %s", checkpoint)
        trainer.remove_callback(PrinterCallback)
        self._adjust_for_short_run(trainer)
        saved = self.checkpoints / FINISHED
        try:
            with progress("training", 1000) as advance:
                reporter = Reporter(self.folder, replace(begun, rows=rows, dropped=dict(dropped)), advance)
                trainer.add_callback(reporter)
                seconds = trainer.train(resume_from_checkpoint=checkpoint).metrics["train_runtime"]
            trainer.model.config.use_cache = True  # type: ignore[union-attr]
            save(saved) if save else self._save(trainer, saved)
        except torch.OutOfMemoryError:
            raise DatagenError(f"the GPU ran out of memory; {self._how_to_save_memory(trainer.args)}") from None
        except (SafetensorError, RuntimeError) as error:
            if checkpoint and "size mismatch" in str(error):
                raise DatagenError(f"{checkpoint} is of a model with another shape; add --overwrite") from None
            # For a full disk, safetensors and torch raise these errors and not OSError.
            if isinstance(error, RuntimeError) and "inline_container" not in str(error):
                raise
            raise DatagenError(f"{self.checkpoints} cannot be written ({error}); make room, then run again") from None
        processes().wait_for_everyone()
        if processes().is_main_process:
            # This file is a pickle that holds local paths, and nothing reads it.
            (saved / "training_args.bin").unlink(missing_ok=True)
            if not any(saved.glob("*.safetensors")):
                raise DatagenError(f"the trainer saved no whole model; its checkpoints are in {self.checkpoints}")
            reporter.record.save_plots(saved)
            publish(self.folder, replace(reporter.record, seconds=seconds))

    def _save(self, trainer: Trainer, folder: Path) -> None:
        if trainer.is_fsdp_enabled:
            # With any other type, the Trainer writes nothing.
            trainer.accelerator.state.fsdp_plugin.set_state_dict_type("FULL_STATE_DICT")
        trainer.save_model(str(folder / ADAPTER if self.lora_rank else folder))
        if self.lora_rank and processes().is_main_process:
            merge_adapter(self.model, cast(Any, trainer.model), folder)

    def _how_to_save_memory(self, arguments: TrainingArguments) -> str:
        if arguments.per_device_train_batch_size > 1:
            return "lower --micro-batch-size, and the run goes on"
        smaller = "lower --max-length" if self.lora_rank else "add --lora, lower --max-length"
        return f"{smaller}, or use more GPUs with `{FSDP_COMMAND}`"

    def _adjust_for_short_run(self, trainer: Trainer) -> None:
        arguments, batches = trainer.args, len(trainer.get_train_dataloader())
        planned = math.ceil(arguments.num_train_epochs * math.ceil(batches / arguments.gradient_accumulation_steps))
        steps = self.options.max_steps or planned
        # A warm-up of one step is a step at a rate of 0, and it may be the only one.
        if arguments.get_warmup_steps(steps) == 1:
            arguments.warmup_steps = 0
        if steps < _FEW_STEPS and not self.options.changed("max_steps", "batch_size", "epochs"):
            log.warning("warning: these rows fill only %d steps; lower --batch-size, or raise --epochs", steps)


class LengthGroupedSampler(torch.utils.data.Sampler[int]):
    """Gives shuffled batches of rows of similar length, which need little padding.

    The seed and the epoch alone decide the order, so a resumed run sees the batches of an undisturbed one. That is why
    transformers' `group_by_length` is not used: it shuffles with torch's global generator.
    """

    def __init__(self, lengths: Sequence[int], batch: int, seed: int) -> None:
        self._lengths, self._batch, self._seed, self._epoch = np.asarray(lengths), batch, seed, 0

    def __len__(self) -> int:
        return len(self._lengths)

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self._seed, self._epoch])
        order, rest = np.split(random.permutation(len(self)), [len(self) - len(self) % self._batch])
        groups = np.arange(len(order)) // (self._batch * _BATCHES_SORTED_TOGETHER)
        batches = order[np.lexsort((self._lengths[order], groups))].reshape(-1, self._batch)
        return iter([*random.permutation(batches).ravel().tolist(), *rest.tolist()])


class LengthGroupedTrainer(Trainer):
    """A Trainer whose batches are grouped by the `length` column of its dataset."""

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        rows, arguments = cast(Any, self.train_dataset), self.args
        batch = arguments.train_batch_size * arguments.gradient_accumulation_steps * arguments.world_size
        return LengthGroupedSampler(rows.data["length"].to_numpy(), batch, arguments.seed)


def largest_divisor(number: int, most: int) -> int:
    return max(size for size in range(1, min(most, number) + 1) if number % size == 0)
