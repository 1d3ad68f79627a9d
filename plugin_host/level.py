"""Set a take's level: like its neighbours, and never over full scale. Arrays are [samples, channels]."""

import numpy as np
from scipy import ndimage

SILENCE = 10 ** (-70 / 20)
_ROOM_TONE = 10 ** (-55 / 20)
_ROOM_TONE_UNDER_PEAK = 10 ** (-45 / 20)
_SOLO_CEILING = 10 ** (-1 / 20)
CEILING = 10 ** (-0.1 / 20)  # beside a loud master, every tenth of a decibel counts
_MAX_BOOST = 10 ** (18 / 20)  # more would turn a rest into noise
_LEVEL_BLOCK_S = 0.2
_LIMITER_BLOCK_S = 0.001
_LIMITER_REACH_BLOCKS = 15


def _blocks(audio: np.ndarray, samples: int) -> np.ndarray:
    """[blocks, values], the last one filled up with its own mirror image."""
    padded = np.pad(audio, ((0, -len(audio) % samples), (0, 0)), "symmetric")
    return padded.reshape(-1, samples * audio.shape[1])


def level(audio: np.ndarray, rate_hz: int) -> float:
    """RMS without the pauses, which are gated out as loudness meters do."""
    if not len(audio):
        return 0.0
    power = np.square(_blocks(audio, round(_LEVEL_BLOCK_S * rate_hz))).mean(axis=1)
    return float(np.sqrt(power[power >= power.mean() / 10].mean()))


def room_tone(peak: float) -> float:
    """The RMS at or under which audio is only hiss, in a song whose loudest sample is `peak`."""
    return max(_ROOM_TONE, peak * _ROOM_TONE_UNDER_PEAK)


def limit(audio: np.ndarray, rate_hz: int) -> np.ndarray:
    """Duck smoothly around each peak over the ceiling."""
    block = round(_LIMITER_BLOCK_S * rate_hz)
    allowed = CEILING / np.maximum(np.abs(_blocks(audio, block)).max(axis=1), CEILING)
    if allowed.min() == 1:
        return audio
    # The hold is wider than the smoothing, so the gain is already down when the peak comes.
    held = ndimage.minimum_filter1d(allowed, 2 * _LIMITER_REACH_BLOCKS + 3)
    smooth = ndimage.uniform_filter1d(held, 2 * _LIMITER_REACH_BLOCKS + 1)
    gain = np.interp(np.arange(len(audio)), (np.arange(len(smooth)) + 0.5) * block, smooth)
    return audio * gain[:, None].astype(audio.dtype)


def set_level(
    take: np.ndarray, before: np.ndarray, after: np.ndarray, song_peak: float, rate_hz: int
) -> tuple[np.ndarray, float]:
    """Match the ends of `take` to the audio beside them. Returns it, and the gain it was given.

    With nothing beside it, its peak is matched to `song_peak`, which is 0 if there is no song yet.
    """
    sides = [(before, slice(0, len(before))), (after, slice(max(0, len(take) - len(after)), None))]
    sides = [(outside, edge) for outside, edge in sides if level(outside, rate_hz) > room_tone(song_peak)]
    if not sides:
        gain = min(min(song_peak or 1, _SOLO_CEILING) / float(np.abs(take).max()), _MAX_BOOST)
        return take * gain, gain
    target = level(np.concatenate([outside for outside, _ in sides]), rate_hz)
    # The whole take counts too, or a quiet entry would have its loud remainder turned up.
    whole = level(take, rate_hz)
    edges = np.concatenate([take[edge] for _, edge in sides])
    own = max(level(edges, rate_hz), whole / 2**0.5)
    gain = wanted = min(target / own, _MAX_BOOST)
    # Limiting takes level away. Up to 6 dB of it is made up.
    for _ in range(3):
        lost = level(edges * wanted, rate_hz) / max(level(limit(edges * gain, rate_hz), rate_hz), 1e-12)
        gain = float(np.clip(gain * lost, wanted, 2 * wanted))
    return limit(take * gain, rate_hz), gain
