"""Read the set into a request."""

from __future__ import annotations

import re
from itertools import islice
from math import inf
from typing import TYPE_CHECKING, Any, Iterable

from . import tracks
from .clips import MAX_REGIONS, Clock, gain_from, notes_of, regions_of
from .errors import LiveError

if TYPE_CHECKING:
    from .api import Clip, Song, Track

_MODEL_RATE_HZ = 44100
_CONTEXT_REACH_S = 100  # more than a window of the model holds
_LEAD_IN_S = 20
_MAX_NOTES = 20000
_AUTOMATION_PLAYING = 1


def steady_bpm(song: Song) -> float | None:
    """None under tempo automation, which Live does not show to a script."""
    is_automated = song.master_track.mixer_device.song_tempo.automation_state == _AUTOMATION_PLAYING
    return None if is_automated else song.tempo


def likely_rate_hz(song: Song, target: Track) -> int:
    """Live does not tell a script its rate, so this goes by the audio nearest to the loop brace."""
    for candidates in ([target, *tracks.take_tracks(song, target)], filter(tracks.is_music, song.tracks)):
        clips = [clip for track in candidates for clip in track.arrangement_clips if clip.sample_length > 0]
        if clips:
            at = song.loop_start
            return round(min(clips, key=lambda c: max(c.start_time - at, at - c.end_time)).sample_rate)
    return _MODEL_RATE_HZ


def _fader_gain(track: Track) -> float:
    gain = 1.0
    for each in tracks.with_groups(track):
        volume = each.mixer_device.volume
        gain *= gain_from(volume.str_for_value(volume.value))
    return gain


def _at_most(items: Iterable[dict[str, Any]], limit: int, what: str) -> list[dict[str, Any]]:
    found = list(islice(items, limit + 1))
    if len(found) > limit:
        raise LiveError(f"There are over {limit} {what} to send. Consolidate or shorten some clips.")
    return found


class Reader:
    def __init__(self, song: Song, target: Track, clock: Clock) -> None:
        self._song, self._target, self._clock = song, target, clock
        self._start, self._end = song.loop_start, song.loop_start + song.loop_length

    def request(self, action: str) -> dict[str, Any]:
        song, clock = self._song, self._clock
        return {
            "spans": [{"start": clock.samples(self._start), "end": clock.samples(self._end)}],
            "rate_hz": clock.rate_hz,
            "context": self._context(action),
            "verses": self._verses(),
            "styles": self._styles(),
            "guide": self._guide(),
            "beats_s": [0, clock.seconds(1)],
            "quarters_per_bar": 4 * song.signature_numerator / song.signature_denominator,
            "handles": True,
            "project": song.file_path or None,
        }

    def _regions(self, clips: Iterable[Clip], first: float, last: float) -> list[dict[str, Any]]:
        groove = self._song.groove_amount
        regions = (region for clip in clips for region in regions_of(clip, first, last, self._clock, groove))
        return _at_most(regions, MAX_REGIONS, "warp segments and clips")

    def _midi(self, clips: Iterable[Clip], first: float, last: float) -> dict[str, Any] | None:
        notes = (note for clip in clips for note in notes_of(clip, first, last, self._clock))
        found = _at_most(notes, _MAX_NOTES, "MIDI notes")
        return {"notes": found} if found else None

    def _mix(self, track: Track, clips: list[Clip], first: float, last: float) -> list[dict[str, Any]]:
        """Levels are relative to the target's fader, which the take will go through."""
        if clips and track.has_midi_input:
            raise LiveError(f'Live cannot give a script the sound of "{track.name}". Freeze and flatten it.')
        level = _fader_gain(track) / (_fader_gain(self._target) or 1)
        number = list(self._song.tracks).index(track)
        regions = self._regions(clips, first, last)
        return [dict(region, gain=min(1000, region["gain"] * level), track=number) for region in regions]

    def _context_tracks(self) -> list[Track]:
        song, target = self._song, self._target
        takes = tracks.take_tracks(song, target)
        others = [t for t in song.tracks if t != target and (t in takes or tracks.is_marked(t))]
        return [target, *(t for t in others if tracks.is_audible(t) and not tracks.has_role(t))]

    def _context(self, action: str) -> list[dict[str, Any]]:
        if action == "render":
            return []
        reach = _CONTEXT_REACH_S / self._clock.seconds(1)
        first, last = self._start - reach, self._end + reach if action == "inpaint" else self._start
        regions = (
            region
            for track in self._context_tracks()
            for region in self._mix(track, tracks.clips_between(track, first, last), first, last)
        )
        found = _at_most(regions, MAX_REGIONS, "warp segments and clips")
        if not found:
            where = "around" if action == "inpaint" else "before"
            raise LiveError(
                f'Nothing plays on "{self._target.name}" {where} the loop brace. Select the track, or Render.'
            )
        if action == "continue":  # what follows the brace is to be left behind
            edge = self._clock.samples(self._start)
            found = [dict(each, length=min(each["length"], edge - each["position"])) for each in found]
        return [region for region in found if region["length"] > 0]

    def _verses(self) -> list[dict[str, Any]]:
        lyric_tracks, seconds = tracks.named(self._song, tracks.LYRICS), self._clock.seconds
        clips = [clip for track in lyric_tracks for clip in tracks.clips_between(track, 0, inf)]
        return [
            {
                "start_s": seconds(clip.start_time),
                "end_s": seconds(clip.end_time),
                "text": re.sub(r"\s+/\s+", "\n", clip.name),  # a name has only one line
            }
            for clip in sorted(clips, key=lambda clip: clip.start_time)
            if clip.name.strip()
        ]

    def _style_clips(self, track: Track) -> list[Clip]:
        """Those under the brace, else the last before it, else the Session's, else the first after it."""
        return (
            tracks.clips_between(track, self._start, self._end)
            or tracks.clips_between(track, 0, self._start)[-1:]
            or [clip for clip in tracks.session_clips(track) if not clip.muted]
            or tracks.clips_between(track, self._end, inf)[:1]
        )

    def _styles(self) -> list[dict[str, Any]]:
        styles = []
        for track in tracks.named(self._song, tracks.STYLE):
            for clip in self._style_clips(track):
                if clip.is_audio_clip:
                    regions = self._regions([clip], 0, inf)
                    styles += [{"type": "audio", "region": one, "more": regions[1:]} for one in regions[:1]]
                elif clip.get_all_notes_extended():
                    midi = self._midi([clip], 0, inf)
                    styles += [{"type": "midi", "midi": midi}] if midi else []
                elif clip.name.strip():
                    styles.append({"type": "text", "text": clip.name})
        return styles

    def _guide(self) -> dict[str, Any] | None:
        first = self._start - _LEAD_IN_S / self._clock.seconds(1)
        guides = tracks.named(self._song, tracks.GUIDE)
        if not guides:
            return self._rest_of_the_band(first)
        use: dict[str, Any] = {"use": "lead_in"}
        for name in (tracks.GUIDE.match(track.name) for track in guides):
            if name and name["start"]:
                first, use = self._start, {"use": "start", "amount": _amount(name)}
        regions, midi_clips = [], []
        for number, track in enumerate(guides):
            clips = tracks.clips_between(track, first, self._end)
            if track.has_midi_input:
                midi_clips += clips
            else:
                regions += [dict(each, track=number) for each in self._regions(clips, first, self._end)]
        midi = self._midi(midi_clips, first, self._end)
        return dict(use, regions=regions, midi=midi) if regions or midi else None

    def _rest_of_the_band(self, first: float) -> dict[str, Any] | None:
        """Where the take has nothing of its own to follow on from."""
        own = self._context_tracks()
        if any(tracks.clips_between(track, first, self._start) for track in own):
            return None
        regions = []
        for track in self._song.tracks:
            if track not in own and tracks.is_music(track) and tracks.is_audible(track):
                for clip in tracks.clips_between(track, first, self._start):
                    try:
                        regions += self._mix(track, [clip], first, self._start)
                    except LiveError:  # the producer did not ask for this clip, so it must not stop the take
                        continue
        return {"use": "lead_in", "regions": regions[:MAX_REGIONS]} if regions else None


def _amount(name: re.Match[str]) -> float | None:
    if not name["amount"]:
        return None
    try:
        return float(name["amount"].replace(",", ".")) / (100 if name["percent"] else 1)
    except ValueError as error:
        raise LiveError(f'Cannot read the amount in "{name[0]}". Name it like "Guide start 0.4".') from error
