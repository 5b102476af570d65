"""What watches the Trainer: the report of its progress, and the solve rate of `--eval-steps`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from msgspec.structs import replace
from transformers import TrainerCallback

from datagen.lintree.traces.verdicts import verify_many
from datagen.llm.local_model import LocalModel, tokens_of
from datagen.runtime.terminal import log
from datagen.train.folder import save_progress
from datagen.train.options import EVAL_BUDGET
from datagen.train.record import LogEntry, TrainingRecord
from datagen_formats.chunking import chunks
from datagen_formats.errors import DatagenError

# The names under which TRL logs the fields of a `LogEntry`, where they differ.
_LOGGED_AS = {"tool_calls": "tools/call_frequency"}


@dataclass
class SolveRate(TrainerCallback):
    """Every `steps` steps and at the end, logs how many test problems the model solves by greedy decoding."""

    model: LocalModel
    prompts: Sequence[str]
    steps: int
    max_tokens: int
    batch: int
    plans_alone: bool

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_log |= state.global_step % self.steps == 0

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, model: Any = None, **_: Any) -> None:
        if "loss" not in logs or (state.global_step % self.steps and state.global_step != state.max_steps):
            return
        # Every process decodes all the problems, because under FSDP none can run the model without the others.
        model.eval()
        texts = [text for batch in chunks(self.prompts, self.batch) for text in self._complete(model, batch)]
        model.train()
        verdicts = verify_many(self.prompts, texts, EVAL_BUDGET)
        solved = [each.expansions for each in verdicts if (each.correct if self.plans_alone else each.ok)]
        state.log_history[-1]["test_solve_rate"] = len(solved) / len(texts)
        if solved and not self.plans_alone:
            state.log_history[-1]["test_expansions"] = fmean(solved)

    def _complete(self, network: Any, prompts: list[str]) -> list[str]:
        tokenizer = self.model.tokenizer
        encoded = {"input_ids": tokens_of(tokenizer, prompts)}
        given = tokenizer.pad(encoded, padding_side="left", return_tensors="pt").to(network.device)
        width = given.input_ids.size(1)
        written = network.generate(
            input_ids=given.input_ids,
            attention_mask=given.attention_mask,
            max_new_tokens=max(1, self.model.fit_to_context(width + self.max_tokens) - width),
            do_sample=False,
            repetition_penalty=1.0,
            use_cache=True,
        )
        return list(tokenizer.batch_decode(written[:, width:], skip_special_tokens=True))


class Reporter(TrainerCallback):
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
