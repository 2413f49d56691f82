"""What has happened to a monitor: its alerts' changes, new baselines and new model versions."""

from app.features.monitors.store import Stream
from app.features.monitors.tables import events
from app.features.monitors.views import EventType, MonitorEvent
from app.infra.database import new_id, now
from app.infra.paging import Page, Paging

_INSERT = events.insert()


def note(
    stream: Stream, kind: EventType, message: str, segment: str | None, alert_id: str | None = None
) -> None:
    row = {"id": new_id(), "monitor_id": stream.row.monitor_id, "created_at": now()}
    what = {"type": kind, "message": message, "segment": segment or None, "alert_id": alert_id}
    stream.connection.execute(_INSERT, row | what)


def page(stream: Stream, paging: Paging, alert_id: str | None = None) -> Page[MonitorEvent]:
    """Newest first. A segment's history includes the baselines of the whole monitor."""
    query = events.select().filter_by(monitor_id=stream.row.monitor_id)
    if alert_id:
        query = query.filter_by(alert_id=alert_id)
    elif stream.row.segment:
        of_all = events.c.segment.is_(None) & (events.c.type == "baseline")
        query = query.where((events.c.segment == stream.row.segment) | of_all)
    rows, cursor = paging.fetch(stream.connection, query, events.c.id)
    return Page(data=[MonitorEvent(**row._mapping) for row in rows], next_cursor=cursor)
