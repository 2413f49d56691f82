"""The request for a ranking."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, field_serializer, model_validator

from app.jobs.analysis import JobSpec
from app.resources.references import AssessmentId, DatasetId, TailFitId
from app.resources.values import ValuesSource
from app.risk.core import Number, Text
from app.risk.ranking import MOST_ALTERNATIVES, Basis, Measure, RankingOptions

CalendarPart = Literal["year", "quarter", "month", "weekday", "hour"]


class AlternativeSpec(ValuesSource):
    """A name, and one of: values, a dataset's column, a tail fit, an assessment, or a GPD."""

    name: Annotated[Text, Field(max_length=200)]
    tail_fit: TailFitId | None = Field(None, description="The id of a tail fit.")
    assessment: AssessmentId | None = Field(None, description="The id of an assessment.")
    shape: Annotated[Number, Field(ge=-10, le=10)] | None = None
    scale: Annotated[Number, Field(ge=1e-150, le=1e150)] | None = None
    threshold: Annotated[Number, Field(ge=-1e150, le=1e150)] | None = Field(
        None, description="With `exceedance_rate`, places a GPD's level."
    )
    exceedance_rate: Annotated[Number, Field(gt=0, le=1)] | None = None

    def require_one_source(self) -> None:
        given = {name for name, value in self if value is not None} - {"name"}
        if given not in (
            {"values"},
            {"dataset", "column"},
            {"tail_fit"},
            {"assessment"},
            {"shape", "scale"},
            {"shape", "scale", "threshold", "exceedance_rate"},
        ):
            raise ValueError(
                "Give one of: values; dataset and column; tail_fit; assessment; shape and scale, "
                "with or without both threshold and exceedance_rate"
            )


class RankingSpec(JobSpec, RankingOptions):
    alternatives: (
        Annotated[list[AlternativeSpec], Field(min_length=2, max_length=MOST_ALTERNATIVES)] | None
    ) = None
    dataset: DatasetId | None = Field(None, description="Instead of `alternatives`.")
    column: Text | None = Field(None, description="The dataset's column of values.")
    group: Text | None = Field(None, description="The column that names each row's alternative.")
    by: CalendarPart | None = Field(
        None, description="Where `group` holds dates, the part to group by; `month` by default."
    )

    @model_validator(mode="after")
    def _names_its_alternatives(self) -> Self:
        grouping = [self.dataset, self.column, self.group]
        if self.alternatives is None:
            if None in grouping:
                raise ValueError("Give either alternatives, or dataset, column and group")
            return self
        if grouping != [None] * 3 or self.by:
            raise ValueError("With alternatives, leave out dataset, column, group and by")
        name, uses = Counter(each.name for each in self.alternatives).most_common(1)[0]
        if uses > 1:
            raise ValueError(f"alternatives: {name!r} is used {uses} times; give each its own name")
        return self

    @field_serializer("basis")
    def _echo_basis(self, _given: Basis | None) -> Basis:
        return self.chosen_basis

    @field_serializer("measure")
    def _echo_measure(self, _given: Measure | None) -> Measure:
        return self.measure_for(self.chosen_basis)

    @property
    def chosen_basis(self) -> Basis:
        bare = self.alternatives and all(
            each.shape is not None and each.threshold is None for each in self.alternatives
        )
        return self.basis or ("excess" if bare else "level")
