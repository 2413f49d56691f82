"""All monitors on one page, and their part of the home page."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

import sqlalchemy as sa

from app.features.monitors import alerts, status, store, tables
from app.features.monitors.alerts import words
from app.features.monitors.values import dated
from app.features.monitors.views import Alert, MonitorSummary
from app.reports.document import Link, Report, Section, Table
from app.resources.project import Project
from app.risk.core import counted, rough, show

_ON_HOME_PAGE = 20
_ON_OVERVIEW = 500
_NONE_YET = "None yet. Make one with PUT /v1/monitors/{name}."


def dashboard_link(text: str, name: str, segment: str | None = None) -> Link:
    query = f"?{urlencode({'segment': segment})}" if segment else ""
    return Link(text, f"{store.path(name)}/dashboard{query}")


def alert_table(rows: Sequence[Alert], count: int) -> Table:
    """The worst of `count` open alerts."""
    cut = f"; the worst {len(rows):,} are listed" if count > len(rows) else ""
    return Table(
        ["Alert", "Where", "Severity", "Status", "How things stand"],
        [
            (
                Link(words(row.type), alerts.page_path(row.monitor, row.id)),
                dashboard_link(alerts.place(row), row.monitor, row.segment),
                rough(row.severity, 3),
                words(row.status),
                row.message,
            )
            for row in rows
        ],
        f"{counted(count, 'open alert')}, worst first{cut}",
    )


def home(project: Project) -> Section:
    table = _monitor_table(_listed(project)[:_ON_HOME_PAGE])
    more = (Link("All monitors and their open alerts", "/v1/dashboard"), "", "", "", "", "")
    return Section(
        "Monitors", [Table(table.header, [*table.rows, more]) if table.rows else _NONE_YET]
    )


def report(project: Project) -> Report:
    raised = project.owned(tables.monitors, alerts.ALERTS).where(alerts.IS_OPEN)
    count = sa.func.count(tables.monitors.c.id.distinct())
    with project.database.read() as connection:
        n_monitors = connection.scalar(project.owned(tables.monitors, sa.select(count))) or 0
        n_alerting = connection.scalar(raised.with_only_columns(count))
        open_alerts, n_open = alerts.worst_open(connection, project, raised, _ON_OVERVIEW)
    answer = [f"Monitors with open alerts: {n_alerting:,} of {n_monitors:,}."]
    table = _monitor_table(listed := _listed(project))
    if n_doubted := sum(bool(doubts) for *_, doubts in listed):
        answer.append(f"Monitors that may not be seeing their model's errors: {n_doubted:,}.")
    if n_monitors > _ON_OVERVIEW:
        answer.append(f"The first {_ON_OVERVIEW} are listed; GET /v1/monitors has them all.")
    return Report(
        "Monitors",
        answer,
        [
            Section("Open alerts", [alert_table(open_alerts, n_open) if open_alerts else "None."]),
            Section("All monitors", [table if table.rows else _NONE_YET]),
        ],
        is_alarming=bool(n_open),
    )


def _listed(project: Project) -> list[tuple[Any, MonitorSummary, list[str]]]:
    """Those with most open alerts first, and then those in doubt."""
    query = project.owned(tables.monitors, status.SUMMARIES)
    query = query.order_by(sa.desc("open_alerts"), tables.monitors.c.name).limit(_ON_OVERVIEW)
    with project.database.read() as connection:
        found = [(row, status.summary(row)) for row in connection.execute(query)]
    listed = [(row, own, status.doubts(row, own.settings)) for row, own in found]
    return sorted(listed, key=lambda each: (-each[1].open_alerts, not each[2]))


def _monitor_table(listed: Sequence[tuple[Any, MonitorSummary, list[str]]]) -> Table:
    rows = []
    for row, monitor, doubts in listed:
        risk = monitor.settings.limit
        states = [words(monitor.state)] * bool(monitor.open_alerts or not doubts) + doubts
        rows.append(
            (
                dashboard_link(monitor.name, monitor.name),
                ", ".join(states),
                f"{show(risk.tolerance)} once in {show(risk.period)}" if risk else None,
                dated(row.pushed_at) if row.pushed_at else None,
                monitor.open_alerts,
                monitor.count,
            )
        )
    return Table(["Monitor", "State", "Limit", "Last push (UTC)", "Open alerts", "Values"], rows)
