"""From a request to a stored take. The only part of the bridge that imports torch."""

import os

# Read as torch loads. With huge pages, a processor spends far less time mapping each large tensor.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
