"""Cox's partial likelihood with Efron's ties.

The l-th of d events at one time has the denominator φ = R − (l/d)·D, where R sums exp(xβ) over
the rows still at risk and D over those d events (Efron 1977). With x̄ the mean of x under the same
weights, the score is Σ(x − x̄) and the information is Σ e·xx' − Σ x̄x̄', where e is a row's
expected number of events.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy import linalg

from app.risk.core import Bools, Floats, InputError, Ints, Progress, Step, kernel, maximise, named
from app.risk.survival.design import constant_feature
from app.risk.survival.risk_sets import RiskSets

_TOLERANCE = 1e-9


@kernel
def _efron(
    sums: Floats, terms: Floats, weights: Floats, events: Ints, deaths: Ints
) -> tuple[Floats, Floats]:
    """Each event's φ and x̄, from its set's `sums` and the `weights` of the events."""
    n_terms, head = len(terms), 0
    denominators, means = np.empty(len(events)), np.empty((n_terms, len(events)))
    dying = np.zeros(n_terms + 1)
    for place, count in enumerate(deaths):
        # A lone event takes nothing from its set.
        if count > 1:
            dying[:] = 0.0
            for event in range(head, head + count):
                dying[n_terms] += weights[event]
                for term in range(n_terms):
                    dying[term] += weights[event] * terms[term, events[event]]
        for tied in range(count):
            gone = tied / count
            denominators[head + tied] = sums[place, n_terms] - gone * dying[n_terms]
            inverse = 1 / denominators[head + tied]
            for term in range(n_terms):
                means[term, head + tied] = (sums[place, term] - gone * dying[term]) * inverse
        head += count
    return denominators, means


class PartialLikelihood:
    """The likelihood at given coefficients. `terms` has a column for each of the cohort's rows."""

    def __init__(self, sets: RiskSets, terms: Floats, penalty: float, parameters: Floats) -> None:
        self.sets, self.terms, self.parameters = sets, terms, parameters
        self.risk = parameters @ terms
        sums, self._log_units = sets.sum_over_rows(terms, self.risk)
        log_units, own = self._log_units.repeat(sets.deaths), self.risk[sets.events]
        self._weights = np.exp(own - log_units)
        self._denominators, self.means = self._per_event(sums, terms)
        self.log_denominators = np.log(self._denominators) + log_units
        self.value = float((own - self.log_denominators).sum())
        self.objective = self.value - penalty * float(parameters @ parameters) / 2

    def _per_event(self, sums: Floats, values: Floats) -> tuple[Floats, Floats]:
        return _efron(sums, values, self._weights, self.sets.events, self.sets.deaths)

    def means_of(self, values: Floats) -> Floats:
        """What x̄ is to the terms, for other values of the same rows."""
        return self._per_event(self.sets.sum_over_rows(values, self.risk)[0], values)[1]

    def _expected(self, event_weights: Floats | float) -> Floats:
        """Each row's e, with each event's share of it weighted."""
        sets, jumps = self.sets, event_weights / self._denominators
        by_set = np.add.reduceat(jumps, sets.heads)
        expected = sets.sum_over_sets(by_set, self._log_units, self.risk)
        escaped = np.add.reduceat(jumps * sets.gone, sets.heads).repeat(sets.deaths)
        expected[sets.events] -= self._weights * escaped
        return expected

    def derivatives(self, event_weights: Floats | float = 1.0) -> tuple[Floats, Floats]:
        """The score and the information, with each event's share of them weighted."""
        expected = self._expected(event_weights)
        residuals = -expected
        residuals[self.sets.events] += event_weights
        spread = _weighted_products(self.terms, expected)
        each = np.broadcast_to(event_weights, self._weights.shape)
        return self.terms @ residuals, spread - _weighted_products(self.means, each)

    def scores_by(self, groups: Ints) -> Floats:
        """Each group's share of the score, by term."""
        sets, expected, scores = self.sets, self._expected(1.0), []
        for term, means in zip(self.terms, self.means, strict=True):
            centres = (np.add.reduceat(means, sets.heads) / sets.deaths).repeat(sets.deaths)
            residuals = self._expected(means) - term * expected
            residuals[sets.events] += term[sets.events] - centres
            scores.append(np.bincount(groups, residuals))
        return np.array(scores)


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

    def clustered(self, subjects: Ints) -> "CoxFit":
        """With the sandwich covariance of Lin and Wei (1989), for rows that are not independent."""
        influences = self.covariance @ self.likelihood.scores_by(subjects)
        return replace(self, covariance=influences @ influences.T)


def fit_cox(
    sets: RiskSets, terms: Floats, names: Sequence[str], penalty: float, progress: Progress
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
            _require_identified(information / len(sets.events), names)
        try:
            covariance = linalg.cho_solve(linalg.cho_factor(information), identity)
        except linalg.LinAlgError:
            raise _separated(names, step, current.parameters) from None
        step = covariance @ score
        return None if score @ step < _TOLERANCE else Step(step)

    evaluate = functools.partial(PartialLikelihood, sets, terms, penalty)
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
        'the feature out, or set "penalty" to about 1. If it marks another way of leaving, name it '
        "in `competing`.",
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
