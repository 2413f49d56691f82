"""Score with a scorecard, and export it."""

import json
from typing import Annotated, Literal

from fastapi import Body, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic_core import to_json

from app.datasets import store
from app.datasets.export import to_csv
from app.features.scorecards import columns
from app.features.scorecards.analysis import stored_card
from app.features.scorecards.export import points_frame
from app.features.scorecards.report import applicant_report
from app.features.scorecards.scores import Mapper, score_dataset, score_rows
from app.features.scorecards.scoring_models import (
    DatasetToScore,
    RowsToScore,
    RowToExplain,
    ScoredDataset,
    ScoredRows,
    ScoringOptions,
)
from app.infra.database import Database
from app.infra.idempotency import IdempotencyKey, Once
from app.infra.problems import ApiError, not_found
from app.infra.services import ServicesDep
from app.jobs import queries
from app.keys.router import guarded_router, needs
from app.keys.store import Scope
from app.reports import render
from app.risk.credit.card import Card
from app.risk.credit.development import Waterfall
from app.risk.credit.scoring import Scores, unseen_warnings
from app.risk.credit.sql import as_sql
from app.risk.credit.validation import Validation
from app.risk.types import InputError, Text

router = guarded_router("/v1/scorecards", "scorecards")

_APPLICANT = {
    "income": 32,
    "assets": 0,
    "utilisation": 0.85,
    "late_payments": 1,
    "age": 27,
    "home": "rent",
    "purpose": "car",
    "amount": 12,
}
_LOSS = {"exposure": "amount", "loss_given_default": 0.45}


def _example(**body: object) -> object:
    return Body(openapi_examples={"With a scorecard of sample:loans": {"value": body}})


def _recalibration(database: Database, scorecard_id: str, options: ScoringOptions) -> Mapper | None:
    if (choice := options.recalibration) is None:
        return None
    try:
        job = queries.succeeded(database, "validations", choice.validation)
    except ApiError as error:
        raise InputError("unusable_reference", f"recalibration: {error.problem.detail}") from None
    maps = Validation.model_validate_json(job.result).recalibration
    if maps is None or json.loads(job.spec)["scorecard"] != scorecard_id:
        detail = "recalibration: name a validation of this scorecard that had enough outcomes."
        raise InputError("unusable_reference", detail)
    return maps.platt.apply if choice.method == "platt" else maps.isotonic.apply


@router.post("/{id}/scores", response_model=ScoredRows, openapi_extra=needs(Scope.READ))
def score_applicants(
    id: Text,
    body: Annotated[RowsToScore, _example(rows=[_APPLICANT], **_LOSS)],
    services: ServicesDep,
) -> Response:
    """Each row's probability of default, points and reasons. Nothing is stored."""
    card = stored_card(services.database, id)
    scored = score_rows(card, body, _recalibration(services.database, id, body))
    return Response(to_json(scored), media_type="application/json")


@router.post("/{id}/dataset-scores", status_code=201)
async def score_stored_dataset(
    id: Text,
    body: Annotated[DatasetToScore, _example(dataset="sample:loans_later", **_LOSS)],
    request: Request,
    response: Response,
    services: ServicesDep,
    key: IdempotencyKey = None,
) -> ScoredDataset:
    """Score every row of a dataset, and store the scores as a new dataset."""
    once = Once.of(request, key, await request.body())
    scored = await run_in_threadpool(_store_scores, services.database, id, body, once)
    response.headers["Location"] = f"/v1/datasets/{scored.dataset}"
    return scored


def _store_scores(database: Database, id: str, body: DatasetToScore, once: Once) -> ScoredDataset:
    with database.read() as connection:
        earlier = once.recall(connection)
    if earlier is None:
        card = stored_card(database, id)
        packed, scored = score_dataset(database, card, body, _recalibration(database, id, body))
        with database.write() as connection:
            if (earlier := once.claim(connection, scored.model_dump_json())) is None:
                store.insert(connection, packed)
                return scored
    scored = ScoredDataset.model_validate_json(earlier)
    if store.find(database, scored.dataset) is None:
        raise not_found("dataset", scored.dataset)
    return scored


@router.post("/{id}/explanation", openapi_extra=needs(Scope.READ), **render.documented("text/html"))
def explain_applicant(
    id: Text, body: Annotated[RowToExplain, _example(row=_APPLICANT)], services: ServicesDep
) -> Response:
    """A printable page with one applicant's waterfall. Nothing is stored."""
    card = stored_card(services.database, id)
    scores = Scores(card, columns.from_rows([body.row], columns.kinds_of(card)))
    warnings = unseen_warnings(scores.unseen_counts())
    return render.html_page(applicant_report(Waterfall.of(scores), warnings))


@router.get(
    "/{id}/export",
    response_model=Card,
    responses=render.documented("text/csv", "application/sql")["responses"],
)
def export_scorecard(
    id: Text,
    services: ServicesDep,
    format: Literal["json", "csv", "sql"] = "json",
    table: Annotated[Text, Query(description="The table that the SQL reads.")] = "applicants",
) -> Response:
    """The points table, with its scaling. The SQL runs on SQLite and on Postgres."""
    card = stored_card(services.database, id)
    if format == "sql":
        return Response(as_sql(card, table), media_type="application/sql; charset=utf-8")
    if format == "csv":
        return Response(to_csv(points_frame(card)), media_type="text/csv")
    return Response(card.model_dump_json(), media_type="application/json")
