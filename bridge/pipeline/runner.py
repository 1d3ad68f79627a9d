"""The one way through: plan, sample, finish, store."""

import gc
import logging
import secrets
import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace

from ...model.catalog import CORE_PARTS, DEFAULT_MODEL, find_model
from ...model.device import describe, pick_device, pick_dtype
from ...model.errors import MissingParts, ModelError, is_out_of_memory
from ...model.sampler import time_grid
from ...model.song_model import SongModel, load_model
from ...model.spec import ModelSpec
from ...sessions.audio_files import AudioInfo, write_audio
from ...sessions.cache import ArrayCache
from ...sessions.edits import check_files
from ...sessions.errors import SessionError
from ...sessions.frames import steady_beats_s
from ...sessions.lineage import find_ancestors, inherit, parent_of
from ...sessions.mixdown import mixdown_blocks
from ...sessions.request import Output, Piece, Region, Request, Settings, Source
from ...sessions.takes import Take, TakeArrays, TakeStore
from ..home import Home
from ..protocol import UNEXPECTED, Job
from .context import read_context
from .finish import finish_span
from .generate import fill_windows
from .layout import lay_out
from .progress import Cancelled, Progress
from .styles import choose_style, needs_encoder

log = logging.getLogger(__name__)

_SHARE_OF_STEPS = {"standard": 1, "fast": 1 / 2, "draft": 1 / 4}


def _settled(settings: Settings, spec: ModelSpec) -> tuple[int, int]:
    """The seed and the steps."""
    seed = secrets.randbelow(1_000_000) if settings.seed is None else settings.seed
    return seed, settings.steps or max(4, round(spec.steps * _SHARE_OF_STEPS[settings.quality]))


def _with_tempo(request: Request, spec: ModelSpec, has_audio: bool, asked: bool) -> tuple[Request, list[str]]:
    if spec.default_bpm is None:
        return request, ["This model has no tempo input, so the take may not follow the grid."] * asked
    if request.beats_s:
        return request, []
    if has_audio:
        return request, ["This audio's tempo is not known, so the take may not keep it. Pass --bpm."]
    return replace(request, beats_s=steady_beats_s(spec.default_bpm)), []


def _write_pieces(request: Request, spans_audio: list[np.ndarray], folder: Path) -> list[Piece]:
    pieces = []
    for number, (span, audio) in enumerate(zip(request.spans, spans_audio, strict=True), start=1):
        path = folder / f"{folder.name}-{number}.wav"
        write_audio(path, [audio], AudioInfo(request.rate_hz, request.channels, len(audio), "FLOAT"))
        pieces.append(Piece(str(path), span.start, len(audio)))
    return pieces


def _write_song(request: Request, pieces: list[Piece], output: Output) -> None:
    regions = [*request.context, *(Region([Source(p.path)], p.position, p.length) for p in pieces)]
    info = AudioInfo(request.rate_hz, request.channels, request.song_samples, output.subtype)
    write_audio(Path(output.path), mixdown_blocks(regions, info.samples, info.rate_hz, info.channels), info)


class Pipeline:
    """Keeps the last model warm between jobs."""

    def __init__(self, home: Home) -> None:
        home.make_private()
        self._home, self._store = home, TakeStore(home.takes)
        self._model: SongModel | None = None

    def model(self, settings: Settings, needs_style_encoder: bool = False) -> SongModel:
        files = find_model(settings.model or DEFAULT_MODEL, self._home.models)
        device = pick_device(settings.device or "auto")
        dtype = pick_dtype(settings.precision or "auto", device)
        files.require([*CORE_PARTS, "style"] if needs_style_encoder else CORE_PARTS)
        if self._model is None or not self._model.is_loaded_as(files, device, dtype):
            self._unload()
            self._model = load_model(files, device, dtype)
        return self._model

    def _unload(self) -> None:
        if self._model is not None:
            self._model = None
            gc.collect()
            torch.cuda.empty_cache()

    def run(self, job_id: str, request: Request, report: Callable[[Job], None]) -> Job:
        """Never raises for a fault of the job's: the returned job says how it ended."""
        job = Job(job_id, "running", model=request.settings.model or DEFAULT_MODEL)
        try:
            with torch.no_grad():
                self._make_take(request, Progress(job, report))
            job.state = "done"
        except Cancelled:
            job.state = "cancelled"
        except (ModelError, SessionError, OSError) as error:
            job.state, job.error = "failed", str(error)
            job.missing_parts = error.parts if isinstance(error, MissingParts) else []
        except Exception as error:
            job.state = "failed"
            if is_out_of_memory(error):
                job.error = "Out of memory. Close other programs, ask for 95 s or less, or pass --device cpu."
            else:
                log.exception("Job %s failed", job_id)
                job.error = f"{UNEXPECTED} {type(error).__name__}: {error}"
            self._unload()
        job.stage, job.seconds_left = job.state, None
        return job

    def _make_take(self, asked: Request, progress: Progress) -> None:
        job, store = progress.job, self._store
        progress.stage("loading")
        check_files(asked, store)
        ancestors = find_ancestors(asked, store)
        parent = parent_of(asked, ancestors)
        model = self.model(asked.settings, needs_encoder(asked))
        seed, steps = _settled(asked.settings, model.spec)
        request = inherit(asked, parent)
        layout = lay_out(request, model)
        has_audio = bool((layout.covered & layout.in_windows).any())
        request, tempo_notes = _with_tempo(request, model.spec, has_audio, bool(asked.beats_s))
        request = replace(
            request, settings=replace(request.settings, model=job.model, seed=seed, steps=steps)
        )

        first, total_steps = layout.windows[0], (steps - 1) * len(layout.windows)
        job.seconds_left = 2 * total_steps * model.pass_s(first.frames, first.long)
        job.seed, job.device = seed, describe(model.device, model.dtype)
        job.notes += layout.notes + tempo_notes
        progress.stage("listening")
        stored = store.arrays(parent.take) if parent and parent.take.codec_id == model.codec_id else None
        cache, inherited = ArrayCache(self._home.cache, 1 << 30), stored.style if stored else None
        chosen = choose_style(request, inherited, layout, model, cache, self._home.styles)
        style = chosen.vector
        job.notes += chosen.notes
        # Not the seed itself, or the encoder's noise would repeat the sampler's.
        encoder_noise = torch.Generator().manual_seed(seed ^ 0x5EED5EED)
        score = read_context(request, ancestors, layout, model, store, encoder_noise, progress.report)

        progress.start_steps(total_steps)
        times = time_grid(steps, sway=request.settings.quality != "standard")
        job.notes += fill_windows(score, layout, style, request.beats_s, model, times, seed, progress.step)
        progress.stage("finishing")
        spans_audio = [finish_span(span, request, score, layout, model) for span in request.spans]
        progress.report()  # the last chance to cancel

        frames = np.flatnonzero(score.take_gains)
        arrays = TakeArrays(frames, score.latents[frames], score.take_gains[frames], style.numpy())
        folder = store.new_folder(job.id)
        try:
            job.pieces = _write_pieces(request, spans_audio, folder)
        except (SessionError, OSError):
            shutil.rmtree(folder)
            raise
        created = datetime.now(UTC).isoformat(timespec="seconds")
        take = Take(job.id, created, request, job.pieces, parent.take.id if parent else None, model.codec_id)
        store.add(take, arrays)
        if request.output:
            check_files(request, store)  # again, since sampling may have taken long
            _write_song(request, job.pieces, request.output)
            store.add_file(take, Path(request.output.path), 0)
            job.output = request.output.path
