"""A monitor is one stream of values for each segment, and one for values with no segment."""

import sqlalchemy as sa

from app.infra.database import Timestamp, metadata
from app.resources.project import project_column

# The segment of a monitor's first stream, whose row every writer locks before anything else.
ROOT = ""


def _stream_id(*, primary_key: bool = False) -> sa.Column[str]:
    key = sa.ForeignKey("monitor_streams.id", ondelete="CASCADE")
    return sa.Column("stream_id", key, primary_key=primary_key, nullable=False)


def _monitor_id() -> sa.Column[str]:
    return sa.Column("monitor_id", sa.ForeignKey("monitors.id", ondelete="CASCADE"), nullable=False)


monitors = sa.Table(
    "monitors",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    project_column(),
    sa.Column("name", sa.String, nullable=False),
    sa.Column("settings", sa.Text, nullable=False),
    # Digests of the first and the latest given baseline, either of which a PUT may repeat.
    sa.Column("first_baseline", sa.String),
    sa.Column("last_baseline", sa.String),
    # The latest one given to the whole monitor, from which new segments start.
    sa.Column("baseline_id", sa.String),
    sa.Column("created_at", Timestamp, nullable=False),
    sa.Index(None, "project", "name", unique=True),
)

# Positions here count the stream's own values; the API's count those of the whole monitor.
streams = sa.Table(
    "monitor_streams",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    _monitor_id(),
    sa.Column("segment", sa.String, nullable=False),
    # The monitor's count, kept in its root stream.
    sa.Column("total", sa.BigInteger, nullable=False),
    sa.Column("length", sa.BigInteger, nullable=False),
    # Earlier values belong to an earlier baseline.
    sa.Column("start", sa.BigInteger, nullable=False),
    # With no detector yet, the values from `start` to here will form the baseline.
    sa.Column("warm_until", sa.BigInteger, nullable=False),
    sa.Column("pushed_at", Timestamp),
    sa.Column("fit_id", sa.String),
    sa.Column("fitted_length", sa.BigInteger, nullable=False),
    sa.Column("refit_not_before", Timestamp, nullable=False),
    sa.Column("refit_due_at", Timestamp, index=True),
    sa.Column("refit_job", sa.String),
    sa.Column("detector", sa.LargeBinary),
    sa.Column("baseline_id", sa.String),
    sa.Column("model_version", sa.String),
    # Of the whole monitor, as `total` is: when it counts as silent, the share of nulls in recent
    # pushes, and its count after the last push with a negative value.
    sa.Column("silent_at", Timestamp),
    sa.Column("null_share", sa.Double),
    sa.Column("negative_at", sa.BigInteger),
    sa.UniqueConstraint("monitor_id", "segment", name="uq_monitor_streams_monitor_segment"),
)

# Any number of a monitor's streams share one.
baselines = sa.Table(
    "monitor_baselines",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    _monitor_id(),
    sa.Column("detector", sa.LargeBinary, nullable=False),
    sa.Column("fit", sa.Text, nullable=False),
    # The last values of a given one, which fill the window until enough have been pushed.
    sa.Column("recent", sa.LargeBinary, nullable=False),
    sa.Index(None, "monitor_id"),
)

batches = sa.Table(
    "monitor_batches",
    metadata,
    _stream_id(primary_key=True),
    sa.Column("stop", sa.BigInteger, primary_key=True),
    sa.Column("start", sa.BigInteger, nullable=False),
    sa.Column("monitor_start", sa.BigInteger, nullable=False),
    sa.Column("received_at", Timestamp, nullable=False),
    # Packed float64: errors, and seconds since 1970.
    sa.Column("errors", sa.LargeBinary, nullable=False),
    sa.Column("times", sa.LargeBinary),
    # Packed int64, where other segments' values came in between.
    sa.Column("positions", sa.LargeBinary),
    # A JSON list.
    sa.Column("ids", sa.Text),
    sa.Column("model_version", sa.String),
    # Bounds, by which a search skips most rows. Every row has them.
    sa.Column("monitor_stop", sa.BigInteger),
    sa.Column("largest", sa.Double),
    sa.Column("earliest", sa.Double),
    sa.Column("latest", sa.Double),
)

fits = sa.Table(
    "monitor_fits",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    _stream_id(),
    sa.Column("created_at", Timestamp, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
    # The whole fit, kept for the stream's latest only, unless it is the baseline's own.
    sa.Column("tail", sa.Text),
    sa.Index(None, "stream_id", "id"),
)

alerts = sa.Table(
    "monitor_alerts",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    _stream_id(),
    sa.Column("monitor_id", sa.String, nullable=False),
    sa.Column("segment", sa.String),
    sa.Column("type", sa.String, nullable=False),
    sa.Column("status", sa.String, nullable=False),
    sa.Column("position", sa.BigInteger, nullable=False),
    sa.Column("since", sa.BigInteger, nullable=False),
    sa.Column("since_in_stream", sa.BigInteger, nullable=False),
    sa.Column("since_time", Timestamp, nullable=False),
    sa.Column("message", sa.Text, nullable=False),
    sa.Column("level", sa.Double, nullable=False),
    sa.Column("exceedances", sa.BigInteger),
    sa.Column("worst", sa.Double),
    sa.Column("factor", sa.Double),
    sa.Column("created_at", Timestamp, nullable=False),
    sa.Column("acknowledged_at", Timestamp),
    sa.Column("resolved_at", Timestamp, index=True),
    sa.Column("severity", sa.Double),
    # What the receivers believe the severity to be, against which an escalation is judged.
    sa.Column("announced", sa.Double),
    sa.Column("worst_values", sa.JSON),
    sa.Column("until", sa.BigInteger),
    sa.Column("until_time", Timestamp),
    sa.Column("escalated_at", Timestamp),
    sa.Column("resolution", sa.String),
    sa.Index(None, "monitor_id", "id"),
    sa.Index(None, "stream_id", "resolved_at"),
)

events = sa.Table(
    "monitor_events",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    _monitor_id(),
    sa.Column("segment", sa.String),
    sa.Column("type", sa.String, nullable=False),
    sa.Column("alert_id", sa.String),
    sa.Column("message", sa.Text, nullable=False),
    sa.Column("created_at", Timestamp, nullable=False),
    sa.Index(None, "monitor_id", "id"),
)
