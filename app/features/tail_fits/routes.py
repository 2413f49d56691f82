"""Questions to a stored fit, and the table of all fitted parameters."""

from typing import Annotated, Literal

from fastapi import Body, Response
from pydantic import Field

from app.features.tail_fits.analysis import NAME, TAIL_FITS
from app.features.tail_fits.parameters import TailParameters, tail_parameters
from app.infra.paging import Page, PagingDep
from app.infra.services import ServicesDep
from app.jobs.queries import result_of
from app.keys.router import guarded_router, needs
from app.keys.store import Scope
from app.risk.tails.options import MOST_QUESTIONS, Duration, TailQuestion
from app.risk.tails.query import answer
from app.risk.tails.results import TailAnswers, TailFit
from app.risk.types import Confidence, InputError, Number, Spec, Text

router = guarded_router("/v1", NAME)


class TailQuery(Spec):
    """Periods and the horizon are in the fit's `period_unit`."""

    return_periods: list[Duration] | None = Field(
        None, max_length=MOST_QUESTIONS, description="By default the fit's own."
    )
    tolerances: list[Number] = Field([], max_length=MOST_QUESTIONS)
    horizon: Duration | None = Field(None, description="By default the fit's own.")
    confidence: Confidence | None = Field(None, description="By default the fit's own.")
    group: Text | None = Field(None, description="Ask this group's fit.")


@router.post(f"/{NAME}/{{id}}/query", response_model=TailAnswers, openapi_extra=needs(Scope.READ))
def query_tail_fit(
    services: ServicesDep,
    id: Text,
    query: Annotated[
        TailQuery, Body(examples=[{"return_periods": [500, 5000], "tolerances": [20]}])
    ],
) -> Response:
    """Answer new periods and tolerances from the stored fit, without its data."""
    fit = result_of(services.database, TAIL_FITS, id)
    fit = fit if query.group is None else _group(fit, query.group)
    asked = fit.gpd or fit.gev
    assert asked is not None
    own = {
        "return_periods": [entry.period for entry in asked.return_levels],
        "horizon": asked.worst_case.horizon,
        "confidence": fit.settings.confidence,
    }
    given = query.model_dump(exclude={"group"}, exclude_none=True)
    answers = answer(fit, TailQuestion().model_copy(update=own | given))
    return Response(answers.model_dump_json(), media_type="application/json")


def _group(fit: TailFit, name: str) -> TailFit:
    fitted = {group.name: group.fit for group in fit.groups or () if group.fit}
    if name not in fitted:
        names = ", ".join(map(repr, list(fitted)[:30])) or "none"
        raise InputError("unknown_group", f"group: {name!r} has no fit; those that have: {names}.")
    return fitted[name]


@router.get("/tail-parameters")
def list_tail_parameters(
    services: ServicesDep,
    paging: PagingDep,
    source: Text | None = None,
    source_id: Text | None = None,
    distribution: Literal["gpd", "gev"] | None = None,
) -> Page[TailParameters]:
    """The parameters of every fit, from jobs and monitors, newest first."""
    wanted = {"source": source, "source_id": source_id, "distribution": distribution}
    query = tail_parameters.select().filter_by(
        **{name: value for name, value in wanted.items() if value}
    )
    with services.database.read() as connection:
        rows, cursor = paging.fetch(connection, query, tail_parameters.c.id)
    return Page(data=[TailParameters(**row._mapping) for row in rows], next_cursor=cursor)
