"""The exchange with a caller who evaluates the model: one numbered batch at a time."""

import json
from dataclasses import dataclass
from typing import NoReturn

import sqlalchemy as sa

from app.datasets.reading import ReadOptions
from app.features.simulations.journal import OUTPUTS, outputs_blob
from app.features.simulations.outputs import as_losses, read_outputs
from app.features.simulations.spec import KIND
from app.infra.problems import ApiError
from app.infra.services import Services
from app.jobs import blobs, ledger, queries
from app.jobs.context import JobContext
from app.jobs.tables import Status, jobs
from app.risk.types import Floats, Ints

_OFFERED, _ANSWERED = "batch/", f"{OUTPUTS}batch/"


@dataclass(frozen=True)
class Batch:
    number: int
    calls: Ints
    points: Floats


def input_names(job: ledger.Row) -> list[str]:
    return [given["name"] for given in json.loads(job.spec)["inputs"]]


def _next_number(connection: sa.Connection, job_id: str) -> int:
    return sum(name.startswith(_ANSWERED) for name in blobs.names(connection, job_id))


def offer(job: JobContext, calls: Ints, points: Floats) -> NoReturn:
    with job.database.read() as connection:
        number = _next_number(connection, job.id)
    # Kept, so that a repeat of the last answer is still recognised once the run has ended.
    job.save(f"{_OFFERED}{number}", blobs.from_arrays(calls=calls, points=points), keep=True)
    job.await_input()


def _offered(connection: sa.Connection, job_id: str, number: int) -> Batch | None:
    content = blobs.load(connection, job_id, f"{_OFFERED}{number}")
    return Batch(number, **blobs.to_arrays(content)) if content else None


def _not_awaited(job: ledger.Row) -> ApiError:
    if job.finished_at:
        return ApiError(409, "no_batch", f"The run awaits no outputs: its status is {job.status}.")
    detail = f"The run has no batch to evaluate while it is {job.status}; ask again shortly."
    return ApiError(409, "no_batch", detail, {"Retry-After": "1"})


def pending(services: Services, job: ledger.Row) -> Batch:
    with services.database.read() as connection:
        batch = _offered(connection, job.id, _next_number(connection, job.id))
    if batch is None or job.status != Status.AWAITING_INPUT:
        raise _not_awaited(job)
    return batch


def answer(
    services: Services, job_id: str, number: int, content: bytes, options: ReadOptions
) -> ledger.Row:
    """Store a batch's outputs and let the run go on. Repeating an answer changes nothing."""
    with services.database.read() as connection:
        job = queries.get(connection, job_id, KIND)
        batch = _offered(connection, job_id, number)
    if batch is None:
        detail = f"There is no batch {number}; get the current one from {ledger.path(job)}/batch."
        raise ApiError(404, "not_found", detail)
    names, memory_mb = input_names(job), services.settings.max_job_memory_mb
    outputs = read_outputs(content, options, names, batch.points, memory_mb)
    as_losses(outputs, names, batch.points, json.loads(job.spec)["failure_loss"])
    records, name = outputs_blob(batch.calls, outputs), f"{_ANSWERED}{number}"
    with services.database.write() as connection:
        # The lock keeps a second answer out until this one is committed.
        connection.execute(sa.select(jobs.c.id).where(jobs.c.id == job_id).with_for_update())
        stored = blobs.load(connection, job_id, name)
        if stored is None:
            if not ledger.resume(connection, job_id):
                raise _not_awaited(queries.get(connection, job_id))
            blobs.save(connection, job_id, name, records, keep=True)
        elif stored != records:
            detail = f"Batch {number} has other outputs already, which later points depend on."
            raise ApiError(409, "batch_answered", detail)
        job = queries.get(connection, job_id)
    services.wake(1)
    return job
