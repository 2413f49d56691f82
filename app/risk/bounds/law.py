"""The law of one row's loss, and how it answers.

With chance π the loss is m + sZ, and otherwise m. The centre m, the scale s and π are the row's
own, and the tail of Z is shared. An interval moves each of the four to its own ends in turn, and
adds the changes in squares (Zou and Donner 2008).

Rows come as three lines, their terms: m, log s and the log odds of π. Margins have the same shape.
"""

import math
from dataclasses import dataclass

import numpy as np

from app.risk.core import Floats, Ints, kernel
from app.risk.tails import TailFit, main_tail

# With these log odds a row always has a loss beyond its centre.
CERTAIN = 40.0
# Depths are −log of a chance. The last is past the longest period that can be asked for.
_DEPTHS: Floats = np.concatenate(
    [np.geomspace(1e-3, 0.9, 20), np.arange(1, 10, 0.1), np.arange(10, 36)]
)
_LARGEST = 1e150
_NEVER = -700.0
_DIGITS_OF_A_STEP = 6
# Reasons and effects are told of the level for this period.
TOLD_PERIOD = 100.0
_TOLD_DEPTH = math.log(TOLD_PERIOD)
# An input that adds less than this share of the level's height, or of the chance, is no reason.
_LEAST_REASON = 0.05
_NO_MARGINS = np.zeros((0, 0))
_LEVEL, _LOG_CHANCE, _WORSE_CHANCE = 0, 1, 2

Terms = tuple[float, float, float]


def tail_table(fit: TailFit) -> Floats:
    """The level of Z at each depth: its estimate, lower end and upper end."""
    tail = main_tail(fit)
    table = np.array([tail.level(period).ends for period in np.exp(_DEPTHS)]).T
    return np.maximum.accumulate(table.clip(-_LARGEST, _LARGEST), axis=1)


def without_noise(table: Floats, noise: float) -> Floats:
    """With a lower end for a tail that only looks so heavy for the `noise` in the log scales.

    Where a tail falls as z^−k, lognormal noise raises its levels by exp(k noise² / 2). A tail
    cannot fall faster than the noise's own, for which k noise = √(2 depth).
    """
    logs = np.log(table[0].clip(1e-300))
    slowness = np.gradient(logs, _DEPTHS).clip(1e-9)
    rise = noise * np.minimum(noise / slowness, np.sqrt(2 * _DEPTHS)) / 2
    lower = np.minimum(table[1], table[1] * np.exp(-rise))
    return np.array([table[0], np.maximum.accumulate(lower), table[2]])


def certain_table() -> Floats:
    """That of a Z which is always 1."""
    return np.ones((3, len(_DEPTHS)))


@dataclass(frozen=True)
class Law:
    """With margins, an answer has three lines: the estimates, the lower ends and the upper."""

    table: Floats
    floor: float
    ceiling: float
    step: float
    """To which the losses are rounded, or 0."""
    on_a_step: float
    has_two_outcomes: bool

    def levels(self, rows: Floats, period: float, margins: Floats = _NO_MARGINS) -> Floats:
        return self.rounded(self._answers(_LEVEL, math.log(period), rows, margins))

    def rounded(self, levels: Floats) -> Floats:
        """As the losses are: a count exceeds 0.99 as often as it exceeds 0."""
        if not self.step:
            return levels
        rounded = self.on_a_step + np.round((levels - self.on_a_step) / self.step) * self.step
        tidy = rounded.round(_DIGITS_OF_A_STEP - round(math.log10(self.step)))
        return np.asarray(tidy.clip(self.floor, self.ceiling))

    def chances(
        self, rows: Floats, tolerance: float | Floats, margins: Floats = _NO_MARGINS
    ) -> Floats:
        """Of exceeding it. A rounded loss does so if it lay beyond the next half step."""
        if self.step:
            steps = np.floor((tolerance - self.on_a_step) / self.step + 1e-4)
            rounded = self.on_a_step + (steps + 0.5) * self.step
            is_open = (tolerance >= self.floor) & (tolerance < self.ceiling)
            tolerance = np.where(is_open, rounded, tolerance)
        return self._answers(_LOG_CHANCE, tolerance, rows, margins)

    def told(self, rows: Floats) -> Floats:
        """What reasons speak of: a level or, of two outcomes, the chance of the worse."""
        return self._answers(self._told, _TOLD_DEPTH, rows, _NO_MARGINS)

    def reasons(self, rows: Floats, parts: tuple[Floats, ...], most: int) -> tuple[Ints, Floats]:
        """The inputs that add most to what is told, or −1, and how much each adds.

        `parts` has what each input adds to each term, and no lines for a term that is constant.
        """
        shape = most, rows.shape[1]
        inputs, effects = np.full(shape, -1), np.zeros(shape)
        if most:
            limits = self.floor, self.ceiling
            _strongest(self._told, rows, parts, self.table[0], limits, inputs, effects)
        return inputs, effects

    @property
    def _told(self) -> int:
        return _WORSE_CHANCE if self.has_two_outcomes else _LEVEL

    def _answers(self, kind: int, asked: float | Floats, rows: Floats, margins: Floats) -> Floats:
        answers = np.empty((3 if len(margins) else 1, rows.shape[1]))
        answers[0] = asked
        _with_ends(kind, rows, margins, self.table, (self.floor, self.ceiling), answers)
        return answers if len(margins) else answers[0]


@kernel
def _between(x: float, xs: Floats, ys: Floats) -> float:
    """Linear interpolation, which keeps to the ends."""
    first, count = 0, len(xs) - 1
    while count > 1:
        first += (count // 2) * (xs[first + count // 2] <= x)
        count -= count // 2
    if x >= xs[first + 1] or x <= xs[first]:
        return float(ys[first + (x >= xs[first + 1])])
    share = (x - xs[first]) / (xs[first + 1] - xs[first])
    return float(ys[first] + share * (ys[first + 1] - ys[first]))


@kernel
def _answer(
    kind: int, asked: float, terms: Terms, curve: Floats, limits: tuple[float, float]
) -> float:
    """For a depth, the level; for a tolerance, the log of its chance."""
    (centre, log_scale, log_odds), (floor, ceiling) = terms, limits
    log_share = 0.0 if log_odds >= CERTAIN else -math.log1p(math.exp(-log_odds))
    if kind == _WORSE_CHANCE:
        return math.exp(log_share)
    if kind == _LEVEL:
        z = _between(asked + log_share, _DEPTHS, curve) if asked + log_share > 0 else 0.0
        return min(max(centre + math.exp(log_scale) * z, floor), ceiling)
    z = (asked - centre) * math.exp(-log_scale)
    if asked >= ceiling or z >= curve[-1]:
        return _NEVER
    if asked < floor or z < min(curve[0], 0):
        return 0.0
    return max(log_share - (_between(z, curve, _DEPTHS) if z >= curve[0] else 0), _NEVER)


@kernel
def _with_ends(
    kind: int,
    rows: Floats,
    margins: Floats,
    table: Floats,
    limits: tuple[float, float],
    answers: Floats,
) -> None:
    """The first line of `answers` comes in holding what is asked."""
    middle, low, high = table[0], table[1], table[2]
    for row in range(rows.shape[1]):
        asked, m, s, odds = answers[0, row], rows[0, row], rows[1, row], rows[2, row]
        answers[0, row] = estimate = _answer(kind, asked, (m, s, odds), middle, limits)
        if len(margins):
            below = above = furthest = 0.0
            for move in range(8):
                term, sign = move // 2, 2 * (move % 2) - 1
                by = sign * margins[term, row] if term < 3 else 0.0
                if by or term == 3:
                    terms = m + by * (term == 0), s + by * (term == 1), odds + by * (term == 2)
                    curve = middle if term < 3 else low if sign < 0 else high
                    change = _answer(kind, asked, terms, curve, limits) - estimate
                    below, above = below + min(change, 0) ** 2, above + max(change, 0) ** 2
                    furthest = max(furthest, change)
            # From no chance at all, changes have no scale on which to add up.
            rise = furthest if kind == _LOG_CHANCE and estimate <= _NEVER else math.sqrt(above)
            answers[1, row], answers[2, row] = estimate - math.sqrt(below), estimate + rise
        for end in range(len(answers)):
            own = answers[end, row]
            if kind == _LOG_CHANCE:
                answers[end, row] = math.exp(min(own, 0)) if own > _NEVER else 0
            elif kind == _LEVEL:
                answers[end, row] = min(max(own, limits[0]), limits[1])


@kernel
def _strongest(
    kind: int,
    rows: Floats,
    parts: tuple[Floats, ...],
    curve: Floats,
    limits: tuple[float, float],
    inputs: Ints,
    effects: Floats,
) -> None:
    """An effect is what would go if the input added only what it usually does."""
    to_centre, to_scale, to_odds = parts
    for row in range(rows.shape[1]):
        m, s, odds = rows[0, row], rows[1, row], rows[2, row]
        told = _answer(kind, _TOLD_DEPTH, (m, s, odds), curve, limits)
        least = _LEAST_REASON * abs(told - m * (kind == _LEVEL))
        for at in range(max(len(to_centre), len(to_scale), len(to_odds))):
            a = to_centre[at, row] if len(to_centre) else 0.0
            b = to_scale[at, row] if len(to_scale) else 0.0
            c = to_odds[at, row] if len(to_odds) else 0.0
            if a > 0 or b > _LEAST_REASON / 2 or c > 0:
                effect = told - _answer(kind, _TOLD_DEPTH, (m - a, s - b, odds - c), curve, limits)
                place = len(effects) - 1
                if effect > max(least, effects[place, row]):
                    while place and effect > effects[place - 1, row]:
                        effects[place, row] = effects[place - 1, row]
                        inputs[place, row] = inputs[place - 1, row]
                        place -= 1
                    effects[place, row], inputs[place, row] = effect, at
