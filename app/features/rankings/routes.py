"""ARAS on a table of any criteria. It takes microseconds, so it is no job."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, JsonValue, model_validator

from app.keys.router import guarded_router, needs
from app.keys.store import Scope
from app.risk.core import Number, Result, Spec, Text
from app.risk.ranking import DecisionMatrix, Weighting, ranks

_MAX_CRITERIA = 100
_EXAMPLE: JsonValue = {
    "criteria": [{"name": "cost"}, {"name": "worst delay"}, {"name": "life", "better": "higher"}],
    "alternatives": [
        {"name": "Aster", "values": [120, 14, 60]},
        {"name": "Boreal", "values": [95, 30, 55]},
        {"name": "Corvus", "values": [80, 21, 35]},
    ],
    "weights": "critic",
}

router = guarded_router("/v1/rankings", "rankings")


class ArasCriterion(Spec):
    name: Text
    better: Literal["lower", "higher"] = "lower"


class ArasAlternative(Spec):
    name: Text
    values: list[Annotated[Number, Field(ge=1e-100, le=1e100)]] = Field(
        max_length=_MAX_CRITERIA, description="A positive number for each criterion."
    )


class ArasSpec(Spec):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    criteria: list[ArasCriterion] = Field(min_length=1, max_length=_MAX_CRITERIA)
    alternatives: list[ArasAlternative] = Field(min_length=2, max_length=10_000)
    weights: Weighting | list[Annotated[Number, Field(ge=0, le=1e100)]] = Field(
        "equal", description="A scheme, or a weight for each criterion."
    )

    @model_validator(mode="after")
    def _match_criteria(self) -> Self:
        count = len(self.criteria)
        for index, alternative in enumerate(self.alternatives):
            if len(alternative.values) != count:
                raise ValueError(f"alternatives[{index}].values: give {count}, one per criterion")
        if isinstance(self.weights, list) and (len(self.weights) != count or not any(self.weights)):
            raise ValueError(f"weights: give {count}, one per criterion and not all zero")
        return self


class ArasScore(Result):
    name: str
    score: float
    utility: float
    rank: int = Field(description="1 is the best.")


class ArasRanking(Result):
    weights: list[float]
    alternatives: list[ArasScore]


@router.post("/aras", openapi_extra=needs(Scope.READ))
def rank_by_criteria(spec: ArasSpec) -> ArasRanking:
    """Rank alternatives on criteria that you supply. Nothing is stored."""
    matrix = np.array([alternative.values for alternative in spec.alternatives])
    higher = [criterion.better == "higher" for criterion in spec.criteria]
    table = DecisionMatrix(np.where(higher, 1 / matrix, matrix))
    if isinstance(spec.weights, list):
        weights = np.array(spec.weights) / sum(spec.weights)
    else:
        weights = table.weights(spec.weights)
    scores = table.scores(weights)
    rows = zip(spec.alternatives, scores, table.utilities(weights), ranks(scores), strict=True)
    return ArasRanking(
        weights=weights.tolist(),
        alternatives=[
            ArasScore(name=alternative.name, score=score, utility=utility, rank=rank)
            for alternative, score, utility, rank in rows
        ],
    )
