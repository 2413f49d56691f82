"""How monitors stand, read without a lock."""

from collections import defaultdict
from typing import Any

import sqlalchemy as sa

from app.features.monitors import fits, notices, store
from app.features.monitors.alerts import IS_OPEN
from app.features.monitors.spec import MonitorSettings
from app.features.monitors.store import IN_USE, STREAMS, Stream, StreamRow
from app.features.monitors.tables import ROOT, alerts, monitors, streams
from app.features.monitors.views import Monitor, MonitorState, MonitorSummary, StreamStatus
from app.infra.problems import not_found
from app.resources.project import AnySelect
from app.risk.monitoring import Detector


def _of_monitor(*columns: Any) -> AnySelect:
    return sa.select(*columns).where(streams.c.monitor_id == monitors.c.id)


SUMMARIES = sa.select(
    monitors,
    *(
        _of_monitor(own).where(streams.c.segment == ROOT).scalar_subquery().label(own.name)
        for own in streams.c["total", "null_share", "negative_at"]
    ),
    _of_monitor(streams.c.id)
    .where(IN_USE, streams.c.baseline_id.is_not(None))
    .exists()
    .label("is_watching"),
    _of_monitor(sa.func.max(streams.c.pushed_at)).scalar_subquery().label("pushed_at"),
    _of_monitor(sa.func.min(streams.c.pushed_at)).scalar_subquery().label("quietest_at"),
    _of_monitor(sa.func.count())
    .join_from(streams, alerts)
    .where(IS_OPEN)
    .scalar_subquery()
    .label("open_alerts"),
)


def summary(row: Any) -> MonitorSummary:
    path = store.path(row.name)
    parts = ("errors", "alerts", "fits", "history", "dashboard")
    return MonitorSummary(
        name=row.name,
        count=row.total,
        state=_state(row.open_alerts, not row.is_watching),
        open_alerts=row.open_alerts,
        settings=MonitorSettings.model_validate_json(row.settings),
        created_at=row.created_at,
        links={"self": path, **{part: f"{path}/{part}" for part in parts}},
    )


def doubts(row: Any, settings: MonitorSettings) -> list[str]:
    """Why the monitor in this row of `SUMMARIES` may not be seeing the errors."""
    pushes = {None: row.pushed_at, "quietest": row.quietest_at} if row.pushed_at else {}
    return [notices.DOUBTS[own.code] for own in notices.of_monitor(row, settings, pushes)]


def describe(stream: Stream) -> Monitor:
    connection, segment = stream.connection, stream.row.segment
    is_own = monitors.c.id == stream.row.monitor_id
    row = connection.execute(SUMMARIES.where(is_own)).first()
    statuses = {row.segment: own for row, own in of_streams(connection, STREAMS.where(is_own))}
    root = stream.of_segment(None) if segment else stream
    if row is None or (own := statuses.get(segment)) is None:
        raise not_found("monitor", stream.row.monitor)
    fit, tail = fits.current(stream) if stream.row.in_use else (None, None)
    whole = dict(summary(row))
    if segment:
        whole |= {"count": own.count, "state": own.state, "open_alerts": len(own.open_alerts)}
    shown = [own] if segment else [*statuses.values()]
    pushes = {own.segment: own.last_push_at for own in shown if own.last_push_at}
    return Monitor(
        **whole,
        stream=own,
        segments=[status for status in statuses.values() if status.segment],
        fit=fit,
        tail=tail,
        warnings=[
            *([fit.problem] if fit and fit.problem else []),
            *notices.of_monitor(root.row, root.settings, pushes),
        ],
    )


def of_streams(
    connection: sa.Connection, chosen: AnySelect
) -> list[tuple[StreamRow, StreamStatus]]:
    """`chosen` narrows `STREAMS`."""
    open_alerts = defaultdict(list)
    query = chosen.with_only_columns(streams.c.id, alerts.c.type).join_from(streams, alerts)
    for stream_id, kind in connection.execute(query.where(IS_OPEN)):
        open_alerts[stream_id].append(kind)
    rows = map(StreamRow._make, connection.execute(chosen.order_by(streams.c.segment)))
    return [(row, _of_stream(row, open_alerts[row.id])) for row in rows]


def _of_stream(row: StreamRow, open_alerts: list[Any]) -> StreamStatus:
    detector = Detector(row.detector) if row.detector and row.in_use else None
    return StreamStatus(
        segment=row.segment or None,
        count=row.length,
        state=_state(len(open_alerts), row.detector is None and row.in_use),
        open_alerts=sorted(open_alerts),
        extreme_level=detector.level if detector else None,
        drift_evidence=detector.evidence if detector else None,
        values_per_independent_value=detector.discount if detector else None,
        spell=detector.spell if detector else None,
        model_version=row.model_version,
        last_push_at=row.pushed_at,
    )


def _state(open_alerts: int, is_warming: bool) -> MonitorState:
    return "alerting" if open_alerts else "warming_up" if is_warming else "ok"
