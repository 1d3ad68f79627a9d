"""Write what training makes whole or not at all. At the released size, one file can fill a disk."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from ..errors import ModelError


def save_whole(value: Any, path: Path, save: Callable[[Any, Path], None] = torch.save) -> None:
    scratch = path.with_suffix(".part")
    try:
        save(value, scratch)
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())  # or a power cut could cost this file and the one that it replaces
        scratch.replace(path)
    except (RuntimeError, SafetensorError) as error:
        raise ModelError(
            f"Cannot write {path}. If the disk is full, make room and give the same command again."
        ) from error
    finally:
        scratch.unlink(missing_ok=True)
