"""Metrics over sets of songs, with their uncertainty."""
