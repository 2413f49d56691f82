"""A tail model's answers on another day, with the uncertainty of the trend that leads there.

The model's own error and the trend's are independent, so each end of an interval lies at the
hypotenuse of their two distances from the estimate (Zou and Donner 2008).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from app.risk.core import Estimate, Floats
from app.risk.tails.curves import Curves
from app.risk.tails.drift import Drift, Maps
from app.risk.tails.textbook import Textbook

_HORIZON_STEPS = np.linspace(0, 1, 9)


@dataclass(frozen=True)
class Moved:
    model: Curves | Textbook
    curves: Curves
    drift: Drift
    day: float
    confidence: float

    def quantiles(self, probabilities: Floats) -> Floats:
        return self._limited(self._best.forward(self.model.quantiles(probabilities)))

    def level(self, probability: float) -> Estimate:
        return self._moved(self.model.level(probability))

    def shortfall(self, probability: float) -> Estimate:
        return self._moved(self.model.shortfall(probability))

    def exceedance(self, value: float) -> Estimate:
        if not self.curves.least <= value < self.curves.most:
            return self.model.exceedance(value)
        values = self._maps.back(value)
        own = self.model.exceedance(float(values[0, 0])).ends
        others = [
            self.model.exceedance(float(each)).estimate for each in (values.max(), values.min())
        ]
        if own[0] == 0:
            return Estimate.of(0, 0, max(own[2], others[1]))
        return Estimate.of(*np.exp(_combined(np.log(own), np.log(others))).clip(max=1))

    def bound(self, count: float, risk: float, horizon: float) -> float:
        """What any of `count` values, spread over the horizon, exceeds with chance `risk`."""
        days = self.day + _HORIZON_STEPS * horizon * self.drift.days_per_unit
        maps = self.drift.onto(days, -ndtri(risk))
        worst = int(maps.forward(self.curves.bound(count, 0.5)).max(axis=1).argmax())
        middle, own, steep = (
            self.curves.bound(count, chance, Maps(maps.offset[row], maps.factor[row]))
            for row, chance in ((0, 0.5), (0, risk), (worst, 0.5))
        )
        return float(self._limited(np.array(middle + math.hypot(own - middle, steep - middle))))

    @cached_property
    def _maps(self) -> Maps:
        return self.drift.onto(self.day, ndtri((1 + self.confidence) / 2))

    @cached_property
    def _best(self) -> Maps:
        return Maps(self._maps.offset[0], self._maps.factor[0])

    def _moved(self, found: Estimate) -> Estimate:
        own, others = self._best.forward(np.array(found.ends)), self._maps.forward(found.estimate)
        if math.isfinite(found.estimate):
            own = _combined(own, np.array([others.min(), others.max()]))
            # Far out the trend's error at the estimate dwarfs the lower end, which has its own.
            own[1] = max(own[1], self._maps.forward(found.ends[1]).min())
        return Estimate.of(*self._limited(own))

    def _limited(self, values: Floats) -> Floats:
        return values.clip(self.curves.least, self.curves.most)


def _combined(own: Floats, others: Floats) -> Floats:
    return np.append(own[0], own[0] + [-1, 1] * np.hypot(own[1:] - own[0], others - own[0]))
