"""A transport made of files, for script hosts that cannot receive on a socket.

A script renames a command into place as NAME.request and reads NAME.reply, which is rewritten
for as long as the job it describes goes on.
"""

import logging
from collections.abc import Callable
from pathlib import Path

import msgspec

from ..model.catalog import MODEL_NAMES
from ..sessions.files import replacing
from .protocol import (
    MAX_MESSAGE_BYTES,
    BridgeError,
    Command,
    GetJob,
    Job,
    Refusal,
    Reply,
    Submit,
    decode_command,
)

log = logging.getLogger(__name__)


def _decode(data: bytes) -> Command:
    """A model folder is code and an output path is a write, so DAW scripts name neither."""
    command = decode_command(data)
    if isinstance(command, Submit):
        if command.request.settings.model not in (None, *MODEL_NAMES):
            raise BridgeError(
                "The mailbox takes a model's name, not a folder. Use `punchin serve --model DIR`."
            )
        if command.request.output:
            raise BridgeError("The mailbox takes no output path. The reply names the take's files.")
    return command


class Mailbox:
    def __init__(self, folder: Path, answer: Callable[[Command], Reply]) -> None:
        self._folder, self._answer = folder, answer
        self._followed: dict[Path, Job] = {}
        for path in folder.glob("*.reply"):
            self._close_if_abandoned(path)

    def _close_if_abandoned(self, path: Path) -> None:
        """A script may still be waiting on a job of the daemon before this one."""
        try:
            reply = msgspec.json.decode(path.read_bytes(), type=Reply)
        except (OSError, msgspec.DecodeError):
            return
        if isinstance(reply, Job) and not reply.is_over:
            self._write(path, Refusal("The daemon stopped before this job was done. Ask for it again."))

    def poll(self) -> None:
        for path in sorted(self._folder.glob("*.request")):
            if path.is_file():
                self._take(path)
        for path, written in list(self._followed.items()):
            if (reply := self._answer(GetJob(written.id))) != written:
                self._write(path, reply)

    def close(self) -> None:
        self.poll()
        for path in list(self._followed):
            self._close_if_abandoned(path)

    def _take(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                data = file.read(MAX_MESSAGE_BYTES + 1)
            path.unlink()  # fails if the script has just withdrawn it
            reply = self._answer(_decode(data))
        except OSError:
            return
        except BridgeError as error:
            reply = Refusal(str(error))
        # Followed from now on, so that a failed first write is tried again.
        if isinstance(reply, Job):
            self._followed[path.with_suffix(".reply")] = Job(reply.id, stage="")
        self._write(path.with_suffix(".reply"), reply)

    def _write(self, path: Path, reply: Reply) -> None:
        try:
            with replacing(path) as scratch:
                scratch.write_bytes(msgspec.json.encode(reply))
        except OSError as error:  # on Windows, while the script has it open
            log.debug("Could not write %s: %s", path, error)
            return
        if isinstance(reply, Job) and not reply.is_over:
            self._followed[path] = reply
        else:
            self._followed.pop(path, None)
