"""What can be asked of an assessment."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from app.risk.assessment.models import AnyLearner, ExternalLearner, Learner, RandomForestLearner
from app.risk.assessment.splits import SplitType
from app.risk.core import Loss, Number, Spec, Text
from app.risk.tails import TailOptions, TailQuestion

MOST_ROUNDS = 10_000
MOST_MODELS = 12


class SplitSpec(Spec):
    type: Literal["auto"] | SplitType = Field(
        "auto",
        description="`auto` keeps copies and recurring subjects together and, if the rows have "
        "dates, trains only on the past.",
    )
    column: Text | None = Field(
        None,
        description="The groups, the times (by default the rows' order) or the strata (by "
        "default the target).",
    )
    groups: Text | None = Field(
        None,
        description="For `auto` and `time`: train on no row that shares this with a tested one.",
    )
    times: Text | None = Field(None, description="For `auto`: when each row arose.")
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
        if self.groups and self.type not in ("auto", "time"):
            raise ValueError("only a split of type `auto` or `time` takes `groups`")
        if self.times and self.type != "auto":
            raise ValueError("only a split of type `auto` takes `times`; others take a `column`")
        return self

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.column, self.groups, self.times) if name is not None]


class Predictions(Spec):
    """Where the table has one model's held-out predictions."""

    name: Text
    column: Text | None = Field(
        None,
        description="Numbers, the probability of a 1 or a true, or the classes' names. By default "
        "the column called `name`.",
    )
    classes: dict[Text, Text] | None = Field(
        None,
        min_length=1,
        max_length=100,
        description="Instead, the column of each class's probability. One class may be left out.",
    )

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.column is not None and self.classes is not None:
            raise ValueError("give either `column` or `classes`")
        return self

    @property
    def columns(self) -> list[str]:
        return [*self.classes.values()] if self.classes else [self.column or self.name]


class AssessmentOptions(TailQuestion):
    target: Text = Field(description="The column to predict: numbers, or classes.")
    features: list[Text] | None = Field(
        None, min_length=1, max_length=20_000, description="By default, every other column."
    )
    predictions: list[Text | Predictions] | None = Field(
        None,
        min_length=1,
        max_length=MOST_MODELS,
        description="Instead of a model: columns of held-out predictions, the reference first.",
    )
    row_ids: Text | None = Field(
        None, description="With `predictions`: lines with the same id here are one row's repeats."
    )
    id_column: Text | None = Field(
        None, description="Names the worst rows. By default a column that looks like an id."
    )
    models: list[AnyLearner] | None = Field(
        None, min_length=1, max_length=MOST_MODELS, description="Several, on the same splits."
    )
    model: AnyLearner | None = Field(
        default_factory=lambda given: (
            None
            if given.get("models") or given.get("predictions")
            else RandomForestLearner(type="random_forest")
        ),
        description="By default a random forest.",
    )
    loss: Literal["auto"] | Loss = Field(
        "auto", description="`auto` is `absolute` for numbers and `log_loss` for classes."
    )
    confident_from: Annotated[Number, Field(ge=0.5, le=1)] = Field(
        0.9, description="For classes, a mistake is confident from this probability on."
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
        if [self.model, self.models, self.predictions].count(None) != 2:
            raise ValueError("give either `model`, `models` or `predictions`")
        if self.predictions is None and self.row_ids is not None:
            raise ValueError(
                "`row_ids` goes with `predictions`; for subjects, use a grouped `split`"
            )
        if self.predictions is not None and self.rounds != "auto":
            raise ValueError("`predictions` take no `rounds`; give repeats by `row_ids`")
        if self.limit and self.limit.period <= 1:
            raise ValueError("limit.period: it counts rows, so give more than 1")
        return self

    @property
    def given(self) -> list[Predictions]:
        return [
            Predictions(name=each) if isinstance(each, str) else each
            for each in self.predictions or ()
        ]

    @property
    def learners(self) -> list[Learner]:
        given = [ExternalLearner(type="external", name=each.name) for each in self.given]
        return [self.model] if self.model else [*(self.models or given)]

    @property
    def tail_options(self) -> TailOptions:
        return TailOptions(**{name: getattr(self, name) for name in TailQuestion.model_fields})
