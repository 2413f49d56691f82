"""The routes that every analysis shares."""

import asyncio
import dataclasses
from collections.abc import Collection
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import create_model

from app.infra.database import UNAVAILABLE
from app.infra.idempotency import IdempotencyKey, Once
from app.infra.paging import Page, PagingDep
from app.infra.problems import not_found
from app.infra.services import Services, ServicesDep
from app.jobs import ledger, queries, upkeep, views
from app.jobs.analysis import Analysis
from app.jobs.submit import submit
from app.jobs.tables import ACTIVE, Status, jobs
from app.jobs.waiting import MOST_SECONDS, seconds_to_wait
from app.keys.router import guarded_router
from app.reports import render
from app.risk.types import Text

DEFAULT_WAIT_SECONDS = 5
# Each comes with its whole result.
_MOST_JOBS_A_PAGE = 100

Prefer = Annotated[
    str | None,
    Header(description=f"`wait=N` (seconds, {MOST_SECONDS} at most) or `respond-async`."),
]


def _get(services: Services, job_id: str, kinds: Collection[str]) -> ledger.Row:
    with services.database.read() as connection:
        job = queries.get(connection, job_id)
    if job.kind not in kinds:
        raise not_found("job of this kind with id", job_id)
    return job


async def settled(request: Request, job: ledger.Row, seconds: float) -> ledger.Row:
    """The job once it needs no worker any more, or as it is after `seconds`."""
    if job.status not in ACTIVE or not seconds:
        return job
    try:
        await request.app.state.watcher.wait(job.id, seconds)
        return await run_in_threadpool(_get, request.app.state.services, job.id, [job.kind])
    except (asyncio.CancelledError, *UNAVAILABLE):
        # A shutdown or an outage must not cost the caller the id of an accepted job.
        return job


def jobs_router(name: str, kinds: Collection[str], job_model: Any) -> APIRouter:
    """List, get, cancel and delete the jobs of some kinds, under `/v1/{name}`."""
    router = guarded_router(f"/v1/{name}", name)
    plural = name.replace("-", "_")
    singular = plural.removesuffix("s")

    @router.get("", name=f"list_{plural}", response_model=Page[job_model])
    def list_jobs(
        services: ServicesDep, paging: PagingDep, status: Status | None = None
    ) -> Response:
        query = jobs.select().where(jobs.c.kind.in_(kinds), jobs.c.parent_id.is_(None))
        if status:
            query = query.where(jobs.c.status == status)
        paging = dataclasses.replace(paging, limit=min(paging.limit, _MOST_JOBS_A_PAGE))
        with services.database.read() as connection:
            return views.page_response(*paging.fetch(connection, query, jobs.c.id))

    @router.get("/{id}", name=f"get_{singular}", response_model=job_model)
    async def get(
        request: Request, services: ServicesDep, id: Text, prefer: Prefer = None
    ) -> Response:
        job = await run_in_threadpool(_get, services, id, kinds)
        return views.job_response(await settled(request, job, seconds_to_wait(prefer, 0)))

    @router.post("/{id}/cancel", name=f"cancel_{singular}", response_model=job_model)
    def cancel(services: ServicesDep, id: Text) -> Response:
        """Stop the job. One that has ended already stays as it is."""
        job = _get(services, id, kinds)
        with services.database.write() as connection:
            ledger.end(connection, job.id, None)
            return views.job_response(queries.get(connection, job.id))

    @router.delete("/{id}", name=f"delete_{singular}", status_code=204)
    def delete(services: ServicesDep, id: Text) -> None:
        """Delete the job, its result and the datasets that it made, stopping it if need be."""
        job = _get(services, id, kinds)
        with services.database.write() as connection:
            upkeep.delete(connection, job)
        services.database.scrub()

    return router


def analysis_router(analysis: Analysis[Any, Any]) -> APIRouter:
    result_type, spec_type = analysis.result, analysis.spec
    job_model = create_model(f"{result_type.__name__}Job", __base__=views.Job[result_type])  # type: ignore[valid-type]
    router = jobs_router(analysis.name, [analysis.name], job_model)
    singular = analysis.name.replace("-", "_").removesuffix("s")
    examples: Any = {title: {"value": body} for title, body in analysis.examples.items()}

    @router.post(
        "",
        name=f"create_{singular}",
        description=analysis.description,
        status_code=201,
        response_model=job_model,
        response_description="The job ended within the wait; see its `status`.",
        responses={202: {"model": job_model, "description": "The job goes on; see `Location`."}},
    )
    async def create(
        request: Request,
        services: ServicesDep,
        spec: Annotated[spec_type, Body(openapi_examples=examples)],  # type: ignore[valid-type]
        prefer: Prefer = None,
        key: IdempotencyKey = None,
    ) -> Response:
        body = await request.body()
        once = Once.of(request, key, body)
        job = await run_in_threadpool(submit, services, analysis, spec, body, once)
        job = await settled(request, job, seconds_to_wait(prefer, DEFAULT_WAIT_SECONDS))
        return views.job_response(job, 201 if job.finished_at else 202)

    # Submitting comes first on the documentation page.
    router.routes.insert(0, router.routes.pop())

    @router.get(
        "/{id}/report",
        name=f"get_{singular}_report",
        **render.documented("text/html", "text/markdown"),
    )
    def report(
        services: ServicesDep, id: Text, format: Literal["html", "markdown"] = "html"
    ) -> Response:
        report = views.report_of(analysis, queries.succeeded(services.database, analysis.name, id))
        return render.html_page(report) if format == "html" else render.markdown_page(report)

    @router.get(
        "/{id}/plots/{name}.svg", name=f"get_{singular}_plot", **render.documented("image/svg+xml")
    )
    def plot(services: ServicesDep, id: Text, name: Text) -> Response:
        report = views.report_of(analysis, queries.succeeded(services.database, analysis.name, id))
        return render.plot_image(report, name)

    return router
