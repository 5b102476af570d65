"""A learned verifier: a language model with a small head that judges a trace from its text, without the rules.

An outcome verifier says whether a whole trace solves its problem. A process verifier says of each line whether it
follows the rules, and of each step whether it leads closer to the goal, so it can also guide a search. `datagen train
--method verifier` trains both. Importing this file needs torch.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from datagen.lintree.search.scorers import Step
from datagen.llm.local_model import LocalModel, best_device, open_model
from datagen.llm.model_metadata import PROCESS_VERIFIER, VERIFIERS
from datagen.llm.scoring_network import ScoringNetwork
from datagen_formats.errors import UsageError

SOUND, CLOSER = 0, 1
"""The head's two outputs, which are logits. An outcome verifier uses the first alone, for the trace as a whole."""

_LINE = re.compile(r"^.*\S", re.MULTILINE)


@dataclass(frozen=True)
class VerifierText:
    """What a verifier reads. It gives its outputs at each of the `ends`, and last at the token that ends the text."""

    text: str
    ends: list[int]
    """For each line that is not blank, the index in `text` of its last character."""

    @classmethod
    def of_trace(cls, prompt: str, completion: str) -> "VerifierText":
        return cls(prompt + completion, [len(prompt) + line.end() - 1 for line in _LINE.finditer(completion)])

    @classmethod
    def of_siblings(cls, steps: Sequence[Step], format: str) -> "VerifierText":
        """Write some steps from one state as a trace whose root is that state, since a scorer is given no history."""
        parent = "sid=0 " if format == "explicit" else ""
        lines = [f"EXPAND {parent}{steps[0].state}"]
        for sid, step in enumerate(steps, 1):
            lines.append(f"EXPAND {parent}ACT {step.action} -> {parent and f'sid={sid} '}{step.next_state}")
        return cls.of_trace(steps[0].prompt, "\n".join(lines))


def encode(tokenizer: Any, texts: Sequence[VerifierText]) -> tuple[list[list[int]], list[list[int]]]:
    """Return the tokens of each text, and the positions of those at which the verifier gives its outputs."""
    input_ids, positions = [], []
    for text, encoding in zip(texts, tokenizer([each.text for each in texts], verbose=False).encodings, strict=True):
        input_ids.append([*encoding.ids, tokenizer.eos_token_id])
        positions.append([*map(encoding.char_to_token, text.ends), len(encoding.ids)])
    return input_ids, positions


class Verifier(ScoringNetwork):
    """`task` says whether it is a process or an outcome verifier, and `format` which traces it reads."""

    def __init__(self, model: LocalModel, micro_batch: int, task: str, format: str) -> None:
        super().__init__(model, micro_batch, task, outputs=2)
        self.task, self.format = task, format

    def judge(self, prompts: Sequence[str], completions: Sequence[str]) -> list[float]:
        """Return the log-probability that each trace solves its problem."""
        texts = map(VerifierText.of_trace, prompts, completions)
        # A process verifier has learnt whether a line is sound when all before it are, so the chances multiply.
        counted = slice(None) if self.task == PROCESS_VERIFIER else slice(-1, None)
        return [lines[counted, SOUND].sum().item() for lines in self._log_probabilities(texts)]

    def score(self, steps: Sequence[Step]) -> list[float]:
        """Return the log-probability that each step leads closer to the goal. This is a `Scorer`."""
        nodes = groupby(steps, lambda step: (step.problem, step.before))
        texts = (VerifierText.of_siblings(list(siblings), self.format) for _, siblings in nodes)
        return [value for lines in self._log_probabilities(texts) for value in lines[1:-1, CLOSER].tolist()]

    def _log_probabilities(self, texts: Iterable[VerifierText]) -> Sequence[Tensor]:
        """Return a tensor for each text, with a row for each of its lines and one for its end."""
        if not (texts := list(texts)):
            return []
        input_ids, positions = encode(self.tokenizer, texts)
        # Texts of like length are batched together, because a trace that runs away is many times as long as the rest.
        order = sorted(range(len(texts)), key=lambda place: len(input_ids[place]))
        logits = self.predict([input_ids[place] for place in order], [positions[place] for place in order])
        by_place = dict(
            zip(order, torch.split(logsigmoid(logits).cpu(), [len(positions[at]) for at in order]), strict=True)
        )
        return [by_place[place] for place in range(len(texts))]


def load_verifier(folder: Path) -> Verifier:
    """Load the verifier from the `--out` folder of `datagen train --method verifier`."""
    folder = folder.expanduser()
    model = open_model(str(folder)) if folder.is_dir() else None
    if model is None or model.metadata.task not in VERIFIERS or model.metadata.format is None:
        raise UsageError(f"{folder} holds no trained verifier; make one with `datagen train --method verifier`")
    verifier = Verifier(model, 64 if model.metadata.tiny else 8, model.metadata.task, model.metadata.format)
    return verifier.to(best_device()).eval()
