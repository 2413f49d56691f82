"""How a capability declares itself to the service."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

import sqlalchemy as sa
from fastapi import APIRouter
from prometheus_client import Metric
from pydantic import Field

from app.infra.chores import Chore
from app.jobs.context import JobContext
from app.jobs.ledger import Success
from app.reports.document import Report, Table
from app.resources.labels import Name, Search, Tags
from app.resources.project import Project
from app.risk.core import Findings, Spec
from app.webhooks.outbox import Webhook


class JobSpec(Spec):
    """The request for an analysis."""

    secret_fields: ClassVar[tuple[str, ...]] = ("webhook",)
    """They are left out of the request's hash, against which a guess could be checked."""

    name: Name | None = Field(None, exclude=True, description="What lists show and search.")
    tags: Tags | None = Field(None, exclude=True, description='Such as `{"team": "payments"}`.')
    webhook: Webhook | None = Field(None, description="Is told when the job ends.")


S = TypeVar("S", bound=JobSpec)
R = TypeVar("R", bound=Findings)
# A page of what a search finds, and the next page's cursor.
Listing = Callable[[Search], tuple[Table, str | None]]


@dataclass(frozen=True, kw_only=True)
class Task(Generic[S, R]):
    """Work for the workers. One that is no `Analysis` has no routes and is soon forgotten."""

    name: str
    spec: type[S]
    run: Callable[[S, JobContext], R]
    run_part: Callable[[S, range, JobContext], bytes] | None = None
    """Does some steps of `JobContext.fan_out`, best through `JobContext.within_turn`."""
    summary: Callable[[R], str] = lambda _result: ""
    """The answer in one sentence, for lists."""

    def perform(self, spec: S, context: JobContext) -> Success:
        result = self.run(spec, context)
        return Success(result, self.summary(result))


@dataclass(frozen=True, kw_only=True)
class Analysis(Task[S, R]):
    """A task that callers submit, under `/v1/{name}`."""

    description: str
    result: type[R]
    report: Callable[[R], Report]
    model: Callable[[R, Mapping[str, Any]], str] = lambda _result, _spec: ""
    """In a few words, for the top of the report."""
    examples: Mapping[str, dict[str, Any]]
    """Request bodies by title. Each must succeed as it stands on a new service."""
    check: Callable[[S, Project], object] = lambda _spec, _project: None
    """Raises `InputError` for whatever can be seen to be wrong before queueing."""
    is_quick: Callable[[S, Project], bool] = lambda _spec, _project: False
    """Whether it takes only milliseconds, and so runs in the request."""


@dataclass(frozen=True, kw_only=True)
class Feature:
    tasks: Sequence[Task[Any, Any]] = ()
    routers: Sequence[APIRouter] = ()
    chores: Sequence[Chore] = ()
    metrics: Sequence[Callable[[sa.Connection, Project | None], Iterable[Metric]]] = ()
    """Of one project or of all, read from the database so that every process gives the same."""
    home: Mapping[str, Listing] = field(default_factory=dict)
    """Lists on the page at `/`, by title."""
    warm: Callable[[], object] = lambda: None
    """Loads the kernels that requests run, before the service says that it is ready."""
