"""Every GPD and GEV fit as a row, for people who query and chart them with SQL."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel

from app.infra.database import Timestamp, metadata, new_id, now
from app.risk.tails.results import TailFit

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

_INSERT = tail_parameters.insert()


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


def record(
    connection: sa.Connection,
    fit: TailFit,
    source: str,
    source_id: str,
    *,
    job_id: str | None = None,
    label: str | None = None,
) -> None:
    """Write a row for each model of the fit. Rows with a `job_id` are deleted with that job."""
    common = {"source": source, "source_id": source_id, "job_id": job_id, "label": label}
    created_at = now()
    rows = [
        _row(model, distribution, fit.settings.tail, n=fit.n, created_at=created_at, **common)
        for distribution, model in (("gpd", fit.gpd), ("gev", fit.gev))
        if model
    ]
    connection.execute(_INSERT, rows)


def record_gpds(
    connection: sa.Connection, gpds: Mapping[str, BaseModel], source: str, job_id: str
) -> None:
    """Write a job's upper-tail GPDs that are no whole fit, by label. Fields name their columns."""
    common = {"source": source, "source_id": job_id, "job_id": job_id, "created_at": now()}
    rows = [_row(gpd, "gpd", "upper", label=label, **common) for label, gpd in gpds.items()]
    connection.execute(_INSERT, rows)


def _row(model: BaseModel, distribution: str, tail: str, **columns: Any) -> dict[str, Any]:
    row = dict.fromkeys(TailParameters.model_fields)
    own = {name: getattr(value, "estimate", value) for name, value in model if name in row}
    return row | own | columns | {"id": new_id(), "distribution": distribution, "tail": tail}
