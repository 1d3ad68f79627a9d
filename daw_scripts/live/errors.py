"""The error that is shown to the producer."""


class LiveError(Exception):
    """Says what went wrong and what to do about it, in one line of the status bar."""
