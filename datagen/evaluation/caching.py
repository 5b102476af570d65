"""An attention cache that a new token is written into. transformers' own copies all of it for every token."""

from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import DynamicLayer

_SPARE_TOKENS = 64


def make_roomy(cache: Any) -> None:
    """Swap the plain layers of a cache that holds a prompt. Sliding and recurrent ones stay as they are."""
    for place, layer in enumerate(getattr(cache, "layers", ())):
        if type(layer) is DynamicLayer and layer.is_initialized:
            cache.layers[place] = _RoomyLayer(layer)


class _RoomyLayer(DynamicLayer):
    def __init__(self, plain: DynamicLayer) -> None:
        vars(self).update(vars(plain))
        self._keys, self._values = _Room(), _Room()

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        assert self.keys is not None and self.values is not None
        self.keys, self.values = (
            self._keys.extend(self.keys, key_states),
            self._values.extend(self.values, value_states),
        )
        return self.keys, self.values


class _Room:
    _whole = _filled = torch.empty(0, 0)

    def extend(self, states: Tensor, more: Tensor) -> Tensor:
        """`states` are the last result, unless rows have been dropped since."""
        start, end = states.size(-2), states.size(-2) + more.size(-2)
        if states is not self._filled or end > self._whole.size(-2):
            self._whole = states.new_empty((*states.shape[:-2], end + _SPARE_TOKENS, states.size(-1)))
            self._whole[..., :start, :] = states
        self._whole[..., start:end, :] = more
        self._filled = self._whole[..., :end, :]
        return self._filled
