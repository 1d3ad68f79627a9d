"""What each track is for. Its name says so."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import Clip, Song, Track


def _named(words: str) -> re.Pattern[str]:
    """Live puts a track's number in place of a # at the start of its name."""
    return re.compile(rf"[\d\s#-]*{words}[\d\s]*$", re.IGNORECASE)


ACTIONS = _named("punchin")
LYRICS = _named("lyrics?")
STYLE = _named("styles?")
GUIDE = _named(r"guide(?:\W+(?P<start>start)(?:[\s:=]+(?P<amount>[\d.,]+)\s*(?P<percent>%)?)?\)?)?")
TAKE = re.compile(r"Take (?P<number>\d+) \([0-9a-z]+\)(?P<stem> voice| backing)?")
_CONTEXT_MARK = "[context]"
_TAKE_FILE = re.compile(r"([a-f][0-9a-f]{9}[a-z]?)-\d")


def named(song: Song, role: re.Pattern[str]) -> list[Track]:
    return [track for track in song.tracks if role.match(track.name)]


def action_tracks(song: Song) -> list[Track]:
    return [track for track in named(song, ACTIONS) if track.has_midi_input]


def has_role(track: Track) -> bool:
    return any(role.match(track.name) for role in (LYRICS, STYLE, GUIDE))


def is_music(track: Track) -> bool:
    """Whether it is an audio track that belongs to the song itself."""
    return track.has_audio_input and not track.is_foldable and not has_role(track)


def with_groups(track: Track) -> list[Track]:
    return [track, *with_groups(track.group_track)] if track.is_grouped else [track]


def is_audible(track: Track) -> bool:
    return track.solo or not (track.muted_via_solo or any(each.mute for each in with_groups(track)))


def is_marked(track: Track) -> bool:
    return not track.is_foldable and any(_CONTEXT_MARK in each.name.lower() for each in with_groups(track))


def take_tracks(song: Song, target: Track) -> list[Track]:
    """Those that lie just below a track hold its takes."""
    tracks, found = list(song.tracks), []
    for track in tracks[tracks.index(target) + 1 :]:
        if not TAKE.match(track.name):
            break
        found.append(track)
    return found


def owner(song: Song, track: Track) -> Track:
    """The track whose takes this one holds, or else itself."""
    tracks = list(song.tracks)
    above = next((t for t in tracks[tracks.index(track) :: -1] if not TAKE.match(t.name)), track)
    return above if is_music(above) else track


def take_id(clip: Clip) -> str | None:
    """From the file's name, which outlasts renaming and copying the clip."""
    match = _TAKE_FILE.match(Path(clip.file_path).name) if clip.is_audio_clip else None
    return match[1] if match else None


def session_clips(track: Track) -> list[Clip]:
    return [slot.clip for slot in track.clip_slots if slot.has_clip]


def clips_between(track: Track, first_beat: float, last_beat: float) -> list[Clip]:
    """The active ones in the Arrangement."""
    return [
        clip
        for clip in track.arrangement_clips
        if clip.start_time < last_beat and clip.end_time > first_beat and not clip.muted
    ]
