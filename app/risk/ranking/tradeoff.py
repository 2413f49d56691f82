"""Where the order changes as the weight θ moves from the mean to the spread."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from app.risk.core import Floats, Result

_MOST_NAMES_LISTED = 100_000


class RankSwitch(Result):
    theta: float
    riskier_before: str
    riskier_after: str


class RankInterval(Result):
    lower: float
    upper: float
    riskiest_first: list[str] = Field(description="The order for any θ between the two.")


def find_switches(names: Sequence[str], ends: Floats) -> list[RankSwitch]:
    """Scores are linear in θ, so two whose gap goes from d₀ to d₁ cross at d₀/(d₀ − d₁).

    `ends` holds each alternative's score at θ = 0 and at θ = 1.
    """
    # Rounding keeps noise in two equal scores from passing for a switch.
    start, end = (ends[:, None] - ends).round(15).transpose(2, 0, 1)
    before, after = np.nonzero((start > 0) & (end < 0))
    thetas = start[before, after] / (start - end)[before, after]
    crossings = zip(thetas.tolist(), before.tolist(), after.tolist(), strict=True)
    return [
        RankSwitch(theta=theta, riskier_before=names[first], riskier_after=names[second])
        for theta, first, second in sorted(crossings)
    ]


def orders_between(
    names: Sequence[str], ends: Floats, switches: Sequence[RankSwitch]
) -> list[RankInterval] | None:
    """The order from each switch to the next, or None if that is too much to list."""
    edges = np.unique(np.round([0, *(switch.theta for switch in switches), 1], 12))
    if (len(edges) - 1) * len(names) > _MOST_NAMES_LISTED:
        return None
    middles = (edges[:-1] + edges[1:])[:, None] / 2
    orders = np.argsort(-(ends[:, 0] + middles * (ends[:, 1] - ends[:, 0])), kind="stable")
    return [
        RankInterval(lower=lower, upper=upper, riskiest_first=[names[index] for index in order])
        for lower, upper, order in zip(edges[:-1], edges[1:], orders.tolist(), strict=True)
    ]
