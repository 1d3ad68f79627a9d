"""The daemon: answers on ZeroMQ and in the mailbox while a worker runs the jobs. It never imports torch."""

import os
import secrets
import signal
from collections.abc import Callable
from contextlib import ExitStack

import filelock
import msgspec
import zmq

from ..sessions.files import replacing
from ..sessions.request import Settings
from .home import Home
from .jobs import JobQueue
from .mailbox import Mailbox
from .protocol import (
    MAX_MESSAGE_BYTES,
    Address,
    BridgeError,
    Cancel,
    Command,
    GetJob,
    GetStatus,
    Refusal,
    Reply,
    Shutdown,
    Status,
    Submit,
    decode_command,
)
from .worker import Worker

_MAILBOX_INTERVAL_MS = 25


class Daemon:
    def __init__(self, jobs: JobQueue) -> None:
        self._jobs = jobs
        self.token = secrets.token_hex(16)
        self.is_stopping = False

    def stop(self) -> None:
        self.is_stopping = True

    def answer(self, command: Command) -> Reply:
        try:
            match command:
                case Submit(request):
                    return self._jobs.submit(request)
                case GetJob(job_id):
                    return self._jobs.get(job_id)
                case Cancel(job_id):
                    return self._jobs.cancel(job_id)
                case Shutdown():
                    self.stop()
                case GetStatus():
                    pass
        except BridgeError as error:
            return Refusal(str(error))
        return Status(os.getpid(), self._jobs.defaults, self._jobs.unfinished())

    def answer_frames(self, frames: list[bytes]) -> Reply:
        if len(frames) != 2 or not secrets.compare_digest(frames[0], self.token.encode()):
            return Refusal("Send two frames: the token from daemon.json, then the command.")
        try:
            return self.answer(decode_command(frames[1]))
        except BridgeError as error:
            return Refusal(str(error))


def serve(home: Home, defaults: Settings, on_ready: Callable[[Address], None]) -> None:
    home.make_private()
    with ExitStack() as cleanup:
        try:
            cleanup.enter_context(filelock.FileLock(home.lock_file, timeout=1))
        except filelock.Timeout as error:
            raise BridgeError(
                f"A daemon is already running for {home.root}. See `punchin status`."
            ) from error
        worker = Worker(home, defaults)
        cleanup.callback(worker.stop)
        daemon = Daemon(JobQueue(worker, defaults))
        mailbox = Mailbox(home.mailbox, daemon.answer)
        cleanup.callback(mailbox.close)
        socket = cleanup.enter_context(cleanup.enter_context(zmq.Context()).socket(zmq.REP))
        socket.linger, socket.maxmsgsize = 200, 2 * MAX_MESSAGE_BYTES
        port = socket.bind_to_random_port("tcp://127.0.0.1")
        address = Address(f"tcp://127.0.0.1:{port}", daemon.token, os.getpid())
        for stop_signal in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop_signal, lambda *_: daemon.stop())
        with replacing(home.address_file) as scratch:
            scratch.touch(0o600)
            scratch.write_bytes(msgspec.json.encode(address))
        cleanup.callback(home.address_file.unlink, missing_ok=True)
        on_ready(address)
        while not daemon.is_stopping:
            if socket.poll(_MAILBOX_INTERVAL_MS):
                socket.send(msgspec.json.encode(daemon.answer_frames(socket.recv_multipart())))
            mailbox.poll()
