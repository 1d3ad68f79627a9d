"""The released TorchScript autoencoder, always run in chunks so that memory stays flat."""

import logging
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from .errors import ModelError, is_out_of_memory, reading

log = logging.getLogger(__name__)

CHUNK_FRAMES = 128
MARGIN_FRAMES = 16  # dropped from each inner edge of a chunk
_HOP_SAMPLES = 2048
_LATENT_CHANNELS = 64


def in_chunks(
    run: Callable[[Tensor], Tensor], source: Tensor, per_frame_in: int, per_frame_out: int
) -> Tensor:
    """Apply `run` along the last axis, to chunks of exactly CHUNK_FRAMES laid out as the reference's."""
    frames = source.shape[-1] // per_frame_in
    if frames < CHUNK_FRAMES:
        return run(F.pad(source, (0, (CHUNK_FRAMES - frames) * per_frame_in)))[..., : frames * per_frame_out]
    last = frames - CHUNK_FRAMES
    starts = [*range(0, last, CHUNK_FRAMES - 2 * MARGIN_FRAMES), last]
    joins = [0, *(start + MARGIN_FRAMES for start in starts[1:]), frames]
    pieces = []
    for start, first, end in zip(starts, joins, joins[1:], strict=False):
        out = run(source[..., start * per_frame_in : (start + CHUNK_FRAMES) * per_frame_in])
        pieces.append(out[..., (first - start) * per_frame_out : (end - start) * per_frame_out])
    return torch.cat(pieces, dim=-1)


class Autoencoder:
    margin_frames = MARGIN_FRAMES

    def __init__(self, path: Path, device: torch.device) -> None:
        self._path = path
        self._load_on_cpu()
        if device.type != "cpu":
            self._move_if_it_runs(device)

    def _load_on_cpu(self) -> None:
        # It warns that TorchScript is deprecated.
        with reading(self._path), self._path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            self._module = torch.jit.load(file, map_location="cpu").eval()
        if not (hasattr(self._module, "decode_export") and hasattr(self._module, "encode_export")):
            raise ModelError(f"{self._path} is not the DiffRhythm autoencoder.")
        self.device = torch.device("cpu")

    def _move_if_it_runs(self, device: torch.device) -> None:
        """Some devices refuse its long convolutions, as MPS has done."""
        try:
            self.device = device
            self._module.to(device)
            audio = self.decode(torch.zeros(CHUNK_FRAMES, _LATENT_CHANNELS))
            if not self.encode(audio).isfinite().all():
                raise RuntimeError("it gave non-finite values")
        except RuntimeError as error:
            log.warning("The autoencoder runs on the CPU, since %s cannot run it: %s", device, error)
            self._load_on_cpu()

    def _run_chunk(self, method: str, chunk: Tensor) -> Tensor:
        try:
            # Optimising a TorchScript graph makes its first calls take many times as long.
            with torch.no_grad(), torch.jit.optimized_execution(False):
                return getattr(self._module, method)(chunk[None].to(self.device))[0].cpu()
        except RuntimeError as error:
            if self.device.type == "cpu" or not is_out_of_memory(error):
                raise
        log.warning("The autoencoder runs on the CPU from now on, since %s is out of memory.", self.device)
        self._load_on_cpu()
        return self._run_chunk(method, chunk)

    def encode(self, audio: Tensor) -> Tensor:
        both = in_chunks(partial(self._run_chunk, "encode_export"), audio, _HOP_SAMPLES, 1)
        mean, scale = both.T.chunk(2, dim=1)
        return torch.stack([mean, F.softplus(scale) + 1e-4])

    def decode(self, latents: Tensor) -> Tensor:
        return in_chunks(partial(self._run_chunk, "decode_export"), latents.T.contiguous(), 1, _HOP_SAMPLES)
