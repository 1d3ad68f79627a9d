"""A REAPER project. What is left out takes REAPER's defaults."""

from collections.abc import Iterator
from itertools import chain

from ..request import Verse
from ..tempo import TempoMap
from .project import LYRICS_TRACK, Clip, Project
from .rpp_blocks import block, quoted

_RAMP, _STEP = 0, 1
_SETS_METER, _AFTER_SHORT_BAR = 1, 4


def _points(tempo: TempoMap) -> Iterator[str]:
    """A meter change is a tempo point too, and inside a ramp it has to carry the ramp on."""
    tempos = {each.quarter: each for each in tempo.tempos}
    meters = {each.quarter: each for each in tempo.meters}
    ramps, before = False, tempo.meters[0]
    for quarter in sorted({*tempos, *meters}):
        ramps = tempos[quarter].ramps if quarter in tempos else ramps
        row = f"PT {tempo.seconds_at(quarter):.12f} {tempo.bpm_at(quarter):.10f} {_RAMP if ramps else _STEP}"
        if meter := meters.get(quarter):
            bars = (quarter - before.quarter) / before.quarters_per_bar
            flags = _SETS_METER | (_AFTER_SHORT_BAR if abs(bars - round(bars)) > 1e-6 else 0)
            row, before = f"{row} {meter.denominator << 16 | meter.numerator} 0 {flags}", meter
        yield row


def _markers(project: Project) -> Iterator[str]:
    for number, marker in enumerate(project.markers, start=1):
        yield f"MARKER {number} {marker.start_s:.12f} {quoted(marker.name)} {int(marker.end_s is not None)}"
        if marker.end_s is not None:
            yield f'MARKER {number} {marker.end_s:.12f} "" 1'


def _item(start_s: float, length_s: float, *rows: str) -> list[str]:
    return block("ITEM", f"POSITION {start_s:.12f}", f"LENGTH {length_s:.12f}", "LOOP 0", *rows)


def _audio(clip: Clip, rate_hz: int) -> list[str]:
    region = clip.region
    return _item(
        region.position / rate_hz,
        region.length / rate_hz,
        # Takes carry their own seams, and a default fade would put a dip at each.
        "FADEIN 1 0 0",
        "FADEOUT 1 0 0",
        f"NAME {quoted(clip.name)}",
        f"SOFFS {region.offset / rate_hz:.12f}",
        *block("SOURCE WAVE", f"FILE {quoted(region.sources[0].path)}"),
    )


def _lyric(verse: Verse) -> list[str]:
    notes = block("NOTES", *(f"|{row}" for row in verse.text.splitlines()))
    return _item(verse.start_s, verse.end_s - verse.start_s, *notes)


def _track(name: str, muted: bool, items: list[list[str]]) -> list[str]:
    return block("TRACK", f"NAME {quoted(name)}", f"MUTESOLO {int(muted)} 0 0", *chain(*items))


def rpp_bytes(project: Project) -> bytes:
    tempo, meter = project.tempo, project.tempo.meters[0]
    tracks = [
        _track(track.name, track.muted, [_audio(clip, project.rate_hz) for clip in track.clips])
        for track in project.tracks
    ]
    if project.lyrics:
        tracks.insert(0, _track(LYRICS_TRACK, False, [_lyric(verse) for verse in project.lyric_blocks()]))
    has_changes = len(tempo.tempos) + len(tempo.meters) > 2
    rows = block(
        'REAPER_PROJECT 0.1 "6.0" 0',
        f"PROJOFFS {project.start_s:.12g} {project.first_bar - 1} 0",
        f"SAMPLERATE {project.rate_hz} 1 0",
        f"TEMPO {tempo.bpm_at(0):.10f} {meter.numerator} {meter.denominator}",
        *(block("TEMPOENVEX", "ACT 1", "DEFSHAPE 1 -1 -1", *_points(tempo)) if has_changes else []),
        *_markers(project),
        *chain(*tracks),
    )
    return "".join(f"{row}\r\n" for row in rows).encode()
