"""Muon in fp32. torch's own runs in bf16, which most processors only emulate, at a crawl."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


def _orthogonalise(update: Tensor) -> Tensor:
    """Newton-Schulz steps that push every singular value toward one."""
    tall = update.shape[0] > update.shape[1]
    x = (update.T if tall else update) / (update.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], lr: float) -> None:
        super().__init__(matrices, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.07)
                update = _orthogonalise(weight.grad.lerp(momentum, 0.93))
                # Scaled to the size of an Adam step, so that both optimisers take one rate.
                weight.add_(update, alpha=-group["lr"] * 0.2 * max(weight.shape) ** 0.5)
