"""The only place that wires things together."""

import contextlib
import functools
import gc
import importlib
import logging
import signal
import sys
import threading
from collections.abc import AsyncIterator, Callable

import anyio.to_thread
from fastapi import APIRouter, FastAPI
from fastapi_offline import FastAPIOffline
from pydantic_core import to_json

from app import __version__, catalog
from app.datasets import routes as datasets
from app.features.service import docs, sign_in
from app.features.service.browsers import BrowserPages
from app.features.service.routes import dataset_pages, health, service_router
from app.infra import openapi
from app.infra.chores import Chore, doing_chores
from app.infra.database import Database
from app.infra.idempotency import IdempotentRequest, forget_old_keys
from app.infra.lanes import Lanes
from app.infra.logs import configure_logs
from app.infra.middleware import RequestMiddleware
from app.infra.problems import answer_errors_as_problems
from app.infra.services import Services
from app.infra.settings import Settings
from app.infra.side import SideProcesses
from app.jobs import retention, upkeep
from app.jobs.analysis import Analysis
from app.jobs.queue import CeleryQueue
from app.jobs.routes import analysis_router, jobs_router
from app.jobs.runner import Runner
from app.jobs.submit import submit
from app.jobs.views import AnyJob
from app.jobs.waiting import Watcher
from app.keys.guard import KnownKeys, RateLimit
from app.keys.store import DEFAULT_PROJECT
from app.reports import figures
from app.resources.project import Project
from app.webhooks import delivery
from app.webhooks import routes as webhooks

log = logging.getLogger(__name__)


def create_app(settings: Settings, wake: Callable[[int], None] | None = None) -> FastAPI:
    """What an API process or a side process runs. Without `wake`, workers are woken by Redis."""
    services = Services(settings, Database(settings), wake or CeleryQueue(settings).wake)
    side = SideProcesses(services, create_app)

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # Turns limit the work; beside it, threads look up keys and move files.
        anyio.to_thread.current_default_thread_limiter().total_tokens = 128
        # A thread that computes hands the interpreter's lock over this soon.
        sys.setswitchinterval(0.0005)
        threading.Thread(target=_warm, args=(app, side), daemon=True).start()
        with doing_chores(_chores(settings), services):
            yield

    app = FastAPIOffline(
        title="Tailgauge",
        summary="How bad can it get, and how sure are we?",
        version=__version__,
        description="Upload a dataset, or use `sample:errors`, and give its id to an analysis. "
        "The [home page](/) does so without JSON, and lists the results.",
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.services = services
    app.state.watcher = Watcher(services.database)
    app.state.keys = KnownKeys(services.database)
    app.state.rate_limit = RateLimit(settings.max_requests_per_second)
    app.state.lanes = Lanes(app, side)
    app.state.load_kernels = _load_kernels
    app.state.warm = threading.Event()
    app.add_middleware(RequestMiddleware)
    app.add_middleware(BrowserPages)
    answer_errors_as_problems(app)
    for router in _routers():
        app.include_router(router)
    generate = app.openapi
    app.openapi = functools.cache(lambda: openapi.complete(generate()))  # type: ignore[method-assign]
    return app


def create_runner(settings: Settings, wake: Callable[[int], None]) -> Runner:
    """What a worker process runs."""
    configure_logs(settings.log_level)
    if settings.spares:
        # Any worker process may be the spare, where a short job must not prove long by loading.
        _load_kernels()
        importlib.import_module("sklearn.ensemble")
    return Runner(Services(settings, Database(settings), wake), catalog.TASKS)


def rehearse(settings: Settings, database: Database) -> None:
    """Run every example once, which compiles the kernels that requests and workers need."""
    project = Project(DEFAULT_PROJECT, Services(settings, database, lambda _count: None))
    _load_kernels()
    for analysis in catalog.ANALYSES.values():
        for body in map(to_json, analysis.examples.values()):
            spec = analysis.spec.model_validate_json(body)
            submit(project, analysis, spec, body, IdempotentRequest(project.name, None))
    Runner(project.services, catalog.TASKS).drain()


def _routers() -> list[APIRouter]:
    """In the order of use, which is that of the documentation page."""
    routers = [datasets.router, dataset_pages]
    for feature in catalog.FEATURES:
        analyses = [task for task in feature.tasks if isinstance(task, Analysis)]
        routers += [*map(analysis_router, analyses), *feature.routers]
    return [
        *routers,
        jobs_router(None, AnyJob),
        webhooks.router,
        service_router(catalog.FEATURES),
        health,
        sign_in.router,
        docs.router,
    ]


def _chores(settings: Settings) -> list[Chore]:
    return [
        Chore(upkeep.Sweeper(), min(2, settings.lease_seconds / 4)),
        Chore(delivery.Couriers(), 0.3),
        Chore(lambda services: services.database.checkpoint(), 0.25),
        Chore(functools.partial(retention.expire, catalog.TASKS.keys() - catalog.ANALYSES), 300),
        Chore(retention.sweep_files, 5),
        Chore(delivery.forget_old_deliveries, 3600),
        Chore(forget_old_keys, 300),
        *(chore for feature in catalog.FEATURES for chore in feature.chores),
    ]


def _load_kernels() -> None:
    for feature in catalog.FEATURES:
        feature.warm()


def _warm(app: FastAPI, side: SideProcesses) -> None:
    try:
        _load_kernels()
    except Exception:
        log.exception("the kernels cannot be loaded")
        signal.raise_signal(signal.SIGTERM)
        return
    app.state.warm.set()
    log.info("ready")
    if app.state.services.settings.spares:
        side.start_one()
    figures.load()
    # What is loaded by now lives for ever, and walking it would stall requests.
    gc.freeze()
