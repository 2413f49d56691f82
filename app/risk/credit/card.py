"""A scorecard as it is stored. It alone reproduces every score."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from app.risk.core import Bools, Column, Estimate, Floats, Ints, Real, Result, show
from app.risk.credit.binning import Binning, Codes
from app.risk.credit.options import Direction, MixtureName, ModelName, PointsScaling

UNSEEN = "unlike any training row"
ReasonFormat = Literal["finding", "letter", "code"]


def rounded(points: Floats, step: int | None) -> Floats:
    """Halves go up, which SQL can repeat."""
    return np.floor(points / step + 0.5) * step + 0.0 if step else points


class BinEvidence(Result):
    label: str
    goods: float
    bads: float
    woe: float
    iv: float
    thin: bool = Field(False, description="Whether it holds too few goods or bads to go by.")


class ScoreBin(BinEvidence):
    points: float = Field(description="0 is the feature's average; more points, less risk.")
    effect: float | None = Field(
        None, description="What the bin adds to the linearised probability; null in a subscale."
    )


class NearCopy(Result):
    of: str
    correlation: float = Field(description="Of the two features' own log odds.")

    def __str__(self) -> str:
        return f"a near copy of {self.of!r} (correlation {self.correlation:.2f})"


class ValueRange(Result):
    lowest: float
    highest: float
    is_flag: bool = Field(False, description="Whether 0 and 1 were the only values.")

    def __str__(self) -> str:
        return f"{show(self.lowest)} to {show(self.highest)}"

    @property
    def plausible(self) -> tuple[float, float]:
        """Half the range further each way. A size cannot turn negative or fall tenfold."""
        margin = self.highest / 2 - self.lowest / 2
        floor = self.lowest / 10 if self.lowest > margin / 50 else 0
        lower = self.lowest - margin
        return max(lower, floor) if self.lowest >= 0 else lower, self.highest + margin


class FeatureEvidence(Result):
    name: str
    iv: float
    strength: Literal["none", "weak", "medium", "strong"]
    trend: Direction | None = Field(None, description="How risk moves along a number's bins.")
    copy_of: NearCopy | None = None
    binning: Binning


class Slope(Result):
    """An ordinary value x, held to [lowest, highest], adds points · (x − centre)."""

    points: float
    centre: float
    lowest: float
    highest: float
    rounding: int | None = Field(None, description="What it adds is rounded to this.")

    def of(self, values: Floats, ordinary: Bools) -> Floats:
        held = np.clip(values, self.lowest, self.highest)
        return np.where(ordinary, rounded(self.points * (held - self.centre), self.rounding), 0.0)


class WoeCoefficient(Result):
    value: Estimate = Field(description="On the good odds, so 1 takes the WOE at face value.")
    standard_error: float
    p_value: float
    vif: Real


class Characteristic(FeatureEvidence):
    label: str | None = None
    used: bool = Field(description="False if every value gets 0 points.")
    left_out: str | None = Field(None, description="Why it is not used.")
    importance: float = Field(description="The standard deviation of its points.")
    direction: Direction | None = Field(description="As declared.")
    binds: bool = Field(description="Whether a sign constraint overrules the data.")
    bins: list[ScoreBin]
    training_range: ValueRange | None = None
    unseen_points: float = Field(description="For any other value: the feature's fewest points.")
    slope: Slope | None = None
    coefficient: WoeCoefficient | None = None

    @cached_property
    def statements(self) -> list[str]:
        """What each code says about an applicant."""
        labels = [*(bin.label for bin in self.bins), UNSEEN]
        return [f"{self.name} is {label}" for label in labels]

    @cached_property
    def letters(self) -> list[str]:
        """Each code as a reason for a refusal, in words for the applicant."""
        name = self.label or re.sub(r"[_.]|(?<=[a-z])(?=[A-Z])", " ", self.name).capitalize()
        binning = self.binning
        endings = [
            *map(self._shortcoming, range(binning.n_regular)),
            *["was given as a code, and not as a value"] * len(binning.special),
            *["was not provided"] * binning.has_missing,
            "could not be assessed",
        ]
        return [f"{name} {ending}" for ending in endings]

    def _shortcoming(self, code: int) -> str:
        is_flag = self.training_range and self.training_range.is_flag
        low, high = ("is false", "is true") if is_flag else ("is too low", "is too high")
        if self.slope:
            return low if self.slope.points > 0 else high
        if self.binning.kind != "number":
            is_short = self.binning.kind == "boolean" or len(self.binning.groups[code]) == 1
            return f"is {self.bins[code].label}" if is_short else "is in a category of higher risk"
        points = [bin.points for bin in self.bins[: self.binning.n_regular]]
        below, above = (
            any(other > points[code] for other in side) for side in (points[:code], points[code:])
        )
        if below == above:
            return "is in a range of higher risk" if below else "is on record"
        return high if below else low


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


class Finding(NamedTuple):
    code: str
    feature: str
    finding: str
    letter: str


class Card(Result):
    model: ModelName
    scaling: PointsScaling
    tables: list[PointsTable] = Field(description="One, or one per subscale.")
    mixture: Mixture | None = None
    line: RiskLine
    rounding: int | None = None

    @property
    def features(self) -> list[Characteristic]:
        return [feature for table in self.tables for feature in table.features]

    @cached_property
    def starts(self) -> Ints:
        """Where each feature's codes begin in `findings`."""
        return np.cumsum([0, *(len(feature.statements) for feature in self.features)])

    @cached_property
    def findings(self) -> list[Finding]:
        """Of every bin in turn."""
        return [
            Finding(f"{feature.name}:{code}", feature.name, *words)
            for feature in self.features
            for code, words in enumerate(zip(feature.statements, feature.letters, strict=True))
        ]

    def reasons(self, format: ReasonFormat) -> list[str]:
        return [getattr(finding, format) for finding in self.findings]
