"""Find the beats of some audio. Arrays are [samples, channels], and times count from the audio's start.

A grid is the times of two or more consecutive beats. Its outer tempos run on beyond it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import interpolate, ndimage

from .onsets import FRAME_S, Onsets, find_onsets, read_at
from .pulse import STEPS_PER_BEAT, follow, periodicity, standardised

Grid = Sequence[float] | np.ndarray

MIN_SECONDS = 3
_MIN_BEATS = 5
_BPMS = np.geomspace(55, 200, 1300)
_USUAL_BPM = 115
_GRID_FAVOUR = 0.25  # for a tempo that the grid makes likely
_SNAP_S = np.arange(-24, 25) / 1000
_STIFFNESS = 5.0  # evens out a few beats' timing, so that the feel stays and only drift goes
_MIN_CLARITY = 0.45
_MIN_ATTACK = 0.04
_OFF_BEAT_SHARE = 0.7
_SLIGHT_MARKS = (0.5, 1.0, 0.03)  # marks about this small have little say
_GRID_LEAN = 0.6
_STEADY_S = 0.002
_FIT_S = 0.04


@dataclass(frozen=True)
class Beats:
    times_s: np.ndarray  # from before the audio's start to after its end
    clarity: float

    @property
    def bpm(self) -> float:
        return _mean_bpm(self.times_s)


def _mean_bpm(beats_s: Grid) -> float:
    return float(60 / np.diff(beats_s).mean())


def line_through(x: Grid, y: Grid) -> interpolate.BSpline:
    """Straight between the points, and on beyond them."""
    return interpolate.make_interp_spline(x, y, k=1)


def grid_over(grid_s: Grid, start_s: float, end_s: float) -> np.ndarray:
    """The grid's beats from the last at or before `start_s` to the first after `end_s`."""
    numbers = np.arange(len(grid_s))
    first, last = np.floor(line_through(grid_s, numbers)([start_s, end_s]))
    return line_through(numbers, grid_s)(np.arange(first, last + 2))


def distances_s(times_s: np.ndarray, grid_s: Grid) -> np.ndarray:
    """From each time to the nearest beat of the grid."""
    numbers = np.arange(len(grid_s))
    return np.abs(times_s - line_through(numbers, grid_s)(np.rint(line_through(grid_s, numbers)(times_s))))


def _tempo(curve: np.ndarray, grid_bpm: float | None) -> tuple[float, float]:
    """At half or double time if that is nearer the grid's. Also how clearly it repeats."""
    clarity = periodicity(ndimage.gaussian_filter1d(curve, 3), 60 / _BPMS / FRAME_S)
    liking = np.exp(-0.5 * (np.log2(_BPMS / _USUAL_BPM) / 1.5) ** 2)
    octaves = np.zeros(len(_BPMS))
    if grid_bpm:
        away = np.log2(grid_bpm / _BPMS)
        octaves = np.rint(away)
        liking *= 1 + _GRID_FAVOUR * (np.abs(away - octaves) < np.log2(1.13))
    best = (clarity * liking).argmax()
    return float(_BPMS[best] * 2 ** octaves[best]), float(clarity[best])


def _refined(onsets: Onsets, rough_s: np.ndarray) -> np.ndarray:
    """A smooth curve through the attacks nearest to the beats."""
    numbers, times_s = np.arange(len(rough_s)), rough_s
    for _ in range(2):
        nearby = read_at(onsets.attack, times_s[:, None] + _SNAP_S)
        height = np.maximum(0, nearby.max(axis=1) - np.median(onsets.attack))
        weights = np.minimum(height / (np.quantile(height, 0.75) + 1e-9), 1) ** 2
        snapped_s = times_s + _SNAP_S[nearby.argmax(axis=1)] * (weights > 0.05)
        times_s = interpolate.make_smoothing_spline(numbers, snapped_s, weights + 1e-4, _STIFFNESS)(numbers)
    return times_s


def _marks(onsets: Onsets, times_s: np.ndarray) -> np.ndarray:
    """Three signs that these are beats: strong attacks, a kick on all of them, and a snare on only some."""
    attacks, kicks, snares = (
        read_at(curve, times_s[:, None] + _SNAP_S).max(axis=1)
        for curve in (onsets.attack, onsets.kick, onsets.snare)
    )
    return np.array([attacks.mean(), np.quantile(kicks, 0.25), np.ptp(np.quantile(snares, (0.25, 0.75)))])


def _halfway(times_s: np.ndarray) -> np.ndarray:
    return (times_s[:-1] + times_s[1:]) / 2


def _is_off_beat(onsets: Onsets, times_s: np.ndarray, grid_s: Grid | None) -> bool:
    between_s = _halfway(times_s)
    on, off = _marks(onsets, times_s), _marks(onsets, between_s)
    lean = ((off - on) / (off + on + _SLIGHT_MARKS)).sum()
    if grid_s is not None:
        # That music lies just between the lines of its grid is far less likely than a mishearing.
        for side, side_s in ((-1, times_s), (1, between_s)):
            lean += side * _GRID_LEAN * (np.quantile(distances_s(side_s, grid_s), 0.75) < _SNAP_S[-1])
    return lean > 0


def _track(onsets: Onsets, clock: interpolate.BSpline, grid_s: Grid | None) -> Beats | None:
    """`clock` gives the audio's time for each moment of a time in which the tempo would be steady."""
    accent = standardised(onsets.accent, round(1 / FRAME_S))
    grid_bpm = None if grid_s is None else _mean_bpm(grid_s)
    bpm, clarity = _tempo(read_at(accent, clock(np.arange(len(accent)) * FRAME_S)), grid_bpm)
    # Chance alone gives less clarity the longer the audio is.
    if clarity * onsets.seconds**0.5 < _MIN_CLARITY or onsets.seconds * bpm / 60 < _MIN_BEATS:
        return None
    step_s = 60 / bpm / STEPS_PER_BEAT
    curve = read_at(ndimage.gaussian_filter1d(accent, 2), clock(np.arange(0, onsets.seconds, step_s)))
    # With the off-beats counted in, a syncopated passage cannot pull the chain half a beat over.
    curve[: -STEPS_PER_BEAT // 2] += _OFF_BEAT_SHARE * curve[STEPS_PER_BEAT // 2 :]
    rough_s = clock(follow(curve) * step_s)
    times_s = _refined(onsets, _halfway(rough_s) if _is_off_beat(onsets, rough_s, grid_s) else rough_s)
    if read_at(onsets.attack, times_s).mean() < _MIN_ATTACK:
        return None
    return Beats(grid_over(times_s, 0, onsets.seconds), clarity)


def find_beats(audio: np.ndarray, rate_hz: int, grid_s: Grid | None = None) -> Beats | None:
    """None where there is no clear beat. A grid settles what is ambiguous, such as half or double time."""
    if len(audio) < MIN_SECONDS * rate_hz:
        return None
    onsets, clocks = find_onsets(audio, rate_hz), [line_through([0, 1], [0, 1])]
    if grid_s is not None:
        grid_s = grid_over(grid_s, 0, onsets.seconds)
        if np.ptp(np.diff(grid_s)) > _STEADY_S:  # the audio may or may not follow the changes of tempo
            clocks.append(line_through(np.linspace(grid_s[0], grid_s[-1], len(grid_s)), grid_s))
    found = [beats for clock in clocks if (beats := _track(onsets, clock, grid_s))]
    return max(found, key=lambda beats: beats.clarity, default=None)


def grid_fit(audio: np.ndarray, rate_hz: int, grid_s: Grid) -> float | None:
    """From 0 to 1, for beats right on the grid. None without a clear beat or a grid."""
    beats = find_beats(audio, rate_hz, grid_s) if len(grid_s) >= 2 else None
    if beats is None:
        return None
    return float(np.exp(-((distances_s(beats.times_s[1:-1], grid_s) / _FIT_S) ** 2)).mean())
