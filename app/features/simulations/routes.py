"""Batches for an external model, and the record of all calls."""

import json
from typing import Annotated, Literal

import numpy as np
import polars as pl
from fastapi import Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from pydantic_core import to_json

from app.datasets.export import to_csv
from app.datasets.reading import ReadOptions
from app.features.simulations import batches
from app.features.simulations.journal import Journal
from app.features.simulations.outputs import BatchOutputs
from app.features.simulations.spec import KIND
from app.jobs import queries, views
from app.jobs.routes import DEFAULT_WAIT_SECONDS, Prefer, settled
from app.jobs.waiting import seconds_to_wait
from app.keys.router import guarded_router
from app.reports import render
from app.resources.project import ProjectDep
from app.risk.core import Floats, Text
from app.risk.sampling import Simulation

router = guarded_router(f"/v1/{KIND}", KIND)

_CSV = {"text/csv": {"schema": {"type": "string"}}}
_OUTPUTS_BODY = {
    "required": True,
    "content": {"application/json": {"schema": BatchOutputs.model_json_schema()}, **_CSV},
}


class SimulationBatch(BaseModel):
    batch: int
    names: list[str]
    points: list[list[float]]


class SimulationProgress(views.Job[Simulation]):
    """The run once it has ended or has its next batch, or as it is after the wait."""


def _csv(columns: dict[str, Floats], filename: str, **headers: str) -> Response:
    table = pl.DataFrame([pl.Series(name, own, nan_to_null=True) for name, own in columns.items()])
    headers["Content-Disposition"] = f'attachment; filename="{filename}.csv"'
    return Response(to_csv(table), headers=headers, media_type="text/csv")


@router.get("/{id}/batch", response_model=SimulationBatch, responses={200: {"content": _CSV}})
async def get_simulation_batch(
    request: Request,
    project: ProjectDep,
    id: Text,
    format: Literal["json", "csv"] | None = None,
    prefer: Prefer = None,
) -> Response:
    """The points that an external model should evaluate next. `X-Batch` has their number too."""
    job = await run_in_threadpool(queries.get, project, KIND, id)
    job = await settled(request, job, seconds_to_wait(prefer, DEFAULT_WAIT_SECONDS))
    as_csv = format == "csv" if format else "text/csv" in request.headers.get("accept", "")

    def respond() -> Response:
        batch, names = batches.pending(project, job), batches.input_names(job)
        headers = {"X-Batch": str(batch.number)}
        if as_csv:
            columns = dict(zip(names, batch.points.T, strict=True))
            return _csv(columns, f"batch-{batch.number}", **headers)
        body = {"batch": batch.number, "names": names, "points": batch.points.tolist()}
        return Response(to_json(body), headers=headers, media_type="application/json")

    return await run_in_threadpool(respond)


@router.put(
    "/{id}/batches/{batch}",
    response_model=SimulationProgress,
    openapi_extra={"requestBody": _OUTPUTS_BODY},
)
async def put_simulation_outputs(
    request: Request,
    project: ProjectDep,
    id: Text,
    batch: Annotated[int, Path(ge=0, le=10**9)],
    options: Annotated[ReadOptions, Query()],
    prefer: Prefer = None,
) -> Response:
    """Return a batch's outputs as JSON, or as a table with a column called `output`."""
    content = await request.body()
    job = await run_in_threadpool(batches.answer, project, id, batch, content, options)
    job = await settled(request, job, seconds_to_wait(prefer, DEFAULT_WAIT_SECONDS))
    return views.job_response(job)


@router.get("/{id}/evaluations", **render.documented("text/csv"))
def get_simulation_evaluations(project: ProjectDep, id: Text) -> Response:
    """Every call that has been answered, whatever has become of the run.

    `output` is empty where the model failed. Once all calls are in, `weight` is the probability
    that a point stands for, which is 0 in the pilot.
    """
    job = queries.get(project, KIND, id)
    names = batches.input_names(job)
    with project.database.read() as connection:
        journal = Journal.load(connection, id, json.loads(job.spec)["budget"])
    calls = np.flatnonzero(journal.received)
    points = np.vstack([np.empty((0, len(names))), *journal.points])[calls]
    weights = np.full(len(calls), np.nan)
    if journal.received.all():
        final = journal.stages[-1].weights
        weights = np.pad(final, (len(calls) - len(final), 0))
    columns = dict(zip(names, points.T, strict=True))
    for name, values in (("output", journal.outputs[calls]), ("weight", weights)):
        while name in columns:
            name += "_"
        columns[name] = values
    return _csv(columns, "evaluations")
