"""Fit a stream's tail, and keep the history of its fits."""

from datetime import timedelta
from typing import Any, Literal

import sqlalchemy as sa

from app.features.monitors import alerts
from app.features.monitors.spec import MonitorSettings
from app.features.monitors.store import Stream, StreamRow
from app.features.monitors.tables import fits
from app.features.monitors.views import MonitorFit
from app.infra.database import new_id, now
from app.infra.paging import Paging
from app.resources import tail_parameters
from app.risk.core import Floats, InputError, Notice
from app.risk.tails import ReturnLevel, TailFit, TailOptions, TailQuestion, answer, fit_tail

SOURCE = "monitors"
# However fast values come, a stream is refitted no more often than this.
_PAUSE = timedelta(seconds=2)

Fitted = TailFit | Notice


def fit(values: Floats, settings: MonitorSettings, *, in_time_order: bool = True) -> Fitted:
    """A stream that cannot be fitted, such as a constant one, is watched all the same."""
    try:
        return fit_tail(values, TailOptions(**_question(settings)), ordered=in_time_order)
    except InputError as error:
        return Notice(code=error.code, message=f"The tail cannot be fitted. {error.detail}")


def summarise(
    fitted: Fitted, settings: MonitorSettings, basis: Literal["baseline", "window"], count: int
) -> MonitorFit:
    when: dict[str, Any] = {"id": new_id(), "basis": basis, "count": count, "created_at": now()}
    if isinstance(fitted, Notice):
        return MonitorFit(**when, problem=fitted)
    gpd, answers = fitted.gpd, answer(fitted, TailQuestion(**_question(settings))).gpd
    assert gpd and answers
    return MonitorFit(
        **when,
        n=fitted.n,
        threshold=gpd.threshold,
        exceedance_rate=gpd.exceedance_rate,
        shape=gpd.shape,
        scale=gpd.scale,
        return_levels=[ReturnLevel(period=r.period, level=r.level) for r in answers.return_levels],
        limit_probability=next((e.probability for e in answers.exceedance_probabilities), None),
    )


def record(stream: Stream, fitted: Fitted, summary: MonitorFit, length: int) -> None:
    """Make this the current fit, which has seen the stream's first `length` values."""
    connection, row = stream.connection, stream.row
    tail = fitted.model_dump_json() if isinstance(fitted, TailFit) else None
    forget_tail(stream)
    connection.execute(
        fits.insert(),
        {
            "id": summary.id,
            "stream_id": stream.id,
            "created_at": summary.created_at,
            "summary": summary.model_dump_json(),
            "tail": tail,
        },
    )
    if isinstance(fitted, TailFit):
        owner = {"project": row.project, "source": SOURCE, "source_id": row.monitor}
        tail_parameters.record(connection, [(row.segment or None, fitted)], **owner)
    not_before = now() + _PAUSE if summary.basis == "window" else now()
    stream.update(
        fit_id=summary.id,
        fitted_length=length,
        refit_not_before=not_before,
        refit_due_at=not_before if row.length - length >= stream.settings.refit_every else None,
    )
    alerts.judge_limit(stream, summary.limit_probability, summary.count)


def forget_tail(stream: Stream) -> None:
    stream.connection.execute(fits.update().where(fits.c.id == stream.row.fit_id).values(tail=None))


def current(stream: Stream) -> tuple[MonitorFit | None, TailFit | None]:
    query = sa.select(fits.c.summary, fits.c.tail).where(fits.c.id == stream.row.fit_id)
    summary, tail = stream.connection.execute(query).first() or (None, None)
    return (
        MonitorFit.model_validate_json(summary) if summary else None,
        TailFit.model_validate_json(tail) if tail else None,
    )


def history(stream: Stream, paging: Paging) -> tuple[list[MonitorFit], str | None]:
    """A page of fits, newest first, and the next page's cursor."""
    query = sa.select(fits.c.id, fits.c.summary).where(fits.c.stream_id == stream.id)
    rows, cursor = paging.fetch(stream.connection, query, fits.c.id)
    return [MonitorFit.model_validate_json(row.summary) for row in rows], cursor


def parameters_of(stream: StreamRow) -> sa.ColumnElement[bool]:
    """Selects a monitor's rows in `tail_parameters`."""
    columns = tail_parameters.tail_parameters.c
    own = (columns.project == stream.project) & (columns.source_id == stream.monitor)
    return own & (columns.source == SOURCE)


def _question(settings: MonitorSettings) -> dict[str, Any]:
    return {
        "return_periods": settings.return_periods,
        "tolerances": [settings.limit.tolerance] if settings.limit else [],
        "confidence": settings.confidence,
    }
