"""The LinTree reward."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from datagen.lintree.traces.files import Text
from datagen.lintree.traces.verdicts import explain, replay_in_batches
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.lintree.faults import Code

RL_BUDGET = 500


def reward(
    prompts: Sequence[Text],
    completions: Sequence[Text],
    *,
    max_expansions: int | None = RL_BUDGET,
    penalty: float = 0.005,
    decay: float = 0.99,
    **_: Any,
) -> list[float]:
    """For each completion: 0 unless it is valid and correct, and else less the longer its search.

    TRL's `GRPOTrainer` takes this as a reward function; the other columns that it passes are ignored.
    """
    rewards: list[float] = []
    for replayed, asked, texts in replay_in_batches(prompts, completions, max_expansions):
        codes = replayed.verdicts["code"]
        # The model did not write the prompt, and a silent zero would let a whole run learn nothing.
        for row in np.flatnonzero(codes == Code.BAD_PROMPT)[:1].tolist():
            fault = explain(replayed, asked, texts, row)
            raise DatagenError(f"prompt {len(rewards) + row} holds no problem: {fault.message}")
        worth = solved_reward(replayed.verdicts["expansions"], penalty, decay)
        rewards += np.where(codes == Code.NONE, worth, 0.0).tolist()
    return rewards


def solved_reward(expansions: Any, penalty: float = 0.005, decay: float = 0.99) -> Any:
    """1 − λ Σ γ^t over the expansions, for a number or an array of them."""
    if not (decay > 0 and 0 <= penalty < 1 - decay):
        raise UsageError(f"penalty {penalty} could make a success worth nothing; keep it from 0 to below 1 - decay")
    return 1 - penalty * (1 - decay**expansions) / (1 - decay)
