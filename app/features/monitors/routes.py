"""The monitors' routes."""

from typing import Annotated

from fastapi import Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.features.monitors import (
    alerts,
    dashboard,
    fits,
    lifecycle,
    overview,
    status,
    store,
    tables,
)
from app.features.monitors.push import push
from app.features.monitors.specs import (
    NAME_PATTERN,
    ErrorBatch,
    MonitorSpec,
    RebaselineSpec,
    Segment,
)
from app.features.monitors.views import (
    Alert,
    AlertStatus,
    AlertType,
    Monitor,
    MonitorFit,
    MonitorSummary,
    PushReceipt,
    StoredError,
)
from app.infra.idempotency import IdempotencyKey, Once
from app.infra.outbound import check_url
from app.infra.paging import Page, PagingDep
from app.infra.services import ServicesDep
from app.keys.router import guarded_router, needs
from app.keys.store import Scope
from app.reports import render
from app.risk.types import InputError, Text

router = guarded_router("/v1", "monitors")

Name = Annotated[str, Path(max_length=200, pattern=NAME_PATTERN, examples=["checkout"])]
SegmentQuery = Annotated[Segment | None, Query()]


@router.get("/monitors")
def list_monitors(services: ServicesDep, paging: PagingDep) -> Page[MonitorSummary]:
    with services.database.read() as connection:
        key = tables.monitors.c.name
        rows, cursor = paging.fetch(connection, status.SUMMARIES, key, descending=False)
    return Page(data=[status.summary(row) for row in rows], next_cursor=cursor)


@router.get("/dashboard", **render.documented("text/html"))
def get_monitors_overview(services: ServicesDep) -> Response:
    """A page with all monitors and their open alerts."""
    with services.database.read() as connection:
        report = overview.report(connection)
    return render.html_page(report)


@router.put("/monitors/{name}", responses={201: {"model": Monitor}})
def put_monitor(
    name: Name,
    response: Response,
    services: ServicesDep,
    spec: MonitorSpec = MonitorSpec(),  # noqa: B008 (it is frozen)
) -> Monitor:
    """Make a monitor, or change the settings of one."""
    if spec.webhook:
        check_url(services.settings, spec.webhook.url)
    if lifecycle.put(services.database, name, spec):
        response.status_code, response.headers["Location"] = 201, store.path(name)
    return get_monitor(name, services)


@router.get("/monitors/{name}")
def get_monitor(name: Name, services: ServicesDep, segment: SegmentQuery = None) -> Monitor:
    with services.database.read() as connection:
        return status.describe(connection, name, segment)


@router.delete("/monitors/{name}", status_code=204)
def delete_monitor(name: Name, services: ServicesDep) -> None:
    """Delete a monitor with its values, fits and alerts."""
    lifecycle.delete(services.database, name)


@router.post(
    "/monitors/{name}/errors", response_model=PushReceipt, openapi_extra=needs(Scope.INGEST)
)
async def push_errors(
    name: Name,
    batch: ErrorBatch,
    request: Request,
    services: ServicesDep,
    key: IdempotencyKey = None,
) -> Response:
    """Store a batch, whole and durably, and raise the alerts that it causes."""
    once = Once.of(request, key, await request.body())
    receipt = await run_in_threadpool(push, services.database, name, batch, once)
    return Response(receipt, media_type="application/json")


@router.get("/monitors/{name}/errors")
def list_errors(
    name: Name, services: ServicesDep, paging: PagingDep, segment: SegmentQuery = None
) -> Page[StoredError]:
    """The stored values of a segment, or those that had none, newest first."""
    cursor = paging.cursor
    if cursor is not None and not (cursor.isdecimal() and len(cursor) < 19):
        raise InputError("invalid_cursor", "cursor: give a page's next_cursor.")
    with services.database.read() as connection:
        stream = store.get(connection, name, segment)
        stop = min(int(cursor or stream.row.length), stream.row.length)
        stretch = stream.read(stop - paging.limit - 1, stop)
    newest = [*zip(stretch.positions.tolist(), stretch.errors, stretch.times, strict=True)][::-1]
    return Page(
        data=[
            StoredError(position=position, value=value, timestamp=store.moment(seconds))
            for position, value, seconds in newest[: paging.limit]
        ],
        next_cursor=str(stop - paging.limit) if len(newest) > paging.limit else None,
    )


@router.post("/monitors/{name}/rebaseline")
async def rebaseline_monitor(
    name: Name,
    request: Request,
    services: ServicesDep,
    spec: RebaselineSpec = RebaselineSpec(),  # noqa: B008 (it is frozen)
    key: IdempotencyKey = None,
) -> Monitor:
    """Accept the recent values, or a given baseline, as normal, and resolve the open alerts."""
    once = Once.of(request, key, await request.body())
    await run_in_threadpool(lifecycle.rebaseline, services.database, name, spec, once)
    return await run_in_threadpool(get_monitor, name, services, spec.segment)


@router.get("/monitors/{name}/alerts")
def list_alerts(
    name: Name,
    services: ServicesDep,
    paging: PagingDep,
    kind: Annotated[AlertType | None, Query(alias="type")] = None,
    alert_status: Annotated[AlertStatus | None, Query(alias="status")] = None,
    segment: SegmentQuery = None,
) -> Page[Alert]:
    """Newest first."""
    wanted = {"monitor": name, "type": kind, "status": alert_status, "segment": segment}
    query = tables.alerts.select().filter_by(**{k: v for k, v in wanted.items() if v})
    with services.database.read() as connection:
        store.get(connection, name)
        rows, cursor = paging.fetch(connection, query, tables.alerts.c.id)
    return Page(data=[alerts.view(row) for row in rows], next_cursor=cursor)


@router.get("/monitors/{name}/alerts/{alert_id}")
def get_alert(name: Name, alert_id: Text, services: ServicesDep) -> Alert:
    with services.database.read() as connection:
        return alerts.view(alerts.get(connection, name, alert_id))


@router.post("/monitors/{name}/alerts/{alert_id}/acknowledge")
def acknowledge_alert(name: Name, alert_id: Text, services: ServicesDep) -> Alert:
    """Say that someone is looking into it. It still resolves by itself."""
    with services.database.write() as connection:
        return alerts.view(alerts.acknowledge(store.lock(connection, name), alert_id))


@router.get("/monitors/{name}/fits")
def list_monitor_fits(
    name: Name, services: ServicesDep, paging: PagingDep, segment: SegmentQuery = None
) -> Page[MonitorFit]:
    """The history of parameters and return levels, with PSI and a backtest; newest first."""
    with services.database.read() as connection:
        page, cursor = fits.history(store.get(connection, name, segment), paging)
    return Page(data=page, next_cursor=cursor)


@router.get("/monitors/{name}/dashboard", **render.documented("text/html"))
def get_monitor_dashboard(
    name: Name, services: ServicesDep, segment: SegmentQuery = None
) -> Response:
    with services.database.read() as connection:
        report = dashboard.report(connection, name, segment)
    return render.html_page(report)
