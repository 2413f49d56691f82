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
from app.jobs import blobs, ledger, queries
from app.jobs.context import JobContext
from app.jobs.rows import JobRow, Status
from app.resources.project import Project
from app.risk.core import Floats, Ints

_OFFERED, _ANSWERED = "batch/", f"{OUTPUTS}batch/"


@dataclass(frozen=True)
class Batch:
    number: int
    calls: Ints
    points: Floats


def input_names(job: JobRow) -> list[str]:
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


def _not_awaited(job: JobRow) -> ApiError:
    if job.finished_at:
        return ApiError(409, "no_batch", f"The run awaits no outputs: its status is {job.status}.")
    detail = f"The run has no batch to evaluate while it is {job.status}; ask again shortly."
    return ApiError(409, "no_batch", detail, {"Retry-After": "1"})


def pending(project: Project, job: JobRow) -> Batch:
    with project.database.read() as connection:
        batch = _offered(connection, job.id, _next_number(connection, job.id))
    if batch is None or job.status != Status.AWAITING_INPUT:
        raise _not_awaited(job)
    return batch


def answer(
    project: Project, job_id: str, number: int, content: bytes, options: ReadOptions
) -> JobRow:
    """Store a batch's outputs and let the run go on. Repeating an answer changes nothing."""
    job = queries.get(project, KIND, job_id)
    with project.database.read() as connection:
        batch = _offered(connection, job_id, number)
    if batch is None:
        detail = f"There is no batch {number}; get the current one from {job.path}/batch."
        raise ApiError(404, "not_found", detail)
    names, memory_mb = input_names(job), project.services.settings.max_job_memory_mb
    outputs = read_outputs(content, options, names, batch.points, memory_mb)
    as_losses(outputs, names, batch.points, json.loads(job.spec)["failure_loss"])
    records, name = outputs_blob(batch.calls, outputs), f"{_ANSWERED}{number}"
    with project.database.write() as connection:
        # The lock keeps a second answer out until this one is committed.
        ledger.lock(connection, job_id)
        stored = blobs.load(connection, job_id, name)
        if stored is None and ledger.resume(connection, job_id):
            blobs.save(connection, job_id, name, stored := records, keep=True)
    job = queries.get(project, KIND, job_id)
    if stored is None:
        raise _not_awaited(job)
    if stored != records:
        detail = f"Batch {number} has other outputs already, which later points depend on."
        raise ApiError(409, "batch_answered", detail)
    project.services.wake(1)
    return job
