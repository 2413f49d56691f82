"""How a capability declares itself to the service."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import sqlalchemy as sa
from fastapi import APIRouter
from prometheus_client import Metric
from pydantic import Field

from app.infra.chores import Chore
from app.infra.services import Services
from app.jobs.context import JobContext
from app.reports.document import Report, Section
from app.risk.types import Findings, Spec
from app.webhooks.outbox import Webhook


class JobSpec(Spec):
    """The request for an analysis. A field named `dataset`, at any depth, holds that dataset."""

    webhook: Webhook | None = Field(None, description="Is told when the job ends.")


S = TypeVar("S", bound=JobSpec)
R = TypeVar("R", bound=Findings)


@dataclass(frozen=True, kw_only=True)
class Task(Generic[S, R]):
    """Work for the workers. One that is no `Analysis` has no routes and is soon forgotten."""

    name: str
    spec: type[S]
    run: Callable[[S, JobContext], R]
    run_part: Callable[[S, str, JobContext], bytes] | None = None
    """Computes one named part of `JobContext.fan_out`."""


@dataclass(frozen=True, kw_only=True)
class Analysis(Task[S, R]):
    """A task that callers submit, under `/v1/{name}`."""

    description: str
    result: type[R]
    report: Callable[[R], Report]
    examples: Mapping[str, dict[str, Any]]
    """Request bodies by title. Each must succeed as it stands on a new service."""
    check: Callable[[S, Services], object] = lambda _spec, _services: None
    """Raises `InputError` for whatever can be seen to be wrong before queueing."""
    is_quick: Callable[[S, Services], bool] = lambda _spec, _services: False
    """Whether it takes only milliseconds, and so runs in the request."""


@dataclass(frozen=True, kw_only=True)
class Feature:
    tasks: Sequence[Task[Any, Any]] = ()
    routers: Sequence[APIRouter] = ()
    chores: Sequence[Chore] = ()
    metrics: Sequence[Callable[[sa.Connection], Iterable[Metric]]] = ()
    """Read from the database at each scrape, so that every API process gives the same."""
    home: Sequence[Callable[[sa.Connection], Section]] = field(default=())
    """Sections of the page at `/`."""
    warm: Callable[[], object] = lambda: None
    """Loads the kernels that requests run, before the service says that it is ready."""
