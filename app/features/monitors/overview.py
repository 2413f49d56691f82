"""All monitors on one page, and their part of the home page."""

from collections.abc import Sequence
from urllib.parse import urlencode

import sqlalchemy as sa

from app.features.monitors import alerts, status, store, tables
from app.features.monitors.store import Row
from app.reports.document import Link, Report, Section, Table, show

_ON_HOME_PAGE = 20
_ON_OVERVIEW = 500
_NONE_YET = "None yet. Make one with PUT /v1/monitors/{name}."


def words(code: str) -> str:
    return "OK" if code == "ok" else code.replace("_", " ").capitalize()


def dashboard_link(text: str, name: str, segment: str | None = None) -> Link:
    query = f"?{urlencode({'segment': segment})}" if segment else ""
    return Link(text, f"{store.path(name)}/dashboard{query}")


def alert_table(rows: Sequence[Row]) -> Table:
    return Table(
        ["Raised (UTC)", "Where", "Type", "Status", "What happened"],
        [
            (
                f"{row.created_at:%Y-%m-%d %H:%M}",
                dashboard_link(
                    " / ".join(filter(None, (row.monitor, row.segment))), row.monitor, row.segment
                ),
                words(row.type),
                words(row.status),
                row.message,
            )
            for row in rows
        ],
    )


def home(connection: sa.Connection) -> Section:
    table = _monitor_table(connection, _ON_HOME_PAGE)
    more = (Link("All monitors and their open alerts", "/v1/dashboard"), "", "", "", "", "")
    return Section(
        "Monitors", [Table(table.header, [*table.rows, more]) if table.rows else _NONE_YET]
    )


def report(connection: sa.Connection) -> Report:
    n_monitors = connection.scalar(sa.select(sa.func.count()).select_from(tables.monitors)) or 0
    n_alerting = connection.scalar(
        sa.select(sa.func.count(tables.alerts.c.monitor.distinct())).where(alerts.IS_OPEN)
    )
    newest = tables.alerts.select().where(alerts.IS_OPEN).order_by(tables.alerts.c.id.desc())
    open_alerts = connection.execute(newest.limit(_ON_OVERVIEW)).all()
    answer = [f"Monitors with open alerts: {n_alerting:,} of {n_monitors:,}."]
    if n_monitors > _ON_OVERVIEW:
        answer.append(f"The first {_ON_OVERVIEW} are listed; GET /v1/monitors has them all.")
    table = _monitor_table(connection, _ON_OVERVIEW)
    return Report(
        "Monitors",
        answer,
        [
            Section("Open alerts", [alert_table(open_alerts) if open_alerts else "None."]),
            Section("All monitors", [table if table.rows else _NONE_YET]),
        ],
    )


def _monitor_table(connection: sa.Connection, limit: int) -> Table:
    """Those with most open alerts first."""
    query = status.SUMMARIES.order_by(sa.desc("open_alerts"), tables.monitors.c.name).limit(limit)
    rows = []
    for row in connection.execute(query):
        monitor = status.summary(row)
        risk = monitor.settings.limit
        rows.append(
            (
                dashboard_link(monitor.name, monitor.name),
                words(monitor.state),
                f"{show(risk.tolerance)} once in {show(risk.period)}" if risk else None,
                f"{row.pushed_at:%Y-%m-%d %H:%M}" if row.pushed_at else None,
                monitor.open_alerts,
                monitor.count,
            )
        )
    return Table(["Monitor", "State", "Limit", "Last push (UTC)", "Open alerts", "Values"], rows)
