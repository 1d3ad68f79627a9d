"""Flow-matching training on crops of songs, with a checkpoint to resume from."""

import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from ..network import Conditions, Network, beat_features
from .muon import Muon

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch: int = 8
    crop_frames: int = 224
    rate: float = 2.5e-3
    warm_up_steps: int = 100
    checkpoint_steps: int = 100


@dataclass
class Row:
    latents: Tensor  # [frames, channels]
    tokens: Tensor  # [frames]
    bars: Tensor  # [frames]: musical position
    styles: Tensor  # [n, width]: vectors that describe it, from text and from audio


def _known_frames(frames: int, rng: random.Random) -> Tensor:
    """The shapes that edits take: nothing known, a hole, a known beginning or a known end."""
    known = torch.zeros(frames, dtype=torch.bool)
    kind = rng.choices(("render", "inpaint", "continue", "extend"), (30, 30, 35, 5))[0]
    if kind in ("inpaint", "continue"):
        known[: rng.randint(8, frames // 2 - 16)] = True
    if kind in ("inpaint", "extend"):
        known[-rng.randint(8, frames // 2 - 16) :] = True
    return known


def _example(row: Row, frames: int, rng: random.Random) -> tuple[Tensor, ...]:
    first = rng.randint(0, len(row.latents) - frames)
    crop = slice(first, first + frames)
    known, tokens, beats = _known_frames(frames, rng), row.tokens[crop], beat_features(row.bars[crop])
    style = row.styles[rng.randrange(len(row.styles))]
    if rng.random() < 0.1:  # the negative pass of guidance
        known, tokens, beats, style = (torch.zeros_like(part) for part in (known, tokens, beats, style))
    elif rng.random() < 0.1:  # audio of unknown tempo
        beats = torch.zeros_like(beats)
    return row.latents[crop], known, tokens, beats, style


def _loss(network: Network, rows: Sequence[Row], recipe: Recipe, step: int) -> Tensor:
    # Seeded by the step, so that a resumed run draws the same batches.
    rng, generator = random.Random(step), torch.Generator().manual_seed(step)
    examples = [_example(row, recipe.crop_frames, rng) for row in rng.choices(rows, k=recipe.batch)]
    latents, known, tokens, beats, style = (torch.stack(part) for part in zip(*examples, strict=True))
    noise = torch.randn(latents.shape, generator=generator)
    time = (torch.randn(recipe.batch, generator=generator) - 0.4).sigmoid()
    start = torch.rand(recipe.batch, generator=generator) * (torch.arange(recipe.batch) > 0)
    given = Conditions(tokens, latents * known[..., None], style, start, torch.ones_like(start), beats)
    velocity = network(noise.lerp(latents, time[:, None, None]), time, network.prepare(given))
    # Known frames are easy, but the sampler runs through them too.
    weight = torch.where(known, 0.2, 1.0)
    return ((velocity - (latents - noise)).square().mean(-1) * weight).sum() / weight.sum()


def train(network: Network, rows: Sequence[Row], recipe: Recipe, checkpoint: Path) -> Network:
    """Returns the running average of the weights."""
    matrices = {
        name: p for name, p in network.named_parameters() if name.startswith("blocks") and p.ndim == 2
    }
    others = [p for name, p in network.named_parameters() if name not in matrices]
    optimisers = (
        Muon(matrices.values(), recipe.rate),
        torch.optim.AdamW(others, recipe.rate, (0.9, 0.95), weight_decay=0, fused=True),
    )
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.99))
    parts = (network, average, *optimisers)
    if checkpoint.exists():
        for part, state in zip(parts, torch.load(checkpoint), strict=True):
            part.load_state_dict(state)
    losses = []
    for step in range(int(average.n_averaged) + 1, recipe.steps + 1):
        share = min(step / recipe.warm_up_steps, 1, 2 * (1 - (step - 1) / recipe.steps))
        loss = _loss(network, rows, recipe, step)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = recipe.rate * share
            optimiser.step()
            optimiser.zero_grad()
        average.update_parameters(network)
        losses.append(loss.item())
        if step % recipe.checkpoint_steps == 0:
            log.info("step %d of %d: loss %.4f", step, recipe.steps, sum(losses) / len(losses))
            losses.clear()
            torch.save([part.state_dict() for part in parts], checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
    network.load_state_dict(average.module.state_dict())
    return network
