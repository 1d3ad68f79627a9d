"""How far generated audio lies from reference audio."""

from collections.abc import Sequence

import numpy as np
from scipy import special

_LEAST_PROBABILITY = 1e-6


class Gaussian:
    """Fitted to the rows of some [frames, width] arrays. It needs two frames or more."""

    def __init__(self, embeddings: Sequence[np.ndarray]) -> None:
        frames = np.concatenate(embeddings, dtype=np.float64)
        self.mean = frames.mean(0)
        # The covariance is root.T @ root. Working on roots stays exact with fewer frames than dimensions.
        self.root = np.linalg.qr(frames - self.mean, "r") / np.sqrt(len(frames) - 1)


def frechet_distance(one: Gaussian, other: Gaussian) -> float:
    """Squared, as FAD is stated."""
    shared = np.linalg.norm(one.root @ other.root.T, "nuc")
    spreads = np.square(one.root).sum() + np.square(other.root).sum()
    return max(0.0, float(np.square(one.mean - other.mean).sum() + spreads - 2 * shared))


def kl_divergence(reference: np.ndarray, generated: np.ndarray) -> float:
    """KL(reference ‖ generated), in nats. Both are scaled to sum to 1."""
    p, q = (np.maximum(x / x.sum(), _LEAST_PROBABILITY, dtype=np.float64) for x in (reference, generated))
    return float(special.rel_entr(p / p.sum(), q / q.sum()).sum())
