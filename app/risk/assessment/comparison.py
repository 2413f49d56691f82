"""Set each model against the first, row by row.

The change is measured again on random halves of the clusters (`core.halves`). Where the models
were retrained, the luck of each round's training is added to those draws.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from app.risk.assessment.clusters import Variance, mean_estimate
from app.risk.assessment.results import ModelComparison
from app.risk.assessment.row_errors import RowErrors
from app.risk.core import MOST_BUNDLES, Estimate, Floats, Ints, sums_of_halves

_TAIL_FROM = 0.95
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
    bundles, rng = clusters % MOST_BUNDLES, np.random.default_rng(seed)
    totals = np.column_stack([np.bincount(bundles, differences), np.bincount(bundles)]).astype(
        float
    )
    sums, counts = sums_of_halves(totals, _HALVES, rng).T
    luck = between_rounds.value**0.5 * rng.standard_t(between_rounds.freedom, _HALVES)
    means, outside = sums / np.maximum(counts, 1) + luck, (1 - confidence) / 2
    # An empty half says nothing, which leaves very few clusters without bounds.
    lower = np.quantile(np.where(counts, means, -np.inf), outside, method="lower")
    upper = np.quantile(np.where(counts, means, np.inf), 1 - outside, method="higher")
    return Estimate.of(differences.mean(), lower, upper), float(1 + np.sign(means).mean()) / 2
