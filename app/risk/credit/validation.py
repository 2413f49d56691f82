"""Test a scorecard on fresh rows, with or without their outcomes."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.special import logit

from app.risk.core import (
    Confidence,
    Estimate,
    Findings,
    Floats,
    Notice,
    Number,
    Probability,
    Result,
    Seed,
    Spec,
)
from app.risk.credit.development import AUC_GAP, Scorecard, leakage
from app.risk.credit.drift import PopulationDrift, drift
from app.risk.credit.metrics import CreditPerformance, Ranked, performance, proportion
from app.risk.credit.options import PointsScaling
from app.risk.credit.recalibration import LEAST_ROWS, Recalibration, recalibrate
from app.risk.credit.scoring import Scores, unseen_warnings
from app.risk.credit.training import TrainingSet

_FEW_ROWS = 500
_NOTABLE_BIAS = 0.1


class DecisionCosts(Spec):
    bad_accepted: Number = Field(5, ge=1e-9, le=1e12)
    good_refused: Number = Field(1, ge=1e-9, le=1e12)


class ValidationOptions(Spec):
    costs: DecisionCosts = DecisionCosts()
    cutoff: Probability | None = Field(
        None, description="Refuse at or above this probability; the cheapest cut-off if null."
    )
    confidence: Confidence = 0.95
    seed: Seed = 0


class ConfusionMatrix(Result):
    bads_refused: float
    bads_accepted: float
    goods_refused: float
    goods_accepted: float


class Cutoff(Result):
    probability: float = Field(description="Rows at or above it are refused.")
    points: float
    break_even: float = Field(description="The cheapest cut-off if the probabilities are right.")
    confusion: ConfusionMatrix
    precision: Estimate | None
    recall: Estimate
    f1: Estimate
    cost: float = Field(description="Per applicant.")
    cost_of_accepting_all: float


class AucChange(Result):
    baseline: Estimate
    baseline_from: Literal["holdout", "training"]
    change: Estimate


class Validation(Findings):
    n: int
    confidence: float
    mean_probability: float
    drift: PopulationDrift
    performance: CreditPerformance | None = Field(None, description="Null without outcomes.")
    auc_change: AucChange | None = None
    cutoff: Cutoff | None = None
    recalibration: Recalibration | None = None


def validate(scorecard: Scorecard, book: TrainingSet, options: ValidationOptions) -> Validation:
    """Rows whose outcome is NaN count towards stability only."""
    scores, rng = Scores(scorecard.card, book.columns), np.random.default_rng(options.seed)
    known = ~np.isnan(book.bad)
    rows = scores.probability[known], book.bad[known], book.weights[known]
    bad = rows[1]
    fewest = min(bad.sum(), (1 - bad).sum())
    measured = performance(*rows, options.confidence, rng) if fewest else None
    validation = Validation(
        n=len(book),
        confidence=options.confidence,
        mean_probability=np.average(scores.probability, weights=book.weights),
        drift=drift(scores, scorecard.bands, book.weights),
        performance=measured,
        auc_change=measured and _auc_change(scorecard, measured.auc),
        cutoff=measured and _cutoff(Ranked.of(*rows), scorecard.card.scaling, options),
        recalibration=recalibrate(*rows, options.confidence, rng) if fewest >= LEAST_ROWS else None,
    )
    return validation.warned(
        *_warnings(validation, bad),
        *validation.drift.warnings(),
        *unseen_warnings(scores.unseen_counts()),
        *leakage(scorecard.card),
    )


def _auc_change(scorecard: Scorecard, now: Estimate) -> AucChange:
    """The two intervals combine by Zou and Donner's (2008) square-and-add rule."""
    before = (scorecard.holdout or scorecard.training).auc
    (down, up), (was_down, was_up) = (
        np.array([auc.lower, auc.upper]) - auc.estimate for auc in (now, before)
    )
    change = now.estimate - before.estimate
    return AucChange(
        baseline=before,
        baseline_from="holdout" if scorecard.holdout else "training",
        change=Estimate.of(
            change, change - np.hypot(down, was_up), change + np.hypot(up, was_down)
        ),
    )


def _cutoff(ranked: Ranked, scaling: PointsScaling, options: ValidationOptions) -> Cutoff:
    costs, confidence = options.costs, options.confidence
    refused, squares = (
        np.pad(a.cumsum(axis=1), [(0, 0), (1, 0)]) for a in (ranked.weights, ranked.squares)
    )
    goods, bads = refused[:, -1]
    cost = (costs.good_refused * refused[0] + costs.bad_accepted * (bads - refused[1])) / (
        goods + bads
    )
    if (threshold := options.cutoff) is None:
        at = int(cost.argmin())
        threshold = float(np.pad(ranked.probability, 1, constant_values=(1, 0))[at : at + 2].mean())
    else:
        at = int((ranked.probability >= threshold).sum())
    false_alarms, caught = refused[:, at]
    # F1 = 2J / (1 + J), where J is the share of caught bads among all but the accepted goods.
    overlap = proportion(caught, bads + false_alarms, squares[1, -1] + squares[0, at], confidence)
    return Cutoff(
        probability=threshold,
        points=scaling.offset - scaling.factor * logit(threshold),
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


def _warnings(validation: Validation, bad: Floats) -> Iterator[Notice]:
    measured, change = validation.performance, validation.auc_change
    if not (measured and change):
        cause = "All known outcomes are the same" if len(bad) else "The rows have no outcomes"
        message = f"{cause}, so only stability is measured. It cannot show that the card is right."
        yield Notice(code="no_outcomes", message=message)
    else:
        if len(bad) < validation.n:
            message = f"{validation.n - len(bad):,} rows have no outcome and count for PSI only."
            yield Notice(code="missing_outcomes", message=message)
        if change.change.estimate < -AUC_GAP:
            is_sure = (change.change.upper or 0) < 0
            yield Notice(
                code="auc_decay",
                message=f"AUC has fallen from {change.baseline.estimate:.3f} "
                f"({change.baseline_from}) to {measured.auc.estimate:.3f}, which is "
                f"{'more than' if is_sure else 'still within'} what chance explains.",
            )
        rate, predicted = measured.bad_rate, measured.mean_probability
        is_off = not (rate.lower or 0) <= predicted <= (rate.upper or 1)
        if (is_off and abs(predicted / rate.estimate - 1) > _NOTABLE_BIAS) or (
            measured.ece.lower or 0
        ) > _NOTABLE_BIAS * rate.estimate:
            yield Notice(
                code="miscalibrated",
                message=f"The probabilities are off: they average {predicted:.2%} against a bad "
                f"rate of {rate.estimate:.2%}, and miss by {measured.ece.estimate:.2%} in a "
                "typical tenth of the book. Recalibrate before pricing with them.",
            )
    if validation.n < _FEW_ROWS:
        message = f"With only {validation.n} rows, a large change can pass for chance."
        yield Notice(code="few_rows", message=message)
