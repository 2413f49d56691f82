"""Random halves of a sample, by which assessments and rankings compare models on the same rows.

If two models are equally good, each row's difference is as likely to have either sign. The means
of random halves of the rows then fall on both sides of the truth as evenly as draws from its
posterior would, whatever the tails (Hartigan's typical values). The share of them above zero is
one less the p-value of the exact test that flips those signs.
"""

import numpy as np

from app.risk.core.types import Floats

# Sums of rows are as symmetric as the rows, so more bundles of them would only cost time.
MOST_BUNDLES = 500
_AT_ONCE = 2000


def sums_of_halves(totals: Floats, count: int, rng: np.random.Generator) -> Floats:
    """`totals` has a row per bundle, and the answer one for each of `count` random halves."""
    sizes = np.diff([*range(0, count, _AT_ONCE), count])
    halves = (rng.integers(2, size=(size, len(totals)), dtype=bool) for size in sizes)
    return np.vstack([each.astype(float) @ totals for each in halves])
