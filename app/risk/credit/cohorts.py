"""Results by period or by segment."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.special import ndtr

from app.risk.core import Column, Estimate, Floats, Result
from app.risk.credit.checks import calibration_within
from app.risk.credit.drift import ScoreBands, shift_evidence
from app.risk.credit.metrics import auc_variance
from app.risk.credit.partitions import partition
from app.risk.credit.predictions import GroupFigures, Predictions
from app.risk.credit.recalibration import LEAST_ROWS
from app.risk.credit.verdicts import Evidence, worst_of


class Cohort(GroupFigures):
    auc: Estimate | None = Field(description="Null with under five rows of an outcome.")
    psi: float


class Cohorts(Result):
    column: str
    kind: Literal["periods", "segments"]
    psi_against: Literal["reference", "first period", "all rows"]
    groups: list[Cohort]


def by_cohort(
    rows: Predictions,
    scores: Floats,
    column: Column,
    cuts: Sequence[float] | None,
    reference: ScoreBands | None,
    confidence: float,
) -> tuple[Cohorts, list[Evidence | None]]:
    """Segments differ by design, so only periods are tested for a shift or a fall in AUC."""
    split = partition(column, cuts)
    parts, periods = rows.split(split.codes, len(split.labels)), split.n_periods
    bands = reference or ScoreBands.of(scores, rows.weights)
    if periods and not reference:
        bands = bands.refilled(scores[split.codes == 0], parts[0].weights)
    shifts = [
        bands.shift(label, scores[split.codes == at], own.weights)
        for at, (label, own) in enumerate(zip(split.labels, parts, strict=True))
    ]
    groups = [
        Cohort(**own.figures(shift.name, rows, confidence), auc=own.auc(confidence), psi=shift.psi)
        for shift, own in zip(shifts, parts, strict=True)
    ]
    cohorts = Cohorts(
        column=column.name,
        kind="periods" if periods else "segments",
        psi_against="reference" if reference else "first period" if periods else "all rows",
        groups=groups,
    )
    named = [
        (f"{column.name} {group.name!r}", own) for group, own in zip(groups, parts, strict=True)
    ]
    return cohorts, [
        calibration_within(named, f"By {column.name}"),
        shift_evidence(shifts[not reference : periods], "Scores over time", "score_shift"),
        _decay(groups[:periods], parts[:periods]),
    ]


def _decay(groups: Sequence[Cohort], parts: Sequence[Predictions]) -> Evidence | None:
    """At every point in time, the mean AUC before it against the mean AUC after it.

    A period's variance is one shared figure over its rows of the rarer outcome, since its own
    estimate is smallest just when its AUC is high by luck.
    """
    own = [
        (group.name, group.auc.estimate, rows.rarer_count, auc_variance(rows.ranked))
        for group, rows in zip(groups, parts, strict=True)
        if group.auc and rows.rarer_count >= LEAST_ROWS
    ]
    if len(own) < 2:
        return None
    aucs, counts, variances = np.array([figures[1:] for figures in own]).T
    unit = np.average(variances * counts, weights=counts)
    earlier, sums = counts.cumsum()[:-1], (counts * aucs).cumsum()[:-1]
    later = counts.sum() - earlier
    before, after = sums / earlier, (counts @ aucs - sums) / later
    at, p_value = worst_of(
        ndtr((after - before) / np.sqrt(unit * (1 / earlier + 1 / later))).tolist()
    )
    finding = (
        f"AUC averages {before[at]:.3f} before {own[at + 1][0]}, and {after[at]:.3f} from then on."
    )
    return Evidence("discrimination", "AUC over time", "auc_decay", p_value, finding)
