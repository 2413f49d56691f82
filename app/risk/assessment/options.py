"""What can be asked of an assessment."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from app.risk.assessment.models import AnyLearner, Learner, RandomForestLearner
from app.risk.assessment.splits import SplitType
from app.risk.core import Loss, Number, Spec, Text
from app.risk.tails import TailOptions, TailQuestion

MOST_ROUNDS = 10_000
MOST_MODELS = 12


class SplitSpec(Spec):
    type: Literal["auto"] | SplitType = Field(
        "auto", description="`auto` is `stratified` for classes and `random` for numbers."
    )
    column: Text | None = Field(
        None,
        description="The groups, the times (by default the rows' order) or the strata (by "
        "default the target).",
    )
    gap: int = Field(
        0, strict=True, ge=0, le=10**7, description="Distinct times skipped before each test."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.type == "grouped" and self.column is None:
            raise ValueError("a grouped split needs the `column` that names the groups")
        if self.type in ("auto", "random") and self.column is not None:
            raise ValueError("with a `column`, set `type` to grouped, time or stratified")
        if self.gap and self.type != "time":
            raise ValueError("only a split of type `time` takes a `gap`")
        return self


class AssessmentOptions(TailQuestion):
    target: Text = Field(description="The column to predict: numbers, or classes.")
    features: list[Text] | None = Field(
        None, min_length=1, max_length=20_000, description="By default, every other column."
    )
    models: list[AnyLearner] | None = Field(
        None, min_length=1, max_length=MOST_MODELS, description="Several, on the same splits."
    )
    model: AnyLearner | None = Field(
        default_factory=lambda given: (
            None if given.get("models") else RandomForestLearner(type="random_forest")
        ),
        description="By default a random forest.",
    )
    loss: Literal["auto"] | Loss = Field(
        "auto", description="`auto` is `absolute` for numbers and `log_loss` for classes."
    )
    rounds: Literal["auto"] | Annotated[int, Field(strict=True, ge=1, le=MOST_ROUNDS)] = Field(
        "auto", description="`auto` stops once more rounds would hardly move the levels."
    )
    test_size: Annotated[Number, Field(ge=0.01, le=0.9)] = Field(
        0.2, description="The share of the rows, groups or times that a round holds out."
    )
    split: SplitSpec = SplitSpec()

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.model is None) == (self.models is None):
            raise ValueError("give either `model` or `models`")
        return self

    @property
    def learners(self) -> list[Learner]:
        return [self.model] if self.model else [*(self.models or ())]

    @property
    def tail_options(self) -> TailOptions:
        return TailOptions(**{name: getattr(self, name) for name in TailQuestion.model_fields})
