"""Projects take turns at the workers, and long jobs keep off the spare ones."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    is_long = sa.Column("is_long", sa.Boolean(), nullable=False, server_default=sa.false())
    op.add_column("jobs", is_long)
    ready = sa.text("ready_at IS NOT NULL")
    op.create_index(
        "ix_jobs_project_ready_at_is_long",
        "jobs",
        ["project", "ready_at", "is_long"],
        sqlite_where=ready,
        postgresql_where=ready,
    )
    op.create_table(
        "job_turns",
        sa.Column("project", sa.String(), primary_key=True),
        sa.Column("served_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("dropped_at", sa.DateTime(timezone=True)),
    )
