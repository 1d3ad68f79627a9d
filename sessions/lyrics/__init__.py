"""Lyrics as people write them: read as a sheet, given times, and written back."""

from .reading import parse_lrc, parse_sheet, read_sheet
from .tags import sung_text

__all__ = ["parse_lrc", "parse_sheet", "read_sheet", "sung_text"]
