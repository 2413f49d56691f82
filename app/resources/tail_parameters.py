"""Every GPD and GEV fit as a row, for people who query and chart them with SQL."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel

from app.infra.database import Timestamp, metadata, new_id, now
from app.jobs.context import JobContext
from app.resources.project import project_column
from app.risk.tails import TailFit

tail_parameters = sa.Table(
    "tail_parameters",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    project_column(),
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
    sa.Index(None, "project", "id"),
)


class TailParameters(BaseModel):
    id: str
    source: str
    source_id: str
    job_id: str | None
    label: str | None
    distribution: Literal["gpd", "gev"]
    tail: Literal["upper", "lower"]
    threshold: float | None
    location: float | None
    scale: float
    shape: float
    exceedance_rate: float | None
    block_size: float | None
    n: int
    created_at: datetime


Fits = Sequence[tuple[str | None, BaseModel | None]]
"""By label: whole fits, or upper-tail GPDs whose fields are named as the columns are."""


def record(connection: sa.Connection, fits: Fits, **owner: str) -> None:
    """`owner` gives the project, the source and its id, and the job that the rows go with."""
    rows = []
    for label, fit in fits:
        models = {"gpd": fit}
        common: dict[str, Any] = {"label": label, "tail": "upper", "created_at": now()}
        if isinstance(fit, TailFit):
            models = {"gpd": fit.gpd, "gev": fit.gev}
            common |= {"tail": fit.settings.tail, "n": fit.n}
        for distribution, model in models.items():
            if model:
                row = {name: getattr(model, name, None) for name in TailParameters.model_fields}
                row = {name: getattr(value, "estimate", value) for name, value in row.items()}
                rows.append(row | common | owner | {"id": new_id(), "distribution": distribution})
    if rows:
        connection.execute(tail_parameters.insert(), rows)


def record_with(job: JobContext, kind: str, fits: Fits) -> None:
    """Write the rows together with a job's result."""
    owner = {"project": job.project.name, "source": kind, "source_id": job.id, "job_id": job.id}
    job.on_commit(lambda connection: record(connection, fits, **owner))
