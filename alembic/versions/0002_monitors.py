"""Monitors, with their streams, values, fits and alerts."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "monitors",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("first_baseline", sa.String(), nullable=True),
        sa.Column("last_baseline", sa.String(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_monitors"),
    )
    op.create_table(
        "monitor_streams",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("monitor", sa.String(), nullable=False),
        sa.Column("segment", sa.String(), nullable=False),
        sa.Column("total", sa.BigInteger(), nullable=False),
        sa.Column("length", sa.BigInteger(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("warm_until", sa.BigInteger(), nullable=False),
        sa.Column("pushed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("fit_id", sa.String(), nullable=True),
        sa.Column("fitted_length", sa.BigInteger(), nullable=False),
        sa.Column("refit_not_before", sa.DateTime(timezone=True), nullable=False),
        sa.Column("refit_due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("refit_job", sa.String(), nullable=True),
        sa.Column("detector", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["monitor"], ["monitors.name"], name="fk_monitor_streams_monitor", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_monitor_streams"),
        sa.UniqueConstraint("monitor", "segment", name="uq_monitor_streams_monitor_segment"),
    )
    op.create_index(
        "ix_monitor_streams_refit_due_at", "monitor_streams", ["refit_due_at"], unique=False
    )
    op.create_table(
        "monitor_alerts",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("stream_id", sa.String(), nullable=False),
        sa.Column("monitor", sa.String(), nullable=False),
        sa.Column("segment", sa.String(), nullable=True),
        sa.Column("type", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("since_in_stream", sa.BigInteger(), nullable=False),
        sa.Column("since_time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("level", sa.Double(), nullable=False),
        sa.Column("exceedances", sa.BigInteger(), nullable=True),
        sa.Column("worst", sa.Double(), nullable=True),
        sa.Column("factor", sa.Double(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("acknowledged_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("resolved_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["stream_id"],
            ["monitor_streams.id"],
            name="fk_monitor_alerts_stream_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name="pk_monitor_alerts"),
    )
    op.create_index(
        "ix_monitor_alerts_monitor_id", "monitor_alerts", ["monitor", "id"], unique=False
    )
    op.create_index(
        "ix_monitor_alerts_resolved_at", "monitor_alerts", ["resolved_at"], unique=False
    )
    op.create_index(
        "ix_monitor_alerts_stream_id_resolved_at",
        "monitor_alerts",
        ["stream_id", "resolved_at"],
        unique=False,
    )
    op.create_table(
        "monitor_baselines",
        sa.Column("stream_id", sa.String(), nullable=False),
        sa.Column("is_given", sa.Boolean(), nullable=False),
        sa.Column("detector", sa.LargeBinary(), nullable=False),
        sa.Column("fit", sa.Text(), nullable=False),
        sa.Column("recent", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["stream_id"],
            ["monitor_streams.id"],
            name="fk_monitor_baselines_stream_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("stream_id", name="pk_monitor_baselines"),
    )
    op.create_table(
        "monitor_batches",
        sa.Column("stream_id", sa.String(), nullable=False),
        sa.Column("stop", sa.BigInteger(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("monitor_start", sa.BigInteger(), nullable=False),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("errors", sa.LargeBinary(), nullable=False),
        sa.Column("times", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["stream_id"],
            ["monitor_streams.id"],
            name="fk_monitor_batches_stream_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("stream_id", "stop", name="pk_monitor_batches"),
    )
    op.create_table(
        "monitor_fits",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("stream_id", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("tail", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["stream_id"],
            ["monitor_streams.id"],
            name="fk_monitor_fits_stream_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name="pk_monitor_fits"),
    )
    op.create_index(
        "ix_monitor_fits_stream_id_id", "monitor_fits", ["stream_id", "id"], unique=False
    )
    if op.get_context().dialect.name == "postgresql":
        # Every push rewrites a detector, which is cheapest within its page. Errors do not compress.
        op.execute("ALTER TABLE monitor_streams ALTER detector SET STORAGE PLAIN")
        op.execute("ALTER TABLE monitor_streams SET (fillfactor = 40)")
        op.execute("ALTER TABLE monitor_batches ALTER errors SET STORAGE EXTERNAL")
