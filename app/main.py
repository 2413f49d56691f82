"""The only place that wires things together."""

import contextlib
import functools
import gc
import logging
import signal
import threading
from collections.abc import AsyncIterator, Callable

import anyio.to_thread
from fastapi import APIRouter, FastAPI
from fastapi_offline import FastAPIOffline
from pydantic_core import to_json

from app import __version__, catalog
from app.datasets import routes as datasets
from app.features.service.routes import health, service_router
from app.infra import openapi
from app.infra.chores import Chore, doing_chores
from app.infra.database import Database
from app.infra.idempotency import IdempotentRequest, forget_old_keys
from app.infra.logs import configure_logs
from app.infra.middleware import RequestMiddleware
from app.infra.problems import answer_errors_as_problems
from app.infra.services import Services
from app.infra.settings import Settings
from app.jobs import retention, upkeep
from app.jobs.analysis import Analysis
from app.jobs.local import LocalWorkers
from app.jobs.queue import CeleryQueue
from app.jobs.routes import analysis_router, jobs_router
from app.jobs.runner import Runner
from app.jobs.submit import submit
from app.jobs.views import AnyJob
from app.jobs.waiting import Watcher
from app.keys.guard import RateLimit
from app.keys.store import DEFAULT_PROJECT
from app.reports import figures
from app.resources.project import Project
from app.webhooks import delivery
from app.webhooks import routes as webhooks

log = logging.getLogger(__name__)


def create_app(settings: Settings) -> FastAPI:
    local = None if settings.redis_url else LocalWorkers(settings, create_runner)
    services = Services(settings, Database(settings), (local or CeleryQueue(settings)).wake)

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # Requests that wait for a lock hold a thread, and must not take them all.
        anyio.to_thread.current_default_thread_limiter().total_tokens = 256
        threading.Thread(target=_warm, args=(app.state.warm,), daemon=True).start()
        with (
            local.running() if local else contextlib.nullcontext(),
            doing_chores(_chores(settings), services),
        ):
            yield

    app = FastAPIOffline(
        title="Tailgauge",
        summary="How bad can it get, and how sure are we?",
        version=__version__,
        redoc_url=None,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"defaultModelsExpandDepth": 0, "validatorUrl": None},
    )
    app.state.services = services
    app.state.watcher = Watcher(services.database)
    app.state.rate_limit = RateLimit(settings.max_requests_per_second)
    app.state.warm = threading.Event()
    app.add_middleware(RequestMiddleware)
    answer_errors_as_problems(app)
    for router in _routers():
        app.include_router(router)
    generate = app.openapi
    app.openapi = functools.cache(lambda: openapi.complete(generate()))  # type: ignore[method-assign]
    return app


def create_runner(settings: Settings, wake: Callable[[int], None]) -> Runner:
    """What a worker process runs."""
    configure_logs(settings.log_level)
    return Runner(Services(settings, Database(settings), wake), catalog.TASKS)


def rehearse(settings: Settings, database: Database) -> None:
    """Run every example once, which compiles the kernels that requests and workers need."""
    project = Project(DEFAULT_PROJECT, Services(settings, database, lambda _count: None))
    for feature in catalog.FEATURES:
        feature.warm()
    for analysis in catalog.ANALYSES.values():
        for body in map(to_json, analysis.examples.values()):
            spec = analysis.spec.model_validate_json(body)
            submit(project, analysis, spec, body, IdempotentRequest(project.name, None))
    Runner(project.services, catalog.TASKS).drain()


def _routers() -> list[APIRouter]:
    routers = []
    for feature in catalog.FEATURES:
        analyses = [task for task in feature.tasks if isinstance(task, Analysis)]
        routers += [*map(analysis_router, analyses), *feature.routers]
    return [
        *routers,
        datasets.router,
        jobs_router(None, AnyJob),
        webhooks.router,
        service_router(catalog.FEATURES),
        health,
    ]


def _chores(settings: Settings) -> list[Chore]:
    return [
        Chore(upkeep.Sweeper(), min(2, settings.lease_seconds / 4)),
        Chore(delivery.Couriers(), 0.3),
        Chore(functools.partial(retention.expire, catalog.TASKS.keys() - catalog.ANALYSES), 300),
        Chore(delivery.forget_old_deliveries, 3600),
        Chore(forget_old_keys, 300),
        *(chore for feature in catalog.FEATURES for chore in feature.chores),
    ]


def _warm(warm: threading.Event) -> None:
    try:
        for feature in catalog.FEATURES:
            feature.warm()
    except Exception:
        log.exception("the kernels cannot be loaded")
        signal.raise_signal(signal.SIGTERM)
        return
    warm.set()
    log.info("ready")
    figures.load()
    # What is loaded by now lives for ever, and walking it would stall requests.
    gc.freeze()
