"""Judge days against days, or whatever spell the stream's errors vary by.

A spell's scores follow a multivariate Student law with the stream's own mean and covariance, and
each change moves that mean. A freak day is far from both means and so proves little, while a day
that fits a change proves much. The likelihood ratios feed Shiryaev–Roberts statistics.
"""

from typing import Any

import numpy as np

from app.risk.core import kernel
from app.risk.monitoring.constants import (
    BAD_SPELLS,
    BIASES,
    FACTORS,
    FREEDOM,
    LOWEST_SPELL_THRESHOLD,
    RIDGE,
    SPELL_CAP,
    SPELL_GROWTH,
    SPIKES,
    SPIKES_IN_SQUARES,
    STEPS,
    VALUES_PER_SPELL,
)
from app.risk.monitoring.ladder import histories, window
from app.risk.monitoring.scores import GEOMETRIC, HARMONIC, SCORES, SPIKE, SQUARE

_OF_BASELINE = len(FACTORS) + len(BIASES)
# The score that must be above its mean for a change to count, or errors that shrink could fit one.
_LEADING = np.repeat(
    [GEOMETRIC, HARMONIC, SQUARE, SPIKE], [*map(len, (FACTORS, BIASES, BAD_SPELLS, SPIKES))]
)
_CHANGES = len(_LEADING)

SPELLS = np.dtype(
    [
        # Of the ladder; -1 while there is no spell.
        ("rung", "<i8"),
        ("freedom", "<f8"),
        ("threshold", "<f8"),
        ("shifts", "<f4", (_CHANGES, SCORES)),
        ("precision", "<f8", (SCORES, SCORES)),
        # For each place at which spells may begin, as a share of the threshold.
        ("evidence", "<f4", (STEPS, _CHANGES)),
        ("strength", "<f8"),
        ("calm_at", "<i8"),
    ]
)


def choose(spells: Any, ladder: Any, rung: int, period: float) -> None:
    """Judge by this rung's windows, with what the ladder knows of them by now."""
    spells["rung"] = rung
    if rung < 0:
        spells["evidence"], spells["strength"], spells["calm_at"] = 0, 0, ladder["seen"]
        return
    history = histories(ladder)[rung]
    # Unbiased, and widened by the error of the mean.
    covariance = ladder["rungs"][rung]["covariance"].astype(float) * (history + 1) / (history - 1)
    covariance += np.diag(RIDGE * covariance.diagonal() + 1e-8)
    spread, spikes = np.sqrt(covariance.diagonal()), np.zeros(SCORES)
    spikes[[SQUARE, SPIKE]] = SPIKES_IN_SQUARES, 1
    spells["shifts"][_OF_BASELINE:] = [
        *np.outer(BAD_SPELLS, covariance[SQUARE] / spread[SQUARE]),
        *np.outer(SPIKES, spikes * spread),
    ]
    spells["precision"] = np.linalg.inv(covariance)
    spells["freedom"] = 1 / (1 / FREEDOM + 1 / history)
    spells["threshold"] = max(period / VALUES_PER_SPELL, LOWEST_SPELL_THRESHOLD)


@kernel
def weigh(spells: Any, ladder: Any) -> None:
    """Take the spell that has just ended."""
    rung = ladder.rungs[spells.rung]
    found, evidence = window(rung), spells.evidence[rung.steps % STEPS]
    unchanged, before, total = spells.freedom + _product(spells, found, found), 0.0, 0.0
    for change in range(_CHANGES):
        before += evidence[change] / _CHANGES
        shift = spells.shifts[change]
        agreement = _product(spells, shift, found)
        if found[_LEADING[change]] <= 0:
            agreement = min(agreement, 0.0)
        changed = unchanged - 2 * agreement + _product(spells, shift, shift)
        ratio = (unchanged / changed) ** ((spells.freedom + SCORES) / 2)
        evidence[change] = min((evidence[change] + 1 / spells.threshold) * ratio, 1e30)
        total += evidence[change]
    strength = total / _CHANGES
    spells.strength = min(strength, SPELL_GROWTH * max(before, 1.0), SPELL_CAP)
    for change in range(_CHANGES):
        evidence[change] *= spells.strength / max(strength, 1e-300)
    if strength * spells.threshold < STEPS:
        spells.calm_at = ladder.seen


@kernel
def has_cleared(spells: Any) -> bool:
    """By the latest spell, and on average over the places at which spells begin."""
    total = 0.0
    for evidence in spells.evidence.flat:
        total += evidence
    return bool(spells.strength < 1 and total < STEPS * _CHANGES)


@kernel
def _product(spells: Any, left: Any, right: Any) -> float:
    total = 0.0
    for row in range(SCORES):
        for column in range(SCORES):
            total += left[row] * spells.precision[row, column] * right[column]
    return total
