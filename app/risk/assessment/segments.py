"""Ranges and categories of one feature or two, in which extreme errors concentrate.

If a feature is unrelated to the errors, each of the k extreme rows falls into a segment with the
segment's share of the rows, so the count there has at most a binomial tail. Single features and
pairs each get half of `LEVEL`, shared out by Bonferroni's bound, so the chance of any false finding
stays below it. A pair must stand out within each of its two conditions, so both of them matter.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, xlogy

from app.risk.assessment.conditions import Bins, Stretch
from app.risk.assessment.results import WeakSegment
from app.risk.core import Bools, Column, Floats, Ints

LEVEL = 0.05
_MOST_SEGMENTS = 10
_MOST_ALIKE = 5
# A segment echoes a clearer one that holds this share of its extreme rows.
_ECHO = 0.8
# Conditions that are tried in pairs. The test still allows for every pair that could have been.
_MOST_PAIRED = 300
_MOST_FOUND = 200


@dataclass(frozen=True)
class _Found:
    parts: tuple[Stretch, ...]
    n_rows: int
    n_extreme: int
    p_value: float

    def holds(self) -> Bools:
        return np.asarray(np.all([part.holds() for part in self.parts], axis=0))

    @property
    def description(self) -> str:
        return " and ".join(part.condition().description for part in self.parts)


def weak_segments(
    features: Sequence[Column], rows: Ints, extreme: Bools, inflation: float
) -> list[WeakSegment]:
    """Those among `rows`, the clearest first. Counts weigh `inflation` times less."""
    n, k = len(rows), int(extreme.sum())
    binned = [Bins.of(feature[rows], extreme) for feature in features]
    found = [*_singles(binned, n, k, inflation), *_pairs(binned, extreme, inflation)]
    found.sort(key=lambda each: -_clarity(each.n_extreme, each.n_rows, k, n))
    kept: list[tuple[_Found, Bools, list[str]]] = []
    for segment in found[:_MOST_FOUND]:
        holds = segment.holds()
        echoed = (alike for _, own, alike in kept if _echoes(holds, own, extreme, inflation))
        if (alike := next(echoed, None)) is not None:
            # The same features, cut a little otherwise, are no news.
            if len(segment.parts) == 1 and len(alike) < _MOST_ALIKE:
                alike.append(segment.description)
        elif len(kept) < _MOST_SEGMENTS:
            kept.append((segment, holds, []))
    return [
        WeakSegment(
            **dict(each.parts[0].condition()) | {"description": each.description},
            second=each.parts[1].condition() if each.parts[1:] else None,
            n_rows=each.n_rows,
            n_extreme=each.n_extreme,
            rate=each.n_extreme / each.n_rows,
            rate_elsewhere=(k - each.n_extreme) / (n - each.n_rows),
            p_value=each.p_value,
            alike=alike,
        )
        for each, _, alike in kept
    ]


Counts = Ints | int


def _chance(
    hits: Counts, size: Counts, all_hits: Counts, whole: Counts, inflation: float
) -> Floats:
    """Of so many `hits` or more in `size` of the `whole` rows, if `all_hits` fell at random."""
    share = size / np.maximum(whole, 1)
    tail = betainc(hits / inflation, (all_hits - hits) / inflation + 1, share)
    return np.where(hits > all_hits * share, tail, 1.0)


def _clarity(hits: Counts, size: Counts, all_hits: int, whole: int) -> Floats:
    """The log likelihood of one rate inside and one outside. Unlike p-values, it has no floor."""

    def likelihood(hits: Counts, size: Counts) -> Floats:
        rate = hits / np.maximum(size, 1)
        return np.asarray(xlogy(hits, rate) + xlogy(size - hits, 1 - rate))

    return likelihood(hits, size) + likelihood(all_hits - hits, whole - size)


def _echoes(holds: Bools, clearer: Bools, extreme: Bools, inflation: float) -> bool:
    """Whether the clearer segment has most of its extremes, or all that make it stand out."""
    rest = holds & ~clearer
    hits, size, all_hits, whole = (
        int(np.count_nonzero(rows)) for rows in (rest & extreme, rest, ~clearer & extreme, ~clearer)
    )
    is_ordinary = _chance(hits, size, all_hits, whole, inflation) > LEVEL / _MOST_SEGMENTS
    return bool(is_ordinary or clearer[holds & extreme].mean() >= _ECHO)


def _singles(binned: Sequence[Bins], n: int, k: int, inflation: float) -> Iterator[_Found]:
    """For each feature the clearest run, then the clearest that does not overlap it, and so on."""
    runs = [bins.runs() for bins in binned]
    n_tests = sum(len(first) for first, _ in runs)
    for bins, (first, last) in zip(binned, runs, strict=True):
        sizes, hits = bins.counts(first, last)
        p_values = 2 * n_tests * _chance(hits, sizes, k, n, inflation)
        clarity, left = _clarity(hits, sizes, k, n), p_values < LEVEL
        while left.any():
            best = np.flatnonzero(left)[clarity[left].argmax()]
            left &= (last < first[best]) | (first > last[best])
            stretch = Stretch(bins, first[best], last[best])
            yield _Found((stretch,), sizes[best], hits[best], p_values[best])


def _pairs(binned: Sequence[Bins], extreme: Bools, inflation: float) -> Iterator[_Found]:
    """For each two features the clearest pair of coarse conditions, then those apart from it."""
    coarse = [bins.coarse() for bins in binned]
    per_feature = np.array([len(own) for own in coarse])
    if not (n_tests := (per_feature.sum() ** 2 - np.square(per_feature).sum()) // 2):
        return
    n, k = len(extreme), int(extreme.sum())
    parts = [stretch for own in coarse for stretch in own]
    sizes, hits = np.array([part.bins.counts(part.first, part.last) for part in parts]).T
    chosen = np.argsort(-(hits - k * sizes / n) / np.sqrt(sizes), kind="stable")[:_MOST_PAIRED]
    chosen.sort()
    parts, sizes, hits = [parts[at] for at in chosen], sizes[chosen], hits[chosen]
    owners = np.repeat(np.arange(len(coarse)), per_feature)[chosen]
    bits = np.array([_packed(part.holds()) for part in parts])
    one, other = np.nonzero(owners[:, None] < owners)
    both = _overlaps(bits)[one, other]
    both_hits = _overlaps(bits & _packed(extreme))[one, other]
    within = [_chance(both_hits, both, hits[at], sizes[at], inflation) for at in (one, other)]
    overall = _chance(both_hits, both, k, n, inflation)
    p_values = 2 * n_tests * np.max([overall, *within], axis=0)
    clarity, left = _clarity(both_hits, both, k, n), p_values < LEVEL
    first, last = np.array([(part.first, part.last) for part in parts]).T

    def meets(these: Ints, that: int) -> Bools:
        same = owners[these] == owners[that]
        return np.asarray(same & (first[these] <= last[that]) & (last[these] >= first[that]))

    for _ in range(_MOST_FOUND):
        if not left.any():
            return
        best = np.flatnonzero(left)[clarity[left].argmax()]
        left &= ~(meets(one, one[best]) & meets(other, other[best]))
        pair = parts[one[best]], parts[other[best]]
        yield _Found(pair, both[best], both_hits[best], p_values[best])


def _packed(flags: Bools) -> Ints:
    return np.packbits(np.pad(flags, (0, -len(flags) % 64))).view(np.uint64)


def _overlaps(bits: Ints) -> Ints:
    """How many bits each line shares with each later one."""
    shared = np.zeros((len(bits), len(bits)), dtype=np.int64)
    for at, line in enumerate(bits):
        shared[at, at:] = np.bitwise_count(bits[at:] & line).sum(axis=1)
    return shared
