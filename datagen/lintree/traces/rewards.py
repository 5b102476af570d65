"""The LinTree reward, for reinforcement learning on traces."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from datagen.lintree.traces.texts import Text, unread_bytes
from datagen.lintree.traces.verdicts import explain, replay_in_batches
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.lintree.faults import FaultCode

RL_BUDGET = 500


def reward(
    prompts: Sequence[Text],
    completions: Sequence[Text],
    *,
    max_expansions: int | None = RL_BUDGET,
    penalty: float = 0.005,
    decay: float = 0.99,
    free_reasoning: bool = False,
    **_: Any,
) -> list[float]:
    """Score each completion: 0 unless it is valid and correct, and otherwise up to 1, with more for a shorter search.

    Whatever is written beyond the trace and its path, such as reasoning, counts as the number of expansions that would
    be as long. TRL's `GRPOTrainer` takes this as a reward function; the other columns that it passes are ignored.

    Args:
        prompts: The problems, as text or chat messages.
        completions: One for each prompt, as text or chat messages.
        max_expansions: A completion that counts as more expansions than this earns nothing.
        penalty: The cost λ of the first expansion.
        decay: The factor γ by which each expansion costs less than the one before.
        free_reasoning: Count the trace's expansions alone. Reasoning that holds steps of a trace then earns nothing.

    Example:
        trl.GRPOTrainer("runs/sft", reward_funcs=datagen.reward, train_dataset=rows)
    """
    unread = map(unread_bytes, completions)
    rewards: list[float] = []
    for replayed, prompt_rows, texts in replay_in_batches(prompts, completions, max_expansions):
        verdicts = replayed.verdicts
        # The model did not write the prompt, and a silent zero would let a whole run learn nothing.
        for row in np.flatnonzero(verdicts["code"] == FaultCode.BAD_PROMPT)[:1].tolist():
            fault = explain(replayed, prompt_rows, texts, row)
            raise DatagenError(f"prompt {len(rewards) + row} holds no problem: {fault.message}")
        earns, cost = verdicts["code"] == FaultCode.NONE, verdicts["expansions"].astype(float)
        if free_reasoning:
            earns &= ~verdicts["drafted"]
        else:
            surplus = verdicts["surplus_bytes"] + np.fromiter(unread, np.int64, len(verdicts))
            cost += surplus * np.maximum(cost, 1) / np.maximum(verdicts["step_bytes"], 1)
            earns &= cost <= (max_expansions or np.inf)
        rewards += np.where(earns, solved_reward(cost, penalty, decay), 0.0).tolist()
    return rewards


def solved_reward(expansions: Any, penalty: float = 0.005, decay: float = 0.99) -> Any:
    """Return the reward of a solved trace, 1 − λ Σ γ^t over its expansions. It takes a number or an array."""
    if not (decay > 0 and 0 <= penalty < 1 - decay):
        raise UsageError(f"penalty {penalty} could make a success worth nothing; keep it from 0 to below 1 - decay")
    return 1 - penalty * (1 - decay**expansions) / (1 - decay)
