"""Trains the learned heuristic in two stages: a fit to the rule heuristic, then policy gradient on its searches."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from transformers import Trainer, TrainingArguments

from datagen.lintree.search.learned_heuristic import Heuristic, text_of
from datagen.lintree.search.scorers import Step
from datagen.lintree.traces.rewards import solved_reward
from datagen.lintree.traces.solving import Solution, solve_many
from datagen.llm.local_model import tokens_of
from datagen.llm.model_metadata import HEURISTIC
from datagen.runtime.terminal import progress
from datagen.train.head_training import as_columns, fit_head, head_arguments, run_head
from datagen.train.job import LengthGroupedTrainer, TrainingJob
from datagen.train.options import TrainOptions
from datagen_formats.chunking import chunks

_PAIRS = pa.schema([("input_ids", pa.list_(pa.int32())), ("target", pa.float32()), ("length", pa.int32())])
_EPSILON = 1e-4


def frontier_pairs(prompts: Iterable[str]) -> Iterator[Step]:
    """Yield every pair of a state and an action that the rule-based search puts on its frontier."""
    for chunk in chunks(prompts, 64):
        yield from (each.step for solution in solve_many(chunk) for each in solution.candidates if not each.dropped)


def fit_heuristic(job: TrainingJob) -> None:
    """Train the network to predict the rule heuristic of each frontier pair, by squared error."""

    def rows() -> Iterator[tuple[list[int], float, int]]:
        with progress("listing frontier pairs") as advance:
            for steps in chunks(frontier_pairs(job.source.texts("prompt")), 1024):
                encoded = tokens_of(job.model.tokenizer, [text_of(step) for step in steps])
                yield from ((ids, step.heuristic, len(ids)) for ids, step in zip(encoded, steps, strict=True))
                advance(len(steps))

    job.model.set_task(HEURISTIC)
    fit_head(job, job.preset("fit"), _RegressionTrainer, _PAIRS, rows(), partial(Heuristic, job.model))


def reinforce_heuristic(job: TrainingJob) -> None:
    """Train the network on its own searches, rewarding those that reach the goal in fewer expansions."""
    preset = job.preset("policy")
    job.model.set_task(HEURISTIC)
    # The whole batch of problems is searched at once, since the network itself bounds how many steps are in memory.
    arguments = head_arguments(job, preset, preset.batch_size)
    network = Heuristic(job.model, preset.micro_batch_size)
    prompts = datasets.Dataset.from_dict({"prompt": list(job.source.texts("prompt"))})
    run_head(job, _PolicyGradientTrainer(network, arguments, prompts, job.options), network, {})


def log_probability(solution: Solution, estimates: Tensor) -> Tensor:
    """Return the log-probability of a search's choices, if each is drawn from softmax(−h) over its frontier.

    `estimates` holds h for each of the solution's candidates. A candidate is on the frontier from the turn after its
    parent was made until the turn in which it is expanded, which is its `sid`.
    """
    device, never = estimates.device, solution.expansions + 1
    parents = torch.tensor([candidate.parent for candidate in solution.candidates], device=device)
    sids = torch.tensor([candidate.sid or never for candidate in solution.candidates], device=device)
    turns = torch.arange(1, never, device=device)[:, None]
    frontiers = torch.where((parents < turns) & (turns <= sids), -estimates, -torch.inf)
    return frontiers.log_softmax(1)[turns == sids].sum()


def advantages(rewards: Tensor) -> Tensor:
    """Standardise each problem's rewards. `rewards` has a row for each rollout and a column for each problem."""
    return (rewards - rewards.mean(0)) / (rewards.std(0) + _EPSILON)


class _RegressionTrainer(LengthGroupedTrainer):
    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Tensor:
        estimates = model(inputs["input_ids"])[:, 0]
        return torch.nn.functional.mse_loss(estimates, torch.tensor(inputs["target"], device=estimates.device))


class _PolicyGradientTrainer(Trainer):
    """Searches each problem several times, and makes the searches that did better than the others more likely."""

    def __init__(self, network: Heuristic, arguments: TrainingArguments, prompts: Any, options: TrainOptions) -> None:
        super().__init__(network, arguments, as_columns, prompts)
        self._network, self._options = network, options
        self._rewards: list[float] = []

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Tensor:
        values: dict[Step, float] = {}

        def score_once(steps: Sequence[Step]) -> list[float]:
            if new := [step for step in steps if step not in values]:
                values.update(zip(new, self._network.score(new), strict=True))
            return [values[step] for step in steps]

        options = self._options
        seeds = np.random.SeedSequence([options.seed, self.state.global_step]).generate_state(options.rollouts)
        search = partial(solve_many, scorer=score_once, temperature=1.0, max_expansions=options.max_expansions)
        rollouts = [search(inputs["prompt"], seed=seed) for seed in seeds.tolist()]
        rewards = torch.tensor([[_reward(solution, options) for solution in rollout] for rollout in rollouts])
        self._rewards.append(self.accelerator.gather(rewards.mean().to(self.args.device)).mean().item())

        places = {step: place for place, step in enumerate(values)}
        estimates = model(self._network.encode(list(values)))[:, 0]
        chances = [
            log_probability(solution, estimates[[places[candidate.step] for candidate in solution.candidates]])
            for rollout in rollouts
            for solution in rollout
        ]
        return -(advantages(rewards).flatten().to(estimates.device) * torch.stack(chances)).mean()

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if self._rewards:
            logs["reward"], self._rewards = fmean(self._rewards), []
        super().log(logs, start_time)


def _reward(solution: Solution, options: TrainOptions) -> float:
    return float(solved_reward(solution.expansions, options.penalty, options.decay)) if solution.plans else 0.0
