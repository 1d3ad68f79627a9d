"""What kinds of sound some audio holds, as judged by the Audio Spectrogram Transformer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..errors import reading


class Tagger:
    """Stays on the CPU: the card's memory is the network's."""

    rate_hz = 16000
    clip_s = 10

    def __init__(self, folder: Path) -> None:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        with reading(folder):
            self._features: Any = transformers.ASTFeatureExtractor.from_pretrained(folder)
            self._model: Any = transformers.ASTForAudioClassification.from_pretrained(folder)

    @torch.no_grad()
    def probabilities(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        """Over AudioSet's classes, for mono clips of up to `clip_s`. They sum to 1."""
        inputs = (self._features(clip, sampling_rate=self.rate_hz, return_tensors="pt") for clip in clips)
        return torch.cat([self._model(**each).logits for each in inputs]).softmax(-1).mean(0).numpy()
