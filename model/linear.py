"""The layer that holds nearly all the weights and takes nearly all the time."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_TYPICAL_ROWS = 4096  # only a hint for oneDNN's choice of layout


def _onednn_runs(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    return dtype == torch.float32 or (
        dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


class Linear(nn.Linear):
    """Computes in its input's precision, so a step can be retried without a second copy of the model."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)

    def pack(self) -> None:
        """Rearrange the weights for oneDNN, which some processors run twice as fast. Ends training."""
        if self.weight.is_cpu and _onednn_runs(self.weight.dtype):
            packed = torch.ops.mkldnn._reorder_linear_weight(self.weight.detach(), _TYPICAL_ROWS)
            self.weight = nn.Parameter(packed, requires_grad=False)

    def forward(self, input: Tensor) -> Tensor:
        if self.weight.is_mkldnn and self.weight.dtype == input.dtype:
            return torch.ops.mkldnn._linear_pointwise(input, self.weight, None, "none", [], "")
        return F.linear(input, self.weight.to_dense().to(input.dtype))
