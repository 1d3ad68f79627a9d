"""What a request inherits from the earlier takes among its context."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from .request import Line, Region, Request
from .takes import Take, TakeStore


@dataclass(frozen=True)
class Ancestor:
    take: Take
    region: Region
    shift_s: float  # from the take's timeline to the request's


def find_ancestors(request: Request, store: TakeStore) -> list[Ancestor]:
    paths = [Path(region.origin or region.sources[0].path) for region in request.context]
    recognised = {path: store.recognise(path) for path in set(paths)}
    ancestors = []
    for region, path in zip(request.context, paths, strict=True):
        if found := recognised[path]:
            take, position = found
            shift_s = (region.position - region.offset) / request.rate_hz - position / take.request.rate_hz
            ancestors.append(Ancestor(take, region, shift_s))
    return ancestors


def parent_of(request: Request, ancestors: Sequence[Ancestor]) -> Ancestor | None:
    """The nearest to the first span; of several, the topmost."""
    span = request.spans[0]
    return min(
        reversed(ancestors),
        key=lambda each: max(0, each.region.position - span.end, span.start - each.region.end),
        default=None,
    )


def starts_in_a_span(line: Line, request: Request) -> bool:
    return any(span.start <= round(line.start_s * request.rate_hz) < span.end for span in request.spans)


def inherit(request: Request, parent: Ancestor | None) -> Request:
    """Lyrics that lie wholly in the spans are new words for them, and the parent's other lines stay."""
    if parent is None:
        return request
    before, shift_s = parent.take.request, parent.shift_s
    lyrics = [
        Line(line.start_s + shift_s, line.text) for line in before.lyrics or [] if line.start_s >= -shift_s
    ]
    if request.lyrics is not None:
        is_patch = all(starts_in_a_span(line, request) for line in request.lyrics)
        lyrics = request.lyrics + [
            line for line in lyrics if is_patch and not starts_in_a_span(line, request)
        ]
    return replace(request, lyrics=lyrics, beats_s=request.beats_s or [t + shift_s for t in before.beats_s])
