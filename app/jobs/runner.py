"""Run jobs: the same code in a request, an embedded worker and a Celery worker."""

import contextlib
import logging
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from app.infra import logs
from app.infra.allowance import TooLarge
from app.infra.database import UNAVAILABLE
from app.infra.problems import ApiError, Problem, problem
from app.infra.services import Services
from app.jobs import ledger
from app.jobs.analysis import Task
from app.jobs.context import JobContext, Stopped, Suspended
from app.jobs.heartbeat import OUT_OF_MEMORY, Heartbeat
from app.jobs.ledger import Success
from app.jobs.rows import JobRow
from app.jobs.tables import REQUEST_BLOB
from app.resources.project import Project
from app.risk.core import InputError

T = TypeVar("T")

Outcome = Success | bytes | Problem | Suspended

_RETRIES = 30

log = logging.getLogger(__name__)


def attempt(work: Callable[[], T]) -> T | Problem:
    """The work's outcome, or the problem that the job fails with."""
    try:
        return work()
    except InputError as error:
        return problem(422, error.code, error.detail)
    except ApiError as error:
        return error.problem
    except MemoryError:
        return OUT_OF_MEMORY
    except (*UNAVAILABLE, TooLarge):
        raise
    except Exception:
        log.exception("job failed")
        return problem(500, "internal_error", "The analysis failed; the log has this job's id.")


class Runner:
    def __init__(self, services: Services, tasks: Mapping[str, Task[Any, Any]]) -> None:
        self._services = services
        self._database = services.database
        self._tasks = tasks

    def drain(self) -> None:
        """Run jobs until none is ready. If the database is down, the sweeper wakes us later."""
        try:
            while job := self._claim():
                self._run(job)
        except UNAVAILABLE:
            log.warning("the database is unavailable", exc_info=True)

    def _claim(self) -> JobRow | None:
        with self._database.read() as connection:
            if not ledger.any_ready(connection):
                return None
        with self._database.write() as connection:
            return ledger.claim(connection, self._services.settings.lease_seconds)

    def _run(self, job: JobRow) -> None:
        context = JobContext(Project(job.project, self._services), job.parent_id or job.id, job)
        logged_as, started = logs.job_id.set(context.id), time.perf_counter()
        try:
            with Heartbeat(self._services, job, context) as heartbeat:
                outcome = self._patiently(lambda: self._compute(job, context))
                heartbeat.computed()
                self._patiently(lambda: self._commit(job, context, outcome))
        except Stopped:
            log.info("job stopped")
        except (SystemExit, KeyboardInterrupt):
            # A shutdown is not the job's fault.
            with contextlib.suppress(*UNAVAILABLE), self._database.write() as connection:
                ledger.requeue(connection, job, failures=job.failures)
            raise
        else:
            fields = {"kind": job.kind, "part": job.part, "outcome": type(outcome).__name__}
            seconds = round(time.perf_counter() - started, 3)
            log.info("job ran", extra={"fields": {**fields, "seconds": seconds}})
        finally:
            logs.job_id.reset(logged_as)

    def _patiently(self, step: Callable[[], T]) -> T:
        """Ride out a database restart, which would otherwise cost the job one of its lives."""
        for _ in range(_RETRIES):
            with contextlib.suppress(*UNAVAILABLE):
                return step()
            time.sleep(self._services.settings.lease_seconds / _RETRIES)
        return step()

    def _compute(self, job: JobRow, context: JobContext) -> Outcome:
        context.restart()
        request = context.load(REQUEST_BLOB)
        if request is None:
            raise Stopped

        def work() -> Success | bytes:
            task = self._tasks[job.kind]
            spec = task.spec.model_validate_json(request)
            if job.part is not None and task.run_part:
                return task.run_part(spec, job.part, context)
            return task.perform(spec, context)

        try:
            return attempt(work)
        except Suspended as suspended:
            return suspended

    def _commit(self, job: JobRow, context: JobContext, outcome: Outcome) -> None:
        if isinstance(outcome, Problem):
            error: Problem | None = outcome
        else:
            error = attempt(lambda: _store(job, context, outcome))
        if error:
            with self._database.write() as connection:
                ledger.fail(connection, job, error)
        elif isinstance(outcome, Suspended):
            # This worker goes on to take one of the parts itself.
            self._services.wake(len(outcome.parts) - 1)


def _store(job: JobRow, context: JobContext, outcome: Success | bytes | Suspended) -> None:
    if isinstance(outcome, bytes):
        # A part saves under its parent's id.
        context.save(job.part or "", outcome)
    with context.transaction(ending=isinstance(outcome, Success)) as (connection, flush):
        if ledger.update_held(connection, job, lease_until=None, **context.reported()):
            flush()
            if isinstance(outcome, Success):
                ledger.end(connection, job.id, outcome)
            elif isinstance(outcome, bytes):
                ledger.finish_part(connection, job)
            elif outcome.parts:
                ledger.add_parts(connection, job, outcome.parts)
            else:
                ledger.await_input(connection, job.id)
