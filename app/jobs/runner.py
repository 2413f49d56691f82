"""Run jobs: the same code in a request, an embedded worker and a Celery worker."""

import contextlib
import logging
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from app.infra import allowance, logs
from app.infra.database import UNAVAILABLE
from app.infra.problems import ApiError, Problem, problem
from app.infra.services import Services
from app.jobs import ledger, schedule
from app.jobs.analysis import Task
from app.jobs.context import GivingWay, JobContext, Stopped, Suspended
from app.jobs.heartbeat import OUT_OF_MEMORY, Heartbeat
from app.jobs.ledger import Success
from app.jobs.rows import JobRow, part_name, steps_of
from app.jobs.seats import Seat
from app.jobs.tables import REQUEST_BLOB
from app.resources.project import Project
from app.risk.core import InputError

T = TypeVar("T")

Outcome = Success | bytes | Problem | Suspended | GivingWay

_RETRIES = 30
# About a million cells. Work on more is seldom short, and may be slow to interrupt.
_BYTES_ON_A_SPARE = 2**26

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
    except (*UNAVAILABLE, allowance.TooLarge):
        raise
    except Exception:
        log.exception("job failed")
        return problem(500, "internal_error", "The analysis failed; the log has this job's id.")


class Runner:
    def __init__(self, services: Services, tasks: Mapping[str, Task[Any, Any]]) -> None:
        self._services = services
        self._database = services.database
        self._tasks = tasks
        self._seat = Seat(services.settings)

    def drain(self) -> None:
        """Run jobs until none is ready. If the database is down, the sweeper wakes us later."""
        try:
            while job := self._claim():
                self._run(job)
        except UNAVAILABLE:
            log.warning("the database is unavailable", exc_info=True)
        finally:
            self._seat.leave()

    def _claim(self) -> JobRow | None:
        lease = self._services.settings.lease_seconds
        with self._database.read() as connection:
            if not schedule.any_ready(connection):
                return None
            is_spare = not self._seat.take()
            if is_spare and not schedule.any_ready(connection, short_only=True):
                return None
        with self._database.write() as connection:
            return ledger.claim(connection, lease, short_only=is_spare)

    def _run(self, job: JobRow) -> None:
        context = JobContext(Project(job.project, self._services), job.root_id, job)
        context.is_on_spare = not self._seat.take()
        logged_as, started = logs.job_id.set(context.id), time.perf_counter()
        try:
            with Heartbeat(self._services, job, context, self._seat) as heartbeat:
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

        def work() -> Success | bytes:
            if (request := context.load(REQUEST_BLOB)) is None:
                raise Stopped
            task = self._tasks[job.kind]
            spec = task.spec.model_validate_json(request)
            if job.part is not None and task.run_part:
                return task.run_part(spec, steps_of(job.part), context)
            return task.perform(spec, context)

        limit = allowance.of(_BYTES_ON_A_SPARE) if context.is_on_spare else contextlib.nullcontext()
        try:
            with limit:
                return attempt(work)
        except (Suspended, GivingWay) as pause:
            return pause
        context.restart()
        return GivingWay()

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


def _store(
    job: JobRow, context: JobContext, outcome: Success | bytes | Suspended | GivingWay
) -> None:
    if isinstance(outcome, bytes):
        steps = steps_of(job.part or "")[: context.n_steps]
        context.save(part_name(steps), outcome)
    lease = job.lease_until if isinstance(outcome, GivingWay) else None
    with context.transaction(ending=isinstance(outcome, Success)) as (connection, flush):
        if ledger.update_held(connection, job, lease_until=lease, **context.reported()):
            flush()
            if isinstance(outcome, Success):
                ledger.end(connection, job.id, outcome)
            elif isinstance(outcome, bytes):
                ledger.finish_steps(connection, job, steps)
            elif isinstance(outcome, GivingWay):
                ledger.give_way(connection, job)
            elif outcome.parts:
                ledger.add_parts(connection, job, outcome.parts)
            else:
                ledger.await_input(connection, job.id)
