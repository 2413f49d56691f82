"""A job as callers see it."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Generic, TypeVar

from fastapi import Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

from app.infra.problems import Problem
from app.jobs.rows import JobHeader, JobRow, Status
from app.risk.core import Notice

T = TypeVar("T")

_PLAIN = ("id", "kind", "name", "tags", "status", "created_at", "started_at", "finished_at")
_STANDING = {
    Status.QUEUED: "It is waiting for a worker.",
    Status.RUNNING: "It is running.",
    Status.AWAITING_INPUT: "It is waiting for your next batch of outputs.",
    Status.SUCCEEDED: "It has a result.",
    Status.CANCELLED: "It was cancelled.",
}


class JobProgress(BaseModel):
    done: int
    total: int


class JobSummary(BaseModel):
    id: str
    kind: str
    name: str | None
    tags: dict[str, str]
    summary: str = Field(description="The answer in one sentence, or how the job stands.")
    status: Status
    progress: JobProgress
    error: Problem | None
    warnings: list[Notice]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    links: dict[str, str]


class Job(JobSummary, Generic[T]):
    spec: dict[str, Any]
    result: T | None


class AnyJob(Job[dict[str, Any]]):
    """A job of any kind."""


def summary_of(job: JobHeader) -> str:
    if job.error:
        return f"It failed: {json.loads(job.error)['detail'].partition('. ')[0].rstrip('.')}."
    return job.summary or _STANDING[job.status]


def _json(job: JobHeader) -> str:
    """A `JobSummary` or, of a whole row, a `Job`. The stored JSON is spliced in as it is."""
    links = {"self": job.path}
    if job.status == Status.SUCCEEDED:
        links["report"] = f"{job.path}/report"
    elif job.finished_at is None:
        links["cancel"] = f"{job.path}/cancel"
    head = {name: getattr(job, name) for name in _PLAIN} | {"summary": summary_of(job)}
    head |= {"progress": {"done": min(job.done, job.total), "total": job.total}, "links": links}
    stored = (name for name in ("error", "warnings", "spec", "result") if hasattr(job, name))
    spliced = "".join(f',"{name}":{getattr(job, name) or "null"}' for name in stored)
    return f"{to_json(head).decode()[:-1]}{spliced}}}"


def job_response(job: JobRow, status: int = 200) -> Response:
    return Response(_json(job), status, {"Location": job.path}, "application/json")


def page_response(rows: Sequence[JobHeader], cursor: str | None) -> Response:
    page = f'{{"data":[{",".join(map(_json, rows))}],"next_cursor":{json.dumps(cursor)}}}'
    return Response(page, media_type="application/json")
