"""Look up a project's jobs and their results, by an id from a URL or a reference in a request."""

import functools
import sys
import time
from collections.abc import Sequence
from typing import TypeVar

import sqlalchemy as sa

from app.infra import allowance
from app.infra.allowance import PER_RESULT_BYTE, need
from app.infra.problems import ApiError, not_found
from app.jobs import blobs
from app.jobs.rows import JobHeader, JobRow, Status
from app.jobs.tables import JOB_COLUMNS, jobs, labelled_jobs
from app.resources import uses
from app.resources.labels import Search
from app.resources.project import AnySelect, Project
from app.resources.references import Reference
from app.risk.core import Findings

R = TypeVar("R", bound=Findings)

# For so long a process may go by an earlier look-up of a result, and a deletion waits.
REMEMBERED_SECONDS = 0.05

_ROOM = sa.bindparam("room", type_=sa.BigInteger)
_WHOLE = sa.select(
    *(column for column in JOB_COLUMNS if column is not jobs.c.result),
    sa.case((jobs.c.result_length <= _ROOM, jobs.c.result)),
    jobs.c.result_length,
)


def get(project: Project, kind: str | None, job_id: str) -> JobRow:
    """A result that is too long for the request's allowance is never loaded."""
    room = int(min(allowance.left() / PER_RESULT_BYTE, sys.maxsize))
    with project.database.read() as connection:
        row = connection.execute(_listed(project), {"id": job_id, "room": room}).first()
    if row is None or kind not in (None, row.kind):
        raise _refusal(job_id, not_found(f"job in {kind} with id" if kind else "job", job_id))
    need(PER_RESULT_BYTE * (len(row.spec) + len(row.provenance) + row.result_length))
    return JobRow(*row[:-1])


@functools.lru_cache(maxsize=1024)
def _listed(project: Project) -> AnySelect:
    is_listed = jobs.c.folded_name.is_not(None)
    return project.owned(jobs, _WHOLE).where(jobs.c.id == sa.bindparam("id"), is_listed)


def succeeded(project: Project, kind: str, job_id: str) -> JobRow:
    job = get(project, kind, job_id)
    if job.status != Status.SUCCEEDED:
        detail = f"Job {job_id} has no result: its status is {job.status}."
        raise _refusal(job_id, ApiError(409, "no_result", detail))
    uses.note(project, job_id)
    return job


def require_result(project: Project, kind: str, job_id: str) -> None:
    """As `succeeded`, without reading the result. A busy one seldom costs a query."""
    _require_once(project, kind, job_id, time.monotonic() // REMEMBERED_SECONDS)


@functools.lru_cache(maxsize=1024)
def _require_once(project: Project, kind: str, job_id: str, _period: float) -> None:
    if project.find(jobs, job_id, "kind", "status") != (kind, Status.SUCCEEDED):
        succeeded(project, kind, job_id)
    uses.note(project, job_id)


def result(project: Project, kind: str, job_id: str, result_type: type[R]) -> R:
    return result_type.model_validate_json(succeeded(project, kind, job_id).result or "")


def kept(project: Project, kind: str, job_id: str, name: str) -> bytes:
    """What a job that succeeded saved to outlive it."""
    require_result(project, kind, job_id)
    with project.database.read() as connection:
        if (content := blobs.load(connection, job_id, name)) is None:
            raise _refusal(job_id, not_found("job", job_id))
    return content


def _refusal(job_id: str, error: ApiError) -> ApiError:
    if not isinstance(job_id, Reference):
        return error
    status = 404 if error.problem.status == 404 else 422
    return ApiError(status, "unusable_reference", f"{job_id.field}: {error.problem.detail}")


def provenances(project: Project, ids: Sequence[str]) -> dict[str, str]:
    query = project.owned(jobs, sa.select(jobs.c.id, jobs.c.provenance).where(jobs.c.id.in_(ids)))
    found = {}
    with project.database.read() as connection, connection.execute(query) as rows:
        for row in rows:
            need(PER_RESULT_BYTE * len(row.provenance))
            found[row.id] = row.provenance
    return found


def search_jobs(
    search: Search, kind: str | None = None, status: Status | None = None
) -> tuple[list[JobHeader], str | None]:
    rows, cursor = labelled_jobs.page(search, JobHeader.columns(), kind=kind, status=status)
    return [JobHeader(*row) for row in rows], cursor
