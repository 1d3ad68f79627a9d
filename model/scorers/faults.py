"""What is plainly wrong with a stretch of audio. Arrays are [samples, channels]."""

import numpy as np
from scipy import ndimage

_FLAT_TOP_SAMPLES = 3


def clipped_share(audio: np.ndarray) -> float:
    """Of the samples, how many lie on a flat top. Turning clipped audio down does not hide them."""
    size = np.abs(audio)
    at_peak = (size > 0) & (size >= size.max(axis=0) * (1 - 1e-6))
    return float(ndimage.binary_opening(at_peak, np.ones((_FLAT_TOP_SAMPLES, 1), bool)).mean())
