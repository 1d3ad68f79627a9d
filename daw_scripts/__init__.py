"""One thin script per DAW."""
