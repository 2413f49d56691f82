"""Event probabilities for new rows, from a stored model."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from fastapi import Response
from pydantic import ConfigDict, FailFast, Field, JsonValue, StrictBool
from pydantic_core import to_json

from app.features.survival_models.analysis import PREDICTOR_BLOB, SURVIVAL_MODELS
from app.infra.problems import not_found
from app.infra.services import ServicesDep
from app.jobs import blobs, queries
from app.keys.router import guarded_router, needs
from app.keys.store import Scope
from app.risk.survival.design import SurvivalFeature, expand
from app.risk.survival.prediction import Predictor
from app.risk.types import (
    Estimate,
    Findings,
    Floats,
    InputError,
    Notice,
    Number,
    Result,
    Spec,
    Text,
)

_MAX_PROBABILITIES = 500_000
_EXAMPLE: JsonValue = {
    "rows": [{"load": 0.9, "temperature": 70, "maker": "Corvus", "serviced": False}],
    "horizons": [12, 24],
}

Row = dict[str, Number | StrictBool | str | None]

router = guarded_router(f"/v1/{SURVIVAL_MODELS.name}", SURVIVAL_MODELS.name)


class SurvivalQuery(Spec):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    rows: Annotated[list[Row], FailFast()] = Field(
        min_length=1,
        max_length=100_000,
        description="Each holds the model's features; anything else in it is ignored.",
    )
    horizons: list[Annotated[Number, Field(gt=0)]] = Field(
        min_length=1, max_length=1000, description="In the duration's unit."
    )
    elapsed: Number = Field(0, ge=0, description="How long the rows have lasted so far.")


class EventProbability(Result):
    horizon: float
    probability: Estimate


class SurvivalPrediction(Result):
    relative_hazard: Estimate = Field(description="Against a row with the mean of each feature.")
    event_probabilities: list[EventProbability]


class SurvivalPredictions(Findings):
    predictions: list[SurvivalPrediction]


def _column(feature: SurvivalFeature, rows: list[Row]) -> Floats:
    cells = [row.get(feature.name) for row in rows]
    if feature.levels is None:
        values = [None if isinstance(cell, str) else cell for cell in cells]
        wanted = "a number"
    else:
        codes: dict[object, float] = {level: code for code, level in enumerate(feature.levels)}
        values = [codes.get(cell) for cell in cells]
        wanted = f"one of {', '.join(map(repr, feature.levels[:30]))}"
    if None in values:
        detail = f"rows[{values.index(None)}]: give {feature.name!r} as {wanted}."
        raise InputError("invalid_row", detail)
    return np.array(values, dtype=np.float64)


def _extrapolations(features: list[SurvivalFeature], columns: list[Floats]) -> Iterator[Notice]:
    for feature, column in zip(features, columns, strict=True):
        if feature.span:
            low, high = feature.span
            if (outside := abs(column - column.clip(low, high)) > (high - low) / 10).any():
                yield Notice(
                    code="beyond_the_data",
                    message=f"{feature.name!r} was fitted from {low:g} to {high:g}, and lies well "
                    f"outside that in {outside.sum():,} row(s), first rows[{outside.argmax()}]. "
                    "Check its unit: the intervals assume that its effect carries on unchanged.",
                )


def _estimate(values: list[float]) -> dict[str, float]:
    return {"estimate": values[0], "lower": values[1], "upper": values[2]}


@router.post(
    "/{id}/predictions", response_model=SurvivalPredictions, openapi_extra=needs(Scope.READ)
)
def predict_survival(services: ServicesDep, id: Text, query: SurvivalQuery) -> Response:
    """The probability that each row has its event within each horizon."""
    if len(query.rows) * len(query.horizons) > _MAX_PROBABILITIES:
        detail = f"Rows times horizons may be {_MAX_PROBABILITIES:,} at most; split the request."
        raise InputError("too_many_predictions", detail)
    model = queries.result_of(services.database, SURVIVAL_MODELS, id)
    with services.database.read() as connection:
        stored = blobs.load(connection, id, PREDICTOR_BLOB)
    if stored is None:
        raise not_found("survival model", id)
    columns = [_column(feature, query.rows) for feature in model.features]
    terms = expand(model.features, columns)
    relative, probabilities = Predictor(**blobs.to_arrays(stored)).predict(
        terms, np.array(query.horizons), query.elapsed, model.confidence
    )
    # Plain dicts, since a model per number would take most of a large request's time.
    predictions = [
        {
            "relative_hazard": _estimate(hazard),
            "event_probabilities": [
                {"horizon": horizon, "probability": _estimate(values)}
                for horizon, values in zip(query.horizons, by_horizon, strict=True)
            ],
        }
        for hazard, by_horizon in zip(relative.tolist(), probabilities.tolist(), strict=True)
    ]
    body = {"predictions": predictions, "warnings": list(_extrapolations(model.features, columns))}
    return Response(to_json(body), media_type="application/json")
