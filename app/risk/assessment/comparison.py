"""Set each model against the first, row by row.

If two models are equally good, each cluster's difference is as likely to have either sign. The
means of random halves of the clusters then fall on both sides of the truth as evenly as draws
from its posterior would, whatever the tails (Hartigan's typical values). The share of them above
zero is one less the p-value of the exact test that flips those signs. Where the models
were retrained, the luck of each round's training is added to those draws.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from app.risk.assessment.clusters import Variance, mean_estimate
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
    for name, other in zip(names[1:], models[1:], strict=True):
        yield _compared(name, models[0], other, clusters, confidence, seed)


def _compared(
    name: str, first: RowErrors, other: RowErrors, clusters: Ints, confidence: float, seed: int
) -> ModelComparison:
    def change_in(measure: Callable[[Floats], Floats]) -> tuple[Floats, Ints, Variance]:
        def turns() -> Iterator[Floats]:
            pairs = zip(first.turns(), other.turns(), strict=True)
            return (measure(after) - measure(before) for before, after in pairs)

        by_row = first.row_means(turns())
        return by_row, clusters, first.between_rounds(turns(), by_row.mean(), clusters)

    level = _tail_level(np.concatenate([first.first, other.first]))
    excess, chance = paired_change(*change_in(lambda x: (x - level).clip(0)), confidence, seed)
    return ModelComparison(
        name=name,
        mean_error=mean_estimate(*change_in(lambda x: x), confidence),
        level=level,
        exceedance_rate=mean_estimate(*change_in(lambda x: (x > level).astype(float)), confidence),
        excess=excess,
        probability_worse=chance,
    )


def _tail_level(errors: Floats) -> float:
    """Below the largest, or errors that pile up at a cap would exceed nothing."""
    lesser = errors[errors < errors.max()]
    return float(np.quantile(lesser if len(lesser) else errors, _TAIL_FROM))


def paired_change(
    differences: Floats, clusters: Ints, between_rounds: Variance, confidence: float, seed: int
) -> tuple[Estimate, float]:
    """Their mean with its interval, and the probability that it is above zero."""
    bundles = clusters % _MOST_BUNDLES
    totals, sizes = np.bincount(bundles, differences), np.bincount(bundles)
    rng = np.random.default_rng(seed)
    halves = rng.integers(2, size=(_HALVES, len(totals)), dtype=bool)
    sums, counts = np.einsum("hb,b->h", halves, totals), np.einsum("hb,b->h", halves, sizes)
    luck = between_rounds.value**0.5 * rng.standard_t(between_rounds.freedom, _HALVES)
    means, outside = sums / np.maximum(counts, 1) + luck, (1 - confidence) / 2
    # An empty half says nothing, which leaves very few clusters without bounds.
    lower = np.quantile(np.where(counts, means, -np.inf), outside, method="lower")
    upper = np.quantile(np.where(counts, means, np.inf), 1 - outside, method="higher")
    return Estimate.of(differences.mean(), lower, upper), float(1 + np.sign(means).mean()) / 2
