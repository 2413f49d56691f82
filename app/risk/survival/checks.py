"""How well a Cox model orders the rows, and whether its hazards are proportional."""

import numpy as np
from scipy import linalg, special

from app.risk.core import Bools, Floats, Ints, kernel
from app.risk.survival.cox import Cohort, CoxFit
from app.risk.survival.curves import kaplan_meier


@kernel
def _count_pairs(ranks: Ints, starts: Ints, events: Bools) -> tuple[float, float]:
    """Concordant and comparable pairs. A Fenwick tree counts the survivors below each rank."""
    tree, tied = np.zeros(len(ranks) + 1, np.int32), np.zeros(len(ranks), np.int32)
    concordant, comparable, survivors = 0.0, 0.0, 0
    for time in range(len(starts) - 2, -1, -1):
        # A row censored at this time outlived its events, which did not outlive each other.
        for adding_events in range(2):
            for row in range(starts[time], starts[time + 1]):
                if events[row] == adding_events:
                    survivors += 1
                    tied[ranks[row]] += 1
                    node = ranks[row] + 1
                    while node < len(tree):
                        tree[node] += 1
                        node += node & -node
            for row in range(starts[time], starts[time + 1]):
                if events[row] and not adding_events:
                    comparable += survivors
                    concordant += tied[ranks[row]] / 2
                    node = ranks[row]
                    while node > 0:
                        concordant += tree[node]
                        node -= node & -node
    return concordant, comparable


def concordance(cohort: Cohort, risk: Floats) -> float:
    """Harrell's C: how often, of two rows, the one with the earlier event has the higher risk."""
    # Rounding keeps equal rows tied, whichever way their sums were vectorised.
    ranks = np.unique(risk.round(10), return_inverse=True)[1]
    concordant, comparable = _count_pairs(ranks, cohort.starts, cohort.events)
    return concordant / comparable if comparable else 0.5


def proportionality(fit: CoxFit) -> tuple[Floats, float] | None:
    """P-values, per term and overall, of the score test that β(t) = β + γ·g(t) has γ = 0.

    g is one minus the Kaplan–Meier curve (Grambsch and Therneau 1994). None if the events fall
    on too few distinct times to tell.
    """
    likelihood, cohort = fit.likelihood, fit.likelihood.cohort
    before = np.append(1.0, kaplan_meier(cohort)[:-1]).repeat(cohort.deaths)
    trend = before.mean() - before
    score, cross = likelihood.derivatives(trend)
    variance = likelihood.derivatives(trend**2)[1] - cross @ fit.covariance @ cross
    if linalg.eigvalsh(variance)[0] < 1e-12 * len(trend):
        return None
    overall = special.chdtrc(len(score), score @ np.linalg.solve(variance, score))
    return special.chdtrc(1, score**2 / np.diag(variance)), float(overall)
