"""The tiny model's optimiser. With it, that model learns from about half the rows that it needs with Adam."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
# The coefficients of the polynomial in Jordan et al., "Muon" (2024), which drives every singular value toward 1.
_A, _B, _C = 3.4445, -4.7750, 2.0315


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for the layers' matrices, and AdamW for the other weights.

    `torch.optim.Muon` takes matrices alone, and computes in bfloat16, which many CPUs only emulate.
    """

    def __init__(self, weights: Iterable[tuple[str, Tensor]], learning_rate: float) -> None:
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for name, weight in weights:
            (matrices if weight.ndim == 2 and ".layers." in name else others).append(weight)
        super().__init__([{"params": others}, {"params": matrices}], learning_rate, (0.9, 0.95), weight_decay=0)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[1]
        for weight in group["params"]:
            if (gradient := weight.grad) is not None:
                # AdamW's loader expects a step count in every state.
                state = self.state[weight] = self.state[weight] or {"step": 0.0, "mean": torch.zeros_like(weight)}
                update = _orthogonal(gradient.lerp(state["mean"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM))
                weight.add_(update, alpha=-group["lr"] * max(1, weight.size(0) / weight.size(1)) ** 0.5)
                weight.grad = None
        return super().step(closure)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Return about the nearest orthogonal matrix, by five Newton-Schulz steps."""
    if matrix.size(0) > matrix.size(1):
        return _orthogonal(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=_B, alpha=_C), matrix, beta=_A)
    return matrix
