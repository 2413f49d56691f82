"""Keep a running job's lease, and hold the job to its limits and its turn."""

import contextlib
import logging
import os
import re
import signal
import threading
import time
import traceback
from types import FrameType
from typing import Self

import psutil

from app.infra.database import UNAVAILABLE
from app.infra.problems import Problem, problem
from app.infra.services import Services
from app.jobs import ledger, schedule
from app.jobs.context import TURN_SECONDS, JobContext, Stopped
from app.jobs.rows import JobRow
from app.jobs.seats import Seat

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
_GRACE_SECONDS, _GRACE_SECONDS_IF_DROPPED = 5, 1
# With a tick and the claim, this is the longest that a short job waits.
_SHORT_SECONDS = 1.5
# A run that has computed for less than this may only have been held up, as by an outage.
_LITTLE_CPU_SECONDS = 0.3
_INTERRUPT = signal.SIGUSR2
# An exception in these would leave the process unfit for its next job.
_UNINTERRUPTED = re.compile(r"importlib|numba|sqlalchemy|app\.infra")

log = logging.getLogger(__name__)


class Heartbeat:
    def __init__(self, services: Services, job: JobRow, context: JobContext, seat: Seat) -> None:
        self._services = services
        self._job = job
        self._context = context
        self._seat = seat
        self._computing = True
        self._is_long = self._is_dropped = False
        self._finished = threading.Event()
        self._cpu_before = time.process_time()

    def __enter__(self) -> Self:
        signal.signal(_INTERRUPT, self._interrupt)
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._computing = False
        self._finished.set()

    def computed(self) -> None:
        """Only the commit is left, which the lease must still cover but no limit should end."""
        self._computing = False

    def _watch(self) -> None:
        every = min(1.0, self._services.settings.lease_seconds / 4)
        last_beat, breach = 0.0, None
        while not self._context.stopped:
            if self._finished.wait(_TICK_SECONDS):
                return
            breach = self._breach()
            with contextlib.suppress(*UNAVAILABLE):
                if breach or self._context.age - last_beat > every:
                    last_beat = self._context.age
                    self._context.stopped = not self._beat(breach)
                elif self._computing and self._context.age > TURN_SECONDS:
                    self._share()
        grace = _GRACE_SECONDS_IF_DROPPED if self._is_dropped else _GRACE_SECONDS
        for _ in range(0 if breach is OUT_OF_MEMORY else round(grace / _TICK_SECONDS)):
            if self._is_dropped:
                signal.pthread_kill(threading.main_thread().ident or 0, _INTERRUPT)
            if self._finished.wait(_TICK_SECONDS):
                return
        # Compiled code cannot be interrupted, so end the process; its supervisor starts another.
        if self._computing or breach is OUT_OF_MEMORY:
            log.warning("ending a worker", extra={"fields": {"job_id": self._context.id}})
            os._exit(1)

    def _share(self) -> None:
        """Tell the run whether others wait, and drop it if it holds what is theirs."""
        database, job, context = self._services.database, self._job, self._context
        is_long = context.age > _SHORT_SECONDS
        is_spare = is_long and not self._seat.take()
        with database.read() as connection:
            context.others_wait = schedule.others_wait(connection, job)
            if not (context.others_wait and context.may_be_dropped):
                is_in_the_way = False
            elif is_spare and schedule.others_wait(connection, job, short_only=True):
                is_in_the_way = True
            else:
                is_in_the_way = schedule.shuts_others_out(connection, job)
        if is_in_the_way:
            with database.write() as connection:
                if is_spare and self._may_be_short():
                    ledger.give_way_as_short(connection, job)
                else:
                    ledger.give_way(connection, job)
                if not is_spare:
                    schedule.note_drop(connection, job)
            context.stopped = self._is_dropped = True
        elif is_long and not self._is_long:
            with database.write() as connection:
                ledger.lock(connection, job.root_id)
                schedule.mark_long(connection, job)
            self._is_long = True

    def _may_be_short(self) -> bool:
        """Taken for long, it could wait hours for a seat. Only once, since it may sleep again."""
        cpu_seconds = time.process_time() - self._cpu_before
        return self._job.attempt == 1 and cpu_seconds < _LITTLE_CPU_SECONDS

    def _interrupt(self, _signal: int, frame: FrameType | None) -> None:
        modules = (own.f_globals.get("__name__", "") for own, _ in traceback.walk_stack(frame))
        if self._is_dropped and self._computing and not any(map(_UNINTERRUPTED.match, modules)):
            self._is_dropped = False
            raise Stopped

    def _breach(self) -> Problem | None:
        settings = self._services.settings
        if not self._computing:
            return None
        if psutil.Process().memory_info().rss > settings.max_job_memory_mb * 2**20:
            return OUT_OF_MEMORY
        return _OUT_OF_TIME if self._context.age > settings.max_job_seconds else None

    def _beat(self, breach: Problem | None) -> bool:
        database, lease = self._services.database, self._services.settings.lease_seconds
        if breach:
            with database.write() as connection:
                ledger.fail(connection, self._job, breach)
            return False
        with database.turn(), database.read() as connection:
            return ledger.extend(connection, self._job, lease, **self._context.reported())
