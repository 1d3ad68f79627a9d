"""Make one take: listen, sample each window in turn, and finish."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...model.network import Conditions, beat_features
from ...model.sampler import Sampler, Start, time_grid
from ...model.song_model import SongModel
from ...model.text.tokens import window_tokens
from ...sessions.cache import ArrayCache
from ...sessions.frames import quarters_at
from ...sessions.plan import Window
from ...sessions.request import Request
from .context import Score, around, read_context
from .effects import Effects
from .finish import Finished, finish_span
from .layout import Layout
from .prepare import Plan
from .progress import Progress


@dataclass(frozen=True)
class Made:
    seed: int
    score: Score
    finished: list[Finished]  # one for each span
    notes: list[str]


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


def _fill_windows(score: Score, varied: Score | None, plan: Plan, seed: int, progress: Progress) -> list[str]:
    """Returns the sampler's notes."""
    request, layout, model = plan.request, plan.layout, plan.model
    # On the CPU, so that a seed means the same on every device.
    generator = torch.Generator().manual_seed(seed)
    times = time_grid(plan.steps, sway=request.settings.quality != "standard")
    sampler = Sampler(
        model.network(layout.windows[0].long), model.dtype, model.spec.guidance, plan.style.negative
    )
    for window in layout.windows:
        frames, kept = slice(window.start, window.end), slice(window.start, window.keep_until)
        noise = torch.randn(window.frames, model.config.latent_channels, generator=generator)[None]
        given = _conditions(window, score, layout, plan.style.vector, request.beats_s, model)
        start = None
        if varied and request.guide:
            latents, held = torch.from_numpy(varied.latents[frames]), torch.from_numpy(varied.known[frames])
            start = Start(latents, held, 1 - request.guide.amount)
        # What is thrown away stays for now: the decoder needs a margin around each span.
        score.latents[frames] = sampler.sample(
            given, torch.from_numpy(score.known[frames]), noise, times, progress.step, start
        )[0]
        score.known[kept] |= layout.fill[kept]
    return sampler.notes


def generate(plan: Plan, index: int, cache: ArrayCache, effects: Effects, progress: Progress) -> Made:
    """The job's take number `index`, counted from 0."""
    request, layout, model = plan.request, plan.layout, plan.model
    seed = ((request.settings.seed or 0) + index) % (1 << 63)
    # Not the seed itself, or the encoder's noise would repeat the sampler's.
    encoder_noise = torch.Generator().manual_seed(seed ^ 0x5EED5EED)

    def listen(heard: Request, where: Layout) -> Score:
        return read_context(heard, plan.ancestors, where, model, cache, encoder_noise, progress.report)

    score, varied, notes = listen(plan.heard, layout), None, []
    if request.starting_regions:
        varied = listen(*around(request.starting_regions, request, layout))
        if not varied.known.any():
            notes.append("The audio to start from is silent in the range, so the take starts afresh.")
    progress.start_sampling()
    notes += _fill_windows(score, varied, plan, seed, progress)
    progress.stage("finishing")
    finished = [finish_span(room, score, plan, effects, progress.report) for room in plan.rooms]
    return Made(seed, score, finished, notes + [note for each in finished for note in each.notes])
