"""Audiobox Aesthetics: a learned guess at how listeners would rate some audio. It rates silence highly."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from ..errors import ModelError, reading

# Enjoyment, usefulness and production quality. The fourth, complexity, is neither good nor bad.
_AXES = ("CE", "CU", "PQ")


class Aesthetics:
    """Stays on the CPU. The package's own predictor would take the card, and look on the hub."""

    rate_hz = 16000
    clip_s = 10

    def __init__(self, folder: Path) -> None:
        try:
            from audiobox_aesthetics.model.aes import AesMultiOutput
        except ImportError as error:
            raise ModelError("Audiobox needs its package: pip install audiobox-aesthetics.") from error
        with reading(folder), warnings.catch_warnings(action="ignore"):
            # Not from_pretrained, which prints to standard output.
            self._model: Any = AesMultiOutput(**json.loads((folder / "config.json").read_bytes())).eval()
            self._model.load_state_dict(load_file(folder / "model.safetensors"))

    @torch.no_grad()
    def rate(self, clips: Sequence[np.ndarray]) -> float:
        """Mono clips of up to `clip_s`. Its scale of 1 to 10 becomes 0 to 1."""
        scales, ratings = self._model.target_transform, []
        for clip in clips:
            with warnings.catch_warnings(action="ignore"):
                found = self._model({"wav": torch.from_numpy(clip).float()[None, None]})
            ratings.append(np.mean([float(found[a]) * scales[a]["std"] + scales[a]["mean"] for a in _AXES]))
        return float(np.clip((np.average(ratings, weights=[len(clip) for clip in clips]) - 1) / 9, 0, 1))
