"""The data's own distribution, as the few quantiles that every answer starts from."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from app.risk.core import Floats


@dataclass(frozen=True)
class Body:
    """Quantiles from the largest value to the least."""

    probabilities: Floats
    quantiles: Floats
    counts: Floats
    """How many independent values beyond each quantile it is as well known as."""
    resolution: float = 0.0

    @cached_property
    def logs(self) -> Floats:
        return np.log(self.probabilities)

    @property
    def size(self) -> float:
        return float(self.counts[-1])

    def quantile(self, probability: Any) -> Any:
        return np.interp(np.log(probability), self.logs, self.quantiles)

    def survival(self, value: float) -> float:
        if value < self.quantiles[-1]:
            return 1.0
        return math.exp(np.interp(value, self.quantiles[::-1], self.logs[::-1]))

    def count_at(self, probability: float) -> float:
        return float(np.interp(probability, self.probabilities, self.counts))

    def probability_at(self, count: Any) -> Any:
        return np.interp(count, self.counts, self.probabilities)

    def origin(self, threshold: float | None) -> tuple[float, float]:
        """The median, or the first value past one that many share, and the chance of more."""
        middle = (1 + self.probabilities[0]) / 2
        beyond = np.count_nonzero(self.quantiles > self.quantile(middle) + self.resolution)
        place = max(int(beyond) - 1, 0)
        if threshold is not None and threshold < self.quantiles[place]:
            return threshold, self.survival(threshold)
        return float(self.quantiles[place]), float(self.probabilities[place])

    def resampled(self, rng: np.random.Generator) -> Self:
        """The order statistics of a bootstrap sample, from gamma spacings of uniform ones."""
        gaps = rng.gamma(np.diff(self.counts, prepend=0)).cumsum()
        chances = self.probabilities * gaps / gaps[-1] * self.size / self.counts
        return replace(self, quantiles=self.quantile(np.maximum.accumulate(chances)))
