"""Replay the usual pass as one CUDA graph, in place of some hundreds of launches."""

import logging
from collections.abc import Callable
from dataclasses import fields, replace

import torch
from torch import Tensor

from .device import ALLOWED_ERROR, relative_error
from .network import Prepared

log = logging.getLogger(__name__)

Pass = Callable[[Tensor, Tensor, Prepared], Tensor]
_MIN_FREE_BYTES = 4e9  # a graph holds on to its working memory


def _tensors(prepared: Prepared) -> list[Tensor]:
    values = [getattr(prepared, field.name) for field in fields(prepared)]
    return [*(value for value in values if isinstance(value, Tensor)), *prepared.lyric_residuals]


def _copy_of(prepared: Prepared) -> Prepared:
    own = {name: value.clone() for name, value in vars(prepared).items() if isinstance(value, Tensor)}
    return replace(prepared, **own, lyric_residuals=[each.clone() for each in prepared.lyric_residuals])


class Recording:
    def __init__(self, plain: Pass, latents: Tensor, time: Tensor, prepared: Prepared) -> None:
        self.dtype, self._graph = prepared.dtype, torch.cuda.CUDAGraph()
        self._latents, self._time, self._prepared = latents.clone(), time.clone(), _copy_of(prepared)
        self._source: Prepared | None = None
        with torch.cuda.graph(self._graph):
            self._velocity = plain(self._latents, self._time, self._prepared)

    def __call__(self, latents: Tensor, time: Tensor, prepared: Prepared) -> Tensor:
        if prepared is not self._source:
            torch._foreach_copy_(_tensors(self._prepared), _tensors(prepared))
            self._source = prepared
        self._latents.copy_(latents)
        self._time.copy_(time)
        self._graph.replay()
        return self._velocity.clone()


class GraphedPass:
    """Only one guided take on the usual canvas is recorded. Larger passes keep a card busy as they are."""

    def __init__(self, plain: Pass, canvas_frames: int) -> None:
        self._plain, self._shape = plain, (1, 2, canvas_frames)
        self._is_tried = False
        self.recording: Recording | None = None

    def __call__(self, latents: Tensor, time: Tensor, prepared: Prepared) -> Tensor:
        is_usual = (len(latents), *prepared.inputs.shape[:2]) == self._shape
        if is_usual and self.recording and self.recording.dtype == prepared.dtype:
            return self.recording(latents, time, prepared)
        velocity = self._plain(latents, time, prepared)  # it also warms up what is to be recorded
        if is_usual and not self._is_tried and velocity.isfinite().all():
            self._is_tried = True
            self._record(latents, time, prepared, velocity)
        return velocity

    def _record(self, latents: Tensor, time: Tensor, prepared: Prepared, expected: Tensor) -> None:
        try:
            if torch.cuda.mem_get_info()[0] < _MIN_FREE_BYTES:
                return
            # Recorded on other inputs, so that the check shows that new ones get through.
            recording = Recording(self._plain, -latents, 1 - time, prepared)
            error = relative_error(recording(latents, time, prepared), expected)
            if not error < ALLOWED_ERROR[prepared.dtype]:
                raise RuntimeError(f"it differs from the plain pass by {error:.1%}")
            self.recording = recording
        except RuntimeError as error:
            log.warning("The network runs without a CUDA graph: %s", error)
