"""Score with a scorecard, and export it."""

import json
from typing import Annotated, Literal

from fastapi import Body, Query, Response
from pydantic_core import to_json

from app.datasets import store as datasets
from app.datasets.export import to_csv
from app.datasets.reading.markers import MISSING_AMONG_VALUES
from app.features.scorecards import columns
from app.features.scorecards.export import points_frame
from app.features.scorecards.report import applicant_report
from app.features.scorecards.run import stored_card
from app.features.scorecards.scores import Mapper, score_dataset, score_rows
from app.features.scorecards.scoring_spec import (
    DatasetToScore,
    RowsToScore,
    RowToExplain,
    ScoredDataset,
    ScoredRows,
    ScoringOptions,
)
from app.infra.idempotency import Idempotent
from app.jobs import queries
from app.keys.router import guarded_router, needs
from app.keys.store import Scope
from app.reports import render
from app.resources.project import Project, ProjectDep
from app.risk.core import InputError, Text
from app.risk.credit import (
    Card,
    ReasonFormat,
    Scores,
    Validation,
    Waterfall,
    as_sql,
    oddity_warnings,
)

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


def _recalibration(project: Project, scorecard_id: str, options: ScoringOptions) -> Mapper | None:
    if (choice := options.recalibration) is None:
        return None
    job = queries.succeeded(project, "validations", choice.validation)
    maps = Validation.model_validate_json(job.result or "").recalibration
    if maps is None or json.loads(job.spec)["scorecard"] != scorecard_id:
        detail = "recalibration: name a validation of this scorecard that had enough outcomes."
        raise InputError("unusable_reference", detail)
    return maps.platt.apply if choice.method == "platt" else maps.isotonic.apply


@router.post("/{id}/scores", response_model=ScoredRows, openapi_extra=needs(Scope.READ))
def score_applicants(
    id: Text,
    body: Annotated[RowsToScore, _example(rows=[_APPLICANT], **_LOSS)],
    project: ProjectDep,
) -> Response:
    """Each row's probability of default, points and reasons. Nothing is stored."""
    card = stored_card(project, id)
    scored = score_rows(card, body, _recalibration(project, id, body))
    return Response(to_json(scored), media_type="application/json")


@router.post("/{id}/dataset-scores", status_code=201)
def score_stored_dataset(
    id: Text,
    body: Annotated[DatasetToScore, _example(dataset="sample:loans_later", **_LOSS)],
    response: Response,
    project: ProjectDep,
    once: Idempotent,
) -> ScoredDataset:
    """Score every row of a dataset, and store the scores as a new dataset."""
    with project.database.read() as connection:
        answer = once.recall(connection)
    if answer is None:
        card = stored_card(project, id)
        packed, scored = score_dataset(project, card, body, _recalibration(project, id, body))
        with datasets.staged(project.database, packed), project.database.write() as connection:
            if (answer := once.claim(connection, scored.model_dump_json())) is None:
                datasets.insert(connection, project, packed)
    if answer is not None:
        scored = ScoredDataset.model_validate_json(answer)
        datasets.get(project, scored.dataset)
    response.headers["Location"] = f"/v1/datasets/{scored.dataset}"
    return scored


@router.post("/{id}/explanation", openapi_extra=needs(Scope.READ), **render.documented("text/html"))
def explain_applicant(
    id: Text, body: Annotated[RowToExplain, _example(row=_APPLICANT)], project: ProjectDep
) -> Response:
    """A printable page with one applicant's waterfall. Nothing is stored."""
    card = stored_card(project, id)
    scores = Scores(card, columns.from_rows([body.row], columns.kinds_of(card)))
    warnings = oddity_warnings(card, scores.oddities())
    return render.html_page(applicant_report(Waterfall.of(scores), warnings))


@router.get(
    "/{id}/export",
    response_model=Card,
    responses=render.documented("text/csv", "application/sql")["responses"],
)
def export_scorecard(
    id: Text,
    project: ProjectDep,
    format: Literal["json", "csv", "sql"] = "json",
    table: Annotated[
        Text, Query(description="The `table` or `schema.table` that the SQL reads.")
    ] = "applicants",
    schema: Annotated[Text | None, Query(description="With it, `table` may hold dots.")] = None,
    reasons: Annotated[int, Query(ge=0, le=10, description="How many the SQL gives.")] = 4,
    reason_format: ReasonFormat = "finding",
) -> Response:
    """The points table, with its scaling. The SQL runs on SQLite and on Postgres."""
    card = stored_card(project, id)
    if format == "sql":
        source = table.split(".") if schema is None else [schema, table]
        query = as_sql(card, source, reasons, reason_format, MISSING_AMONG_VALUES)
        return Response(query, media_type="application/sql; charset=utf-8")
    if format == "csv":
        return Response(to_csv(points_frame(card)), media_type="text/csv")
    return Response(card.model_dump_json(), media_type="application/json")
