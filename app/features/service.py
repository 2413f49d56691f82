"""The service's own pages: health, readiness, metrics and the home page."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from prometheus_client import REGISTRY, generate_latest

from app.infra.problems import ApiError
from app.infra.services import ServicesDep
from app.jobs import ledger, upkeep
from app.jobs.analysis import Feature
from app.jobs.tables import Status, jobs
from app.keys.router import guarded_router
from app.reports import render
from app.reports.document import Link, Report, Section, Table

_RECENT_ANALYSES = 20

health = APIRouter(tags=["service"])


@health.get("/healthz")
async def get_health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@health.get("/readyz")
def get_readiness(request: Request, services: ServicesDep) -> dict[str, str]:
    """The kernels are loaded and the database answers."""
    if not request.app.state.warm.is_set():
        raise ApiError(503, "warming_up", "The kernels are still loading.", {"Retry-After": "1"})
    with services.database.read() as connection:
        ledger.any_ready(connection)
    return {"status": "ready"}


def service_router(features: Sequence[Feature], analyses: Sequence[str]) -> APIRouter:
    router = guarded_router("", "service")
    collectors = [upkeep.metrics, *(collect for feature in features for collect in feature.metrics)]

    @router.get("/metrics", **render.documented("text/plain"))
    def get_metrics(services: ServicesDep) -> Response:
        """Prometheus metrics."""
        with services.database.read() as connection:
            stored = [metric for collect in collectors for metric in collect(connection)]
        snapshot: Any = SimpleNamespace(collect=lambda: [*REGISTRY.collect(), *stored])
        return Response(generate_latest(snapshot), media_type="text/plain; version=0.0.4")

    @router.get("/", **render.documented("text/html"))
    def get_home(services: ServicesDep) -> Response:
        """A page that leads to the documentation, recent analyses and monitors."""
        with services.database.read() as connection:
            sections = [_recent(connection, analyses)]
            sections += [section(connection) for feature in features for section in feature.home]
        start = Table(
            ["Where", "What for"],
            [
                [Link("API documentation", "/docs"), "Try every analysis on built-in data."],
                [Link("OpenAPI document", "/openapi.json"), "Generate a client."],
            ],
        )
        answer = [
            "Fit the tail of errors and losses, stress-test models, and watch them in production."
        ]
        title = "How bad can it get, and how sure are we?"
        return render.html_page(Report(title, answer, [Section("Start", [start]), *sections]))

    return router


def _recent(connection: sa.Connection, analyses: Sequence[str]) -> Section:
    query = (
        sa.select(jobs.c.id, jobs.c.kind, jobs.c.status, jobs.c.created_at)
        .where(jobs.c.kind.in_(analyses), jobs.c.parent_id.is_(None))
        .order_by(jobs.c.id.desc())
        .limit(_RECENT_ANALYSES)
    )
    rows = [
        (
            job.kind,
            f"{job.created_at:%Y-%m-%d %H:%M:%S}",
            job.status,
            Link("Report", f"{ledger.path(job)}/report") if job.status == Status.SUCCEEDED else "",
            Link("JSON", ledger.path(job)),
        )
        for job in connection.execute(query)
    ]
    table = Table(["Analysis", "Submitted (UTC)", "Status", "", ""], rows)
    return Section("Recent analyses", [table if rows else "None yet."])
