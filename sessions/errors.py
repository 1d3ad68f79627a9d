"""The exceptions that session code raises for the user to read."""


class SessionError(Exception):
    """Says what went wrong and what to do about it."""


class DiskError(SessionError):
    """A write failed."""
