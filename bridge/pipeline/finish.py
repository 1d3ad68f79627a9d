"""From a span's latents to audio that fits the timeline."""

import numpy as np
import torch

from ...model.errors import ModelError
from ...model.song_model import SongModel
from ...plugin_host.level import SILENCE, level, set_level
from ...plugin_host.seams import fade_from
from ...sessions.frames import runs
from ...sessions.mixdown import mixdown, resample, with_channels
from ...sessions.request import Request, Span
from .context import Score
from .layout import Layout

_SURROUNDINGS_S = 10


def _decode(span: Span, request: Request, score: Score, layout: Layout, model: SongModel) -> np.ndarray:
    grid, margin = layout.grid, model.codec.margin_frames
    frames = grid.touched(span.start, span.end)
    low, high = next(run for run in runs(layout.in_windows) if run[1] >= frames.stop)
    first, end = max(low, frames.start - margin), min(high, frames.stop + margin)
    decoded = model.codec.decode(torch.from_numpy(score.latents[first:end])).numpy().T
    audio = with_channels(decoded, min(request.channels, decoded.shape[1]))
    audio = resample(audio, grid.model_hz, grid.session_hz, span.end - grid.sample(first))
    return with_channels(audio[span.start - grid.sample(first) :], request.channels)


def finish_span(span: Span, request: Request, score: Score, layout: Layout, model: SongModel) -> np.ndarray:
    """Exactly the span's samples, at the session's rate and level. Notes their gain in the score."""
    rate_hz, audio = request.rate_hz, _decode(span, request, score, layout, model)
    if not np.isfinite(audio).all():
        raise ModelError("The decoded audio holds NaN. Run `punchin models check`, or try --device cpu.")
    audio *= score.gain
    if level(audio, rate_hz) < SILENCE:
        raise ModelError(
            "The take came out silent. Try another seed or style, or give the range some lyrics."
        )
    reach = _SURROUNDINGS_S * rate_hz
    before = mixdown(request.context, span.start - reach, span.start, rate_hz, request.channels)
    after = mixdown(request.context, span.end, span.end + reach, rate_hz, request.channels)
    audio, gain = set_level(audio, before, after, score.peak, rate_hz)
    fade_from(audio, before, rate_hz)
    # A song's new end is left open: a fade there would become a hole when it is continued.
    if any(region.end >= span.end for region in request.context) or span.end < request.song_samples:
        fade_from(audio[::-1], after[::-1], rate_hz)
    score.take_gains[layout.grid.inside(span.start, span.end)] = gain * score.gain
    return audio
