"""What refusing at a cut-off would do, and the cheapest one."""

import numpy as np
from pydantic import Field
from scipy.special import logit

from app.risk.core import Estimate, Number, Result, Spec
from app.risk.credit.metrics import Ranked, proportion
from app.risk.credit.options import PointsScaling


class DecisionCosts(Spec):
    bad_accepted: Number = Field(5, ge=1e-9, le=1e12)
    good_refused: Number = Field(1, ge=1e-9, le=1e12)


class ConfusionMatrix(Result):
    bads_refused: float
    bads_accepted: float
    goods_refused: float
    goods_accepted: float


class Cutoff(Result):
    probability: float = Field(description="Rows at or above it are refused.")
    points: float | None = Field(description="Null without a scorecard.")
    break_even: float = Field(description="The cheapest cut-off if the probabilities are right.")
    confusion: ConfusionMatrix
    precision: Estimate | None
    recall: Estimate
    f1: Estimate
    cost: float = Field(description="Per applicant.")
    cost_of_accepting_all: float


def cut_off(
    ranked: Ranked,
    threshold: float | None,
    costs: DecisionCosts,
    scaling: PointsScaling | None,
    confidence: float,
) -> Cutoff:
    refused, squares = (
        np.pad(a.cumsum(axis=1), [(0, 0), (1, 0)]) for a in (ranked.weights, ranked.squares)
    )
    goods, bads = refused[:, -1]
    cost = (costs.good_refused * refused[0] + costs.bad_accepted * (bads - refused[1])) / (
        goods + bads
    )
    if threshold is None:
        at = int(cost.argmin())
        threshold = float(np.pad(ranked.probability, 1, constant_values=(1, 0))[at : at + 2].mean())
    else:
        at = int((ranked.probability >= threshold).sum())
    false_alarms, caught = refused[:, at]
    # F1 = 2J / (1 + J), where J is the share of caught bads among all but the accepted goods.
    overlap = proportion(caught, bads + false_alarms, squares[1, -1] + squares[0, at], confidence)
    return Cutoff(
        probability=threshold,
        points=scaling.offset - scaling.factor * logit(threshold) if scaling else None,
        break_even=costs.good_refused / (costs.good_refused + costs.bad_accepted),
        confusion=ConfusionMatrix(
            bads_refused=caught,
            bads_accepted=bads - caught,
            goods_refused=false_alarms,
            goods_accepted=goods - false_alarms,
        ),
        precision=proportion(caught, caught + false_alarms, squares[:, at].sum(), confidence)
        if at
        else None,
        recall=proportion(caught, bads, squares[1, -1], confidence),
        f1=Estimate(**{name: 2 * share / (1 + share) for name, share in overlap}),
        cost=cost[at],
        cost_of_accepting_all=cost[0],
    )
