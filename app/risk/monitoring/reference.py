"""What normal errors look like: a few order statistics whose ranks are known exactly.

On an unchanged stream the rank of a value among all earlier ones is uniform, whatever their law
and however few they are. Counting the values above and at each of some marks keeps that property
in constant space: a new value's rank is then known to lie in a narrow interval.

The baseline's glitches, and later values as large, are only counted. They share the top rank, so
that glitches which go on are no drift, and leave the marks to the genuine tail.
"""

from typing import Any

import numpy as np

from app.risk.core import Floats, kernel
from app.risk.monitoring.constants import MARKS

# Marks descend, and are dense in the tail. The spare slot holds a new one until another goes.
REFERENCE = np.dtype(
    [
        ("ceiling", "<f8"),
        ("glitches", "<i8"),
        # The other values.
        ("n", "<i8"),
        ("n_marks", "<i8"),
        ("mark", "<f8", MARKS + 1),
        ("above", "<i4", MARKS + 1),
        ("at_least", "<i4", MARKS + 1),
    ]
)


def summarise(reference: Any, values: Floats, ceiling: float = np.inf) -> None:
    """Fill `reference` from a sample, with marks at geometrically spaced ranks."""
    ascending = np.sort(values[values <= ceiling])
    n = len(ascending)
    reference["ceiling"], reference["glitches"] = ceiling, len(values) - n
    steps = np.arange(min(n, MARKS))
    ranks = steps + np.geomspace(1, n - steps[-1], len(steps)).round().astype(np.int64)
    marks = np.unique(ascending[n - ranks])[::-1]
    reference["n"], reference["n_marks"] = n, len(marks)
    reference["mark"][: len(marks)] = marks
    reference["above"][: len(marks)] = n - np.searchsorted(ascending, marks, "right")
    reference["at_least"][: len(marks)] = n - np.searchsorted(ascending, marks, "left")


def level_at(reference: Any, ranks: Floats) -> Floats:
    """The values of the given ranks, where 1 is the first mark's; linear between marks."""
    size = reference["n_marks"]
    known = np.column_stack([reference["above"][:size] + 1, reference["at_least"][:size]])
    # Halved, so that the gap between two huge marks cannot overflow.
    halves: Floats = np.interp(ranks, known.ravel(), reference["mark"][:size].repeat(2) / 2)
    return 2 * halves


def marks_near(reference: Any, probabilities: Floats) -> tuple[Floats, Floats]:
    """Descending marks near those tail probabilities, and the chance that a value exceeds each."""
    size, glitches = reference["n_marks"], reference["glitches"]
    chances = (glitches + reference["above"][:size] + 1) / (glitches + reference["n"] + 2)
    distances = np.abs(np.log(chances) - np.log(probabilities)[:, None])
    nearest = np.unique(distances.argmin(axis=1))
    return reference["mark"][nearest], chances[nearest]


@kernel
def locate(reference: Any, value: float) -> tuple[int, float, float]:
    """The number of marks above `value`, and the bounds of its tail probability."""
    glitches, total = reference.glitches, reference.glitches + reference.n + 1
    if value > reference.ceiling:
        return 0, 0.0, (glitches + 1) / total
    # Counting vectorises, and beats a binary search with its mispredicted branches.
    slot = 0
    for index in range(reference.n_marks):
        slot += reference.mark[index] > value
    low = reference.at_least[slot - 1] if slot else 0
    if slot == reference.n_marks:
        high = reference.n
    elif reference.mark[slot] == value:
        low, high = reference.above[slot], reference.at_least[slot]
    else:
        high = reference.above[slot]
    return slot, (glitches + low) / total, (glitches + high + 1) / total


@kernel
def absorb(reference: Any, value: float, slot: int) -> None:
    """Count a value. Where its exact rank is known, it becomes a mark."""
    if value > reference.ceiling:
        reference.glitches += 1
        return
    mark, above, at_least, size = (
        reference.mark,
        reference.above,
        reference.at_least,
        reference.n_marks,
    )
    larger = at_least[slot - 1] if slot else 0
    tied = slot < size and mark[slot] == value
    alone = not tied and larger == (above[slot] if slot < size else reference.n)
    reference.n += 1
    for index in range(slot, size):
        above[index] += 1
        at_least[index] += 1
    if tied:
        above[slot] -= 1
    if alone:
        for index in range(size, slot, -1):
            _move(reference, index - 1, index)
        mark[slot], above[slot], at_least[slot] = value, larger, larger + 1
        reference.n_marks += 1
        if size == MARKS:
            _drop_a_mark(reference)


@kernel
def _drop_a_mark(reference: Any) -> None:
    """Drop the one that leaves the narrowest gap, relative to its rank."""
    chosen, narrowest = 1, np.inf
    for index in range(1, MARKS):
        gap = (reference.above[index + 1] + 1) / reference.at_least[index - 1]
        if gap < narrowest:
            chosen, narrowest = index, gap
    for index in range(chosen, MARKS):
        _move(reference, index + 1, index)
    reference.n_marks = MARKS


@kernel
def _move(reference: Any, source: int, target: int) -> None:
    reference.mark[target] = reference.mark[source]
    reference.above[target] = reference.above[source]
    reference.at_least[target] = reference.at_least[source]
