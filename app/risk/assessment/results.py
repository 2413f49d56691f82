"""What an assessment finds."""

from pydantic import Field

from app.risk.core import Estimate, Findings, Result
from app.risk.tails import Gate, TailFit

CellValue = float | str | None


class WorstRow(Result):
    row: int = Field(description="Its position in the dataset, from 0.")
    file_row: int | None = Field(None, description="As the uploaded file counts, from 1.")
    id: int | str | None = Field(None, description="Its cell in the column of ids.")
    error: float = Field(description="The mean over the rounds that held it out.")
    max_error: float
    times_tested: int
    actual: float | str
    predicted: float = Field(description="The mean; for classes, of the actual one's probability.")
    predicted_sd: float | None = Field(description="Between the rounds that held it out.")
    features: dict[str, CellValue]


class Condition(Result):
    feature: str
    description: str
    lower: CellValue = Field(None, description="A range's smallest value; null if it is open.")
    upper: CellValue = Field(None, description="A range's largest value; null if it is open.")
    category: str | None = None


class WeakSegment(Condition):
    """Rows among which extreme errors are more common than chance explains."""

    second: Condition | None = Field(None, description="What they meet too, as `description` says.")
    n_rows: int
    n_extreme: int
    rate: float = Field(description="The share of its rows whose error is extreme.")
    rate_elsewhere: float
    p_value: float = Field(description="Allows for every segment that was looked at.")
    alike: list[str] = Field([], description="Other segments that hold much the same extremes.")


class ErrorSources(Result):
    """Shares of the squared residuals, which add up to 1."""

    noise: float = Field(description="Stays whatever the split: noise, and what the model misses.")
    instability: float = Field(description="Comes and goes with the training rows and the seed.")


class RootCauses(Result):
    extreme_above: float = Field(description="A row is extreme if its mean error is above this.")
    n_extreme: int
    segments: list[WeakSegment]
    all_rows: ErrorSources | None = Field(description="Null if no row was tested twice.")
    extreme_rows: ErrorSources | None


class SplitSpread(Result):
    """How much a return level owes to the luck of the splits."""

    period: float
    sd: float = Field(description="Between passes, each of which tests every row once.")
    margin: float = Field(description="Endless rounds would very likely move it by less.")
    settled: bool


class HeldOutLevel(Result):
    period: float
    level: float = Field(description="From a tail fitted to the other half of the rows.")
    expected: Estimate = Field(description="How many held-out errors should exceed it.")
    observed: int


class HeldOutCheck(Result):
    n_rows: int
    levels: list[HeldOutLevel]
    passed: bool


class ClassMistakes(Result):
    actual: str
    n_rows: int
    n_mistakes: float
    rate: Estimate = Field(description="Among the rows of this class.")


class ConfidentMistakes(Result):
    """Rows in which the model gave a wrong class a probability of `confident_from` or more."""

    confident_from: float
    n_mistakes: float = Field(description="A row counts by the share of its rounds that erred so.")
    rate: Estimate = Field(description="Among all rows.")
    by_class: list[ClassMistakes]


class ModelAssessment(Findings):
    name: str
    errors_dataset: str = Field(description="Columns `round`, `row` and `error`.")
    tail: TailFit | None = Field(description="Null if the errors have no tail to fit.")
    gate: Gate | None = Field(None, description="With a `limit`. Its `values_needed` are rows.")
    mean_error: Estimate
    confident_mistakes: ConfidentMistakes | None = Field(None, description="For classes.")
    worst_rows: list[WorstRow]
    root_causes: RootCauses
    spread: list[SplitSpread]
    held_out: HeldOutCheck | None
    round_maxima: list[float] = Field(description="Descriptive only: the same few rows recur.")


class ModelComparison(Result):
    """A model less the first one, row by row."""

    name: str
    mean_error: Estimate
    level: float = Field(description="The 95% quantile of both models' errors, below any cap.")
    exceedance_rate: Estimate = Field(description="The difference in the chance of exceeding it.")
    excess: Estimate | None = Field(
        None, description="The difference in the mean amount by which an error exceeds it."
    )
    probability_worse: float | None = Field(
        None, description="That its tail is worse: that the difference in `excess` is above 0."
    )


class Assessment(ModelAssessment):
    """The first model's assessment, and what all the models share."""

    target: str
    features: list[str]
    classes: list[str] | None
    loss: str
    largest_loss: float | None = Field(description="Caps the tail's answers; null if unbounded.")
    split: str
    split_reason: str | None = Field(None, description="Why the rows were split so.")
    retrained: bool = Field(True, description="False if the predictions were given.")
    confidence: float
    n_rows: int = Field(description="Those that were held out at least once.")
    rounds: int
    models: list[ModelAssessment] = Field(
        description="Each model, if `models` or `predictions` was given."
    )
    comparisons: list[ModelComparison]
