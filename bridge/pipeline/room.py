"""How far a take may reach beyond its span: for handles, and for audio to spare when it is conformed."""

from dataclasses import dataclass

import numpy as np

from ...model.spec import ModelSpec
from ...sessions.frames import FrameGrid
from ...sessions.request import MAX_TIMELINE_S, Region, Request, Span
from .grid import Pinned, spare_samples

_USUAL_QUARTER_S = 0.5


@dataclass(frozen=True)
class Room:
    span: Span  # what was asked for
    pinned: Pinned
    delivered: Span  # with its handles
    generated: Span  # with audio to spare
    tail_samples: int  # from the delivered end to the next neighbour


def _bar_samples(request: Request, sample: int) -> int:
    quarter_s = _USUAL_QUARTER_S
    if beats_s := request.beats_s:
        index = int(np.clip(np.searchsorted(beats_s, sample / request.rate_hz), 1, len(beats_s) - 1))
        quarter_s = beats_s[index] - beats_s[index - 1]
    return round(request.quarters_per_bar * quarter_s * request.rate_hz)


def _free(span: Span, heard: list[Region], request: Request) -> Span:
    """The span and the gaps beside it."""
    if len(request.spans) > 1:
        return span
    start = max((min(region.end, span.start) for region in heard if region.position < span.start), default=0)
    ends = [max(region.position, span.end) for region in heard if region.end > span.end]
    return Span(start, min(ends, default=MAX_TIMELINE_S * request.rate_hz))


def _within_its_canvas(span: Span, free: Span, rate_hz: int, spec: ModelSpec) -> Span:
    """For a new song that fits one window, more audio is not worth a second, or the larger network."""
    grid = FrameGrid(rate_hz, spec.rate_hz, spec.hop_samples)
    canvases = [spec.canvas_frames, *(spec.long_canvas_frames or ())[1:]]
    ends = [max(grid.sample(frames) - 1, span.end) for frames in canvases if grid.ceil(span.end) <= frames]
    return Span(free.start, min([free.end, *ends]))


def _widened(span: Span, before: int, after: int, free: Span) -> Span:
    return Span(max(free.start, span.start - before), min(free.end, span.end + after))


def find_room(span: Span, request: Request, spec: ModelSpec) -> Room:
    heard = [region for region in request.context if region.gain]
    pinned = (
        any(region.position < span.start <= region.end for region in heard),
        any(region.position <= span.end < region.end for region in heard),
    )
    free = _free(span, heard, request)
    usable = _within_its_canvas(span, free, request.rate_hz, spec) if span.start == 0 and not heard else free
    # One sample later, since a tempo change may lie on the very edge.
    bars = [_bar_samples(request, sample) * request.handles for sample in (span.start - 1, span.end + 1)]
    delivered = _widened(span, bars[0], bars[1], usable)
    spare = spare_samples(request, delivered, pinned)
    return Room(span, pinned, delivered, _widened(delivered, spare, spare, usable), free.end - delivered.end)
