"""The one request behind render, continue and inpaint: fill these spans, given this context.

Positions and lengths on the timeline are whole samples at the request's rate.
"""

from itertools import pairwise
from typing import Annotated, Literal

from msgspec import Meta, Struct

MIN_SPAN_S = 0.1
MAX_FILL_S = 600
MAX_TIMELINE_S = 12 * 3600
MAX_LINE_CHARACTERS = 500
MAX_LINES = 2000

Samples = Annotated[int, Meta(ge=0, le=1 << 40)]
Seconds = Annotated[float, Meta(ge=0, le=MAX_TIMELINE_S)]
Quality = Literal["standard", "fast", "draft"]
Precision = Literal["auto", "fp32", "fp16", "bf16"]
Device = Literal["auto", "cuda", "mps", "cpu"]


class Message(Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt field is an error, not a silent default."""


class Span(Message, frozen=True):
    start: Samples
    end: Samples  # one past the last


class Line(Message, frozen=True):
    start_s: Seconds
    text: Annotated[str, Meta(max_length=MAX_LINE_CHARACTERS)]


class Source(Message, frozen=True):
    path: str
    channel: Annotated[int, Meta(ge=0)] | None = None  # None for all of the file's
    modified_ns: int | None = None  # if given, the job fails when the file has changed since


class Region(Message, frozen=True):
    """Part of a file, or of one file per channel, on the timeline. Later regions lie on top."""

    sources: Annotated[list[Source], Meta(min_length=1, max_length=2)]
    position: Samples
    length: Samples
    offset: Samples = 0  # into the file
    gain: Annotated[float, Meta(ge=-1000, le=1000)] = 1.0
    opaque: bool = True

    @property
    def end(self) -> int:
        return self.position + self.length


class TextStyle(Message, frozen=True, tag="text"):
    text: Annotated[str, Meta(min_length=1, max_length=2000)]


class AudioStyle(Message, frozen=True, tag="audio"):
    region: Region


class VectorStyle(Message, frozen=True, tag="vector"):
    path: str


Style = TextStyle | AudioStyle | VectorStyle


class Settings(Message, frozen=True):
    """None leaves the choice to the daemon, the model or chance."""

    model: str | None = None
    seed: Annotated[int, Meta(ge=0, le=(1 << 63) - 1)] | None = None
    steps: Annotated[int, Meta(ge=2, le=1000)] | None = None
    quality: Quality = "standard"
    precision: Precision | None = None
    device: Device | None = None


class Output(Message, frozen=True):
    """A file for the whole song: the context with the take in place."""

    path: str
    subtype: str = "PCM_24"  # as libsndfile names it
    overwrite: bool = False


class Piece(Struct, frozen=True):
    """The new audio for one span, at the request's rate."""

    path: str
    position: int
    length: int


class Request(Message, frozen=True):
    spans: Annotated[list[Span], Meta(min_length=1, max_length=100)]
    rate_hz: Annotated[int, Meta(ge=8000, le=384000)] = 44100
    channels: Literal[1, 2] = 2
    context: Annotated[list[Region], Meta(max_length=5000)] = []
    lyrics: Annotated[list[Line], Meta(max_length=MAX_LINES)] | None = None  # None for the parent take's
    styles: Annotated[list[Style], Meta(max_length=32)] = []
    # Times of consecutive quarter notes, the first on a bar line. The outer tempos run on beyond them.
    beats_s: Annotated[list[float], Meta(max_length=20000)] = []
    settings: Settings = Settings()
    output: Output | None = None

    def __post_init__(self) -> None:
        lengths_s = [(span.end - span.start) / self.rate_hz for span in self.spans]
        if min(lengths_s) < MIN_SPAN_S:
            raise ValueError(f"a range must end at least {MIN_SPAN_S} s after it starts")
        if sum(lengths_s) > MAX_FILL_S:
            raise ValueError(f"one job makes at most {MAX_FILL_S} s, and this asks for {sum(lengths_s):g} s")
        if any(before.end >= after.start for before, after in pairwise(self.spans)):
            raise ValueError("ranges must be in order, and must not overlap or touch")
        if self.song_samples > MAX_TIMELINE_S * self.rate_hz:
            raise ValueError(f"the timeline must end within {MAX_TIMELINE_S // 3600} hours")
        if len(self.beats_s) == 1 or not all(0.01 < b - a < 60 for a, b in pairwise(self.beats_s)):
            raise ValueError("beats_s needs two or more rising times")

    @property
    def song_samples(self) -> int:
        return max(part.end for part in (*self.spans, *self.context))

    @property
    def regions(self) -> list[Region]:
        """All that the job reads."""
        return [*self.context, *(style.region for style in self.styles if isinstance(style, AudioStyle))]
