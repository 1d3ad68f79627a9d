"""Guided Euler sampling. Guidance and integration are in fp32, whatever the network runs in."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from itertools import pairwise

import torch
from torch import Tensor

from .device import precision_name, safer_dtype
from .errors import ModelError, is_out_of_memory
from .network import Conditions, Network, Prepared

_SHARE_OF_STEPS = {"standard": 1, "fast": 0.3, "draft": 1 / 7}
_FEWEST_STEPS = 2


def quality_points(standard_points: int, quality: str) -> int:
    """How many flow times a quality takes."""
    return 1 + max(_FEWEST_STEPS, int((standard_points - 1) * _SHARE_OF_STEPS[quality]))


def time_grid(points: int, sway: bool = False) -> Tensor:
    """`points` flow times from 0 to 1, so one step fewer. Sway spends more of them early."""
    times = torch.linspace(0, 1, points)
    return 1 - torch.cos(times * torch.pi / 2) if sway else times


@dataclass(frozen=True)
class Start:
    """Latents to vary. Until flow time `until`, they draw the frames in `held` straight toward them."""

    latents: Tensor  # [batch, frames, channels]
    held: Tensor  # [frames] of bool
    until: float


def _negative(given: Conditions, style: Tensor) -> Conditions:
    tokens, context = torch.zeros_like(given.tokens), torch.zeros_like(given.context)
    beats = None if given.beats is None else torch.zeros_like(given.beats)
    return replace(given, tokens=tokens, context=context, style=style.expand_as(given.style), beats=beats)


def _join(parts: list[Conditions], device: torch.device) -> Conditions:
    columns = {field.name: [getattr(part, field.name) for part in parts] for field in fields(Conditions)}
    return Conditions(**{name: torch.cat(c).to(device) for name, c in columns.items() if c[0] is not None})


class Sampler:
    """Serves one job. After an overflow or a lack of memory it stays in the safer mode, and notes that."""

    def __init__(self, network: Network, dtype: torch.dtype, guidance: float, negative_style: Tensor) -> None:
        self.notes: list[str] = []
        self._network, self._dtype, self._guidance = network, dtype, guidance
        self._negative_style = negative_style
        self._device = network.device
        self._batched = True
        self._prepared: list[Prepared] = []

    @torch.inference_mode()
    def sample(
        self,
        given: Conditions,
        known: Tensor,
        noise: Tensor,
        times: Tensor,
        on_step: Callable[[], None],
        start: Start | None = None,
    ) -> Tensor:
        """Fill the frames that are not `known` ([frames] of bool), for each take of the batch."""
        given = replace(given, context=given.context * known[:, None])
        latents = noise.to(self._device)
        self._prepared = []
        for time, next_time in pairwise(times.to(self._device)):
            velocity = self._safe_velocity(latents, time[None], given)
            if start is not None:
                # The other frames have no latents to begin from, so the early steps run all the same.
                share = ((start.until - time) / (next_time - time)).clamp(0, 1)
                straight = (start.latents - noise).to(self._device)
                velocity = velocity.lerp(straight, share * start.held.to(self._device)[:, None])
            latents = latents + (next_time - time) * velocity
            on_step()
        self._prepared = []
        return torch.where(known[:, None], given.context, latents.cpu())

    def _velocity(self, latents: Tensor, time: Tensor, given: Conditions) -> Tensor:
        if not self._prepared:
            both = [given, _negative(given, self._negative_style)]
            batches = [both] if self._batched else [[part] for part in both]
            self._prepared = [self._network.prepare(_join(b, self._device), self._dtype) for b in batches]
        wanted, avoided = torch.cat([self._network(latents, time, part) for part in self._prepared]).chunk(2)
        return wanted + self._guidance * (wanted - avoided)

    def _safe_velocity(self, latents: Tensor, time: Tensor, given: Conditions) -> Tensor:
        while True:
            try:
                velocity = self._velocity(latents, time, given)
            except RuntimeError as error:
                if not (self._batched and is_out_of_memory(error)):
                    raise
                self._batched = False
                self.notes.append("Memory ran short, so the two guidance passes ran one after the other.")
            else:
                if velocity.isfinite().all():
                    return velocity
                self._raise_precision()
            self._prepared = []

    def _raise_precision(self) -> None:
        safer = safer_dtype(self._dtype, self._device)
        if safer is None:
            raise ModelError(
                "The network gives non-finite values even in fp32. Its weights may be damaged: "
                "run `punchin models check`."
            )
        self.notes.append(
            f"{precision_name(self._dtype)} overflowed, so the job went on in {precision_name(safer)}."
        )
        self._dtype = safer
