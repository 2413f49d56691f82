"""A ranking as it is stored and returned."""

from typing import Literal

from pydantic import Field

from app.risk.core import Findings, Real, Result
from app.risk.ranking.alternatives import RankedTail
from app.risk.ranking.options import Basis, Form, Measure
from app.risk.ranking.stability import RankAgreement, RankSpread
from app.risk.ranking.tradeoff import RankInterval, RankSwitch


class RankedAlternative(Result):
    name: str
    mean: Real
    sd: Real
    var: Real
    score: Real = Field(description="Its share of the risk; higher is riskier.")
    utility: float = Field(description="The best possible score over its own.")
    rank: int = Field(description="1 is the least risky. Equal alternatives share a rank.")
    score_at_0: Real = Field(description="The score is linear in θ, from this to `score_at_1`.")
    score_at_1: Real
    trend: Literal["rises", "falls", "flat"] = Field(description="Of the score, as θ grows.")
    tail: RankedTail
    bootstrap: RankSpread | None


class UnrankedGroup(Result):
    name: str
    reason: str


class Ranking(Findings):
    theta: float
    measure: Measure
    basis: Basis
    form: Form
    alpha: float
    tail_fraction: float
    confidence: float
    alternatives: list[RankedAlternative]
    riskiest_first: list[str]
    switches: list[RankSwitch]
    intervals: list[RankInterval] | None = Field(description="null if too many to list.")
    bootstrap: RankAgreement | None
    unranked: list[UnrankedGroup] = Field(description="Groups of a dataset with no usable tail.")
    column: str | None = Field(None, description="What the values are, if a dataset names them.")
    paired: list[list[str]] = Field([], description="The sets that were resampled together.")
