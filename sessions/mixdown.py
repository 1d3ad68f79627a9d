"""What a stretch of the timeline sounds like."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soxr

from .audio_files import file_rate_hz, read_audio
from .errors import SessionError
from .request import Region, Source

_BLOCK_SAMPLES = 1 << 19


def resample(audio: np.ndarray, from_hz: int, to_hz: int, samples: int) -> np.ndarray:
    """Exactly `samples` long, since resamplers round the length their own way."""
    if from_hz != to_hz:
        audio = soxr.resample(audio, from_hz, to_hz)
    return np.pad(audio[:samples], ((0, max(0, samples - len(audio))), (0, 0)))


def with_channels(audio: np.ndarray, channels: int) -> np.ndarray:
    if audio.shape[1] == channels:
        return audio
    return np.repeat(audio.mean(axis=1, keepdims=True), channels, axis=1)


def _read_source(source: Source, start: int, samples: int, rate_hz: int) -> np.ndarray:
    path = Path(source.path)
    file_hz = file_rate_hz(path)
    audio = read_audio(path, round(start * file_hz / rate_hz), -(-samples * file_hz // rate_hz))
    if source.channel is not None:
        if source.channel >= audio.shape[1]:
            raise SessionError(f"{path} has no channel {source.channel}; they count from 0.")
        audio = audio[:, [source.channel]]
    return resample(audio, file_hz, rate_hz, samples)


def mixdown(regions: Sequence[Region], start: int, end: int, rate_hz: int, channels: int) -> np.ndarray:
    """[samples, channels]. Reads only what lies between `start` and `end`."""
    mix = np.zeros((end - start, channels))
    for region in regions:
        first, last = max(start, region.position), min(end, region.end)
        if first < last:
            into_file = region.offset + first - region.position
            audio = np.hstack([_read_source(s, into_file, last - first, rate_hz) for s in region.sources])
            under = mix[first - start : last - start]
            if region.opaque:
                under[:] = 0
            under += with_channels(audio, channels) * region.gain
    return mix


def mixdown_blocks(
    regions: Sequence[Region], samples: int, rate_hz: int, channels: int
) -> Iterator[np.ndarray]:
    for start in range(0, samples, _BLOCK_SAMPLES):
        yield mixdown(regions, start, min(start + _BLOCK_SAMPLES, samples), rate_hz, channels)
