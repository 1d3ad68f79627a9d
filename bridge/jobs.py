"""The queue: jobs run one at a time, in the order they came."""

import queue
import threading

from msgspec.structs import asdict, replace

from ..sessions.request import Request, Settings
from .protocol import BridgeError, Job, new_id
from .worker import Worker

MAX_WAITING = 100
_MAX_REMEMBERED = 1000


class JobQueue:
    def __init__(self, worker: Worker, defaults: Settings) -> None:
        self._worker, self.defaults = worker, defaults
        self._jobs: dict[str, Job] = {}
        self._waiting: queue.SimpleQueue[tuple[str, Request]] = queue.SimpleQueue()
        self._lock = threading.RLock()
        threading.Thread(target=self._run_jobs, daemon=True).start()

    def submit(self, request: Request) -> Job:
        chosen = {name: value for name, value in asdict(request.settings).items() if value is not None}
        request = replace(request, settings=replace(self.defaults, **chosen))
        job = Job(new_id(), model=request.settings.model)
        with self._lock:
            if len(self.unfinished()) > MAX_WAITING:
                raise BridgeError(f"{MAX_WAITING} jobs are waiting already. Try again when some are done.")
            if len(self._jobs) >= _MAX_REMEMBERED:
                del self._jobs[next(old.id for old in self._jobs.values() if old.is_over)]
            self._update(job)
        self._waiting.put((job.id, request))
        return job

    def get(self, job_id: str) -> Job:
        with self._lock:
            if job_id not in self._jobs:
                raise BridgeError(
                    f"There is no job {job_id[:40]}. The daemon forgets its jobs when it stops."
                )
            return self._jobs[job_id]

    def unfinished(self) -> list[Job]:
        with self._lock:
            return [job for job in self._jobs.values() if not job.is_over]

    def cancel(self, job_id: str) -> Job:
        """A running job stops at its next step."""
        with self._lock:
            job = self.get(job_id)
            if job.state == "queued":
                self._update(replace(job, state="cancelled", stage="cancelled"))
            elif job.state == "running":
                self._worker.cancel.set()
            return self.get(job_id)

    def _update(self, job: Job) -> None:
        with self._lock:
            self._jobs[job.id] = job

    def _run_jobs(self) -> None:
        while True:
            job_id, request = self._waiting.get()
            with self._lock:
                job = self._jobs.get(job_id)
                if job is None or job.is_over:
                    continue
                self._worker.get_ready()
                self._update(job := replace(job, state="running", stage="loading"))
            self._worker.run(job, request, self._update)
