"""The requests and answers of scoring."""

from typing import Annotated, Self

from pydantic import Field, StrictBool, model_validator

from app.resources.references import DatasetId, ValidationId
from app.resources.rows import MAX_ROWS_IN_BODY, Row
from app.risk.core import Findings, Kind, Number, Result, Spec, Text
from app.risk.credit import ReasonFormat, RecalibrationMethod

LARGEST = {"exposure": 1e18, "loss_given_default": 1.0}


class RecalibrationChoice(Spec):
    validation: ValidationId = Field(description="A validation of this scorecard, with outcomes.")
    method: RecalibrationMethod = "platt"


class ScoringOptions(Spec):
    reasons: int = Field(4, strict=True, ge=0, le=10, description="The most reasons per row.")
    exposure: Annotated[Number, Field(ge=0, le=LARGEST["exposure"])] | Text | None = Field(
        None, description="An amount for every row, or the column that holds it."
    )
    loss_given_default: Annotated[Number, Field(ge=0, le=1)] | Text | None = Field(
        None, description="A fraction for every row, or the column that holds it."
    )
    recalibration: RecalibrationChoice | None = None

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.exposure is None) != (self.loss_given_default is None):
            raise ValueError("Expected loss needs both exposure and loss_given_default")
        return self

    @property
    def loss_columns(self) -> dict[str, Kind]:
        names = (self.exposure, self.loss_given_default)
        return {name: "number" for name in names if isinstance(name, str)}


class RowsToScore(ScoringOptions):
    rows: list[Row] = Field(min_length=1, max_length=MAX_ROWS_IN_BODY, fail_fast=True)


class RowToExplain(Spec):
    row: Row


class DatasetToScore(ScoringOptions):
    dataset: DatasetId
    keep: list[Text] = Field([], max_length=100, description="Columns to copy, such as an id.")
    contributions: StrictBool = Field(False, description="Add `base`, and each feature's.")
    reason_format: ReasonFormat = Field(
        "finding", description="The feature and its bin, words for the applicant, or the code."
    )


class ScoreReason(Result):
    code: str = Field(description="The feature and the position of its bin.")
    feature: str
    message: str
    letter: str = Field(description="In words for the applicant.")
    effect: float = Field(description="What it adds to the probability.")


class LinearisedScore(Result):
    probability: float
    raw: float = Field(description="`base` plus the contributions.")
    base: float = Field(description="Of an applicant with average points on every feature.")
    contributions: dict[str, float] = Field(description="By feature; 0.05 is five points in 100.")
    clipped: bool


class SubscaleScore(Result):
    name: str
    risk: float
    contribution: float
    contributions: dict[str, float] = Field(description="By feature; they sum to `contribution`.")


class RecalibratedParts(Result):
    base: float
    contributions: dict[str, float] = Field(
        description="They lead to the recalibrated probability."
    )


class ApplicantScore(Result):
    probability: float
    points: float
    base: float = Field(description="The probability with average points on every feature.")
    contributions: dict[str, float] = Field(
        description="By feature; with `base` they sum to `probability`. 0.05 is five in 100."
    )
    reasons: list[ScoreReason]
    linearised: LinearisedScore
    unseen: list[str] = Field(description="Features whose value training never saw.")
    out_of_range: list[str] = Field(description="Features far outside their training range.")
    subscales: list[SubscaleScore] | None = None
    recalibrated_probability: float | None = None
    recalibrated: RecalibratedParts | None = None
    expected_loss: float | None = None


class ScoredRows(Findings):
    scores: list[ApplicantScore]


class ScoredDataset(Findings):
    dataset: str = Field(description="The id of a new dataset, in the order of the input's rows.")
    n_rows: int
    mean_probability: float
    histogram: list[int] = Field(description="The rows in each twentieth of `probability`.")
    expected_loss: float | None
