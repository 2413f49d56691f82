"""Bootstrap together the alternatives whose values are about the same rows.

Resampling rows moves a tail's score by the sum of its rows' influences. In a GPD those depend on a
row's rank alone, and the shape's grows as z², where z = log(size of the tail / rank). Each
alternative keeps its own replicates whole, and they are put in the order of normal draws that have
those influences' correlations (a Gaussian copula).
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from app.risk.core import Floats
from app.risk.ranking.options import RankingOptions

# Neighbouring rows are summed, which keeps their own dependence and a correlation's error near 3%.
_MOST_STRETCHES = 1000
# Unrelated samples that both rise this clearly would seem to move together, row by row.
_ORDERED_FROM = 0.3


@dataclass(frozen=True)
class Influence:
    rows: Hashable
    """The same for alternatives that are paired."""
    sums: Floats
    """For each stretch of rows, less their mean."""


def influence_of(values: Floats, options: RankingOptions, table: str | None) -> Influence | None:
    """As many values are paired by their place, unless they are sorted and of different tables.

    If they are unrelated after all, their influences are too, and pairing changes nothing.
    """
    if options.paired is False or not options.bootstrap:
        return None
    is_ordered = options.paired == "auto" and _is_ordered(values)
    if is_ordered and table is None:
        return None
    present = values[~np.isnan(values)]
    size = math.ceil(options.tail_fraction * len(present))
    tail = np.sort(np.partition(present, -size)[-size:])
    rows = np.flatnonzero(values > tail[0])
    below = sum(np.searchsorted(tail, values[rows], side) for side in ("left", "right")) / 2
    n_stretches = min(len(values), _MOST_STRETCHES)
    stretches = rows * n_stretches // len(values)
    sums = np.bincount(stretches, np.log(size / (size - below)) ** 2, n_stretches)
    key = len(values), table if is_ordered else None
    return Influence(key, sums - sums.mean()) if np.ptp(sums) else None


def _is_ordered(values: Floats) -> bool:
    glance = values[:: len(values) // _MOST_STRETCHES + 1]
    glance = glance[~np.isnan(glance)]
    if len(glance) < 3 or not np.ptp(glance):
        return False
    ranks = np.searchsorted(np.sort(glance), glance)
    rise = np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]
    return bool(abs(rise) > max(_ORDERED_FROM, min(3 / math.sqrt(len(ranks)), 0.9)))


def paired_sets(influences: Sequence[Influence | None]) -> list[dict[int, Influence]]:
    """The alternatives that share their rows, by their places."""
    sets: dict[Hashable, dict[int, Influence]] = defaultdict(dict)
    for place, influence in enumerate(influences):
        if influence:
            sets[influence.rows][place] = influence
    return [members for members in sets.values() if len(members) > 1]


def couple(
    drawn: Floats, weight: float, influences: Iterable[Influence], rng: np.random.Generator
) -> Floats:
    """Reorder replicates, which come as mean, spread and shape by alternative by replicate.

    `weight` is that of the spread. The shape ranks the replicates that are infinite.
    """
    _, root = np.linalg.qr(np.column_stack([each.sums for each in influences]))
    moves = root.T @ rng.standard_normal((len(root), drawn.shape[-1]))
    mean, spread = np.log(drawn[:2].clip(1e-300, 1e300))
    order = np.lexsort((drawn[2], (1 - weight) * mean + weight * spread))
    picks = np.take_along_axis(order, moves.argsort().argsort(), axis=-1)
    return np.take_along_axis(drawn, picks[None], axis=-1)
