"""Decodes a batch of prompts with a transformers model in this process."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import TopPLogitsWarper
from transformers.cache_utils import DynamicLayer

from datagen.evaluation.constraint import GrammarCursor, TraceConstraint
from datagen.llm.local_model import LocalModel, best_device, has_fast_bfloat16, tokens_of
from datagen_formats.errors import DatagenError

_SPARE_TOKENS = 64


class Decoder:
    """A decoding loop that drops each row from the batch as soon as the row is finished.

    transformers' `generate` computes every row until the longest one ends, and traces differ tenfold in length.
    """

    def __init__(self, model: LocalModel, temperature: float, top_p: float | None, constrain: bool) -> None:
        self._model, self._tokenizer, self._temperature, self._top_p = model, model.tokenizer, temperature, top_p
        dtype = torch.bfloat16 if has_fast_bfloat16() and not model.metadata.tiny else torch.float32
        self._network = model.load_weights(dtype=dtype).to(best_device()).eval()
        # Later releases of transformers renamed the argument that takes the attention cache.
        self._cache_name = (
            "cache" if "cache" in inspect.signature(self._network.forward).parameters else "past_key_values"
        )
        ends = self._network.generation_config.eos_token_id
        self._ends = {model.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._constraint = TraceConstraint(model.tokenizer, model.tokenizer.eos_token_id) if constrain else None

    def complete(
        self, prompts: Sequence[str], cursors: list[GrammarCursor], max_tokens: int, advance: Callable[[int], None]
    ) -> list[str]:
        """Return a completion for each prompt. Under the constraint, `cursors` holds the start of each one's trace."""
        written: list[list[int]] = [[] for _ in prompts]
        unfinished = set(range(len(prompts)))
        try:
            for row, token in self._tokens(self._encode(prompts), cursors, max_tokens):
                if token in self._ends:
                    unfinished.remove(row)
                    advance(1)
                else:
                    written[row].append(token)
        except torch.OutOfMemoryError:
            raise DatagenError("the GPU ran out of memory; lower --batch-size, and the run goes on") from None
        advance(len(unfinished))
        texts: list[str] = self._tokenizer.batch_decode(written, skip_special_tokens=True)
        # A constrained trace that ran out of tokens loses its last half line, which would read as a wrong step.
        return [
            text[: text.rfind("\n") + 1] if self._constraint and row in unfinished else text
            for row, text in enumerate(texts)
        ]

    def _encode(self, prompts: Sequence[str]) -> list[list[int]]:
        tokenizer = self._tokenizer
        if not tokenizer.chat_template:
            return tokens_of(tokenizer, prompts)
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
        # A constrained trace leaves no place for reasoning ahead of it.
        switches = {"enable_thinking": False} if self._constraint else {}
        texts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False, **switches)
        return tokens_of(tokenizer, texts, opening=False)

    @torch.inference_mode()
    def _tokens(
        self, prompts: list[list[int]], cursors: list[GrammarCursor], max_tokens: int
    ) -> Iterator[tuple[int, int]]:
        """Yield the number of a prompt and the next token of its completion, until all completions have ended."""
        device, width = self._network.device, max(map(len, prompts))
        window = self._model.fit_to_context(width + max_tokens)
        if window <= width:
            raise DatagenError(f"a prompt of {width:,} tokens fills {self._model.name}; choose a longer context")
        tokens = torch.tensor([ids[:1] * (width - len(ids)) + ids for ids in prompts], device=device)
        mask = torch.tensor([[False] * (width - len(ids)) + [True] * len(ids) for ids in prompts], device=device)
        positions, rows = (mask.cumsum(1) - 1).clamp(min=0), list(range(len(prompts)))
        cache: Any = None
        for _ in range(window - width):
            given = {"attention_mask": mask, "position_ids": positions, self._cache_name: cache}
            output = self._network(tokens, **given, use_cache=True, logits_to_keep=1)
            logits, cache = output.logits[:, -1].float(), getattr(output, self._cache_name)
            preallocate_kv_cache(cache)
            chosen = self._pick(logits).tolist()
            if constraint := self._constraint:
                for at, row in enumerate(rows):
                    chosen[at], cursors[row] = constraint.enforce(cursors[row], chosen[at], logits[at], self._pick)
            yield from zip(rows, chosen, strict=True)

            going = [place for place, token in enumerate(chosen) if token not in self._ends]
            if not going:
                return
            places = torch.tensor(going, device=device)
            if len(going) < len(rows):
                cache.reorder_cache(places)
            rows = [rows[place] for place in going]
            tokens, positions = torch.tensor(chosen, device=device)[places, None], positions[places, -1:] + 1
            mask = torch.nn.functional.pad(mask[places], (0, 1), value=True)

    def _pick(self, logits: Any) -> Tensor:
        if not self._temperature:
            return torch.argmax(logits, -1)
        logits = logits / self._temperature
        if self._top_p:
            logits = TopPLogitsWarper(self._top_p)(logits, logits)
        return torch.multinomial(logits.softmax(-1), 1)[:, 0]


def preallocate_kv_cache(cache: Any) -> None:
    """Give each plain layer of an attention cache spare room. Sliding and recurrent layers stay as they are.

    transformers' own layer copies all of its keys and values for every new token.
    """
    for place, layer in enumerate(getattr(cache, "layers", ())):
        if type(layer) is DynamicLayer and layer.is_initialized:
            cache.layers[place] = _PreallocatedLayer(layer)


class _PreallocatedLayer(DynamicLayer):
    def __init__(self, plain: DynamicLayer) -> None:
        vars(self).update(vars(plain))
        self._keys, self._values = _Buffer(), _Buffer()

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        assert self.keys is not None and self.values is not None
        self.keys, self.values = (
            self._keys.extend(self.keys, key_states),
            self._values.extend(self.values, value_states),
        )
        return self.keys, self.values


class _Buffer:
    """Keys or values with room for `_SPARE_TOKENS` more, so that they are copied only once in that many tokens."""

    _whole = _filled = torch.empty(0, 0)

    def extend(self, states: Tensor, more: Tensor) -> Tensor:
        """Return `states` followed by `more`. `states` is the previous result, unless rows have been dropped since."""
        start, end = states.size(-2), states.size(-2) + more.size(-2)
        if states is not self._filled or end > self._whole.size(-2):
            self._whole = states.new_empty((*states.shape[:-2], end + _SPARE_TOKENS, states.size(-1)))
            self._whole[..., :start, :] = states
        self._whole[..., start:end, :] = more
        self._filled = self._whole[..., :end, :]
        return self._filled
