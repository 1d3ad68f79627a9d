"""Live's classes, for the type checker alone. They come from `ableton-live-stubs`."""

# pyright: reportMissingModuleSource=false
from Live.Clip import Clip
from Live.Song import Song
from Live.TakeLane import TakeLane
from Live.Track import Track

__all__ = ["Clip", "Song", "TakeLane", "Track"]
