"""Judges of finished audio."""
