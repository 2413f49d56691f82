"""The request for a scorecard, and how its names meet a dataset's columns."""

from collections.abc import Mapping
from typing import Self, TypeVar

from pydantic import Field, StrictBool, model_validator

from app.datasets.description import Dataset
from app.features.scorecards.columns import MAX_CELLS, require_size
from app.jobs.analysis import JobSpec
from app.resources.references import DatasetId, ScorecardId
from app.risk.core import InputError, Number, Text
from app.risk.credit import MAX_FEATURES, CardOptions, FeatureNames

T = TypeVar("T")

_KEPT_BY_AN_UPDATE = {
    *("features", "model", "penalty", "simplify", "monotone", "special_values", "cuts"),
    *("selection", "class_weight", "subscales", "scaling", "linearise", "challengers"),
}


class OutcomeSpec(JobSpec):
    dataset: DatasetId
    bad_value: StrictBool | Number | Text | None = Field(
        None, description="The target's value for a bad outcome. Not needed for 1, true or bad."
    )
    weights: Text | None = Field(None, description="A column of relative sample weights.")
    counts: Text | None = Field(None, description="A column of how many loans each row stands for.")


class ScorecardSpec(CardOptions, OutcomeSpec):
    target: Text
    features: FeatureNames | None = Field(
        None, description="If null, those of `subscales`, or else every other usable column."
    )
    update: ScorecardId | None = Field(
        None, description="A `hedge` scorecard whose weights these rows carry on."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        changed = {name for name, value in self if value != type(self).model_fields[name].default}
        if self.update and (extra := sorted(changed & _KEPT_BY_AN_UPDATE)):
            raise ValueError(f"An update keeps the earlier card's {extra[0]}; leave it out")
        if self.hedge.weights and set(self.hedge.weights) != set(self.subscales or ()):
            raise ValueError("hedge.weights: give one weight for each of the subscales")
        if "mixture" in changed and not (self.subscales or self.update):
            raise ValueError("mixture: give the subscales that it should combine")
        if "hedge" in changed and not (self.mixture == "hedge" or self.update):
            raise ValueError('hedge: these options need "mixture": "hedge"')
        if "selection" in changed and self.model != "woe":
            raise ValueError('selection: this needs "model": "woe"')
        return self

    def features_in(self, dataset: Dataset) -> list[str]:
        """The features, as the caller spells them."""
        roles = (self.target, self.weights, self.counts)
        reserved = {dataset.column(name).name for name in roles if name is not None}
        grouped = [name for names in (self.subscales or {}).values() for name in names]
        for field, names in (("features", self.features or []), ("subscales", grouped)):
            seen = set(reserved)
            for name in names:
                if (own := dataset.column(name, "number", "text", "boolean").name) in seen:
                    detail = f"{field}: {name!r} is named twice, or is the target or the weights."
                    raise InputError("repeated_column", detail)
                seen.add(own)
        names = self.features or grouped
        if not names:
            usable = (
                c for c in dataset.columns if c.type != "timestamp" and c.name not in reserved
            )
            names = [dataset.column(column.name).name for column in usable]
        if not 0 < len(names) <= MAX_FEATURES:
            detail = f"features: there are {len(names):,}; give from 1 to {MAX_FEATURES}."
            raise InputError("feature_count", detail)
        require_size(dataset.n_rows, len(names), MAX_CELLS)
        return names

    def resolved(self, dataset: Dataset, features: list[str]) -> Self:
        """With every option under its feature's own spelling, and checked against its type."""
        spelling = {dataset.column(name).name: name for name in features}

        def feature(field: str, name: str) -> str:
            if (own := dataset.column(name).name) not in spelling:
                raise InputError("unknown_feature", f"{field}: {name!r} is not among the features.")
            return spelling[own]

        def respelt(field: str, values: Mapping[str, T]) -> dict[str, T]:
            return {feature(field, name): value for name, value in values.items()}

        for name in self.monotone:
            dataset.column(name, "number", "boolean")
        for name in self.cuts:
            dataset.column(name, "number")
        for name, values in self.special_values.items():
            for value in values:
                dataset.column(name, "text" if isinstance(value, str) else "number")
        subscales = {
            group: [feature("subscales", name) for name in names]
            for group, names in (self.subscales or {}).items()
        }
        grouped = {name for names in subscales.values() for name in names}
        if subscales and (left := [name for name in features if name not in grouped]):
            subscales["other"] = [*subscales.get("other", []), *left]
        fields = ("monotone", "cuts", "special_values")
        changes = {field: respelt(field, getattr(self, field)) for field in fields}
        return self.model_copy(update={**changes, "subscales": subscales or None})
