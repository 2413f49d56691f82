"""Cox's partial likelihood with Efron's ties, in time linear in the number of rows.

The l-th of d events at one time has the denominator φ = R − (l/d)·D, where R sums exp(xβ) over
the rows still at risk and D over those d events (Efron 1977). With x̄ the mean of x under the same
weights, the score is Σ(x − x̄) and the information is Σ e·xx' − Σ x̄x̄', where e is a row's
expected number of events.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy import linalg

from app.risk.core import Bools, Floats, InputError, Ints, Progress, Step, kernel, maximise, named
from app.risk.survival.design import constant_feature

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

    def __init__(self, cohort: Cohort, terms: Floats, penalty: float, parameters: Floats) -> None:
        self.cohort, self.terms, self.parameters = cohort, terms, parameters
        self.risk = parameters @ terms
        self._rows = (cohort.starts, cohort.events, cohort.deaths)
        self._weights, self._log_units, self._denominators, self.means = _risk_sets(
            terms, self.risk, *self._rows
        )
        self.log_denominators = np.log(self._denominators) + self._log_units.repeat(cohort.deaths)
        self.value = float((self.risk[cohort.events] - self.log_denominators).sum())
        self.objective = self.value - penalty * float(parameters @ parameters) / 2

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


def fit_cox(
    cohort: Cohort, terms: Floats, names: Sequence[str], penalty: float, progress: Progress
) -> CoxFit:
    """The peak of the log partial likelihood less penalty·|β|²/2."""
    identity = np.eye(len(terms))
    covariance, step = identity, np.zeros(len(terms))

    def next_step(current: PartialLikelihood, _gained: float) -> Step | None:
        nonlocal covariance, step
        progress()
        score, information = current.derivatives()
        score -= penalty * current.parameters
        information += penalty * identity
        if current is null:
            _require_identified(information / cohort.deaths.sum(), names)
        try:
            covariance = linalg.cho_solve(linalg.cho_factor(information), identity)
        except linalg.LinAlgError:
            raise _separated(names, step, current.parameters) from None
        step = covariance @ score
        return None if score @ step < _TOLERANCE else Step(step)

    evaluate = functools.partial(PartialLikelihood, cohort, terms, penalty)
    null = evaluate(step)
    peak, converged = maximise(evaluate, null, next_step)
    if not converged or _running_away(step, peak.parameters).any():
        raise _separated(names, step, peak.parameters)
    return CoxFit(peak, covariance, null.value)


def _separated(names: Sequence[str], step: Floats, coefficients: Floats) -> InputError:
    culprits = compress(names, _running_away(step, coefficients) | (abs(step) == abs(step).max()))
    return InputError(
        "separation",
        f"features: the events are perfectly separated by {named(culprits)} (as when a "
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
        f"features: {named(compress(names, involved))} determine each other, so their effects "
        "cannot be told apart. Leave one of them out.",
    )
