"""The process that holds the model. It can die without taking the daemon along."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.synchronize import Event
from typing import Any

from msgspec.structs import replace

from ..model.errors import ModelError
from ..sessions.request import Request, Settings
from .home import Home
from .protocol import UNEXPECTED, Job

log = logging.getLogger(__name__)


def _exit_with_daemon() -> None:
    """Or a killed daemon would leave this process holding the graphics card."""
    if daemon := multiprocessing.parent_process():
        wait([daemon.sentinel])
        os._exit(1)


def _work(pipe: Any, cancel: Event, home: Home, defaults: Settings) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the daemon to handle
    threading.Thread(target=_exit_with_daemon, daemon=True).start()
    from .pipeline.progress import Cancelled
    from .pipeline.runner import Pipeline

    def report(job: Job) -> None:
        if cancel.is_set():
            raise Cancelled
        pipe.send(job)

    pipeline = Pipeline(home)
    try:
        if not pipe.poll():  # a waiting job may want another model
            pipeline.model(defaults).network()
    except ModelError as error:
        log.warning("No model is warm yet. %s", error)
    with suppress(EOFError, ConnectionError):
        while True:
            job_id, request = pipe.recv()
            pipe.send(pipeline.run(job_id, request, report))


class Worker:
    def __init__(self, home: Home, defaults: Settings) -> None:
        self._home, self._defaults = home, defaults
        self._spawn = multiprocessing.get_context("spawn")
        self._start()

    def _start(self) -> None:
        self.cancel = self._spawn.Event()
        self._pipe, theirs = self._spawn.Pipe()
        arguments = (theirs, self.cancel, self._home, self._defaults)
        self._process = self._spawn.Process(target=_work, args=arguments, daemon=True)
        self._process.start()
        theirs.close()

    def get_ready(self) -> None:
        if not self._process.is_alive():
            self._start()
        self.cancel.clear()

    def run(self, job: Job, request: Request, report: Callable[[Job], None]) -> None:
        try:
            self._pipe.send((job.id, request))
            while not job.is_over:
                job = self._pipe.recv()
                report(job)
            if job.error and job.error.startswith(UNEXPECTED):
                self.stop()  # a CUDA error, for one, spoils its process for good
        except (EOFError, OSError):
            self._process.join()
            cause = (
                f"The model's process died (exit code {self._process.exitcode}), perhaps for lack of memory."
            )
            report(
                replace(job, state="failed", stage="failed", error=f"{cause} The next job starts it again.")
            )

    def stop(self) -> None:
        self._process.terminate()
        self._process.join()
