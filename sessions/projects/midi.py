"""Tempo, meter, markers and lyrics in a Standard MIDI File."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import mido

from ..errors import SessionError
from ..lyrics import read_sheet
from ..performance import timed_messages
from ..request import Line
from ..tempo import Meter, TempoMap
from .project import LYRICS_TRACK, Marker, Project

_TICKS = 960  # to a quarter note


def _lyric_events(path: Path, encoding: str | None) -> list[Line]:
    """The lyric reader knows the dialects. Each of its lines becomes one event."""
    sheet = read_sheet(path, encoding)
    return [Line(each.start_s or 0, f"{words.text}\r") for each in sheet.passages for words in each.lines]


def read_midi(path: Path, with_lyrics: bool = True, encoding: str | None = None) -> Project:
    events = [(at_s, message) for at_s, message in timed_messages(path) if message.is_meta]
    try:
        clock = TempoMap.from_times(
            (at_s, mido.tempo2bpm(max(1, m.tempo)), False) for at_s, m in events if m.type == "set_tempo"
        )
        meters = [
            Meter(round(clock.quarter_at(at_s), 6), m.numerator, m.denominator)
            for at_s, m in events
            if m.type == "time_signature"
        ]
        tempo = TempoMap(clock.tempos, meters)
    except SessionError as error:
        raise SessionError(f"{path}: {error}") from error
    # mido hands over each byte as a character.
    names = [(at_s, m.text.encode("latin1")) for at_s, m in events if m.type in ("marker", "cue_marker")]
    markers = [Marker(at_s, name.decode(errors="replace")) for at_s, name in names]
    has_words = any(
        m.type == "lyrics" or (m.type == "text" and m.text.startswith(("@K", "@T"))) for _, m in events
    )
    return Project(
        tempo, markers, syllables=_lyric_events(path, encoding) if with_lyrics and has_words else []
    )


def _track(name: str, events: Iterable[tuple[float, str, dict[str, Any]]]) -> mido.MidiTrack:
    """Events are a position in quarter notes, a meta type and its fields."""
    track, now = mido.MidiTrack([mido.MetaMessage("track_name", name=name)]), 0
    for quarter, kind, fields in sorted(events, key=lambda event: event[0]):
        tick = round(quarter * _TICKS)
        track.append(mido.MetaMessage(kind, time=tick - now, **fields))
        now = tick
    return track


def _conductor(project: Project, tempo: TempoMap) -> Iterator[tuple[float, str, dict[str, Any]]]:
    for step in tempo.tempos:
        yield step.quarter, "set_tempo", {"tempo": mido.bpm2tempo(step.bpm)}
    for meter in tempo.written_meters():
        yield (
            meter.quarter,
            "time_signature",
            {"numerator": meter.numerator, "denominator": meter.denominator},
        )
    for marker in project.markers:
        yield tempo.quarter_at(marker.start_s), "marker", {"text": marker.name}


def midi_bytes(project: Project) -> bytes:
    """Text is UTF-8. Each lyric event is a whole line, with the carriage return that ends one."""
    tempo = project.tempo.stepped()
    file = mido.MidiFile(ticks_per_beat=_TICKS, charset="utf-8")
    lyrics = [
        (tempo.quarter_at(line.start_s), "lyrics", {"text": f"{line.text}\r"}) for line in project.lyrics
    ]
    try:
        file.tracks.append(_track("Tempo", _conductor(project, tempo)))
    except ValueError as error:
        raise SessionError(
            f"MIDI cannot hold this tempo or meter ({error}). Choose another format."
        ) from error
    if lyrics:
        file.tracks.append(_track(LYRICS_TRACK, lyrics))
    data = io.BytesIO()
    file.save(file=data)
    return data.getvalue()
