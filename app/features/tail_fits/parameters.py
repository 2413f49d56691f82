"""Every GPD and GEV fit as a row, for people who query and chart them with SQL."""

import sqlalchemy as sa

from app.infra.database import Timestamp, metadata

tail_parameters = sa.Table(
    "tail_parameters",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    # The kind of job or "monitors", and that job's id or monitor's name.
    sa.Column("source", sa.String, nullable=False),
    sa.Column("source_id", sa.String, nullable=False, index=True),
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), index=True),
    # The group, segment, model or alternative, where a source has several fits.
    sa.Column("label", sa.String),
    sa.Column("distribution", sa.String, nullable=False),
    sa.Column("tail", sa.String, nullable=False),
    sa.Column("threshold", sa.Double),
    sa.Column("location", sa.Double),
    sa.Column("scale", sa.Double, nullable=False),
    sa.Column("shape", sa.Double, nullable=False),
    sa.Column("exceedance_rate", sa.Double),
    sa.Column("block_size", sa.Double),
    sa.Column("n", sa.BigInteger, nullable=False),
    sa.Column("created_at", Timestamp, nullable=False),
)
