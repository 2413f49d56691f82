"""Where datasets are described. Each one's Parquet is the file with its id."""

import sqlalchemy as sa

from app.infra.database import Timestamp, metadata
from app.resources.labels import Labelled, label_columns
from app.resources.project import project_column

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    project_column(),
    *label_columns(),
    # A dataset that a job made goes when that job is deleted.
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), index=True),
    sa.Column("created_at", Timestamp, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
    sa.Column("n_rows", sa.BigInteger, nullable=False),
    sa.Column("sha256", sa.String, nullable=False),
    sa.Column("n_bytes", sa.BigInteger, nullable=False),
    sa.Column("warnings", sa.JSON, nullable=False),
    sa.Column("columns", sa.JSON, nullable=False),
    sa.Column("row_steps", sa.JSON),
    sa.Index(None, "project", "id", "folded_name"),
)
labelled_datasets = Labelled(datasets, "dataset_tags")


# An unfinished job holds its datasets against deletion.
holds = sa.Table(
    "dataset_holds",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column(
        "dataset_id", sa.ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True, index=True
    ),
)
