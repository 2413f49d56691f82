"""Apply a fitted model to every row of a dataset, as a job whose answers are another dataset."""

import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import polars as pl
from fastapi import Response
from pydantic_core import to_json

from app.infra.idempotency import IdempotentRequest
from app.infra.problems import MEDIA_TYPE
from app.infra.settings import CORES
from app.jobs.analysis import Analysis
from app.jobs.routes import once_settled
from app.jobs.rows import JobRow
from app.jobs.submit import submit
from app.jobs.views import AnyJob, job_response
from app.jobs.waiting import MOST_SECONDS, seconds_to_wait
from app.resources.project import Project
from app.risk.core import InputError, Progress

T = TypeVar("T")

STILL_RUNNING: dict[int | str, dict[str, Any]] = {
    202: {"model": AnyJob, "description": "The job goes on; see `Location`."}
}
# Few enough for the working arrays to stay in the processor's cache.
_ROWS_PER_PIECE = 32_768


def in_pieces(
    table: Mapping[str, pl.Series], work: Callable[[dict[str, pl.Series]], T], progress: Progress
) -> list[T]:
    n_rows = len(next(iter(table.values())))

    def piece(start: int) -> T:
        progress(start, n_rows)
        return work({name: column.slice(start, _ROWS_PER_PIECE) for name, column in table.items()})

    with ThreadPoolExecutor(min(CORES, 4)) as threads:
        return list(threads.map(piece, range(0, n_rows, _ROWS_PER_PIECE)))


def with_kept(
    table: Mapping[str, pl.Series], keep: Sequence[str], answers: Mapping[str, Any]
) -> pl.DataFrame:
    if clash := [name for name in keep if name in answers]:
        raise InputError("repeated_column", f"keep: the answer has a column {clash[0]!r} already.")
    return pl.DataFrame({**{name: table[name] for name in keep}, **answers})


def submit_and_wait(
    project: Project,
    analysis: Analysis[Any, Any],
    fields: Mapping[str, Any],
    idempotent: IdempotentRequest,
    prefer: str | None,
) -> Response:
    """For a minute, unless the caller prefers otherwise."""
    request = to_json(fields)
    job = submit(project, analysis, analysis.spec.model_validate_json(request), request, idempotent)
    return once_settled(project, job, seconds_to_wait(prefer, MOST_SECONDS), bare_response)


def bare_response(job: JobRow) -> Response:
    """The result or the problem without its job, or else the job as it stands."""
    if job.result:
        location = f"/v1/datasets/{json.loads(job.result)['dataset']}"
        return Response(job.result, 201, {"Location": location}, "application/json")
    if job.error:
        return Response(job.error, json.loads(job.error)["status"], media_type=MEDIA_TYPE)
    return job_response(job, 202)
