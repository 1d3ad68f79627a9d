"""Where everything in a request falls on the model's frames."""

from dataclasses import dataclass

import numpy as np

from ...model.song_model import SongModel
from ...model.text.phonemes import line_phonemes
from ...model.text.tokens import PlacedLine, place_lines
from ...sessions.frames import FrameGrid
from ...sessions.lineage import starts_in_a_span
from ...sessions.lyrics import sung_text
from ...sessions.plan import Canvas, Window, plan_windows
from ...sessions.request import Line, Request


@dataclass(frozen=True)
class Layout:
    grid: FrameGrid
    song_frames: int
    fill: np.ndarray  # masks over the timeline's frames
    covered: np.ndarray
    in_windows: np.ndarray
    lines: list[PlacedLine]
    windows: list[Window]
    notes: list[str]


def _lyric_notes(request: Request, lines: list[Line], placed: list[PlacedLine], grid: FrameGrid) -> list[str]:
    """Say so wherever words will not be heard as they were written."""
    notes, song_s = [], request.song_samples / request.rate_hz
    if request.lyrics and not any(starts_in_a_span(line, request) for line in lines):
        notes.append("No lyric line starts inside the range. Times count from the start of the song.")
    if late := [line for line in request.lyrics or [] if line.start_s >= song_s]:
        notes.append(f'The song ends at {song_s:.1f} s, before "{late[0].text}" and any lines after it.')
    for line, place in zip(lines, placed, strict=True):
        if starts_in_a_span(line, request):
            delay_s = grid.sample(place.start_frame) / request.rate_hz - line.start_s
            if delay_s > 0.1:
                notes.append(f'"{line.text}" starts {delay_s:.1f} s late, after the line before it.')
            last_sample = grid.sample(place.end_frame - 2)  # before the closing full stop
            if not any(span.start <= last_sample <= span.end for span in request.spans):
                notes.append(f'"{line.text}" runs past the end of the range, which cuts it short.')
    return notes


def lay_out(request: Request, model: SongModel) -> Layout:
    spec = model.spec
    grid = FrameGrid(request.rate_hz, spec.rate_hz, spec.hop_samples)
    # A line that no window can reach should neither cost time nor fail the job.
    reach_s = 2 * spec.canvas_frames / spec.frames_per_s
    from_s, to_s = request.spans[0].start / request.rate_hz, request.spans[-1].end / request.rate_hz
    near = [line for line in request.lyrics or [] if from_s - reach_s < line.start_s < to_s + reach_s]
    written = sorted(near, key=lambda line: line.start_s)
    sung = [(line, found) for line in written if (found := line_phonemes(sung_text(line.text), spec.lyrics))]
    stamped = [(int(line.start_s * spec.rate_hz / spec.hop_samples), phonemes) for line, phonemes in sung]
    lines = place_lines(stamped, model.phoneme_table, spec.lyrics.hold_frames)

    song_frames = grid.ceil(request.song_samples)
    fill = np.zeros(song_frames + 2 * spec.canvas_frames, bool)
    for span in request.spans:
        fill[grid.touched(span.start, span.end)] = True
    covered = grid.covered(request.context, len(fill))

    ends = [line.start_frame + round(len(line.tokens) * spec.lyrics.sung_per_token_frame) for line in lines]
    next_starts = [*(line.start_frame for line in lines[1:]), len(fill)]
    extents = [(line.start_frame, min(ends[i], next_starts[i])) for i, line in enumerate(lines)]
    long_frames = spec.long_canvas_frames if model.has_long_network else None
    canvas = Canvas(spec.canvas_frames, spec.lead_frames, spec.tail_frames, long_frames)
    windows = plan_windows(fill, covered & ~fill, extents, canvas)
    in_windows = np.zeros_like(fill)
    for window in windows:
        in_windows[window.start : window.end] = True
    notes = _lyric_notes(request, [line for line, _ in sung], lines, grid)
    return Layout(grid, song_frames, fill, covered, in_windows, lines, windows, notes)
