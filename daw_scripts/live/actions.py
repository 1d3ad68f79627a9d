"""The actions. Each is a generator that yields whenever it has to wait, and is resumed on the next tick."""

from __future__ import annotations

import re
from time import monotonic
from typing import TYPE_CHECKING, Any, Callable, Iterator

from . import placing, tracks
from .clips import Clock
from .errors import LiveError
from .reading import Reader, likely_rate_hz, steady_bpm

if TYPE_CHECKING:
    from .api import Song, Track
    from .controls import Selection
    from .link import Link

_POLL_S = 0.4
_FETCH_AT_ONCE = 16
_FETCH_AMONG = 200
# Jobs of a set with no file share one take store, so the set has to remember which are its own.
_UNSAVED_JOBS_KEY = "punchin.unsaved_jobs"


def _take_option(options: str, name: str) -> tuple[str | None, str]:
    """The value of an option that is the script's own, and the rest, which are the daemon's."""
    pattern = re.compile(rf"\b{name}\s*[=:]\s*((?:[^\s,;]|,\d)*)[\s,;]*", re.IGNORECASE)
    match = pattern.search(options)
    return match[1].replace(",", ".") if match else None, pattern.sub("", options).strip(" ,;")


class Actions:
    def __init__(
        self,
        song: Song,
        link: Link,
        selection: Selection,
        show: Callable[[str], None],
        tell: Callable[[str], None],
    ) -> None:
        self._song, self._link, self._selection, self._show, self._tell = song, link, selection, show, tell
        self._cancels = 0  # a job that sees this rise cancels itself
        self._running: list[dict[str, Any]] = []
        self._placed: set[str] = set()
        self._is_editing = False

    def run(self, action: str, options: str) -> Iterator[None]:
        if action == "cancel":
            self._cancels += 1
            self._show("Cancelling." if self._running else "Nothing is running.")
        elif action == "keep":
            yield from self._keep()
        elif action == "fetch":
            yield from self._fetch()
        elif action == "another take":
            amount, options = _take_option(options, "amount")
            yield from self._remake(action, "vary", options=options, amount=amount or 1)
        elif action == "finish draft":
            yield from self._remake(action, "finish", options=options)
        else:
            yield from self._fill(action, options)

    def _bpm(self) -> float:
        bpm = steady_bpm(self._song)
        if bpm is None:
            raise LiveError("Live does not show tempo automation to a script. Remove it or override it.")
        return bpm

    def _fill(self, action: str, options: str) -> Iterator[None]:
        target = self._selection.target()
        rate, options = _take_option(options, "rate")
        if rate is not None and not (rate.isdecimal() and 8000 <= int(rate) <= 384000):
            raise LiveError("Give the rate in Hz, like rate=48000.")
        clock = Clock(self._bpm(), int(rate) if rate else likely_rate_hz(self._song, target))
        request = Reader(self._song, target, clock).request(action)
        yield from self._job(action, target, clock, "submit", request=request, options=options)

    def _clock_of(self, take_id: str) -> Any:
        """The tempo and rate that a take was made for."""
        recalled = yield from self._link.ask("recall", id=take_id, project=self._song.file_path or None)
        beats_s, bpm = recalled["request"].get("beats_s"), self._bpm()
        made_bpm = 60 / (beats_s[1] - beats_s[0]) if beats_s else bpm
        # The times come as float32.
        return Clock(bpm if abs(made_bpm / bpm - 1) < 1e-6 else made_bpm, recalled["request"]["rate_hz"])

    def _remake(self, action: str, kind: str, **fields: Any) -> Iterator[None]:
        target, _, take_id = self._selection.take()
        clock = yield from self._clock_of(take_id)
        if clock.bpm != self._bpm():
            raise LiveError(f"That take was made at {clock.bpm:g} BPM. Go back to that tempo, or Render.")
        project = self._song.file_path or None
        yield from self._job(action, target, clock, kind, id=take_id, project=project, **fields)

    def _job(self, action: str, target: Track, clock: Clock, kind: str, **fields: Any) -> Iterator[None]:
        label = f'{action.capitalize()} on "{target.name}"'
        self._show(f"{label}: calling the daemon")
        job: dict[str, Any] = {}
        self._running.append(job)
        try:
            yield from self._follow(job, label, kind, fields)
            takes = sorted(job.get("takes", []), key=lambda take: take.get("rank", 0))
            if job["state"] != "done":
                rest = " Fetch places the takes that were ready." if takes else ""
                raise LiveError(f"{label}: {job.get('error', 'cancelled.')}{rest}")
            notes = ["They are in order, the best first."] * (len(takes) > 1) + job.get("notes", [])
            yield from self._place(target, [(take, clock) for take in takes], clock.bpm, notes)
        finally:
            self._running = [each for each in self._running if each is not job]

    def _follow(self, job: dict[str, Any], label: str, kind: str, fields: dict[str, Any]) -> Iterator[None]:
        """Keeps `job` up to date until it is over."""
        cancels, is_unsaved = self._cancels, not self._song.file_path
        job.update((yield from self._link.ask(kind, **fields)))
        if is_unsaved:
            earlier = self._song.get_data(_UNSAVED_JOBS_KEY, [])
            self._song.set_data(_UNSAVED_JOBS_KEY, [*earlier, job["id"]][-_FETCH_AMONG:])
        while job["state"] in ("queued", "running"):
            if job is self._running[0]:  # the status bar has one line
                left = f", {job['seconds_left']:.0f} s left" if job.get("seconds_left") else ""
                self._show(f"{label}: {job['stage']} {job['fraction']:.0%}{left}")
            asked_s = monotonic()
            while monotonic() - asked_s < _POLL_S and cancels == self._cancels:
                yield
            question, cancels = "job" if cancels == self._cancels else "cancel", self._cancels
            job.update({"seconds_left": None, **(yield from self._link.ask(question, id=job["id"]))})

    def _edit(self, steps: Iterator[None]) -> Any:
        """As one undo step, once any recording and any other edit are over."""
        while self._is_editing or (self._song.record_mode and self._song.is_playing):
            yield
        self._is_editing = True
        self._song.begin_undo_step()
        try:
            return (yield from steps)
        finally:
            self._is_editing = False
            self._song.end_undo_step()

    def _place(
        self, target: Track, takes: list[tuple[dict[str, Any], Clock]], bpm: float, notes: list[str]
    ) -> Iterator[None]:
        song = self._song

        def steps() -> Any:
            if target not in list(song.tracks) or target.is_frozen:
                raise LiveError("A take is ready, but its track is gone or frozen. Select one, then Fetch.")
            if steady_bpm(song) != bpm:
                raise LiveError(f"A take is ready, but the tempo is no longer {bpm:g}. Fetch places it.")
            new = [each for each in takes if each[0]["id"] not in self._placed]
            if not new:
                raise LiveError("Those takes are placed already.")
            clip = yield from placing.place(song, target, new)
            self._placed.update(take["id"] for take, _ in new)
            return clip

        clip = yield from self._edit(steps())
        self._selection.choose(target, clip)
        is_heard = tracks.take_id(clip) in placing.heard(song, target, clip.start_time, clip.end_time)
        more = f" and {len(takes) - 1} more" if len(takes) > 1 else ""
        hint = [] if is_heard else ["Audition its lane, or solo its track, to hear it."]
        self._tell(" ".join([f'Placed {clip.name}{more} on "{target.name}".', *hint, *notes]))
        for take, _ in takes:
            yield from self._link.ask("placed", id=take["id"], project=song.file_path or None)

    def _keep(self) -> Iterator[None]:
        target, clip, take_id = self._selection.take()
        name, start, end = clip.name, clip.start_time, clip.end_time
        yield from self._link.ask("keep", id=take_id, project=self._song.file_path or None)
        yield from self._edit(placing.prefer(self._song, target, clip))
        is_alone = placing.heard(self._song, target, start, end) == {take_id}
        hint = "" if is_alone else " The old audio stays until you comp or drag the take over it."
        self._show(f"Kept {name}.{hint}")

    def _fetch(self) -> Iterator[None]:
        target, bpm, found = self._selection.target(), self._bpm(), []
        if self._song.file_path:
            reply = yield from self._link.ask("takes", project=self._song.file_path, limit=_FETCH_AMONG)
            found += reply.get("takes", [])
        own_jobs = self._song.get_data(_UNSAVED_JOBS_KEY, [])
        if own_jobs:
            reply = yield from self._link.ask("takes", limit=_FETCH_AMONG)
            found += [take for take in reply.get("takes", []) if take["job_id"] in own_jobs]
        running = {job.get("id") for job in self._running}
        waiting = [
            take
            for take in found
            if not (take["placed"] or take["job_id"] in running or "output" in take)
            and take["verdict"] in ("none", "kept")
        ]
        if not waiting:
            raise LiveError("No takes of this set are waiting.")
        takes, clocks = [], {}
        for take in reversed(waiting[:_FETCH_AT_ONCE]):
            if take["job_id"] not in clocks:
                clocks[take["job_id"]] = yield from self._clock_of(take["id"])
            takes.append((take, clocks[take["job_id"]]))
        notes = ["Fetch again for older ones."] if len(waiting) > _FETCH_AT_ONCE else []
        yield from self._place(target, takes, bpm, notes)
