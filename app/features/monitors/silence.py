"""Alert when no value has come for `silence_seconds`. The next push resolves it."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from app.features.monitors import alerts, store, tables
from app.features.monitors.spec import MonitorSettings
from app.features.monitors.store import Stream
from app.features.monitors.values import dated
from app.infra.database import now
from app.infra.services import Services
from app.resources.project import Project

_RENEWED_EVERY = timedelta(minutes=5)


def deadline(settings: MonitorSettings, last: datetime) -> datetime | None:
    return last + timedelta(seconds=settings.silence_seconds) if settings.silence_seconds else None


def report_overdue(services: Services) -> None:
    own, streams = tables.alerts.c, tables.streams.c
    is_fresh = sa.exists().where(
        own.stream_id == streams.id,
        own.type == "silence",
        alerts.IS_OPEN,
        own.until_time > now() - _RENEWED_EVERY,
    )
    overdue = store.STREAMS.with_only_columns(*tables.monitors.c["project", "name"])
    overdue = overdue.where(streams.segment == tables.ROOT, streams.silent_at <= now(), ~is_fresh)
    with services.database.read() as connection:
        rows = connection.execute(overdue).all()
    for project, name in rows:
        with services.database.write() as connection:
            if root := store.find_root(connection, Project(project, services), name, lock=True):
                _report(root)


def _report(root: Stream) -> None:
    due, allowed = root.row.silent_at, root.settings.silence_seconds
    if due is None or allowed is None or due > now():
        return
    last = due - timedelta(seconds=allowed)
    severity = (now() - last).total_seconds() / allowed
    if alert := alerts.find_open(root, "silence"):
        alerts.revise(root, alert, severity=severity, until_time=now())
        return
    message = f"No value has come since {dated(last)} UTC, and one was due by {dated(due)}."
    alerts.fire(root, "silence", severity=severity, message=message, level=allowed, since_time=last)
