"""Alerts follow their streams and have a history, values have ids, and baselines are shared."""

import hashlib
import secrets
from datetime import UTC, datetime
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_TIME = sa.DateTime(timezone=True)
_NEW_COLUMNS: dict[str, dict[str, Any]] = {
    "monitors": {"baseline_id": sa.String},
    "monitor_streams": {
        "baseline_id": sa.String,
        "model_version": sa.String,
        "silent_at": _TIME,
        "null_share": sa.Double,
        "negative_at": sa.BigInteger,
    },
    "monitor_batches": {
        "positions": sa.LargeBinary,
        "ids": sa.Text,
        "model_version": sa.String,
        "monitor_stop": sa.BigInteger,
        **dict.fromkeys(("largest", "earliest", "latest"), sa.Double),
    },
    "monitor_alerts": {
        "severity": sa.Double,
        "announced": sa.Double,
        "worst_values": sa.JSON,
        "until": sa.BigInteger,
        "until_time": _TIME,
        "escalated_at": _TIME,
        "resolution": sa.String,
    },
}
_ROWS_AT_A_TIME = 200


def upgrade() -> None:
    for table, columns in _NEW_COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    if op.get_context().dialect.name == "postgresql":
        # A detector is about to outgrow its page, and compressing any of these would gain little.
        op.execute("ALTER TABLE monitor_streams ALTER detector SET STORAGE EXTERNAL")
        for name in ("times", "positions", "ids"):
            op.execute(f"ALTER TABLE monitor_batches ALTER {name} SET STORAGE EXTERNAL")
    _share_baselines()
    _bound_batches()
    _describe_alerts()


def _table(name: str) -> sa.Table:
    return sa.Table(name, sa.MetaData(), autoload_with=op.get_bind())


def _monitor_id() -> sa.Column[str]:
    key = sa.ForeignKey("monitors.id", ondelete="CASCADE")
    return sa.Column("monitor_id", sa.String(), key, nullable=False)


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _share_baselines() -> None:
    connection = op.get_bind()
    monitors, streams, old = map(_table, ("monitors", "monitor_streams", "monitor_baselines"))
    distinct: dict[tuple[str, bytes], dict[str, Any]] = {}
    for id, monitor_id, segment in connection.execute(
        sa.select(*streams.c["id", "monitor_id", "segment"]).join(
            old, old.c.stream_id == streams.c.id
        )
    ).all():
        row = connection.execute(old.select().filter_by(stream_id=id)).one()
        own = row.fit.encode() + row.recent if row.is_given else id.encode()
        content = {"detector": row.detector, "fit": row.fit, "recent": row.recent}
        shared = distinct.setdefault(
            (monitor_id, hashlib.sha256(own).digest()),
            {"id": id, "monitor_id": monitor_id, **content},
        )
        connection.execute(streams.update().filter_by(id=id).values(baseline_id=shared["id"]))
        if row.is_given and not segment:
            given = monitors.update().filter_by(id=monitor_id)
            connection.execute(given.values(baseline_id=shared["id"]))
    op.drop_table("monitor_baselines")
    new = op.create_table(
        "monitor_baselines",
        sa.Column("id", sa.String(), primary_key=True),
        _monitor_id(),
        sa.Column("detector", sa.LargeBinary(), nullable=False),
        sa.Column("fit", sa.Text(), nullable=False),
        sa.Column("recent", sa.LargeBinary(), nullable=False),
    )
    op.create_index("ix_monitor_baselines_monitor_id", "monitor_baselines", ["monitor_id"])
    for shared in distinct.values():
        connection.execute(new.insert(), shared)


def _bound_batches() -> None:
    connection, batches = op.get_bind(), _table("monitor_batches")
    own = batches.c
    update = batches.update().filter_by(stream_id=sa.bindparam("of"), stop=sa.bindparam("at"))
    query = batches.select().order_by(own.stream_id, own.stop).limit(_ROWS_AT_A_TIME)
    rest = query
    while rows := connection.execute(rest).all():
        changes = []
        for row in rows:
            times = np.frombuffer(row.times) if row.times else np.array([_seconds(row.received_at)])
            changes.append(
                {
                    "of": row.stream_id,
                    "at": row.stop,
                    "monitor_stop": row.monitor_start + row.stop - row.start,
                    "largest": float(np.frombuffer(row.errors).max()),
                    "earliest": float(times.min()),
                    "latest": float(times.max()),
                }
            )
        connection.execute(update, changes)
        rest = query.where(sa.tuple_(own.stream_id, own.stop) > (row.stream_id, row.stop))


def _describe_alerts() -> None:
    """An open drift gets its severity with the next push."""
    events = op.create_table(
        "monitor_events",
        sa.Column("id", sa.String(), primary_key=True),
        _monitor_id(),
        sa.Column("segment", sa.String()),
        sa.Column("type", sa.String(), nullable=False),
        sa.Column("alert_id", sa.String()),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
    )
    op.create_index("ix_monitor_events_monitor_id_id", "monitor_events", ["monitor_id", "id"])
    connection, alerts, batches = op.get_bind(), _table("monitor_alerts"), _table("monitor_batches")
    for row in connection.execute(alerts.select()).all():
        severity = row.factor if row.type == "risk_limit" else 1.0
        if row.type == "extreme_error" and row.level > 0:
            severity = min(row.worst / row.level, np.finfo(float).max)
        # The batch that raised it, if it is still kept.
        latest = sa.select(batches.c.latest).filter_by(stream_id=row.stream_id)
        latest = latest.where(batches.c.stop > row.since_in_stream)
        latest = latest.where(batches.c.monitor_stop > row.position).order_by(batches.c.stop)
        seconds = connection.scalar(latest.limit(1))
        connection.execute(
            alerts.update().filter_by(id=row.id),
            {
                **dict.fromkeys(("severity", "announced"), float(severity)),
                "worst_values": [],
                "until": row.position,
                "until_time": datetime.fromtimestamp(seconds, UTC) if seconds else row.since_time,
            },
        )
        moments = {
            "firing": row.created_at,
            "acknowledged": row.acknowledged_at,
            "resolved": row.resolved_at,
        }
        for status, moment in moments.items():
            if moment:
                id = f"{round(_seconds(moment) * 1e6) * 1000:016x}{secrets.token_hex(6)}"
                whose = {"monitor_id": row.monitor_id, "segment": row.segment, "alert_id": row.id}
                what = {"type": f"alert.{status}", "message": row.message, "created_at": moment}
                connection.execute(events.insert(), {"id": id, **whose, **what})
