"""Questions to a stored fit, and the table of all fitted parameters."""

from typing import Annotated, Literal

from fastapi import Body, Response

from app.features.tail_fits.run import NAME
from app.features.tail_fits.spec import TailQuery, instant
from app.infra.paging import Page, PagingDep
from app.keys.router import guarded_router, needs
from app.keys.store import Scope
from app.resources.project import ProjectDep
from app.resources.results import tail_fit
from app.resources.tail_parameters import TailParameters, tail_parameters
from app.risk.core import Text
from app.risk.tails import TailAnswers, TailQuestion, answer

router = guarded_router("/v1", NAME)


@router.post(f"/{NAME}/{{id}}/query", response_model=TailAnswers, openapi_extra=needs(Scope.READ))
def query_tail_fit(
    project: ProjectDep,
    id: Text,
    query: Annotated[
        TailQuery, Body(examples=[{"return_periods": [500, 5000], "tolerances": [20]}])
    ],
) -> Response:
    """Answer new periods and tolerances from the stored fit, without its data."""
    fit = tail_fit(project, id, query.group)
    own = {
        "return_periods": [entry.period for entry in fit.main.return_levels],
        "horizon": fit.main.worst_case.horizon,
        "confidence": fit.settings.confidence,
    }
    given = {
        name: value for name, value in query if name not in ("group", "at") and value is not None
    }
    answers = answer(fit, TailQuestion().model_copy(update=own | given), instant(query.at))
    return Response(answers.model_dump_json(), media_type="application/json")


@router.get("/tail-parameters")
def list_tail_parameters(
    project: ProjectDep,
    paging: PagingDep,
    source: Text | None = None,
    source_id: Text | None = None,
    distribution: Literal["gpd", "gev"] | None = None,
) -> Page[TailParameters]:
    """The parameters of every fit, from jobs and monitors, newest first."""
    wanted = {"source": source, "source_id": source_id, "distribution": distribution}
    query = project.owned(tail_parameters).filter_by(
        **{name: value for name, value in wanted.items() if value}
    )
    with project.database.read() as connection:
        rows, cursor = paging.fetch(connection, query, tail_parameters.c.id)
    return Page(data=[TailParameters(**row._mapping) for row in rows], next_cursor=cursor)
