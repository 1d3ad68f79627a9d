"""The Remote Script for Ableton Live. It runs in Live's own Python: 3.7, with only the standard library."""

from typing import Any


def create_instance(c_instance: Any) -> Any:
    """Live calls this each time it opens a set."""
    from .surface import Punchin

    return Punchin(c_instance)
