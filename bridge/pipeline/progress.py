"""Keep a job's public state up to date as it runs."""

import time
from collections.abc import Callable

from ..protocol import Job


class Cancelled(Exception):
    """Raised by a `report` callback to stop the job."""


class Progress:
    def __init__(self, job: Job, report: Callable[[Job], None]) -> None:
        self.job, self._report = job, report
        self._steps = self._done = 0
        self._began_s = 0.0

    def report(self) -> None:
        self._report(self.job)

    def stage(self, name: str) -> None:
        self.job.stage = name
        self.report()

    def start_steps(self, steps: int) -> None:
        self._steps, self._began_s = steps, time.monotonic()
        self.stage("sampling")

    def step(self) -> None:
        self._done += 1
        self.job.fraction = self._done / self._steps
        self.job.seconds_left = (time.monotonic() - self._began_s) / self._done * (self._steps - self._done)
        self.report()
