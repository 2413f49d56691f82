"""Health, readiness, metrics and the home page."""

import functools
import os
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from prometheus_client import REGISTRY, Metric, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from app.features.service.report import report
from app.infra.lanes import Lanes, Later, pieces_of
from app.infra.problems import ApiError
from app.jobs import schedule, upkeep
from app.jobs.analysis import Feature
from app.keys.router import guarded_router, needs
from app.keys.store import Scope
from app.reports import render
from app.resources.project import Project, ProjectDep

health = APIRouter(tags=["service"])


@health.get("/healthz")
async def get_health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@health.get("/readyz")
def get_readiness(request: Request) -> dict[str, str]:
    """The kernels are loaded and the database answers."""
    if not request.app.state.warm.is_set():
        raise ApiError(503, "warming_up", "The kernels are still loading.", {"Retry-After": "1"})
    with request.app.state.services.database.read() as connection:
        schedule.any_ready(connection)
    return {"status": "ready"}


def _counted() -> Collector:
    """What this process has counted, with the others of the same `serve`."""
    return MultiProcessCollector(None) if "PROMETHEUS_MULTIPROC_DIR" in os.environ else REGISTRY


def _stored(
    project: Project,
    whose: Project | None,
    collectors: Sequence[Callable[[sa.Connection, Project | None], Iterable[Metric]]],
) -> Response:
    with project.database.read() as connection:
        stored = [*upkeep.metrics(connection)]
        stored += [metric for collect in collectors for metric in collect(connection, whose)]
    snapshot: Any = SimpleNamespace(collect=lambda: stored)
    return Response(generate_latest(snapshot))


async def _scraped(project: str, stored: Callable[[], Response], lanes: Lanes) -> Response:
    """What is stored may need a side process, which has not counted this one's requests."""
    if (response := await lanes.call(project, stored)).status_code != 200:
        return response

    async def pieces() -> AsyncIterator[bytes]:
        yield await run_in_threadpool(generate_latest, _counted())
        async for piece in pieces_of(response):
            yield piece

    return StreamingResponse(pieces(), media_type="text/plain; version=0.0.4")


def service_router(features: Sequence[Feature]) -> APIRouter:
    router = guarded_router("", "service")
    collectors = [collect for feature in features for collect in feature.metrics]

    @router.get(
        "/metrics",
        openapi_extra=needs(Scope.READ, Scope.OPERATOR),
        **render.documented("text/plain"),
    )
    def get_metrics(request: Request, project: ProjectDep) -> Response:
        """Prometheus metrics. An operator's key sees the monitors of every project."""
        whose = None if Scope.OPERATOR in request.state.access.scopes else project
        stored = functools.partial(_stored, project, whose, collectors)
        return Later(functools.partial(_scraped, project.name, stored))

    @router.get("/", **render.documented("text/html"))
    def get_home(project: ProjectDep) -> Response:
        """A page that leads to the documentation, recent analyses and monitors."""
        sections = [section(project) for feature in features for section in feature.home]
        return render.html_page(report(project, sections))

    return router
