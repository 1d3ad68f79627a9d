"""Arrays that are costly to compute, kept by their inputs' content within a size limit."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from .files import replacing

log = logging.getLogger(__name__)


def digest_of(*inputs: str | np.ndarray) -> str:
    digest = hashlib.sha256()
    for part in inputs:
        array = np.ascontiguousarray(part)
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()


class ArrayCache:
    """Losing it costs only time, so a damaged entry or a full disk never fails a job."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder, self._max_bytes = folder, max_bytes

    def get(self, compute: Callable[[], np.ndarray], *inputs: str | np.ndarray) -> np.ndarray:
        """`inputs` are all that the result depends on, the model's identity included."""
        path = self._folder / f"{digest_of(*inputs)}.npy"
        with suppress(OSError, EOFError, ValueError):
            found = np.load(path)
            path.touch()
            return found
        result = compute()
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(path) as scratch, scratch.open("wb") as file:
                np.save(file, result)
            self._evict()
        except OSError as error:
            log.warning("Could not write to the cache: %s", error)
        return result

    def _evict(self) -> None:
        entries = [(path.stat(), path) for path in self._folder.iterdir()]
        total_bytes = 0
        for stat, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            total_bytes += stat.st_size
            if total_bytes > self._max_bytes:
                path.unlink(missing_ok=True)
