"""How much a stream's errors vary when nothing has changed, in windows of doubling lengths.

That tells whether they cluster in time, and if so the spell: the shortest length at which
neighbouring windows are uncorrelated, such as a day.
"""

import math
from typing import Any

import numpy as np

from app.risk.core import Floats, kernel
from app.risk.monitoring import scores
from app.risk.monitoring.constants import (
    CLUSTERED,
    CORRELATED,
    DISCOUNT_MARGIN,
    FEWEST_SPELLS,
    LARGEST_CONTRAST,
    LARGEST_LEARNT,
    LARGEST_SURPRISE,
    LEAST_CORRELATION,
    LENGTHS,
    LONG_ENOUGH,
    LONGEST_SPELL_DAYS,
    MOST_SPELLS,
    PLENTY_OF_SPELLS,
    SHORTEST_STEP,
    STEPS,
)
from app.risk.monitoring.scores import GEOMETRIC, SCORER, SCORES, SQUARE

# After the terms of the scores come a value's surprise, −log p, and its square.
_SURPRISE, _TERMS = SCORES, SCORES + 2
_KEPT = 2 * STEPS

_RUNG = np.dtype(
    [
        ("steps", "<i8"),
        ("means", "<f4", (_KEPT, _TERMS)),
        # Earlier values were part of an alert.
        ("normal_from", "<i8"),
        ("learnt", "<f4"),
        ("centre", "<f4", SCORES),
        ("covariance", "<f4", (SCORES, SCORES)),
        # The mean and variance of the root mean square itself, on whose scale bad days are skewed.
        ("rms", "<f4"),
        ("rms_variance", "<f4"),
        # The variance between neighbouring windows, over that of independent values.
        ("contrasts", "<f4"),
        ("inflation", "<f4"),
    ]
)

LADDER = np.dtype(
    [
        ("scorer", SCORER),
        # In values; with no timestamps, `day` is 0.
        ("step", "<f8"),
        ("day", "<f8"),
        ("seen", "<i8"),
        # Where an incident last went on.
        ("break_at", "<i8"),
        ("sums", "<f8", _TERMS),
        ("rungs", _RUNG, LENGTHS),
    ]
)


def prepare(ladder: Any, baseline: Floats, day: float) -> None:
    """Make a day one of the lengths, since a daily cycle cancels out in it."""
    scores.prepare(ladder["scorer"], baseline)
    doublings = math.floor(math.log2(day / STEPS / SHORTEST_STEP) + 0.5) if day else -1
    doublings = min(doublings, LENGTHS - 1 - int(math.log2(LONGEST_SPELL_DAYS)))
    ladder["day"] = day
    ladder["step"] = day / STEPS / 2**doublings if doublings >= 0 else SHORTEST_STEP


def lengths(ladder: Any) -> Floats:
    found: Floats = STEPS * ladder["step"] * 2.0 ** np.arange(LENGTHS)
    return found


def histories(ladder: Any) -> Floats:
    """How many windows of each length have been learnt, were they laid end to end."""
    found: Floats = (ladder["rungs"]["learnt"].astype(float) + STEPS - 1) / STEPS
    return found


def discount(ladder: Any) -> float:
    """How many values count as one: 1 unless they are proved to cluster."""
    rungs = ladder["rungs"][ladder["rungs"]["contrasts"] >= _KEPT]
    # Overlapping contrasts have 1.5 degrees of freedom a window, and by Wilson and Hilferty the
    # cube root of a variance ratio is close to normal.
    variance = 2 / (9 * 1.5 * rungs["contrasts"] / STEPS)
    proved = rungs["inflation"] > (1 - variance + CLUSTERED * np.sqrt(variance)) ** 3
    return 1 + DISCOUNT_MARGIN * (float(rungs["inflation"][proved].max(initial=1)) - 1)


def spell_rung(ladder: Any) -> int:
    """Doubling a window halves its variance, unless neighbours are correlated or on a cycle."""
    history, day = histories(ladder), ladder["day"] or math.inf
    usable = (history >= FEWEST_SPELLS) & (
        lengths(ladder) <= max(LONGEST_SPELL_DAYS * day, lengths(ladder)[0])
    )
    history = history[usable]
    variance = ladder["rungs"]["covariance"][usable, GEOMETRIC, GEOMETRIC] * history / (history - 1)
    correlation = 2 * variance[1:] / np.maximum(variance[:-1], 1e-12) - 1
    proof = (np.abs(correlation) - LEAST_CORRELATION) * np.sqrt(history[:-1])
    chosen = np.flatnonzero([usable[0], *(proof > CORRELATED)]).max(initial=-1)
    is_short = lengths(ladder) <= min(LONG_ENOUGH, day)
    affordable = np.count_nonzero(is_short & (histories(ladder) >= PLENTY_OF_SPELLS)) - 1
    return int(max(chosen, affordable))


@kernel
def observe(ladder: Any, value: float, surprise: float) -> int:
    """Take a value and the −log of its tail probability. So many rungs complete a step with it."""
    sums, surprise = ladder.sums, min(surprise, LARGEST_SURPRISE)
    scores.add(ladder.scorer, value, sums)
    sums[_SURPRISE] += surprise
    sums[_SURPRISE + 1] += surprise**2
    ladder.seen += 1
    return _end_step(ladder) if ladder.seen >= (ladder.rungs[0].steps + 1) * ladder.step else 0


@kernel
def window(rung: Any) -> Floats:
    """The scores of the latest window, less their usual values."""
    found = np.zeros(SCORES)
    for step in range(rung.steps - STEPS, rung.steps):
        for score in range(SCORES):
            found[score] += rung.means[step % _KEPT, score] / STEPS
    scores.from_means(found)
    for score in range(SCORES):
        found[score] -= rung.centre[score]
    return found


@kernel
def length(ladder: Any, rung: int) -> float:
    return float(STEPS * ladder.step * (1 << rung))


@kernel
def _end_step(ladder: Any) -> int:
    """Pass the step up the ladder: two steps of one length make one of the next."""
    sums, count = ladder.sums, ladder.seen - math.ceil(ladder.rungs[0].steps * ladder.step)
    for term in range(_TERMS):
        sums[term] /= count
    for index in range(LENGTHS):
        rung, size = ladder.rungs[index], length(ladder, index)
        for term in range(_TERMS):
            rung.means[rung.steps % _KEPT, term] = sums[term]
            sums[term] = (sums[term] + rung.means[(rung.steps - 1) % _KEPT, term]) / 2
        rung.steps += 1
        if rung.steps >= _KEPT and ladder.seen - ladder.break_at >= 2 * size - 1:
            _contrast(rung, size, ladder.rungs[max(index - 1, 0)].inflation)
        if ladder.seen - rung.normal_from >= size - 1 and rung.learnt < STEPS * MOST_SPELLS:
            _learn(rung)
        if rung.steps % 2:
            break
    for term in range(_TERMS):
        sums[term] = 0.0
    return index + 1


@kernel
def _contrast(rung: Any, size: float, shorter_inflation: float) -> None:
    """Allan's variance, which a lasting change hardly moves, so long alerts can be learnt from."""
    difference = mean = square = 0.0
    for age in range(_KEPT):
        step = (rung.steps + age) % _KEPT
        difference += rung.means[step, _SURPRISE] / (STEPS if age < STEPS else -STEPS)
        mean += rung.means[step, _SURPRISE] / _KEPT
        square += rung.means[step, _SURPRISE + 1] / _KEPT
    variance = square - mean**2
    ratio = size * difference**2 / 2 / variance if variance > 1e-3 else 1.0
    ratio = min(ratio, LARGEST_CONTRAST * max(1.0, rung.inflation, shorter_inflation))
    rung.contrasts = min(rung.contrasts + 1, STEPS * MOST_SPELLS)
    rung.inflation += (ratio - rung.inflation) / rung.contrasts


@kernel
def _learn(rung: Any) -> None:
    """Welford's update of the scores' mean and covariance."""
    found = window(rung)
    rung.learnt += 1
    share = 1 / rung.learnt
    for score in range(SCORES):
        if rung.learnt > STEPS * FEWEST_SPELLS:
            bound = LARGEST_LEARNT * math.sqrt(rung.covariance[score, score] + 1e-8)
            found[score] = min(max(found[score], -bound), bound)
        rung.centre[score] += share * found[score]
    excess = math.exp(rung.centre[SQUARE] + (1 - share) * found[SQUARE]) - rung.rms
    rung.rms += share * excess
    rung.rms_variance = (1 - share) * (rung.rms_variance + share * excess**2)
    for row in range(SCORES):
        for column in range(SCORES):
            product = share * found[row] * found[column]
            rung.covariance[row, column] = (1 - share) * (rung.covariance[row, column] + product)
