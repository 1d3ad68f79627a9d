"""Sample each window in turn, into the score."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ...model.network import Conditions, beat_features
from ...model.sampler import Sampler
from ...model.song_model import SongModel
from ...model.text.tokens import window_tokens
from ...sessions.frames import quarters_at
from ...sessions.plan import Window
from .context import Score
from .layout import Layout


def _conditions(
    window: Window, score: Score, layout: Layout, style: Tensor, beats_s: list[float], model: SongModel
) -> Conditions:
    beats = None
    if beats_s and model.config.has_beat_clock:
        quarters = quarters_at(np.arange(window.start, window.end) / model.spec.frames_per_s, beats_s)
        beats = beat_features(torch.from_numpy(quarters / 4))[None]
    return Conditions(
        tokens=torch.from_numpy(window_tokens(layout.lines, window.start, window.frames))[None],
        context=torch.from_numpy(score.latents[window.start : window.end])[None],
        style=style[None],
        start=torch.tensor([window.start / layout.song_frames]),
        duration=torch.tensor([model.spec.duration(window.frames)]),
        beats=beats,
    )


def fill_windows(
    score: Score,
    layout: Layout,
    style: Tensor,
    beats_s: list[float],
    model: SongModel,
    times: Tensor,
    seed: int,
    on_step: Callable[[], None],
) -> list[str]:
    """Returns the sampler's notes."""
    # On the CPU, so that a seed means the same on every device.
    generator = torch.Generator().manual_seed(seed)
    sampler = Sampler(
        model.network(layout.windows[0].long), model.dtype, model.spec.guidance, model.negative_style
    )
    for window in layout.windows:
        frames, kept = slice(window.start, window.end), slice(window.start, window.keep_until)
        noise = torch.randn(window.frames, model.config.latent_channels, generator=generator)[None]
        given = _conditions(window, score, layout, style, beats_s, model)
        # What is thrown away stays for now: the decoder needs a margin around each span.
        score.latents[frames] = sampler.sample(
            given, torch.from_numpy(score.known[frames]), noise, times, on_step
        )[0]
        score.known[kept] |= layout.fill[kept]
    return sampler.notes
