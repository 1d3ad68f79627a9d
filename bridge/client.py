"""Talk to a running daemon over ZeroMQ."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import TypeVar

import filelock
import msgspec
import zmq

from ..sessions.request import Request
from .home import Home
from .protocol import (
    Address,
    BridgeError,
    Cancel,
    Command,
    GetJob,
    GetStatus,
    Job,
    Refusal,
    Shutdown,
    Status,
    Submit,
)

_ANSWER_MS = 10_000
_POLL_S = 0.03
_START_S = 30

Expected = TypeVar("Expected", Job, Status)


class Client:
    def __init__(self, home: Home | None = None) -> None:
        self._home = home or Home.find()

    def _address(self) -> Address | None:
        try:
            address = msgspec.json.decode(self._home.address_file.read_bytes(), type=Address)
        except FileNotFoundError:
            return None
        try:
            # A killed daemon leaves its address behind, but not its lock.
            with filelock.FileLock(self._home.lock_file, timeout=0):
                self._home.address_file.unlink(missing_ok=True)
                return None
        except filelock.Timeout:
            return address

    def is_running(self) -> bool:
        return self._address() is not None

    def start_daemon(self) -> None:
        """With default settings, and detached, so that it outlives this process."""
        self._home.make_private()
        log = self._home.run / "daemon.log"
        with log.open("wb") as output:
            subprocess.Popen(
                # -P keeps the current folder's files from standing in for modules.
                [sys.executable, "-P", "-m", "punchin.bridge.cli", "serve"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self._home.root,
                env=os.environ | {"PUNCHIN_HOME": str(self._home.root)},
                start_new_session=True,
                creationflags=subprocess.CREATE_NO_WINDOW if sys.platform == "win32" else 0,
            )
        deadline_s = time.monotonic() + _START_S
        while not self.is_running():
            if time.monotonic() > deadline_s:
                raise BridgeError(f"The daemon did not start. Its messages are in {log}.")
            time.sleep(_POLL_S)

    def _ask(self, command: Command, expected: type[Expected]) -> Expected:
        address = self._address()
        if address is None:
            raise BridgeError("No daemon is running. Start one with `punchin serve`.")
        with zmq.Context.instance().socket(zmq.REQ) as socket:
            socket.linger = 0
            socket.connect(address.endpoint)
            socket.send_multipart([address.token.encode(), msgspec.json.encode(command)])
            if not socket.poll(_ANSWER_MS):
                raise BridgeError(f"The daemon (process {address.pid}) does not answer.")
            reply = msgspec.json.decode(socket.recv(), type=expected | Refusal)
        if isinstance(reply, Refusal):
            raise BridgeError(reply.error)
        return reply

    def submit(self, request: Request) -> Job:
        return self._ask(Submit(request), Job)

    def job(self, job_id: str) -> Job:
        return self._ask(GetJob(job_id), Job)

    def cancel(self, job_id: str) -> Job:
        return self._ask(Cancel(job_id), Job)

    def status(self) -> Status:
        return self._ask(GetStatus(), Status)

    def shut_down(self) -> Status:
        """Returns once another daemon can start."""
        status = self._ask(Shutdown(), Status)
        with filelock.FileLock(self._home.lock_file):
            return status

    def wait(self, job_id: str, on_progress: Callable[[Job], None] = lambda _: None) -> Job:
        while not (job := self.job(job_id)).is_over:
            on_progress(job)
            time.sleep(_POLL_S)
        return job
