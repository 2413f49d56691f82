"""Keep fitted tails in the order of their data.

A fit goes on past the largest value by the spacing of those below it, so a sample that is milder
throughout can get the heavier tail. No fit that extrapolates is free of this.
"""

from collections.abc import Sequence

import numpy as np

from app.risk.core import Floats
from app.risk.ranking.alternatives import Alternative

# Far below what data can show and far above rounding, it keeps a held tail from tying.
_JUST_BELOW = 1e-9


def held_in_order(measures: Floats, alternatives: Sequence[Alternative]) -> Floats:
    """Each row of measures, capped by those of all whose data are worse throughout the tail."""
    known = {at: each.profile for at, each in enumerate(alternatives) if each.profile is not None}
    places, profiles, held = np.array([*known]), np.array([*known.values()]), measures.copy()
    for place, own in known.items():
        worse = places[(profiles >= own).all(axis=1) & (profiles > own).any(axis=1)]
        if len(worse):
            cap = measures[worse].min(axis=0)
            held[place] = np.minimum(
                held[place], cap * (1 - np.sign(cap) * _JUST_BELOW * len(worse))
            )
    return held
