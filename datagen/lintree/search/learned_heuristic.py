"""The scorer behind `--scorer head:FOLDER`: a language model with a small head that estimates the distance to the goal.

It is the paper's local-state baseline, so it sees one step and nothing of the search. `datagen train --method
heuristic` trains it. Importing this file needs torch.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from datagen.lintree.search.learned_verifier import load_verifier
from datagen.lintree.search.scorers import Scorer, Step
from datagen.llm.local_model import LocalModel, best_device, open_model, tokens_of
from datagen.llm.model_metadata import HEURISTIC, OUTCOME_VERIFIER, PROCESS_VERIFIER, local_metadata
from datagen.llm.scoring_network import ScoringNetwork
from datagen_formats.errors import UsageError

_START = re.compile(r"^Start: .*\n", re.MULTILINE)


def text_of(step: Step) -> str:
    """Return what the model reads for a step: the problem without its start, then the state and the action."""
    return f"{_START.sub('', step.prompt)}State: {step.state}\nAction: {step.action}"


class Heuristic(ScoringNetwork):
    """Estimates h(state, action, goal) from the hidden state of a step's last token. Lower is nearer to the goal."""

    def __init__(self, model: LocalModel, micro_batch: int) -> None:
        super().__init__(model, micro_batch, HEURISTIC)

    def encode(self, steps: Sequence[Step]) -> list[list[int]]:
        return tokens_of(self.tokenizer, [text_of(step) for step in steps])

    def score(self, steps: Sequence[Step]) -> list[float]:
        return (-self.predict(self.encode(steps))[:, 0]).tolist()


def load_scorer(folder: Path) -> Scorer:
    """Load a heuristic or a process verifier from the `--out` folder of `datagen train`."""
    folder = folder.expanduser()
    task = metadata.task if (metadata := local_metadata(str(folder))) else None
    if task == PROCESS_VERIFIER:
        return load_verifier(folder).score
    if task == OUTCOME_VERIFIER:
        raise UsageError(
            f"{folder} is an outcome verifier, which judges only whole traces; give it to `datagen eval --verifier`, "
            "or train one with --supervision process"
        )
    if task != HEURISTIC:
        raise UsageError(
            f"{folder} holds no trained heuristic or verifier; make one with `datagen train --method heuristic`"
        )
    return Heuristic(open_model(str(folder)), micro_batch=256).to(best_device()).eval().score
