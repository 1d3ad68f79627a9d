"""Errors that model code raises for the user to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class ModelError(Exception):
    """Says what went wrong and what to do about it."""


class MissingParts(ModelError):
    """A download would mend this one."""

    def __init__(self, message: str, parts: list[str]) -> None:
        super().__init__(message)
        self.parts = parts


def is_out_of_memory(error: BaseException) -> bool:
    """Most allocators say so only in words."""
    phrases = ("out of memory", "allocate memory", "not enough memory", "invalid buffer size", "alloc_failed")
    return isinstance(error, MemoryError) or any(phrase in str(error).lower() for phrase in phrases)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Loaders raise all sorts for a cut-off or foreign file; name the file instead."""
    try:
        yield
    except Exception as error:
        if isinstance(error, ModelError | ImportError) or is_out_of_memory(error):
            raise
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        raise ModelError(f"{path} is damaged or is another kind of file ({cause}).") from error
