"""Accept a job: run it here if it is quick, and otherwise queue it."""

import functools
import json
import logging
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from app import __version__
from app.datasets import store as datasets
from app.infra import logs
from app.infra.database import new_id, now
from app.infra.idempotency import Once, sha256
from app.infra.outbound import check_url
from app.infra.problems import ApiError, Problem
from app.infra.services import Services
from app.jobs import blobs, ledger, queries
from app.jobs.analysis import Analysis, JobSpec, Task
from app.jobs.context import JobContext
from app.jobs.runner import attempt
from app.jobs.tables import REQUEST_BLOB, Status, jobs

_INSERT = jobs.insert().returning(jobs)

log = logging.getLogger(__name__)


def submit(
    services: Services, analysis: Analysis[Any, Any], spec: JobSpec, body: bytes, once: Once
) -> ledger.Row:
    """The job's row. A replay gets the earlier job's row, as it is now."""
    database = services.database
    if once.digest:
        with database.read() as connection:
            if earlier := once.recall(connection):
                return queries.get(connection, earlier)
    if spec.webhook:
        check_url(services.settings, spec.webhook.url)
    inputs = {name: datasets.describe(database, name).sha256 for name in _dataset_ids(spec)}
    analysis.check(spec, services)
    provenance = {"request": sha256(body), "datasets": inputs, "versions": _versions()}
    row: dict[str, Any] = {
        "id": new_id(),
        "kind": analysis.name,
        "spec": spec.model_dump_json(),
        "provenance": json.dumps(provenance),
        "webhook_url": spec.webhook and spec.webhook.url,
        "created_at": now(),
    }
    logs.job_id.set(row["id"])
    if analysis.is_quick(spec, services):
        return _run_here(services, analysis, spec, row, once)
    with database.write() as connection:
        if earlier := once.claim(connection, row["id"]):
            return queries.get(connection, earlier)
        _require_room(connection, services.settings.max_queued_jobs)
        job = _queue(connection, row, body)
        datasets.hold(connection, job.id, inputs)
    log.info("job queued")
    services.wake(1)
    return job


def enqueue(connection: sa.Connection, task: Task[Any, Any], spec: JobSpec) -> str:
    """Queue the service's own short work, ahead of analyses. Wake a worker after the commit."""
    row = {"id": new_id(), "kind": task.name, "created_at": now()}
    row["ready_at"] = ledger.front_of_queue(connection)
    return str(_queue(connection, row, spec.model_dump_json().encode()).id)


def _queue(connection: sa.Connection, row: dict[str, Any], body: bytes) -> ledger.Row:
    job = connection.execute(_INSERT, {"ready_at": now(), **row, "status": Status.QUEUED}).one()
    blobs.save(connection, job.id, REQUEST_BLOB, body)
    return job


def _run_here(
    services: Services, analysis: Analysis[Any, Any], spec: JobSpec, row: dict[str, Any], once: Once
) -> ledger.Row:
    """Compute first, so that bad input is a plain 422 and the whole job costs one commit."""
    context = JobContext(services, row["id"])
    if run_part := analysis.run_part:
        context.run_part_here = lambda part: run_part(spec, part, context)
    outcome = attempt(lambda: analysis.run(spec, context))
    if isinstance(outcome, Problem) and outcome.status < 500:
        raise ApiError(outcome.status, outcome.code, outcome.detail)
    row |= {"started_at": row["created_at"], "done": context.total, "total": context.total}
    row |= ledger.ending(outcome)
    with services.database.write() as connection:
        if earlier := once.claim(connection, row["id"]):
            return queries.get(connection, earlier)
        job = connection.execute(_INSERT, row).one()
        if not isinstance(outcome, Problem):
            context.flush(connection, ending=True)
        ledger.announce_end(connection, job)
    return job


def _require_room(connection: sa.Connection, limit: int) -> None:
    waiting = sa.select(sa.func.count()).where(jobs.c.ready_at.is_not(None))
    if connection.execute(waiting).scalar_one() >= limit:
        detail = f"{limit:,} jobs are waiting already. Try again later, or add workers."
        raise ApiError(429, "queue_full", detail, {"Retry-After": "10"})


def _dataset_ids(value: object) -> Iterator[str]:
    if isinstance(value, BaseModel):
        for name, field in value:
            if name == "dataset" and isinstance(field, str):
                yield field
            else:
                yield from _dataset_ids(field)
    elif isinstance(value, list | tuple) and value and isinstance(value[0], BaseModel):
        for item in value:
            yield from _dataset_ids(item)


@functools.cache
def _versions() -> dict[str, str]:
    libraries = ("numpy", "scipy", "numba", "scikit-learn", "polars")
    return {"tailgauge": __version__, **{name: version(name) for name in libraries}}
