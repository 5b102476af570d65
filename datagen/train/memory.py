"""Estimates the GPU memory of a run from the model's shape. `python -m benchmarks.training_memory` checks it."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import torch
from transformers import AutoModelForCausalLM

GB = 10**9
GPU_BYTES = 80 * GB
"""The GPU that the defaults are chosen for."""
ROLLOUT_BYTES = 24 * GB
"""The room for writing rollouts. It is the share of that GPU which TRL gives to vLLM."""

# TRL computes the loss on tiles of this many tokens by this many entries of the vocabulary.
_TILE_TOKENS, _TILE_ENTRIES = 4096, 32_768


@dataclass(frozen=True)
class ModelShape:
    """The sizes that decide how much memory a transformer needs."""

    weights: int
    layers: int
    vocabulary: int
    width: int
    mlp_width: int
    query_width: int
    key_width: int

    @classmethod
    def of(cls, config: Any) -> Self:
        with torch.device("meta"):
            weights = AutoModelForCausalLM.from_config(deepcopy(config)).num_parameters()
        text = config.get_text_config()
        heads = getattr(text, "num_attention_heads", 1)
        head = getattr(text, "head_dim", None) or text.hidden_size // heads
        return cls(
            weights,
            text.num_hidden_layers,
            text.vocab_size,
            text.hidden_size,
            getattr(text, "intermediate_size", None) or 4 * text.hidden_size,
            heads * head,
            (getattr(text, "num_key_value_heads", None) or heads) * head,
        )

    def cache_bytes(self, tokens: int, in_float32: bool) -> int:
        """The size of the attention cache for one sequence that transformers generates."""
        return tokens * self.layers * 2 * self.key_width * (4 if in_float32 else 2)

    def training_bytes(
        self, tokens: int, lora_rank: int | None, gpus: int = 1, sharded: bool = False
    ) -> dict[str, int]:
        """The peak on each GPU by its parts, with `tokens` in a micro-batch, bfloat16 and activation checkpointing."""
        attention, embedding = self.query_width + self.key_width, self.vocabulary * self.width
        trained = self.weights
        if lora_rank:
            trained = lora_rank * self.layers * (7 * self.width + 3 * self.mlp_width + 2 * attention)
        # A trained weight has 4 bytes, its gradient 4 and Adam's two moments 8. A frozen one has 2.
        state = 16 * trained + (2 * self.weights if lora_rank else 0)
        if sharded:
            # Two layers and the embedding are whole at a time, with their gradients.
            state = state // gpus + 8 * (2 * self.weights // self.layers + embedding)
        else:
            # Autocast keeps a bfloat16 copy of what is trained, and several GPUs exchange a copy of the gradients.
            state += (2 if gpus == 1 else 6) * trained
        # The factors from here on were fitted to measured peaks.
        # Each layer keeps only its input, and one layer at a time is computed again in full.
        inputs = tokens * self.layers * self.width * (2 if lora_rank or sharded else 4)
        layer = tokens * (14 * self.mlp_width + 12 * attention + 28 * self.width)
        tile = min(tokens, _TILE_TOKENS) * (2 * _TILE_ENTRIES + 30 * min(self.vocabulary, _TILE_ENTRIES))
        loss = tile + 20 * tokens * self.width + (0 if lora_rank else 8 * embedding)
        return {"weights and optimiser": state, "activations": inputs + max(layer, loss)}


def describe(parts: dict[str, int]) -> str:
    listed = ", ".join(f"{name} {size / GB:.1f}" for name, size in parts.items())
    return f"about {sum(parts.values()) / GB:.1f} GB ({listed})"
