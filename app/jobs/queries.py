"""Look up stored jobs and their results."""

import sqlalchemy as sa

from app.infra.database import Database
from app.infra.problems import ApiError, not_found
from app.jobs import ledger
from app.jobs.analysis import Analysis, R, S
from app.jobs.tables import Status, jobs
from app.risk.types import InputError

_BY_ID = jobs.select().where(jobs.c.id == sa.bindparam("id"), jobs.c.parent_id.is_(None))


def get(connection: sa.Connection, job_id: str, kind: str | None = None) -> ledger.Row:
    job = connection.execute(_BY_ID, {"id": job_id}).first()
    if job is None or kind not in (None, job.kind):
        raise not_found(f"job in {kind} with id" if kind else "job", job_id)
    return job


def succeeded(database: Database, kind: str, job_id: str) -> ledger.Row:
    with database.read() as connection:
        job = get(connection, job_id, kind)
    if job.status != Status.SUCCEEDED:
        raise ApiError(409, "no_result", f"Job {job_id} has no result: its status is {job.status}.")
    return job


def result_of(database: Database, analysis: Analysis[S, R], job_id: str) -> R:
    """The result of the job that a URL names."""
    return analysis.result.model_validate_json(succeeded(database, analysis.name, job_id).result)


def referenced_result(database: Database, analysis: Analysis[S, R], job_id: str, field: str) -> R:
    """The result of the job that a request names in `field`."""
    try:
        return result_of(database, analysis, job_id)
    except ApiError as error:
        raise InputError("unusable_reference", f"{field}: {error.problem.detail}") from None
