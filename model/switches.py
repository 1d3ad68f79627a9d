"""Off switches for the fast paths, since users' hardware is wider than any test's."""

from typing import Literal

FastPath = Literal["packing", "attention", "compiling", "graphs", "decoder", "batching"]

off: set[FastPath] = set()  # read when a model loads
