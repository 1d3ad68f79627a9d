"""From a request to a stored take. The only part of the bridge that imports torch."""
