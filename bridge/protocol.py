"""The messages that every transport carries, as JSON. docs/protocol.md describes them."""

import secrets
from typing import Literal

import msgspec
from msgspec import Struct

from ..sessions.request import Message, Piece, Request, Settings

VERSION = 1
MAX_MESSAGE_BYTES = 4_000_000
UNEXPECTED = "Unexpected"  # begins the error of a job that failed through no fault of its own


class Submit(Message, frozen=True, tag="submit"):
    request: Request


class GetJob(Message, frozen=True, tag="job"):
    id: str


class Cancel(Message, frozen=True, tag="cancel"):
    id: str


class GetStatus(Message, frozen=True, tag="status"):
    pass


class Shutdown(Message, frozen=True, tag="shutdown"):
    pass


Command = Submit | GetJob | Cancel | GetStatus | Shutdown


class Job(Struct, tag="job"):
    id: str  # also its take's
    state: Literal["queued", "running", "done", "failed", "cancelled"] = "queued"
    stage: str = "waiting"
    fraction: float = 0.0
    seconds_left: float | None = None
    model: str | None = None
    device: str | None = None
    seed: int | None = None
    notes: list[str] = []
    pieces: list[Piece] = []
    output: str | None = None
    error: str | None = None
    missing_parts: list[str] = []  # downloading these would mend the error

    @property
    def is_over(self) -> bool:
        return self.state not in ("queued", "running")


class Status(Struct, tag="status"):
    pid: int
    defaults: Settings
    jobs: list[Job]  # those not yet over, in order
    version: int = VERSION


class Refusal(Struct, tag="refusal"):
    error: str


Reply = Job | Status | Refusal


class Address(Struct):
    """What a client needs in order to reach the daemon."""

    endpoint: str
    token: str
    pid: int


class BridgeError(Exception):
    """Says what went wrong and what to do about it."""


def new_job_id() -> str:
    return secrets.token_hex(5)


def decode_command(data: bytes) -> Command:
    if len(data) > MAX_MESSAGE_BYTES:
        raise BridgeError(f"The message is over the limit of {MAX_MESSAGE_BYTES} bytes.")
    try:
        return msgspec.json.decode(data, type=Command)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BridgeError(f"Bad request: {error}") from error


def validated(request: Request) -> Request:
    """Limits are checked on decoding, which a request that runs without a daemon would skip."""
    try:
        data = msgspec.json.encode(Submit(request))
    except UnicodeEncodeError as error:
        raise BridgeError("A file name or style is not valid Unicode text. Rename or retype it.") from error
    decode_command(data)
    return request
