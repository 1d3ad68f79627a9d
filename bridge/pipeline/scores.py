"""The scores of one stored take. Each runs from 0 to 1, or is None where there is nothing to judge."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch

from ...model.scorers.aesthetics import Aesthetics
from ...model.scorers.faults import find_faults
from ...model.scorers.seams import REACH_S, seam_smoothness
from ...model.scorers.words import Transcriber, share_heard
from ...plugin_host.beats import grid_fit
from ...plugin_host.keys import find_key, key_fit
from ...plugin_host.level import level, room_tone
from ...sessions.lineage import starts_in_a_span
from ...sessions.lyrics import sung_text
from ...sessions.mixdown import mixdown, resample
from ...sessions.request import Line, Region
from ...sessions.take import Take
from .conditions import StyleReader

_KEY_REACH_S = 30
_MIN_KEY_S = 2
_MOST_CLIPS = 6  # for a learned judge, so that its cost has a bound
_BEFORE_LINE_S = 0.5
_LAST_LINE_S = 10  # the room that a clip leaves for its last line

T = TypeVar("T")


def _regions(take: Take) -> list[Region]:
    return [piece.region for piece in take.pieces]


def _pieces(take: Take) -> Iterator[tuple[Region, np.ndarray]]:
    rate_hz, channels = take.request.rate_hz, take.request.channels
    return ((r, mixdown([r], r.position, r.end, rate_hz, channels)) for r in _regions(take))


def _mean(weighted: Iterable[tuple[float | None, float]]) -> float | None:
    found = [(score, weight) for score, weight in weighted if score is not None]
    return sum(score * weight for score, weight in found) / sum(w for _, w in found) if found else None


def _spread(items: Sequence[T]) -> list[T]:
    return [
        items[i] for i in np.linspace(0, len(items) - 1, min(len(items), _MOST_CLIPS)).round().astype(int)
    ]


def _clip(take: Take, start: int, end: int, to_hz: int) -> np.ndarray:
    """Mono, of the take alone."""
    rate_hz = take.request.rate_hz
    mix = mixdown(_regions(take), start, end, rate_hz, 1).astype(np.float32)
    return resample(mix, rate_hz, to_hz, len(mix) * to_hz // rate_hz)[:, 0]


def faults(take: Take, may_rest: bool) -> list[str]:
    rate_hz = take.request.rate_hz
    return [
        fault
        for region, audio in _pieces(take)
        for fault in find_faults(audio, rate_hz, region.position / rate_hz, may_rest)
    ]


def grid(take: Take) -> float | None:
    rate_hz, beats_s = take.request.rate_hz, np.array(take.request.beats_s)
    return _mean(
        (grid_fit(audio, rate_hz, beats_s - region.position / rate_hz), region.length)
        for region, audio in _pieces(take)
    )


def key(take: Take) -> float | None:
    """Against the key that was asked for, or else that of the audio around each piece."""
    request, found = take.request, []
    rate_hz, reach = request.rate_hz, _KEY_REACH_S * request.rate_hz
    for region, audio in _pieces(take):
        sides = ((region.position - reach, region.position), (region.end, region.end + reach))
        wanted = request.settings.key or find_key(
            np.concatenate([mixdown(request.context, *side, rate_hz, 1) for side in sides]), rate_hz
        )
        if wanted and region.length >= _MIN_KEY_S * rate_hz:
            found.append((key_fit(audio, rate_hz, wanted), region.length))
    return _mean(found)


def seams(take: Take) -> float | None:
    """The worst of them. An edge with silence beside it is no seam."""
    request, found = take.request, []
    rate_hz, reach = request.rate_hz, round(REACH_S * request.rate_hz)
    for region, audio in _pieces(take):
        before = mixdown(request.context, region.position - reach, region.position, rate_hz, request.channels)
        after = mixdown(request.context, region.end, region.end + reach, rate_hz, request.channels)
        for outside, inside in ((before, audio), (after[::-1], audio[::-1])):
            if level(outside, rate_hz) > room_tone(0):
                found.append(seam_smoothness(outside, inside, rate_hz))
    return min(found, default=None)


def style(take: Take, wanted: torch.Tensor, reader: StyleReader) -> float | None:
    heard = [reader.audio([r], r.position, r.end) for r in _regions(take)]
    return _mean(
        (float(torch.cosine_similarity(vector, wanted, dim=0).clamp(0, 1)), sound.sound_s)
        for vector, sound in filter(None, heard)
    )


def aesthetics(take: Take, judge: Aesthetics) -> float:
    size, stretches = judge.clip_s * take.request.rate_hz, []
    for region in _regions(take):
        edges = np.linspace(region.position, region.end, -(-region.length // size) + 1).astype(int).tolist()
        stretches += pairwise(edges)
    return judge.rate([_clip(take, start, end, judge.rate_hz) for start, end in _spread(stretches)])


def _passages(take: Take) -> list[list[Line]]:
    """The lines that the take sings, in groups that each fit one of Whisper's clips."""
    lines = [Line(line.start_s, sung_text(line.text)) for line in take.request.lyrics or []]
    passages: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.start_s):
        if any(map(str.isalnum, line.text)) and starts_in_a_span(line, take.request):
            if not passages or line.start_s - passages[-1][0].start_s > Transcriber.clip_s - _LAST_LINE_S:
                passages.append([])
            passages[-1].append(line)
    return passages


def words(take: Take, load_judge: Callable[[], Transcriber]) -> float | None:
    """The judge is loaded only if there are words to hear."""
    rate_hz, passages, found = take.request.rate_hz, _passages(take), []
    ends_s = [*(passage[0].start_s for passage in passages[1:]), np.inf]
    for passage, end_s in _spread(list(zip(passages, ends_s, strict=False))):
        judge, written = load_judge(), " ".join(line.text for line in passage)
        start_s = passage[0].start_s - _BEFORE_LINE_S
        end_s = min(end_s, start_s + judge.clip_s)
        heard = judge.transcribe(
            _clip(take, round(start_s * rate_hz), round(end_s * rate_hz), judge.rate_hz), written
        )
        found.append((share_heard(written, heard), len(written)))
    return _mean(found)
