"""Cox's partial likelihood with Efron's ties, in time linear in the number of rows.

The l-th of d events at one time has the denominator φ = R − (l/d)·D, where R sums exp(xβ) over
the rows still at risk and D over those d events (Efron 1977). With x̄ the mean of x under the same
weights, the score is Σ(x − x̄) and the information is Σ e·xx' − Σ x̄x̄', where e is a row's
expected number of events.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy import linalg

from app.risk.compiled import kernel
from app.risk.survival.design import constant_feature
from app.risk.types import Bools, Floats, InputError, Ints

_MAX_STEPS = 60
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Cohort:
    """Rows in order of time. Those of the g-th distinct time are `starts[g]:starts[g + 1]`."""

    times: Floats
    starts: Ints
    events: Bools
    deaths: Ints
    """The number of events at each distinct time."""

    @classmethod
    def of(cls, sorted_durations: Floats, events: Bools) -> "Cohort":
        first = np.flatnonzero(np.diff(sorted_durations, prepend=-1.0))
        deaths = np.add.reduceat(events, first, dtype=np.int64)
        return cls(sorted_durations[first], np.append(first, len(events)), events, deaths)

    @property
    def at_risk(self) -> Ints:
        return len(self.events) - self.starts[:-1]


@kernel
def _risk_sets(
    terms: Floats, risk: Floats, starts: Ints, events: Bools, deaths: Ints
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each row's weight, each time's unit, and each event's φ and x̄.

    Weights and φ are in units of the largest exp(xβ) still at risk, so that nothing overflows.
    """
    n_terms, event = len(terms), deaths.sum()
    weights, log_units = np.empty(len(risk)), np.empty(len(deaths))
    denominators, means = np.empty(event), np.empty((n_terms, event))
    at_risk, dying = np.zeros(n_terms), np.zeros(n_terms)
    total, log_unit = 0.0, -math.inf
    for time in range(len(deaths) - 1, -1, -1):
        for row in range(starts[time], starts[time + 1]):
            if risk[row] > log_unit:
                shrink, log_unit = math.exp(log_unit - risk[row]), risk[row]
                total *= shrink
                for term in range(n_terms):
                    at_risk[term] *= shrink
        log_units[time], total_dying = log_unit, 0.0
        for row in range(starts[time], starts[time + 1]):
            weight = weights[row] = math.exp(risk[row] - log_unit)
            total += weight
            total_dying += weight * events[row]
            for term in range(n_terms):
                at_risk[term] += weight * terms[term, row]
                dying[term] += weight * terms[term, row] * events[row]
        event -= deaths[time]
        for tied in range(deaths[time]):
            gone = tied / deaths[time]
            denominators[event + tied] = total - gone * total_dying
            inverse = 1 / denominators[event + tied]
            for term in range(n_terms):
                means[term, event + tied] = (at_risk[term] - gone * dying[term]) * inverse
        for term in range(n_terms):
            dying[term] = 0.0
    return weights, log_units, denominators, means


@kernel
def _expected_events(
    weights: Floats, log_units: Floats, jumps: Floats, starts: Ints, events: Bools, deaths: Ints
) -> Floats:
    """Each row's weight times the sum of the hazard's `jumps` while it was at risk."""
    expected = np.empty(len(weights))
    hazard, event = 0.0, 0
    for time in range(len(deaths)):
        if time and log_units[time] != log_units[time - 1]:
            hazard *= math.exp(log_units[time] - log_units[time - 1])
        escaped = 0.0
        for tied in range(deaths[time]):
            hazard += jumps[event]
            escaped += jumps[event] * tied / deaths[time]
            event += 1
        for row in range(starts[time], starts[time + 1]):
            expected[row] = weights[row] * (hazard - escaped * events[row])
    return expected


class PartialLikelihood:
    """The likelihood at given coefficients. `terms` has a row per term and a column per subject."""

    def __init__(self, cohort: Cohort, terms: Floats, coefficients: Floats) -> None:
        self.cohort, self.terms, self.coefficients = cohort, terms, coefficients
        self.risk = coefficients @ terms
        self._rows = (cohort.starts, cohort.events, cohort.deaths)
        self._weights, self._log_units, self._denominators, self.means = _risk_sets(
            terms, self.risk, *self._rows
        )
        self.log_denominators = np.log(self._denominators) + self._log_units.repeat(cohort.deaths)
        self.value = float((self.risk[cohort.events] - self.log_denominators).sum())

    def derivatives(self, event_weights: Floats | float = 1.0) -> tuple[Floats, Floats]:
        """The score and the information, with each event's share of them weighted."""
        jumps = event_weights / self._denominators
        expected = _expected_events(self._weights, self._log_units, jumps, *self._rows)
        residuals = -expected
        residuals[self.cohort.events] += event_weights
        spread = _weighted_products(self.terms, expected)
        centres = _weighted_products(self.means, np.broadcast_to(event_weights, jumps.shape))
        return self.terms @ residuals, spread - centres


def _weighted_products(terms: Floats, weights: Floats) -> Floats:
    """Σ w·xx', in blocks that stay in the cache."""
    total = np.zeros((len(terms), len(terms)))
    for start in range(0, len(weights), 4096):
        block = terms[:, start : start + 4096]
        total += (block * weights[start : start + 4096]) @ block.T
    return total


@dataclass(frozen=True)
class CoxFit:
    likelihood: PartialLikelihood
    covariance: Floats
    null_log_likelihood: float


def maximise(
    cohort: Cohort,
    terms: Floats,
    names: Sequence[str],
    penalty: float,
    progress: Callable[[], object],
) -> CoxFit:
    """Newton's method with step halving on the log likelihood less penalty·|β|²/2."""

    def objective(candidate: PartialLikelihood) -> float:
        return (
            candidate.value - penalty * float(candidate.coefficients @ candidate.coefficients) / 2
        )

    current = PartialLikelihood(cohort, terms, np.zeros(len(terms)))
    null_value, step = current.value, np.zeros(len(terms))
    for iteration in range(_MAX_STEPS):
        progress()
        score, information = current.derivatives()
        score -= penalty * current.coefficients
        information += penalty * np.eye(len(terms))
        if iteration == 0:
            _require_identified(information / cohort.deaths.sum(), names)
        try:
            covariance = linalg.cho_solve(linalg.cho_factor(information), np.eye(len(terms)))
        except linalg.LinAlgError:
            break
        step = covariance @ score
        if score @ step < _TOLERANCE:
            if _running_away(step, current.coefficients).any():
                break
            return CoxFit(current, covariance, null_value)
        floor = objective(current) - 1e-12 * abs(null_value)
        for halvings in range(40):
            trial = PartialLikelihood(cohort, terms, current.coefficients + step / 2**halvings)
            if objective(trial) >= floor:
                current = trial
                break
    culprits = _running_away(step, current.coefficients) | (abs(step) == abs(step).max())
    raise InputError(
        "separation",
        f"features: the events are perfectly separated by {_listed(names, culprits)} (as when a "
        "level has no events), so a hazard ratio would be 0 or infinite. Merge rare levels, leave "
        'the feature out, or set "penalty" to about 1.',
    )


def _running_away(step: Floats, coefficients: Floats) -> Bools:
    """Where the likelihood has levelled off and yet Newton's steps have not shrunk."""
    return abs(step) > np.maximum(2e-3 * abs(coefficients), 1e-3)


def _require_identified(information_per_event: Floats, names: Sequence[str]) -> None:
    sizes, directions = linalg.eigh(information_per_event)
    if sizes[0] > 1e-11:
        return
    if (flat := np.diag(information_per_event) < 1e-11).any():
        raise constant_feature(names[int(flat.argmax())])
    involved = abs(directions[:, 0]) > 1e-4
    raise InputError(
        "collinear_features",
        f"features: {_listed(names, involved)} determine each other, so their effects cannot be "
        "told apart. Leave one of them out.",
    )


def _listed(names: Sequence[str], chosen: Bools) -> str:
    return ", ".join(map(repr, list(compress(names, chosen))[:10]))
