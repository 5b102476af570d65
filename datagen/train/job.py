"""What every training method shares: the Trainer's arguments, the order of the rows, checkpoints and the last save."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import timedelta
from pathlib import Path
from typing import Any, Generic, cast

import numpy as np
import torch
from accelerate import PartialState
from msgspec.structs import replace
from safetensors import SafetensorError
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments
from typing_extensions import TypeVar

from datagen.llm.local_model import LocalModel, best_device, has_fast_bfloat16
from datagen.runtime.terminal import log, progress
from datagen.train.folder import CHECKPOINTS, FINISHED, publish, save_progress
from datagen.train.muon import Muon
from datagen.train.options import PRESETS, TINY_PRESETS, Preset, TrainOptions
from datagen.train.record import LogEntry, TrainingRecord
from datagen.train.rows import SplitRows
from datagen_formats.errors import DatagenError, UsageError

Arguments = TypeVar("Arguments", bound=TrainingArguments)
Source = TypeVar("Source", default=SplitRows)

_LOG_ENTRIES = 40
_FEW_STEPS = 10
# The names under which TRL logs the fields of a `LogEntry`, where they differ.
_LOGGED_AS = {"tool_calls": "tools/call_frequency"}
_BATCHES_SORTED_TOGETHER = 50
# The fields that --trainer-args may not set, each with what to use instead.
_RESERVED_FIELDS = {
    "output_dir": "--out",
    "per_device_train_batch_size": "--micro-batch-size",
    "gradient_accumulation_steps": "--batch-size",
}


def processes() -> Any:
    """Return accelerate's view of this process, which is alone or one of those that `accelerate launch` started."""
    # The others wait while the first one tokenizes, which on a large set of samples outlasts the usual timeout.
    return PartialState(cpu=best_device().type == "cpu", timeout=timedelta(hours=12))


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

    def preset(self, stage: str) -> Preset:
        return (TINY_PRESETS if self.model.metadata.tiny else PRESETS)[stage].overridden_by(self.options)

    def arguments(self, kind: type[Arguments], preset: Preset, batch: int, micro_batch: int, **more: Any) -> Arguments:
        """Build the Trainer's arguments, as an instance of the class `kind`.

        One step takes `batch` items, however many processes share it. Each process holds at most `micro_batch` of them
        in memory at once. `more` sets further fields, and the user's `--trainer-args` come last.
        """
        count, large = processes().num_processes, not self.model.metadata.tiny
        if batch % count:
            raise UsageError(f"a batch of {batch} cannot be shared by {count} processes; change --batch-size")
        micro_batch = max(size for size in range(1, min(micro_batch, batch) + 1) if batch // count % size == 0)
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
        return Muon(network.named_parameters(), preset.learning_rate) if self.model.metadata.tiny else None, None

    def run(
        self, trainer: Trainer, rows: int, dropped: Mapping[str, int], save: Callable[[Path], None] | None = None
    ) -> None:
        """Train from the last checkpoint, if there is one, and leave the finished model in the folder."""
        if (begun := TrainingRecord.load(self.checkpoints)) is None:
            raise DatagenError(f"{self.folder} has no record of this run; give every process the same, shared --out")
        if checkpoint := _last_checkpoint(self.checkpoints):
            log.info("going on from %s", checkpoint)
        trainer.remove_callback(PrinterCallback)
        self._adjust_for_short_run(trainer)
        saved = self.checkpoints / FINISHED
        try:
            with progress("training", 1000) as advance:
                reporter = _Reporter(self.folder, replace(begun, rows=rows, dropped=dict(dropped)), advance)
                trainer.add_callback(reporter)
                seconds = trainer.train(resume_from_checkpoint=checkpoint).metrics["train_runtime"]
            trainer.model.config.use_cache = True  # type: ignore[union-attr]
            save(saved) if save else trainer.save_model(str(saved))
        except torch.OutOfMemoryError:
            raise DatagenError("the GPU ran out of memory; lower --micro-batch-size, and the run goes on") from None
        except (SafetensorError, RuntimeError) as error:
            # For a full disk, safetensors and torch raise these errors and not OSError.
            if isinstance(error, RuntimeError) and "inline_container" not in str(error):
                raise
            raise DatagenError(f"{self.checkpoints} cannot be written ({error}); make room, then run again") from None
        processes().wait_for_everyone()
        if processes().is_main_process:
            # This file is a pickle that holds local paths, and nothing reads it.
            (saved / "training_args.bin").unlink(missing_ok=True)
            publish(self.folder, replace(reporter.record, seconds=seconds))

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


def _last_checkpoint(folder: Path) -> str | None:
    """Return the newest checkpoint that was written to its end. The Trainer writes its state last."""
    whole = {}
    for path in folder.glob("checkpoint-*/trainer_state.json"):
        with suppress(ValueError):
            whole[json.loads(path.read_bytes())["global_step"]] = str(path.parent)
    return whole[max(whole)] if whole else None


class _Reporter(TrainerCallback):
    """Passes the Trainer's log on to the terminal and to `training.json`."""

    def __init__(self, folder: Path, record: TrainingRecord, advance: Callable[[int], None]) -> None:
        self.record, self._folder, self._advance, self._shown = record, folder, advance, 0

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_log |= state.global_step == state.max_steps
        if state.is_world_process_zero:
            before, self._shown = self._shown, 1000 * state.global_step // state.max_steps
            self._advance(self._shown - before)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        if not math.isfinite(loss := logs.get("loss", 0)):
            raise DatagenError(
                f"the loss is {loss} at step {state.global_step}; lower --learning-rate, and add --overwrite"
            )
        history = tuple(
            LogEntry(**{name: logged.get(_LOGGED_AS.get(name, name)) for name in LogEntry.__struct_fields__})
            for logged in state.log_history
            if "loss" in logged
        )
        self.record = replace(self.record, history=history)
        if "loss" in logs and state.is_world_process_zero:
            save_progress(self._folder, self.record)
            measures = ", ".join(f"{name} {value:.4g}" for name, value in history[-1].measures().items())
            log.info("step %d of %d: %s", state.global_step, state.max_steps, measures)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if all(logged.get("frac_reward_zero_std") == 1 for logged in state.log_history if "loss" in logged):
            log.warning(
                "warning: the rollouts on each row always earned the same reward, so the model learnt nothing; "
                "train it by sft first, or choose rows that it solves some of the time"
            )
