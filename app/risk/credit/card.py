"""A scorecard as it is stored. It alone reproduces every score."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from app.risk.core import Bools, Column, Estimate, Floats, Ints, Real, Result
from app.risk.credit.binning import Binning, Codes
from app.risk.credit.options import Direction, MixtureName, ModelName, PointsScaling

UNSEEN = "unlike any training row"


class ScoreBin(Result):
    label: str
    points: float = Field(description="0 is the feature's average; more points, less risk.")
    effect: float | None = Field(
        None, description="What the bin adds to the linearised probability; null in a subscale."
    )
    goods: float
    bads: float
    woe: float
    iv: float


class Slope(Result):
    """An ordinary value x, held to [lowest, highest], adds points · (x − centre)."""

    points: float
    centre: float
    lowest: float
    highest: float

    def of(self, values: Floats, ordinary: Bools) -> Floats:
        held = np.clip(values, self.lowest, self.highest)
        return np.where(ordinary, self.points * (held - self.centre), 0.0)


class WoeCoefficient(Result):
    value: Estimate = Field(description="On the good odds, so 1 takes the WOE at face value.")
    standard_error: float
    p_value: float
    vif: Real


class Characteristic(Result):
    name: str
    used: bool = Field(description="False if every value gets 0 points.")
    iv: float
    strength: Literal["none", "weak", "medium", "strong"]
    importance: float = Field(description="The standard deviation of its points.")
    direction: Direction | None
    binds: bool = Field(description="Whether a sign constraint overrules the data.")
    binning: Binning
    bins: list[ScoreBin]
    unseen_points: float = Field(description="For any other value: the feature's fewest points.")
    slope: Slope | None = None
    coefficient: WoeCoefficient | None = None

    @cached_property
    def statements(self) -> list[str]:
        """What each code says about an applicant."""
        labels = [*(bin.label for bin in self.bins), UNSEEN]
        return [f"{self.name} is {label}" for label in labels]


class PointsTable(Result):
    subscale: str | None = None
    base_points: float
    features: list[Characteristic]

    @cached_property
    def starts(self) -> Ints:
        """Where each feature's codes begin in `code_points`, and then where the last ends."""
        return np.cumsum([0, *(len(feature.bins) + 1 for feature in self.features)])

    @cached_property
    def code_points(self) -> Floats:
        points = ([*(bin.points for bin in f.bins), f.unseen_points] for f in self.features)
        return np.concatenate(list(points))

    def slope_points(
        self, columns: Mapping[str, Column], codes: Codes
    ) -> Iterator[tuple[int, Floats]]:
        """The position of each feature with a slope, and what the slope adds."""
        for at, feature in enumerate(self.features):
            if feature.slope:
                ordinary = codes[at] < feature.binning.n_regular
                yield at, feature.slope.of(columns[feature.name].values, ordinary)


class Mixture(Result):
    """intercept + Σ weight · subscale risk: the logit if `logistic`, else the probability."""

    kind: MixtureName
    intercept: float
    weights: list[float]
    rate: float | None = Field(None, description="η of the latest `hedge` update.")
    log_weights: list[float] | None = Field(None, description="Of `hedge`; they never underflow.")


class RiskLine(Result):
    """The linearised probability is intercept + slope · logit, clipped to [ε, 1 − ε]."""

    kind: Literal["standard", "fitted", "exact"] = Field(
        description="`exact` is for mixtures that are additive in probability already."
    )
    intercept: float
    slope: float
    epsilon: float = 0
    clipped_share: float = Field(0, description="Of the training rows.")


class Card(Result):
    model: ModelName
    scaling: PointsScaling
    tables: list[PointsTable] = Field(description="One, or one per subscale.")
    mixture: Mixture | None = None
    line: RiskLine

    @property
    def features(self) -> list[Characteristic]:
        return [feature for table in self.tables for feature in table.features]

    @cached_property
    def starts(self) -> Ints:
        """Where each feature's codes begin in `findings`."""
        return np.cumsum([0, *(len(feature.statements) for feature in self.features)])

    @cached_property
    def findings(self) -> list[tuple[str, str, str]]:
        """The reason code, the feature and the statement of every bin in turn."""
        return [
            (f"{feature.name}:{code}", feature.name, statement)
            for feature in self.features
            for code, statement in enumerate(feature.statements)
        ]
