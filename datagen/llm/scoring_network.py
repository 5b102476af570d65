"""A language model with a small head that gives numbers in place of tokens. Importing this file needs torch.

The learned heuristic and the learned verifiers are such networks.
"""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import AutoModel

from datagen.llm.local_model import LocalModel, has_fast_bfloat16, loading
from datagen_formats.chunking import chunks

_HEAD = "head.safetensors"


class ScoringNetwork(nn.Module):
    """Reads the hidden states of chosen tokens. The head is new unless the model was saved with one for this `task`."""

    def __init__(self, model: LocalModel, micro_batch: int, task: str, outputs: int = 1) -> None:
        super().__init__()
        self.config, self.tokenizer, self._micro_batch = model.config, model.tokenizer, micro_batch
        self._in_bfloat16 = has_fast_bfloat16() and not model.metadata.tiny
        self.body = model.load_weights().base_model if model.metadata.writes_text else model.load_weights(AutoModel)
        width = model.config.get_text_config().hidden_size
        self.head = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, outputs))
        if model.metadata.task == task:
            with loading(model.name):
                self.head.load_state_dict(load_file(Path(model.name, _HEAD)))

    def forward(self, input_ids: Sequence[list[int]], positions: Sequence[list[int]] | None = None) -> Tensor:
        """Return a row of outputs for each position of each sequence. By default, that is each one's last token."""
        read = zip(input_ids, positions or [[len(ids) - 1] for ids in input_ids], strict=True)
        pieces = list(chunks(read, self._micro_batch))
        if len(pieces) > 1 and torch.is_grad_enabled():
            # The searches of one problem can score thousands of steps, whose activations would not fit together.
            return torch.cat([checkpoint(self._outputs, piece, use_reentrant=False) for piece in pieces])
        return torch.cat([self._outputs(piece) for piece in pieces])

    def _outputs(self, piece: list[tuple[list[int], list[int]]]) -> Tensor:
        longest, device = max(len(ids) for ids, _ in piece), self.body.device
        # Attention is causal, so padding on the right needs no mask.
        padded = torch.tensor([ids + ids[-1:] * (longest - len(ids)) for ids, _ in piece], device=device)
        hidden = self.body(input_ids=padded, use_cache=False).last_hidden_state.flatten(0, 1)
        places = [row * longest + position for row, (_, positions) in enumerate(piece) for position in positions]
        # bfloat16 could not tell 20.0 from 20.1.
        with torch.autocast(device.type, enabled=False):
            outputs: Tensor = self.head(hidden[places].float())
        return outputs

    @torch.no_grad()
    def predict(self, input_ids: Sequence[list[int]], positions: Sequence[list[int]] | None = None) -> Tensor:
        """Return what `forward` does, with no gradient and in the device's fastest precision."""
        with torch.autocast(self.body.device.type, torch.bfloat16, enabled=self._in_bfloat16):
            return self.forward(input_ids, positions)

    def save(self, folder: Path) -> None:
        self.body.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        save_file(self.head.state_dict(), folder / _HEAD)
