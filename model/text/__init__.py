"""From lyric text to the tokens that a network reads."""
