"""All monitors on one page, and their part of the home page."""

from collections.abc import Sequence
from urllib.parse import urlencode

import sqlalchemy as sa

from app.features.monitors import alerts, status, store, tables
from app.features.monitors.views import Alert
from app.reports.document import Link, Report, Section, Table
from app.resources.project import Project
from app.risk.core import show

_ON_HOME_PAGE = 20
_ON_OVERVIEW = 500
_NONE_YET = "None yet. Make one with PUT /v1/monitors/{name}."


def words(code: str) -> str:
    return "OK" if code == "ok" else code.replace("_", " ").capitalize()


def dashboard_link(text: str, name: str, segment: str | None = None) -> Link:
    query = f"?{urlencode({'segment': segment})}" if segment else ""
    return Link(text, f"{store.path(name)}/dashboard{query}")


def alert_table(rows: Sequence[Alert]) -> Table:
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


def home(project: Project) -> Section:
    table = _monitor_table(project, _ON_HOME_PAGE)
    more = (Link("All monitors and their open alerts", "/v1/dashboard"), "", "", "", "", "")
    return Section(
        "Monitors", [Table(table.header, [*table.rows, more]) if table.rows else _NONE_YET]
    )


def report(project: Project) -> Report:
    newest = project.owned(tables.monitors, alerts.ALERTS).where(alerts.IS_OPEN)
    count = sa.func.count(tables.monitors.c.id.distinct())
    with project.database.read() as connection:
        n_monitors = connection.scalar(project.owned(tables.monitors, sa.select(count))) or 0
        n_alerting = connection.scalar(newest.with_only_columns(count))
        newest = newest.order_by(tables.alerts.c.id.desc()).limit(_ON_OVERVIEW)
        open_alerts = alerts.select(connection, newest)
    answer = [f"Monitors with open alerts: {n_alerting:,} of {n_monitors:,}."]
    if n_monitors > _ON_OVERVIEW:
        answer.append(f"The first {_ON_OVERVIEW} are listed; GET /v1/monitors has them all.")
    table = _monitor_table(project, _ON_OVERVIEW)
    return Report(
        "Monitors",
        answer,
        [
            Section("Open alerts", [alert_table(open_alerts) if open_alerts else "None."]),
            Section("All monitors", [table if table.rows else _NONE_YET]),
        ],
    )


def _monitor_table(project: Project, limit: int) -> Table:
    """Those with most open alerts first."""
    query = project.owned(tables.monitors, status.SUMMARIES)
    query = query.order_by(sa.desc("open_alerts"), tables.monitors.c.name).limit(limit)
    with project.database.read() as connection:
        found = connection.execute(query).all()
    rows = []
    for row in found:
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
