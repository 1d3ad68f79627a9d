"""The layer that holds nearly all the weights and takes nearly all the time."""

import logging
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from . import switches
from .device import ALLOWED_ERROR, relative_error

log = logging.getLogger(__name__)

_TYPICAL_ROWS = 4096  # only a hint for oneDNN's choice of layout


def _packed(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)


@cache
def _onednn_runs(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available() or dtype == torch.float16:
        return False
    if dtype == torch.bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return False
    x, weight = torch.randn(2, 96, 128, generator=torch.Generator().manual_seed(0))
    found = torch.ops.mkldnn._linear_pointwise(x.to(dtype), _packed(weight.to(dtype)), None, "none", [], "")
    if not (matches := relative_error(found, x @ weight.T) < ALLOWED_ERROR[dtype]):
        log.warning("Packed weights fail their check, so they are off.")
    return matches


class Linear(nn.Linear):
    """Computes in its input's precision, so a step can be retried without a second copy of the model."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)

    def pack(self) -> None:
        """Rearrange the weights for oneDNN, which some processors run twice as fast. Ends training."""
        if self.weight.is_cpu and "packing" not in switches.off and _onednn_runs(self.weight.dtype):
            self.weight = nn.Parameter(_packed(self.weight.detach()), requires_grad=False)

    def forward(self, input: Tensor) -> Tensor:
        if not self.weight.is_mkldnn:
            return F.linear(input, self.weight.to(input.dtype))
        if self.weight.dtype != input.dtype:
            return F.linear(input, self.weight.to_dense().to(input.dtype))
        return torch.ops.mkldnn._linear_pointwise(input, self.weight, None, "none", [], "")
