"""Keep a running job's lease, and hold the job to its limits."""

import contextlib
import logging
import os
import threading
import time
from typing import Self

import psutil

from app.infra.database import UNAVAILABLE
from app.infra.problems import Problem, problem
from app.infra.services import Services
from app.jobs import ledger
from app.jobs.context import JobContext
from app.jobs.rows import JobRow

OUT_OF_MEMORY = problem(
    422,
    "out_of_memory",
    "The job needs more memory than a worker may use (TAILGAUGE_MAX_JOB_MEMORY_MB). "
    "Use fewer rows or a smaller model.",
)
_OUT_OF_TIME = problem(
    422,
    "out_of_time",
    "The job ran for longer than it may (TAILGAUGE_MAX_JOB_SECONDS). Ask for less work.",
)
_TICK_SECONDS = 0.1
_GRACE_SECONDS = 5

log = logging.getLogger(__name__)


class Heartbeat:
    def __init__(self, services: Services, job: JobRow, context: JobContext) -> None:
        self._services = services
        self._job = job
        self._context = context
        self._started = time.monotonic()
        self._computing = True
        self._finished = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._finished.set()

    def computed(self) -> None:
        """Only the commit is left, which the lease must still cover but no limit should end."""
        self._computing = False

    def _watch(self) -> None:
        every = min(1.0, self._services.settings.lease_seconds / 4)
        last_beat, breach = self._started, None
        while not self._context.stopped:
            if self._finished.wait(_TICK_SECONDS):
                return
            breach = self._breach()
            if breach or time.monotonic() - last_beat > every:
                last_beat = time.monotonic()
                with contextlib.suppress(*UNAVAILABLE):
                    self._context.stopped = not self._beat(breach)
        # Compiled code cannot be interrupted, so end the process; its supervisor starts another.
        if breach is OUT_OF_MEMORY or (not self._finished.wait(_GRACE_SECONDS) and self._computing):
            log.warning("ending a worker", extra={"fields": {"job_id": self._context.id}})
            os._exit(1)

    def _breach(self) -> Problem | None:
        settings = self._services.settings
        if not self._computing:
            return None
        if psutil.Process().memory_info().rss > settings.max_job_memory_mb * 2**20:
            return OUT_OF_MEMORY
        return _OUT_OF_TIME if time.monotonic() - self._started > settings.max_job_seconds else None

    def _beat(self, breach: Problem | None) -> bool:
        database, lease = self._services.database, self._services.settings.lease_seconds
        if breach:
            with database.write() as connection:
                ledger.fail(connection, self._job, breach)
            return False
        with database.turn(), database.read() as connection:
            return ledger.extend(connection, self._job, lease, **self._context.reported())
