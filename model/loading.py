"""Load a model folder as the kind that it is."""

import torch

from .catalog import ModelFiles
from .released import ReleasedModel
from .sketch.model import SketchModel
from .song_model import SongModel


def load_model(files: ModelFiles, device: torch.device, dtype: torch.dtype) -> SongModel:
    return (SketchModel if files.is_sketch else ReleasedModel)(files, device, dtype)
