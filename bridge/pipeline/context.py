"""Turn the audio around the spans into latents."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import torch

from ...model.song_model import SongModel
from ...plugin_host.level import room_tone
from ...sessions.cache import ArrayCache
from ...sessions.frames import joined, runs
from ...sessions.lineage import Ancestor
from ...sessions.mixdown import mixdown, resample
from ...sessions.request import Region, Request
from .layout import Layout

_GAIN_TOLERANCE = 10 ** (1.5 / 20)
_ALIGNMENT_FRAMES = 0.02


@dataclass
class Score:
    """The timeline as latents. Frame i sounds as `latents[i]` does, times `gain`."""

    latents: np.ndarray
    known: np.ndarray
    gain: float
    take_gains: np.ndarray  # a frame's own gain where it is a take's; 0 elsewhere
    peak: float = 0.0  # of the context, if there is any


def _recall(
    score: Score, request: Request, ancestors: Sequence[Ancestor], layout: Layout, model: SongModel
) -> None:
    """Wherever an unaltered take plays alone, its own latents beat encoding its audio again."""
    by_region = {id(each.region): each for each in ancestors if each.take.codec_id == model.codec_id}
    occupied: dict[int, np.ndarray] = defaultdict(lambda: np.zeros_like(score.known))  # by track
    for region in request.context:
        touched = layout.grid.touched(region.position, region.end)
        score.take_gains[touched] = 0
        ancestor = by_region.get(id(region))
        shift = ancestor.shift_s * model.spec.frames_per_s if ancestor else 0
        if ancestor and abs(shift - round(shift)) < _ALIGNMENT_FRAMES and (stored := ancestor.arrays):
            frames = stored.frames + round(shift)
            inside = layout.grid.inside(region.position + region.fade_in, region.end - region.fade_out)
            usable = (inside.start <= frames) & (frames < min(inside.stop, len(score.known)))
            usable[usable] = region.opaque | ~occupied[region.track][frames[usable]]
            score.latents[frames[usable]] = stored.latents[usable]
            score.take_gains[frames[usable]] = stored.gains[usable] * max(region.gain, 0)
        occupied[region.track][touched] = True
    score.take_gains[layout.fill | (sum(occupied.values()) > 1)] = 0


def _read_stretches(request: Request, layout: Layout, model: SongModel) -> list[tuple[int, np.ndarray]]:
    """Each unbroken stretch of audio in the windows: its first frame, and [frames, hop, channels]."""
    spec, grid, stretches = model.spec, layout.grid, []
    for first, end in runs(layout.covered & layout.in_windows):
        mix = mixdown(
            request.context, grid.sample(first), grid.sample(end), request.rate_hz, spec.audio_channels
        )
        audio = resample(
            mix.astype(np.float32), request.rate_hz, spec.rate_hz, (end - first) * spec.hop_samples
        )
        stretches.append((first, audio.reshape(end - first, spec.hop_samples, -1)))
    return stretches


def _encode(
    audio: np.ndarray, first: int, end: int, model: SongModel, cache: ArrayCache, generator: torch.Generator
) -> np.ndarray:
    """Part of a stretch. Past the stretch's edges the codec hears a mirror image, not a sudden stop."""
    margin, hop = model.codec.margin_frames, audio.shape[1]
    short_before, short_after = max(0, margin - first), max(0, end + margin - len(audio))
    samples = audio[max(0, first - margin) : end + margin].reshape(-1, audio.shape[2])
    padded = np.pad(samples, ((short_before * hop, short_after * hop), (0, 0)), "reflect")
    mean, deviation = cache.get(
        lambda: model.codec.encode(torch.from_numpy(padded.T.copy())).numpy(),
        "latents",
        model.codec_id,
        padded,
    )
    return (mean + deviation * torch.randn(mean.shape, generator=generator).numpy())[margin:-margin]


def read_context(
    request: Request,
    ancestors: Sequence[Ancestor],
    layout: Layout,
    model: SongModel,
    cache: ArrayCache,
    generator: torch.Generator,
    keep_going: Callable[[], None],
) -> Score:
    frames = len(layout.fill)
    latents = np.zeros((frames, model.config.latent_channels), np.float32)
    score = Score(latents, np.zeros(frames, bool), 1.0, np.zeros(frames, np.float32))
    _recall(score, request, ancestors, layout, model)
    stretches = _read_stretches(request, layout, model)
    peak = max((float(np.abs(audio).max()) for _, audio in stretches), default=0.0)
    for first, audio in stretches:
        # Silence in a file is a gap like any other. As context it would ask for a fade-out.
        score.known[first : first + len(audio)] = np.square(audio).mean(axis=(1, 2)) > room_tone(peak) ** 2
    score.known &= ~layout.fill
    if not score.known.any():
        return score

    score.peak = peak
    # Mostly takes: keep their scale. Otherwise scale as the reference does.
    own_gain = float(np.quantile(score.take_gains[score.known], 0.5, method="lower"))
    score.gain = own_gain or peak / 10 ** (model.spec.context_peak_db / 20)
    ratio = score.take_gains / score.gain
    to_encode = score.known & ~((ratio > 1 / _GAIN_TOLERANCE) & (ratio < _GAIN_TOLERANCE))
    score.take_gains[to_encode] = 0
    for first, audio in stretches:
        audio /= score.gain
        for begin, end in _bridged(
            runs(to_encode[first : first + len(audio)]), 2 * model.codec.margin_frames
        ):
            keep_going()
            found, wanted = (
                _encode(audio, begin, end, model, cache, generator),
                to_encode[first + begin : first + end],
            )
            latents[first + begin : first + end][wanted] = found[wanted]
    return score


def around(regions: list[Region], request: Request, layout: Layout) -> tuple[Request, Layout]:
    """For `read_context` to read what `regions` play within the spans, in place of what lies beside them."""
    heard = np.zeros_like(layout.fill)
    for region in regions:
        heard[layout.grid.touched(region.position, region.end)] = True
    turned = replace(layout, fill=~layout.fill, covered=heard & layout.fill)
    return msgspec.structs.replace(request, context=regions), turned


def _bridged(ranges: list[tuple[int, int]], gap: int) -> list[tuple[int, int]]:
    """Ranges that lie close together are cheaper to encode as one."""
    return [(start, end - gap) for start, end in joined((start, end + gap) for start, end in ranges)]
