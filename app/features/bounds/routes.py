"""Bounds for new rows, from a stored fit."""

from typing import Annotated

from fastapi import Body, Response
from pydantic_core import to_json

from app.features.bounds.answers import bound_rows
from app.features.bounds.run import SAMPLE, stored_model
from app.features.bounds.screenings import SCREENINGS
from app.features.bounds.spec import NAME, BoundedDataset, BoundedRows, DatasetToBound, RowsToBound
from app.infra.idempotency import Idempotent
from app.infra.lanes import brief
from app.jobs import queries
from app.jobs.routes import Prefer
from app.keys.router import guarded_router, needs
from app.keys.store import Scope
from app.resources.project import ProjectDep
from app.resources.scoring import STILL_RUNNING, submit_and_wait
from app.risk.core import Text

router = guarded_router(f"/v1/{NAME}", NAME)


def _example(**body: object) -> object:
    return Body(openapi_examples={f"With bounds of {SAMPLE}": {"value": body}})


@router.post("/{id}/predictions", response_model=BoundedRows, openapi_extra=needs(Scope.READ))
@brief
def predict_bounds(
    id: Text,
    body: Annotated[RowsToBound, _example(rows=[{"site": "west", "predicted": 104}])],
    project: ProjectDep,
) -> Response:
    """Each row's levels, its familiarity and whether to refer it. Nothing is stored."""
    answer = bound_rows(stored_model(project, id), body)
    return Response(to_json(answer, inf_nan_mode="strings"), media_type="application/json")


@router.post(
    "/{id}/dataset-predictions",
    status_code=201,
    response_model=BoundedDataset,
    responses=STILL_RUNNING,
)
def bound_stored_dataset(
    id: Text,
    body: Annotated[DatasetToBound, _example(dataset=SAMPLE)],
    project: ProjectDep,
    idempotent: Idempotent,
    prefer: Prefer = None,
) -> Response:
    """As `POST /v1/screenings`, but it waits for a minute and answers with the result alone."""
    queries.require_result(project, NAME, id)
    fields = body.model_dump(exclude_unset=True) | {"bounds": id}
    return submit_and_wait(project, SCREENINGS, fields, idempotent, prefer)
