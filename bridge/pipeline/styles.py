"""One style vector for a request."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...model.song_model import SongModel, read_style_vector
from ...plugin_host.level import SILENCE
from ...sessions.errors import SessionError
from ...sessions.mixdown import mixdown, resample
from ...sessions.request import Region, Request, Style, TextStyle, VectorStyle
from .layout import Layout

_MAX_EXCERPTS = 12  # spread over a long reference, so that its cost has a bound
_EXCERPT_S = 10
_BLOCKS_PER_S = 10


def _listen(regions: Sequence[Region], start: int, end: int, rate_hz: int, model: SongModel) -> Tensor | None:
    """The style of a stretch of the timeline, less its silences. None if that leaves nothing."""
    size = min(max(1, end - start), _EXCERPT_S * rate_hz)
    count = min(_MAX_EXCERPTS, round((end - start) / size) or 1)
    starts = np.linspace(start, end - size, count).astype(int).tolist()
    mono = np.concatenate([mixdown(regions, first, first + size, rate_hz, 1) for first in starts])
    block = rate_hz // _BLOCKS_PER_S
    blocks = mono[: len(mono) // block * block].reshape(-1, block)
    audible = blocks[np.abs(blocks).max(axis=1) > SILENCE].reshape(-1, 1).astype(np.float32)
    if not len(audible):
        return None
    encoder = model.style_encoder()
    audio = resample(audible, rate_hz, encoder.rate_hz, len(audible) * encoder.rate_hz // rate_hz)
    return encoder.embed_audio(torch.from_numpy(audio[:, 0]))


def _embed(style: Style, rate_hz: int, model: SongModel) -> tuple[Tensor, list[str]]:
    if isinstance(style, TextStyle):
        return model.style_encoder().embed_text(style.text)
    if isinstance(style, VectorStyle):
        return read_style_vector(Path(style.path), model.config.condition_width), []
    vector = _listen([style.region], style.region.position, style.region.end, rate_hz, model)
    if vector is None:
        raise SessionError(f"The style reference from {style.region.sources[0].path} is silent or too short.")
    return vector, []


def choose_style(
    request: Request, inherited: np.ndarray | None, layout: Layout, model: SongModel
) -> tuple[Tensor, list[str]]:
    """The styles asked for, else the parent take's, else the surrounding audio's, else the default."""
    if request.styles:
        vectors, notes = zip(
            *(_embed(style, request.rate_hz, model) for style in request.styles), strict=True
        )
        mean = torch.stack(vectors).mean(0)
        if mean.norm() < 1e-3:
            raise SessionError("These styles cancel each other out. Leave one out.")
        return mean / mean.norm(), [note for some in notes for note in some]
    if inherited is not None:
        return torch.from_numpy(inherited), []
    heard = np.flatnonzero(layout.covered & layout.in_windows).tolist()
    if heard:
        start, end = layout.grid.sample(heard[0]), layout.grid.sample(heard[-1] + 1)
        if (vector := _listen(request.context, start, end, request.rate_hz, model)) is not None:
            return vector, []
    default = model.spec.default_style
    return model.style_encoder().embed_text(default)[0], [f'No style was given, so it is "{default}".']
