"""Read the notes of a MIDI file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mido
import msgspec

from .errors import SessionError
from .request import Performance

_MAX_BYTES = 2_000_000
_SUSTAIN, _PEDAL_DOWN = 64, 64  # the controller's number, and its least value that holds notes


def timed_messages(path: Path) -> Iterator[tuple[float, Any]]:
    """The events of all tracks, each with its time in seconds."""
    if not path.is_file():
        raise SessionError(f"There is no MIDI file at {path}.")
    if path.stat().st_size > _MAX_BYTES:
        raise SessionError(f"{path} is over {_MAX_BYTES // 10**6} MB. Export only the clip that you need.")
    try:
        file = mido.MidiFile(path, clip=True)
    except Exception as error:  # mido's errors share no base class
        cause = str(error) or "it is cut off"
        raise SessionError(f"Cannot read {path} as MIDI ({cause}). Export it again.") from error
    if file.type not in (0, 1) or file.ticks_per_beat <= 0:
        raise SessionError(
            f"{path} has no one timeline in beats. Export it as type 0 or 1, without SMPTE time."
        )
    now_s = 0.0
    for message in file:
        now_s += message.time
        yield now_s, message


def read_performance(path: Path, instrument: str | None = None) -> Performance:
    """The notes of every track and channel, as long as the keys and the sustain pedal hold them."""
    notes: list[dict[str, float]] = []
    sounding: dict[tuple[int, int], dict[str, float]] = {}  # by channel and pitch
    keys_down: dict[tuple[int, int], int] = {}  # a count, since notes of one pitch may overlap
    pedals_down: set[int] = set()
    now_s = 0.0

    def end(key: tuple[int, int]) -> None:
        if note := sounding.pop(key, None):
            note["length_s"] = now_s - note["start_s"]

    for now_s, message in timed_messages(path):
        if message.type in ("note_on", "note_off"):
            key = (message.channel, message.note)
            if message.type == "note_on" and message.velocity:
                end(key)
                keys_down[key] = keys_down.get(key, 0) + 1
                sounding[key] = {"start_s": now_s, "pitch": message.note, "velocity": message.velocity}
                notes.append(sounding[key])
            else:
                keys_down[key] = max(0, keys_down.get(key, 0) - 1)
                if not keys_down[key] and message.channel not in pedals_down:
                    end(key)
        elif message.is_cc(_SUSTAIN) and message.value >= _PEDAL_DOWN:
            pedals_down.add(message.channel)
        elif message.is_cc(_SUSTAIN):
            pedals_down.discard(message.channel)
            for key in [key for key in sounding if key[0] == message.channel and not keys_down[key]]:
                end(key)
    for key in list(sounding):
        end(key)
    if not notes:
        raise SessionError(f"{path} holds no notes.")
    try:
        return msgspec.convert({"notes": notes, "instrument": instrument}, Performance)
    except msgspec.ValidationError as error:
        raise SessionError(f"{path} is too long ({error}). Export only the clip that you need.") from error
