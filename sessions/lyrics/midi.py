"""The words in a MIDI file: lyric events, or the text events of a karaoke file."""

import io
from collections.abc import Callable
from typing import Any

import mido

from ..errors import SessionError
from ..request import Line
from .sheet import Sheet
from .syllables import join_syllables


def _words_by_track(midi: mido.MidiFile) -> list[list[Any]]:
    lyrics = [[each for each in track if each.type == "lyrics"] for track in midi.tracks]
    texts = [[each for each in track if each.type == "text"] for track in midi.tracks]
    is_karaoke = any(each.text.startswith(("@K", "@T", "\\", "/")) for track in texts for each in track)
    karaoke = [[each for each in track if is_karaoke and not each.text.startswith("@")] for track in texts]
    return max(lyrics, karaoke, key=lambda tracks: max(map(len, tracks), default=0))


def read_midi(data: bytes, name: str, decode: Callable[[bytes], str]) -> Sheet:
    try:
        # Latin-1 keeps the bytes as they are, so that a track's name need not be in the lyrics' encoding.
        midi = mido.MidiFile(file=io.BytesIO(data), charset="latin1", clip=True)
    except (OSError, EOFError, ValueError, LookupError, mido.KeySignatureError) as error:
        raise SessionError(f"{name} is a damaged MIDI file. Export it again.") from error
    if midi.type == 2 or midi.ticks_per_beat <= 0:
        raise SessionError(f"{name} is not timed in beats on one timeline. Export it as MIDI type 0 or 1.")
    tracks = _words_by_track(midi)
    if not any(tracks):
        raise SessionError(f"{name} holds no lyric events. Export it with its lyrics.")
    fullest = max(range(len(tracks)), key=lambda index: len(tracks[index]))
    chosen = {id(message) for message in tracks[fullest]}
    for track in midi.tracks:
        track[:] = [
            mido.MetaMessage("marker", time=m.time)
            if m.type in ("lyrics", "text") and id(m) not in chosen
            else m
            for m in track
        ]
    events, time_s = [], 0.0
    for message in midi:
        time_s += message.time
        if message.type in ("lyrics", "text"):
            events.append(Line(round(time_s, 6), decode(message.text.encode("latin1"))))
    sheet = join_syllables(events, name)
    if others := [str(i + 1) for i, track in enumerate(tracks) if len(track) > 1 and i != fullest]:
        sheet.notes.append(
            f"{name}: only the words of track {fullest + 1} are sung, not those of track {', '.join(others)}."
        )
    return sheet
