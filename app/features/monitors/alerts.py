"""An alert's life: it fires, is revised, escalates, is acknowledged and resolves.

A stream has at most one open alert of each type.
"""

import math
from typing import Any

import sqlalchemy as sa

from app.features.monitors import history, store
from app.features.monitors.store import Stream
from app.features.monitors.tables import alerts, monitors
from app.features.monitors.values import StoredValues, moment
from app.features.monitors.views import Alert, AlertType, EventType, Resolution
from app.infra.database import new_id, now
from app.infra.problems import not_found
from app.resources.project import AnySelect, Project
from app.risk.core import rough, show
from app.webhooks.outbox import Event, announce

IS_OPEN = alerts.c.resolved_at.is_(None)
ALERTS = sa.select(alerts, monitors.c.name.label("monitor")).join_from(
    alerts, monitors, alerts.c.monitor_id == monitors.c.id
)

# By how many times the severity must rise to be announced again. Errors that double always are.
_MUCH_WORSE = {"tail_drift": 1.5, "extreme_error": 2.0, "risk_limit": 2.0, "silence": 10.0}
# The lowest of many noisy severities is too low, so a relapse must rise so many times further.
_SLACK = 1.15
_ENDINGS = {
    "recovered": "Things are back to normal.",
    "rebaselined": "The baseline was replaced.",
    "settings_changed": "Its setting was changed.",
    "moved_to_segments": "The limit is judged in each segment from now on.",
}

_OPEN = alerts.select().where(
    alerts.c.stream_id == sa.bindparam("stream"), alerts.c.type == sa.bindparam("type"), IS_OPEN
)
_CHANGE = alerts.update().where(alerts.c.id == sa.bindparam("alert")).returning(alerts)
_INSERT = alerts.insert().returning(alerts)


class AlertRow(Alert):
    """An alert, with what only the service needs."""

    stream_id: str
    since_in_stream: int
    announced: float


def words(code: str) -> str:
    return "OK" if code == "ok" else code.replace("_", " ").capitalize()


def place(alert: Alert) -> str:
    return " / ".join(filter(None, (alert.monitor, alert.segment)))


def page_path(monitor: str, alert_id: str) -> str:
    return f"{store.path(monitor)}/alerts/{alert_id}/page"


def fields_of(project: Project, row: Any, monitor: str) -> dict[str, Any]:
    link = project.services.settings.public_url.rstrip("/") + page_path(monitor, row.id)
    return {**row._mapping, "monitor": monitor, "link": link}


def select(connection: sa.Connection, project: Project, query: AnySelect) -> list[AlertRow]:
    """`query` narrows `ALERTS`."""
    return [AlertRow(**fields_of(project, row, row.monitor)) for row in connection.execute(query)]


def worst_open(
    connection: sa.Connection, project: Project, query: AnySelect, most: int
) -> tuple[list[AlertRow], int]:
    """The worst of the open ones that `query` selects, and how many there are."""
    query = query.where(IS_OPEN)
    worst = query.order_by(alerts.c.severity.desc(), alerts.c.id.desc()).limit(most)
    count = connection.scalar(query.with_only_columns(sa.func.count(alerts.c.id)))
    return select(connection, project, worst), count or 0


def find_open(stream: Stream, kind: AlertType) -> AlertRow | None:
    row = stream.connection.execute(_OPEN, {"stream": stream.id, "type": kind}).first()
    return AlertRow(**fields_of(stream.project, row, stream.row.monitor)) if row else None


def of_monitor(root: Stream) -> AnySelect:
    return ALERTS.where(alerts.c.monitor_id == root.row.monitor_id)


def get(root: Stream, alert_id: str) -> AlertRow:
    query = of_monitor(root).where(alerts.c.id == alert_id)
    for alert in select(root.connection, root.project, query):
        return alert
    raise not_found("alert", alert_id)


def onset(values: StoredValues, stop: int) -> dict[str, Any]:
    """The columns for trouble that began with these values, which end at `stop` in the stream."""
    return {
        "since": int(values.positions[0]),
        "since_time": moment(values.times[0]),
        "since_in_stream": stop - len(values.errors),
    }


def reach(values: StoredValues) -> dict[str, Any]:
    """The columns for an alert that covers these values as its last, if they are still kept."""
    if not len(values.errors):
        return {}
    return {"until": int(values.positions[-1]), "until_time": moment(values.times[-1])}


def fire(stream: Stream, kind: AlertType, **facts: Any) -> None:
    """Unless the facts say otherwise, it is about this moment."""
    last, moment = max(stream.row.total - 1, 0), now()
    row = {
        "id": new_id(),
        "stream_id": stream.id,
        "monitor_id": stream.row.monitor_id,
        "segment": stream.row.segment or None,
        "type": kind,
        "status": "firing",
        "announced": facts["severity"],
        "worst_values": [],
        "since_in_stream": stream.row.length,
        **dict.fromkeys(("position", "since", "until"), last),
        **dict.fromkeys(("since_time", "until_time", "created_at"), moment),
        **facts,
    }
    _announce(stream, stream.connection.execute(_INSERT, row).one(), "alert.firing")


def revise(stream: Stream, alert: AlertRow, lowest: float = math.inf, **facts: Any) -> None:
    """What was announced follows the severity down, so that a relapse is news.

    `lowest` is how far that has fallen since the last revision.
    """
    severity = facts.get("severity", alert.severity)
    facts["announced"] = min(alert.announced, _SLACK * min(lowest, severity))
    if escalates := severity >= _MUCH_WORSE[alert.type] * facts["announced"]:
        facts |= {"announced": severity, "escalated_at": now()}
    row = stream.connection.execute(_CHANGE, {"alert": alert.id, **facts}).one()
    if escalates:
        _announce(stream, row, "alert.escalated")


def acknowledge(root: Stream, alert_id: str) -> Alert:
    alert = get(root, alert_id)
    if alert.status != "firing":
        return alert
    change = {"alert": alert.id, "status": "acknowledged", "acknowledged_at": now()}
    return _announce(root, root.connection.execute(_CHANGE, change).one(), "alert.acknowledged")


def resolve(stream: Stream, kind: AlertType, why: Resolution = "recovered") -> None:
    if row := stream.connection.execute(_OPEN, {"stream": stream.id, "type": kind}).first():
        change = {"alert": row.id, **_resolved(why)}
        _announce(stream, stream.connection.execute(_CHANGE, change).one(), "alert.resolved")


def _resolved(why: Resolution) -> dict[str, Any]:
    return {"status": "resolved", "resolved_at": now(), "resolution": why}


def resolve_all(
    root: Stream, why: Resolution, kinds: list[AlertType], *which: sa.ColumnElement[bool]
) -> None:
    own = alerts.update().filter_by(monitor_id=root.row.monitor_id)
    own = own.where(IS_OPEN, alerts.c.type.in_(kinds), *which)
    change = own.values(_resolved(why)).returning(alerts)
    for row in root.connection.execute(change).all():
        _announce(root, row, "alert.resolved")


def _announce(stream: Stream, row: Any, kind: EventType) -> Alert:
    alert = Alert(**fields_of(stream.project, row, stream.row.monitor))
    news = f"{words(alert.type)}, severity {show(rough(alert.severity, 3))}. {alert.message}"
    if kind == "alert.acknowledged":
        news = f"{words(alert.type)}. Someone is looking into it."
    elif alert.resolution:
        news = f"{words(alert.type)}. {_ENDINGS[alert.resolution]}"
    history.note(stream, kind, news, alert.segment, alert.id)
    if webhook := stream.settings.webhook:
        text = f"{place(alert)}: {kind.removeprefix('alert.')}\n{news}\n{alert.link}"
        event = Event(kind, store.path(alert.monitor), alert, text)
        announce(stream.connection, stream.row.project, webhook, event)
    return alert
