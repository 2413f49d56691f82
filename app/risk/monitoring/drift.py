"""Weigh each value as evidence that the tail has become worse.

For each change k, the Shiryaev–Roberts statistic R_k ← (R_k + 1) L_k sums the likelihood ratios
of all the moments at which it might have begun. On an unchanged stream the ratios have mean 1, so
the mean of the R_k grows by at most 1 a value, and on average needs T values or more to reach T.
"""

import math
from typing import Any

import numpy as np

from app.risk.core import Floats, kernel
from app.risk.monitoring.changes import (
    INTERCEPTS,
    KNOTS,
    N_CHANGES,
    N_PIECES,
    RARE_OUTLIERS,
    SLOPES,
    STEPS_PER_NAT,
)
from app.risk.monitoring.clustering import CLUSTERING, STRETCH, STRETCHES_KEPT, observe
from app.risk.monitoring.reference import REFERENCE, absorb, locate

# No alert ends sooner than this many values after its cause, which bounds their number.
HOLD = 1000
REMEMBERED = STRETCH * STRETCHES_KEPT
# The evidence overshoots, so this share of the period still gives fewer false alarms than one per
# period. Ranks are uniform under every law, so what holds in simulation holds for all of them.
THRESHOLD = 0.7
# Old evidence fades at this rate per period; otherwise a constant stream would raise an alert.
_FADING = 3.0
# Clustered values are weighed this many at a time, which spreads the cost of the discount.
_STRIDE = 8
# Evidence of rare outliers that pauses a small reference. A false pause only slows its growth.
_SUSPICIOUS = 3000.0

STATE = np.dtype(
    [
        ("period", "<f8"),
        ("count", "<i8"),
        ("drift_at", "<i8"),
        ("pending", "<f8", N_CHANGES),
        ("evidence", "<f8", N_CHANGES),
        ("aged_evidence", "<f8", N_CHANGES),
        ("grid", "<f8", 2),
        ("reference", REFERENCE),
        ("clustering", CLUSTERING),
        ("level", "<f8"),
        ("relevel_at", "<f8"),
        ("extreme_at", "<i8"),
    ]
)


@kernel
def advance(states: Any, values: Floats) -> int:
    """Take values until drift begins or ends or the level is due, and return how many."""
    state = states[0]
    reference, pending = state.reference, state.pending
    for index in range(len(values)):
        slot, low, high = locate(reference, values[index])
        surprise, per_width = -math.log(high), 1 / (high - low)
        low_piece = high_piece = _piece(surprise)
        if low < KNOTS[high_piece + 1]:
            low_piece = _piece(-math.log(low))
        for change in range(N_CHANGES):
            rise = INTERCEPTS[high_piece, change] - INTERCEPTS[low_piece, change]
            rise += SLOPES[high_piece, change] * high - SLOPES[low_piece, change] * low
            pending[change] *= rise * per_width
        drifting = state.drift_at >= 0
        if not drifting and _joins_reference(state):
            absorb(reference, values[index], slot)
        state.count += 1
        if state.clustering.discount == 1:
            _weigh(state, 1)
        elif state.count % _STRIDE == 0:
            _weigh(state, _STRIDE)
        observe(state.clustering, surprise)
        if drifting != (state.drift_at >= 0) or reference.n == state.relevel_at:
            return index + 1
    return len(values)


@kernel
def learn_clustering(states: Any, baseline: Floats) -> None:
    for value in baseline:
        observe(states[0].clustering, -math.log(locate(states[0].reference, value)[2]))


@kernel
def _joins_reference(state: Any) -> bool:
    """A reference that grows loses its noise, but also soaks up a faint change.

    So it takes every value while it is small, then every fifth, and in the end none. A few
    outliers would swamp a small one's tail, so that one pauses while they are suspected; the
    choice rests on earlier values alone, and so does not bias what joins.
    """
    n, enough = state.reference.n, max(state.period / 5, 20_000)
    if n >= enough:
        return bool(n < 10 * enough and state.count % 5 == 0)
    suspicion = 0.0
    for change in RARE_OUTLIERS:
        suspicion += state.evidence[change]
    return suspicion < _SUSPICIOUS


@kernel
def _piece(surprise: float) -> int:
    return int(min(STEPS_PER_NAT * surprise, N_PIECES - 1))


@kernel
def _weigh(state: Any, n_values: int) -> None:
    """Move the pending ratios into the evidence, and begin or end a drift.

    During a drift the evidence is held at the threshold and hardly any flows in, so its fall is
    the likelihood ratio for a return to normal.
    """
    pending, evidence, aged = state.pending, state.evidence, state.aged_evidence
    drifting = state.drift_at >= 0
    if state.clustering.discount > 1:
        for change in range(N_CHANGES):
            pending[change] **= 1 / state.clustering.discount
    inflow = n_values / state.period if drifting else n_values
    kept = 1 - n_values * _FADING / state.period
    total = 0.0
    for change in range(N_CHANGES):
        ratio, pending[change] = kept * pending[change], 1.0
        evidence[change] += inflow
        aged[change] = (aged[change] + n_values * evidence[change]) * ratio
        evidence[change] *= ratio
        total += evidence[change]
    mean, threshold = total / N_CHANGES, THRESHOLD * state.period
    if mean >= threshold:
        for change in range(N_CHANGES):
            evidence[change] *= threshold / mean
            aged[change] *= threshold / mean
        if not drifting:
            state.drift_at = state.count - 1
    elif drifting and mean < 1 and state.count > state.drift_at + HOLD:
        state.drift_at = -1
