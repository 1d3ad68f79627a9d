"""The small bundled model's own codec, style encoder and weights."""
