"""Prometheus metrics for each monitor and segment."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import get_args

import sqlalchemy as sa
from prometheus_client import Metric

from app.features.monitors import alerts, status, tables
from app.features.monitors.store import STREAMS
from app.features.monitors.tables import fits, monitors, streams
from app.features.monitors.views import AlertType, MonitorFit, StreamStatus
from app.infra.allowance import need
from app.resources.project import Project

_HELP = {
    "values": "Values pushed.",
    "alert_open": "1 while an alert of this type is firing or acknowledged.",
    "alert_severity": "How many times too large things are, while an alert is open.",
    "warming_up": "1 while the first values are forming the baseline.",
    "last_push_timestamp_seconds": "When values last came.",
    "extreme_level": "The level above which a value is extreme.",
    "drift_evidence": "The evidence of drift; an alert fires at 1.",
    "last_fit_timestamp_seconds": "When the tail was last fitted.",
    "tail_shape": "The GPD's shape; above 0 the tail is heavy.",
    "return_level": "The level exceeded once per period, with its interval.",
    "limit_probability": "The chance that a value exceeds the limit's tolerance.",
    "psi": "The population stability index of the window against the baseline.",
}

# Up to 47 samples, each with its labels and its line of text.
_BYTES_PER_STREAM = 50_000

Sample = tuple[str, dict[str, str], float | None]


def collect(connection: sa.Connection, project: Project | None) -> Iterable[Metric]:
    families = {
        name: Metric(f"tailgauge_monitor_{name}", text, "counter" if name == "values" else "gauge")
        for name, text in _HELP.items()
    }
    chosen = project.owned(monitors, STREAMS) if project else STREAMS
    n_streams = connection.scalar(chosen.with_only_columns(sa.func.count())) or 0
    need(_BYTES_PER_STREAM * n_streams)
    current = chosen.with_only_columns(streams.c.id, fits.c.summary)
    current = current.join(fits, fits.c.id == streams.c.fit_id)
    summaries = {row.id: row.summary for row in connection.execute(current)}
    severities = defaultdict(list)
    raised = chosen.with_only_columns(streams.c.id, *tables.alerts.c["type", "severity"])
    for own in connection.execute(raised.join_from(streams, tables.alerts).where(alerts.IS_OPEN)):
        severities[own.id].append(("alert_severity", {"type": own.type}, own.severity))
    for row, stream in status.of_streams(connection, chosen):
        samples = [*_of_stream(stream, row.in_use), *severities[row.id]]
        if row.id in summaries and row.in_use:
            samples += _of_fit(MonitorFit.model_validate_json(summaries[row.id]))
        for name, labels, value in samples:
            if value is not None:
                family = families[name]
                suffix = "_total" if family.type == "counter" else ""
                labels |= {"project": row.project, "monitor": row.monitor, "segment": row.segment}
                family.add_sample(family.name + suffix, labels, value)
    return families.values()


def _of_stream(stream: StreamStatus, in_use: bool) -> Iterator[Sample]:
    pushed = stream.last_push_at
    yield "values", {}, stream.count
    yield "warming_up", {}, stream.extreme_level is None and in_use
    yield "last_push_timestamp_seconds", {}, pushed.timestamp() if pushed else None
    yield "extreme_level", {}, stream.extreme_level
    yield "drift_evidence", {}, stream.drift_evidence
    for kind in get_args(AlertType):
        yield "alert_open", {"type": kind}, kind in stream.open_alerts


def _of_fit(fit: MonitorFit) -> Iterator[Sample]:
    yield "last_fit_timestamp_seconds", {}, fit.created_at.timestamp()
    yield "tail_shape", {}, fit.shape.estimate if fit.shape else None
    yield "limit_probability", {}, fit.limit_probability.estimate if fit.limit_probability else None
    yield "psi", {}, fit.stability.psi if fit.stability else None
    # By period, since Prometheus refuses a sample that comes twice.
    for period, level in {f"{r.period:.15g}": r.level for r in fit.return_levels}.items():
        for bound, value in level:
            yield "return_level", {"period": period, "bound": bound}, value
