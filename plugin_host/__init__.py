"""Audio finishing: level and seams."""
