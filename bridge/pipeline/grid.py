"""Put a take on the session's grid and in its key."""

import math
from dataclasses import dataclass

import numpy as np

from ...plugin_host.beats import MIN_SECONDS, Beats, distances_s, find_beats, grid_over
from ...plugin_host.conform import (
    MAX_STRETCH,
    TimeMap,
    Unfit,
    check_lines,
    check_room,
    free_map,
    keep_start,
    nearest_map,
    pinned_map,
    sure,
)
from ...plugin_host.key_names import parse_key, transposition
from ...plugin_host.keys import find_key
from ...sessions.request import Request, Span

Pinned = tuple[bool, bool]  # whether the span's start and its end join other audio

_NOTICEABLE_S = 0.025


@dataclass(frozen=True)
class Fitted:
    audio: np.ndarray  # exactly the span; its peaks may be higher than before
    is_changed: bool
    bpm: float | None  # before conforming
    key: str | None  # after transposing
    notes: list[str]


def _conforms(request: Request) -> bool:
    return request.settings.conform and bool(request.beats_s)


def _longest_beat_s(request: Request, span: Span) -> float:
    beats_s = grid_over(request.beats_s, span.start / request.rate_hz, span.end / request.rate_hz)
    return float(np.diff(beats_s).max())


def spare_samples(request: Request, span: Span, pinned: Pinned) -> int:
    """How much more to generate on each free side, as far as there is room after sample 0."""
    samples = span.end - span.start
    if not _conforms(request) or all(pinned) or samples < MIN_SECONDS * request.rate_hz:
        return 0
    needed = samples * MAX_STRETCH / (1 - MAX_STRETCH) + _longest_beat_s(request, span) * request.rate_hz
    # Two free sides share it.
    return math.ceil(needed if any(pinned) else max(needed / 2, needed - span.start))


def _conformed(
    audio: np.ndarray,
    first_sample: int,
    span: Span,
    request: Request,
    pinned: Pinned,
    beats: Beats,
    semitones: int,
) -> np.ndarray | None:
    """None if it is on the grid already."""
    rate_hz, samples = request.rate_hz, span.end - span.start
    seconds, audio_s, start_s = samples / rate_hz, len(audio) / rate_hz, (span.start - first_sample) / rate_hz
    grid_s = np.subtract(request.beats_s, span.start / rate_hz)
    lines_s = [line.start_s - span.start / rate_hz for line in request.lyrics or []]
    lines_s = [at_s for at_s in lines_s if -1 / rate_hz <= at_s < seconds]
    time_map = nearest_map(beats, grid_s, start_s, seconds if pinned[1] else 0)
    if time_map.is_shift(start_s, seconds):
        return None
    beat_s = _longest_beat_s(request, span)
    if not any(pinned):
        # A song may start with a rest.
        room_s = (-beat_s if span.start == 0 else 0, audio_s)
        time_map = free_map(beats, grid_s, start_s, seconds, room_s, lines_s)
        return time_map.apply(audio, rate_hz, samples, semitones)
    # Rubber Band keeps the waveform only from its start, so a seam at the end is met by working backwards.
    way = -1 if pinned[1] else 1
    onward = pinned_map(time_map.mirrored(audio_s, seconds) if pinned[1] else time_map, beat_s)
    onward.check(seconds)
    check_lines(onward.mirrored(audio_s, seconds) if pinned[1] else onward, grid_s, start_s, lines_s)
    check_room(onward, seconds, (0, audio_s))
    stretched = onward.apply(audio[::way], rate_hz, samples)
    keep_start(stretched, audio[::way], rate_hz)
    return stretched[::way]


def fit_to_grid(audio: np.ndarray, first_sample: int, span: Span, request: Request, pinned: Pinned) -> Fitted:
    """`audio` is [samples, channels] from `first_sample` on: the span, and any spare on its free sides."""
    rate_hz, settings, notes = request.rate_hz, request.settings, []
    if pinned[1]:
        audio = audio[: span.end - first_sample]
    if pinned[0]:
        audio, first_sample = audio[span.start - first_sample :], span.start
    plain = audio[span.start - first_sample : span.end - first_sample]
    grid_s = np.subtract(request.beats_s, first_sample / rate_hz)
    beats, key = find_beats(audio, rate_hz, grid_s if request.beats_s else None), find_key(plain, rate_hz)

    wanted = parse_key(settings.key) if settings.key else None
    semitones, note = transposition(key, wanted) if wanted else (0, None)
    if semitones and any(pinned):
        semitones = 0
        note = f"Not transposed from {key} to {wanted}: it has to join the audio beside it."
    notes += [note] if note else []

    fitted = None
    if _conforms(request) and all(pinned):
        off_s = np.median(distances_s(beats.times_s, grid_s)) if beats else 0
        if off_s > _NOTICEABLE_S:
            notes.append(
                f"Its beats lie about {off_s * 1000:.0f} ms off the grid, and neither seam can move."
            )
    elif _conforms(request):
        try:
            beats = sure(beats, len(plain) / rate_hz)
            fitted = _conformed(audio, first_sample, span, request, pinned, beats, semitones)
            notes += [] if fitted is None else [f"Conformed to the grid from {beats.bpm:.1f} BPM."]
        except Unfit as reason:
            found = f" from {beats.bpm:.1f} BPM" if beats else ""
            notes.append(f"Not conformed to the grid{found}: {reason}.")
    if fitted is None and semitones:
        in_place = TimeMap.shift((span.start - first_sample) / rate_hz)
        fitted = in_place.apply(audio, rate_hz, len(plain), semitones)
    return Fitted(
        plain if fitted is None else np.ascontiguousarray(fitted),
        fitted is not None,
        round(beats.bpm, 2) if beats else None,
        str(key.moved(semitones)) if key else None,
        notes,
    )
