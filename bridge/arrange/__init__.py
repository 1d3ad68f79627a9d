"""Make a song section by section, redoing only what has changed.

song = Song(bpm=100, style="folk")
song.section("Verse", 8, lyrics="Paper boats on the river")
song.arrange("song.wav")
"""

from .song import Song

__all__ = ["Song"]
