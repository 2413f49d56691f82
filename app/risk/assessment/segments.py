"""Ranges and categories of single features in which extreme errors concentrate.

If a feature is unrelated to the errors, each of the k extreme rows falls into a segment with the
segment's share of the rows, so the count there has at most a binomial tail. Bonferroni's bound
over all segments then keeps the chance of any false finding below `LEVEL`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from app.risk.assessment.results import CellValue, WeakSegment
from app.risk.core import Bools, Column, Floats, Ints

LEVEL = 0.05
_MOST_SEGMENTS = 10
_MOST_ALIKE = 5
# A segment echoes a clearer one that holds this share of its extreme rows.
_ECHO = 0.8
# Finer towards the ends, where a model extrapolates.
_CUTS = np.array([0.2, 1, 2.5, 5, *range(10, 100, 10), 95, 97.5, 99, 99.8]) / 100


@dataclass(frozen=True)
class _Candidates:
    """Runs `first[i]..last[i]` of one feature's bins."""

    feature: Column
    lowest: Floats
    """The smallest value in each bin; NaN in the one for missing cells."""
    highest: Floats
    first: Ints
    last: Ints
    n_rows: Ints
    n_extreme: Ints
    bins: Ints
    """The bin of each extreme row."""


def weak_segments(
    features: Sequence[Column], rows: Ints, extreme: Bools, inflation: float
) -> list[WeakSegment]:
    """Those among `rows`, the clearest first. Counts weigh `inflation` times less."""
    extreme_rows = rows[extreme]
    everything = [_candidates(feature, rows, extreme_rows) for feature in features]
    n_tests = sum(len(candidates.first) for candidates in everything)
    found = [
        segment
        for candidates in everything
        for segment in _significant(candidates, len(rows), int(extreme.sum()), n_tests, inflation)
    ]
    found.sort(key=lambda each: (each[0].p_value, -each[0].rate))
    kept: list[tuple[WeakSegment, Bools, list[str]]] = []
    for segment, holds in found:
        echoed = (alike for _, clearer, alike in kept if clearer[holds].mean() >= _ECHO)
        if (alike := next(echoed, None)) is not None:
            alike.append(segment.description)
        elif len(kept) < _MOST_SEGMENTS:
            kept.append((segment, holds, []))
    return [each.model_copy(update={"alike": alike[:_MOST_ALIKE]}) for each, _, alike in kept]


def _candidates(feature: Column, rows: Ints, extreme_rows: Ints) -> _Candidates:
    ordered = feature.values.take(rows)
    ordered.sort()
    n_present = int(np.searchsorted(ordered, np.nan))
    if feature.levels is None:
        # Both ends of each tie, so that a common value can stand alone.
        cuts = ordered[(_CUTS * n_present).astype(int)]
        ties = np.array([np.searchsorted(ordered, cuts, side) for side in ("left", "right")])
        ends = np.append(ties[0], ties[1][ties[1] - ties[0] > len(rows) / 20])
    else:
        ends = np.flatnonzero(np.diff(ordered)) + 1
    bounds = np.unique([0, *ends, n_present, len(rows)])
    lowest, highest = ordered[bounds[:-1]], ordered[bounds[1:] - 1]
    bins = np.searchsorted(lowest, feature.values[extreme_rows], "right") - 1
    hits_before = np.append(0, np.bincount(bins, minlength=len(lowest)).cumsum())
    if feature.levels is None:
        first, last = np.triu_indices(len(lowest))
        alone_or_present = (first == last) | ~np.isnan(lowest[last])
        first, last = first[alone_or_present], last[alone_or_present]
    else:
        first = last = np.arange(len(lowest))
    sizes, hits = bounds[last + 1] - bounds[first], hits_before[last + 1] - hits_before[first]
    return _Candidates(feature, lowest, highest, first, last, sizes, hits, bins)


def _significant(
    candidates: _Candidates, n_rows: int, n_extreme: int, n_tests: int, inflation: float
) -> Iterator[tuple[WeakSegment, Bools]]:
    """The clearest segment, then the clearest that does not overlap it, and so on.

    Each comes with which of the extreme rows it holds.
    """
    sizes, hits = candidates.n_rows, candidates.n_extreme
    first, last = candidates.first, candidates.last
    share = sizes / n_rows
    p_values = n_tests * betainc(hits / inflation, (n_extreme - hits) / inflation + 1, share)
    # Unlike the p-values, this score never underflows.
    excess = (hits - n_extreme * share) / np.sqrt(share * (1 - share) + (share == 1))
    left = (hits > n_extreme * share) & (p_values < LEVEL)
    while left.any():
        best = np.flatnonzero(left)[np.lexsort((-excess[left], p_values[left]))[0]]
        left &= (last < first[best]) | (first > last[best])
        segment = WeakSegment(
            feature=candidates.feature.name,
            **_described(candidates, first[best], last[best]),
            n_rows=sizes[best],
            n_extreme=hits[best],
            rate=hits[best] / sizes[best],
            rate_elsewhere=(n_extreme - hits[best]) / (n_rows - sizes[best]),
            p_value=p_values[best],
        )
        yield segment, (first[best] <= candidates.bins) & (candidates.bins <= last[best])


def _described(candidates: _Candidates, first: int, last: int) -> dict[str, CellValue]:
    feature, name = candidates.feature, candidates.feature.name
    low, high = candidates.lowest[first], candidates.highest[last]
    lower, upper = feature.cell(low), feature.cell(high)
    if lower is None:
        return {"description": f"{name} is missing"}
    if feature.levels is not None:
        return {"description": f"{name} is {lower}", "category": lower}
    low_text, high_text = (f"{x:.6g}" if isinstance(x, float) else x for x in (lower, upper))
    if low == high:
        return {"description": f"{name} is {low_text}", "lower": lower, "upper": upper}
    if first == 0:
        return {"description": f"{name} up to {high_text}", "upper": upper}
    if high == np.nanmax(candidates.highest):
        return {"description": f"{name} from {low_text} up", "lower": lower}
    return {"description": f"{name} from {low_text} to {high_text}", "lower": lower, "upper": upper}
