"""ARAS on a table of any criteria. It takes microseconds, so it is no job."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, JsonValue, model_validator

from app.keys.router import guarded_router, needs
from app.keys.store import Scope
from app.risk.core import Number, Result, Spec, Text
from app.risk.ranking import DecisionMatrix, Weighting, ranks

ArasVariant = Literal["standard", "risk"]

_MAX_CRITERIA = 100
# Sums of these and of their reciprocals neither overflow nor vanish.
_LARGEST = 1e100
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
    values: list[Number] = Field(
        max_length=_MAX_CRITERIA, description="A positive number for each criterion."
    )


class ArasSpec(Spec):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    criteria: list[ArasCriterion] = Field(min_length=1, max_length=_MAX_CRITERIA)
    alternatives: list[ArasAlternative] = Field(min_length=2, max_length=10_000)
    weights: Weighting | list[Annotated[Number, Field(ge=0)]] = Field(
        "equal", description="A scheme, or a weight for each criterion."
    )
    variant: ArasVariant = Field(
        "standard",
        description="`standard` adds up shares of merit, as Zavadskas and Turskis do. `risk` adds "
        "up shares of harm, as a ranking of tails does, so that one bad criterion weighs more.",
    )

    @model_validator(mode="after")
    def _match_criteria(self) -> Self:
        count = len(self.criteria)
        for index, alternative in enumerate(self.alternatives):
            if len(alternative.values) != count:
                raise ValueError(f"alternatives[{index}].values: give {count}, one per criterion")
            for criterion, value in zip(self.criteria, alternative.values, strict=True):
                if not 1 / _LARGEST <= value <= _LARGEST:
                    place = f"{alternative.name!r} has {value:g} for {criterion.name!r}"
                    raise ValueError(f"alternatives[{index}].values: {place}. {_advice(value)}")
        if isinstance(self.weights, list) and (len(self.weights) != count or not any(self.weights)):
            raise ValueError(f"weights: give {count}, one per criterion and not all zero")
        return self


def _advice(value: float) -> str:
    if value > 0:
        return "Give that criterion in a unit that brings it nearer to 1"
    return (
        "ARAS compares ratios, so it needs numbers above zero. Add the same amount to that "
        "criterion for all alternatives, such as 1 to a count; the amount can change the order"
    )


class ArasScore(Result):
    name: str
    score: float = Field(description="Higher is better, or for the variant `risk` worse.")
    utility: float
    rank: int = Field(description="1 is the best.")


class ArasRanking(Result):
    variant: ArasVariant
    weights: list[float]
    alternatives: list[ArasScore]


@router.post("/aras", openapi_extra=needs(Scope.READ))
def rank_by_criteria(spec: ArasSpec) -> ArasRanking:
    """Rank alternatives on criteria that you supply. Nothing is stored."""
    matrix = np.array([alternative.values for alternative in spec.alternatives])
    gains = spec.variant == "standard"
    as_given = [(criterion.better == "higher") == gains for criterion in spec.criteria]
    table = DecisionMatrix(np.where(as_given, matrix, 1 / matrix), gains=gains)
    if isinstance(spec.weights, list):
        weights = np.array(spec.weights) / max(spec.weights)
        weights /= weights.sum()
    else:
        weights = table.weights(spec.weights)
    scores, utilities = table.scores(weights), table.utilities(weights)
    # Rounding keeps the order of a sum's terms from parting two that are equally good.
    places = ranks(-np.log(utilities).round(12))
    rows = zip(spec.alternatives, scores, utilities, places, strict=True)
    return ArasRanking(
        variant=spec.variant,
        weights=weights.tolist(),
        alternatives=[
            ArasScore(name=alternative.name, score=score, utility=utility, rank=rank)
            for alternative, score, utility, rank in rows
        ],
    )
