"""Where datasets are kept."""

import sqlalchemy as sa

from app.infra.database import Timestamp, metadata

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("description", sa.Text, nullable=False),
    # A dataset that a job made goes when that job is deleted.
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), index=True),
    sa.Column("created_at", Timestamp, nullable=False),
)

chunks = sa.Table(
    "dataset_chunks",
    metadata,
    sa.Column("dataset_id", sa.ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

# An unfinished job holds its datasets against deletion.
holds = sa.Table(
    "dataset_holds",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column(
        "dataset_id", sa.ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True, index=True
    ),
)
