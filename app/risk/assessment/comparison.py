"""Set each model against the first, row by row.

If two models are equally good, each cluster's difference is as likely to have either sign. The
means of random halves of the clusters then fall on both sides of the truth as evenly as draws
from its posterior would, whatever the tails (Hartigan's typical values). The share of them above
zero is one less the p-value of the exact test that flips those signs.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from app.risk.assessment.clusters import mean_estimate
from app.risk.assessment.results import ModelComparison
from app.risk.assessment.row_errors import RowErrors
from app.risk.core import Estimate, Floats, Ints

_TAIL_FROM = 0.95
# Sums of clusters are as symmetric as the clusters, so more of these would only cost time.
_MOST_BUNDLES = 500
_HALVES = 4000


def compare(
    names: Sequence[str], models: Sequence[RowErrors], clusters: Ints, confidence: float, seed: int
) -> Iterator[ModelComparison]:
    """`clusters` has an entry for each tested row."""
    rows, first = models[0].tested, models[0]
    for name, own in zip(names[1:], models[1:], strict=True):
        level = _tail_level(np.concatenate([first.first, own.first]))
        (first_rate, first_excess), (rate, excess) = (it.beyond(rows, level) for it in (first, own))
        change, chance = paired_change(excess - first_excess, clusters, confidence, seed)
        differences = (own.mean_error - first.mean_error)[rows]
        yield ModelComparison(
            name=name,
            mean_error=mean_estimate(differences, clusters, confidence),
            level=level,
            exceedance_rate=mean_estimate(rate - first_rate, clusters, confidence),
            excess=change,
            probability_worse=chance,
        )


def _tail_level(errors: Floats) -> float:
    """Below the largest, or errors that pile up at a cap would exceed nothing."""
    lesser = errors[errors < errors.max()]
    return float(np.quantile(lesser if len(lesser) else errors, _TAIL_FROM))


def paired_change(
    differences: Floats, clusters: Ints, confidence: float, seed: int
) -> tuple[Estimate, float]:
    """Their mean with its interval, and the probability that it is above zero."""
    bundles = clusters % _MOST_BUNDLES
    totals, sizes = np.bincount(bundles, differences), np.bincount(bundles)
    halves = np.random.default_rng(seed).integers(2, size=(_HALVES, len(totals)), dtype=bool)
    sums, counts = np.einsum("hb,b->h", halves, totals), np.einsum("hb,b->h", halves, sizes)
    means, outside = sums / np.maximum(counts, 1), (1 - confidence) / 2
    # An empty half says nothing, which leaves very few clusters without bounds.
    lower = np.quantile(np.where(counts, means, -np.inf), outside, method="lower")
    upper = np.quantile(np.where(counts, means, np.inf), 1 - outside, method="higher")
    return Estimate.of(differences.mean(), lower, upper), float(1 + np.sign(sums).mean()) / 2
