"""The scorer behind `--scorer head:FOLDER`: a language model with a small head that estimates the distance to the goal.

It is the paper's local-state baseline, so it sees one step and nothing of the search. `datagen train --method
heuristic` trains it. Importing this file needs torch.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import AutoModel

from datagen.lintree.search.scorers import Scorer, Step
from datagen.llm.local_model import LocalModel, best_device, has_fast_bfloat16, loading, open_model, tokens_of
from datagen.llm.model_metadata import HEURISTIC
from datagen_formats.chunking import chunks
from datagen_formats.errors import UsageError

_HEAD = "head.safetensors"
_START = re.compile(r"^Start: .*\n", re.MULTILINE)


def text_of(step: Step) -> str:
    """Return what the model reads for a step: the problem without its start, then the state and the action."""
    return f"{_START.sub('', step.prompt)}State: {step.state}\nAction: {step.action}"


class Heuristic(nn.Module):
    """Estimates h(state, action, goal) from the hidden state of a step's last token. Lower is nearer to the goal."""

    def __init__(self, model: LocalModel, micro_batch: int) -> None:
        super().__init__()
        self.config, self._tokenizer, self._micro_batch = model.config, model.tokenizer, micro_batch
        self._in_bfloat16 = has_fast_bfloat16() and not model.metadata.tiny
        self.body = model.load_weights(AutoModel)
        width = model.config.get_text_config().hidden_size
        self.head = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, 1))
        if model.metadata.task == HEURISTIC:
            with loading(model.name):
                self.head.load_state_dict(load_file(Path(model.name, _HEAD)))

    def forward(self, input_ids: Sequence[list[int]]) -> Tensor:
        pieces = list(chunks(input_ids, self._micro_batch))
        if len(pieces) > 1 and torch.is_grad_enabled():
            # The searches of one problem can score thousands of steps, whose activations would not fit together.
            return torch.cat([checkpoint(self._estimate, piece, use_reentrant=False) for piece in pieces])
        return torch.cat([self._estimate(piece) for piece in pieces])

    def _estimate(self, input_ids: list[list[int]]) -> Tensor:
        lengths, device = [*map(len, input_ids)], self.body.device
        # Attention is causal, so padding on the right needs no mask.
        padded = torch.tensor([ids + ids[-1:] * (max(lengths) - len(ids)) for ids in input_ids], device=device)
        hidden = self.body(input_ids=padded, use_cache=False).last_hidden_state
        last = hidden[torch.arange(len(lengths), device=device), torch.tensor(lengths, device=device) - 1]
        # bfloat16 could not tell 20.0 from 20.1.
        with torch.autocast(device.type, enabled=False):
            estimates: Tensor = self.head(last.float())
        return estimates.squeeze(-1)

    def encode(self, steps: Sequence[Step]) -> list[list[int]]:
        return tokens_of(self._tokenizer, [text_of(step) for step in steps])

    @torch.no_grad()
    def score(self, steps: Sequence[Step]) -> list[float]:
        with torch.autocast(self.body.device.type, torch.bfloat16, enabled=self._in_bfloat16):
            return (-self.forward(self.encode(steps))).tolist()

    def save(self, folder: Path) -> None:
        self.body.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)
        save_file(self.head.state_dict(), folder / _HEAD)


def load_scorer(folder: Path) -> Scorer:
    """Load the scorer from the `--out` folder of `datagen train --method heuristic`."""
    folder = folder.expanduser()
    model = open_model(str(folder)) if folder.is_dir() else None
    if model is None or model.metadata.task != HEURISTIC:
        raise UsageError(f"{folder} holds no trained heuristic; make one with `datagen train --method heuristic`")
    return Heuristic(model, micro_batch=256).to(best_device()).eval().score
