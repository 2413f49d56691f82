"""Raise, acknowledge and resolve alerts. A stream has at most one open alert of each type."""

from typing import Any

import sqlalchemy as sa

from app.features.monitors import store
from app.features.monitors.store import StoredValues, Stream
from app.features.monitors.tables import alerts, monitors
from app.features.monitors.views import Alert, AlertType
from app.infra.database import new_id, now
from app.infra.problems import not_found
from app.resources.project import AnySelect
from app.risk.core import Estimate, Floats, rough, show
from app.risk.monitoring import Detector, Drift, Extremes, clearest_excess
from app.webhooks.outbox import Event, announce

IS_OPEN = alerts.c.resolved_at.is_(None)

_LONGEST_LOOK_BACK = 100_000
# A fit that hovers at the limit would otherwise raise an alert every other refit.
_CLEAR_OF_LIMIT = 0.5

_OPEN = alerts.select().where(
    alerts.c.stream_id == sa.bindparam("stream"), alerts.c.type == sa.bindparam("type"), IS_OPEN
)
_CHANGE = alerts.update().where(alerts.c.id == sa.bindparam("alert")).returning(alerts)


ALERTS = sa.select(alerts, monitors.c.name.label("monitor")).join_from(
    alerts, monitors, alerts.c.monitor_id == monitors.c.id
)


class AlertRow(Alert):
    """An alert, with where it stands in its stream."""

    stream_id: str
    since_in_stream: int


def select(connection: sa.Connection, query: AnySelect) -> list[AlertRow]:
    """`query` narrows `ALERTS`."""
    return [AlertRow(**row._mapping) for row in connection.execute(query)]


def find_open(stream: Stream, kind: AlertType) -> AlertRow | None:
    row = stream.connection.execute(_OPEN, {"stream": stream.id, "type": kind}).first()
    return AlertRow(**row._mapping, monitor=stream.row.monitor) if row else None


def of_monitor(root: Stream) -> AnySelect:
    return ALERTS.where(alerts.c.monitor_id == root.row.monitor_id)


def get(root: Stream, alert_id: str) -> AlertRow:
    for alert in select(root.connection, of_monitor(root).where(alerts.c.id == alert_id)):
        return alert
    raise not_found("alert", alert_id)


def acknowledge(root: Stream, alert_id: str) -> Alert:
    alert = get(root, alert_id)
    if alert.status != "firing":
        return alert
    return _change_status(root, alert, status="acknowledged", acknowledged_at=now())


def resolve(stream: Stream, kind: AlertType) -> None:
    if alert := find_open(stream, kind):
        _change_status(stream, alert, status="resolved", resolved_at=now())


def report_drift(stream: Stream, drift: Drift, detector: Detector) -> None:
    since = max(drift.since, drift.position - _LONGEST_LOOK_BACK, stream.row.start)
    stretch = stream.read(since, drift.position + 1)
    errors, positions = stretch.errors, stretch.positions
    level, observed, expected = clearest_excess(detector.reference, errors)
    _fire(
        stream,
        "tail_drift",
        stretch,
        drift.position + 1,
        message=f"The tail has become worse since about position {positions[0]:,}: {observed:,} of "
        f"the {len(errors):,} errors since then were above {show(level)}, where "
        f"{show(rough(expected))} would be normal.",
        position=int(positions[-1]),
        level=level,
        exceedances=observed,
        worst=float(errors.max()),
        factor=observed / expected,
    )


def report_extremes(stream: Stream, extremes: Extremes, errors: Floats) -> None:
    """Add to the open alert if there is one, which is not announced again."""
    count, worst = len(errors), float(errors.max())
    if alert := find_open(stream, "extreme_error"):
        count, worst = (
            count + (alert.exceedances or 0),
            max(worst, worst if alert.worst is None else alert.worst),
        )
        facts = (alert.level, count, worst, alert.position)
        stream.connection.execute(_CHANGE, {"alert": alert.id, **_extremes(stream, *facts)})
        return
    first = int(extremes.positions[0])
    stretch = stream.read(first, first + 1)
    details = _extremes(stream, extremes.level, count, worst, int(stretch.positions[0]))
    _fire(stream, "extreme_error", stretch, first + 1, **details)


def judge_limit(stream: Stream, probability: Estimate | None, count: int) -> None:
    """Compare the limit with the chance, by the latest fit, of exceeding its tolerance."""
    limit = stream.settings.limit
    if limit is None or probability is None:
        return
    factor = probability.estimate * limit.period
    if factor < _CLEAR_OF_LIMIT or (probability.upper or 1) * limit.period < 1:
        resolve(stream, "risk_limit")
    elif factor > 1 and not find_open(stream, "risk_limit"):
        since = max(stream.row.length - stream.settings.window, stream.row.start)
        stretch = stream.read(since, stream.row.length)
        _fire(
            stream,
            "risk_limit",
            stretch,
            stream.row.length,
            message=f"By the fit after {count:,} values, an error exceeds {show(limit.tolerance)} "
            f"with probability {show(probability)}. That is {show(rough(factor))} times as often "
            f"as the limit of once in {show(limit.period)}.",
            position=max(count - 1, 0),
            level=limit.tolerance,
            factor=factor,
        )


def _extremes(
    stream: Stream, level: float, count: int, worst: float, position: int
) -> dict[str, Any]:
    what = (
        f"An error of {show(worst)} at position {position:,} was"
        if count == 1
        else f"From position {position:,} on, {count:,} errors of up to {show(worst)} were"
    )
    period = show(stream.settings.false_alarm_period)
    message = f"{what} above {show(level)}, which fewer than one in {period} should be."
    return {
        "message": message,
        "position": position,
        "level": level,
        "exceedances": count,
        "worst": worst,
    }


def _fire(stream: Stream, kind: AlertType, cause: StoredValues, stop: int, **details: Any) -> None:
    """`cause` holds the values behind the alert, which end at `stop` in the stream."""
    positions = cause.positions
    row = {
        "id": new_id(),
        "stream_id": stream.id,
        "monitor_id": stream.row.monitor_id,
        "segment": stream.row.segment or None,
        "type": kind,
        "status": "firing",
        "since": int(positions[0]) if len(positions) else details["position"],
        "since_in_stream": stop - len(positions),
        "since_time": store.moment(cause.times[0]) if len(positions) else now(),
        "created_at": now(),
        **details,
    }
    _announce(stream, stream.connection.execute(alerts.insert().returning(alerts), row).one())


def _change_status(stream: Stream, alert: Alert, **values: Any) -> Alert:
    return _announce(
        stream, stream.connection.execute(_CHANGE, {"alert": alert.id, **values}).one()
    )


def _announce(stream: Stream, row: sa.Row[*tuple[Any, ...]]) -> Alert:
    alert, project = Alert(**row._mapping, monitor=stream.row.monitor), stream.row.project
    if webhook := stream.settings.webhook:
        text = f"{alert.monitor}: {alert.status}\n{alert.message}"
        event = Event(f"alert.{alert.status}", store.path(alert.monitor), alert, text)
        announce(stream.connection, project, webhook, event)
    return alert
