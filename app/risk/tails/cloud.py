"""Many fitted tails at once, each joined to the empirical body below it."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from app.risk.core import Floats, kernel
from app.risk.tails import gpd

_ARRAYS = ("origin", "scale", "shape", "rate", "join", "noise")


@dataclass(frozen=True)
class Body:
    """The empirical distribution: quantiles by rising tail probability."""

    probabilities: Floats
    quantiles: Floats
    size: float

    @cached_property
    def _logs(self) -> Floats:
        return np.log(self.probabilities)

    def quantile(self, probability: Floats) -> Floats:
        return np.interp(np.log(probability), self._logs, self.quantiles)

    def survival(self, value: float) -> float:
        if value < self.quantiles[-1]:
            return 1.0
        log = np.interp(value, self.quantiles[::-1], self._logs[::-1])
        return math.exp(max(self._logs[0], log))

    def vary(self, probability: float, noise: Floats) -> Floats:
        """An observed frequency, moved by `noise` standard errors on the logit scale."""
        error = 1 / math.sqrt(max(self.size * probability * (1 - probability), 1))
        return 1 / (1 + (1 / probability - 1) * np.exp(noise * -error))

    def layer(self, low: float, highs: Floats, noise: Floats) -> Floats:
        """The mean of how far the values reach above `low`, counted up to each of `highs`."""
        inside = self.quantiles > low
        reach = np.append(self.quantiles[inside] - low, 0.0)[::-1]
        chance = np.append(self.probabilities[inside], self.survival(low))[::-1]
        middle = np.sqrt(chance[1:] * chance[:-1])
        first, second = (
            np.interp(highs - low, reach, np.append(0.0, np.cumsum(middle * np.diff(reach**power))))
            for power in (1, 2)
        )
        spread = np.sqrt(np.maximum(second / np.maximum(first**2, 1e-310) - 1, 0) / self.size)
        return np.asarray(first * np.exp(noise * spread))


@dataclass(frozen=True)
class Cloud:
    """Tails t(x) = rate × (1 + ξ (x − origin) / σ)^(−1/ξ), one per element.

    For the GPD, t is the chance that a value exceeds x; for the GEV that chance is 1 − exp(−t).
    At tail probabilities above `join` the body takes over, moved by `noise` standard errors.
    """

    origin: Floats
    scale: Floats
    shape: Floats
    rate: Floats
    join: Floats
    noise: Floats
    maxima: bool
    body: Body

    @cached_property
    def thinned(self) -> Self:
        """A third of the tails, which is plenty for a mean or a median."""
        return replace(self, **{name: getattr(self, name)[1::3].copy() for name in _ARRAYS})

    def joined(self, other: Self) -> Self:
        both: dict[str, Any] = {
            name: np.append(getattr(self, name), getattr(other, name)) for name in _ARRAYS
        }
        return replace(self, **both)

    def formula(self, height: float) -> Floats:
        """Where t(x) equals `height`."""
        return self.origin + excess_levels(height / self.rate, self.scale, self.shape)

    def levels(self, probability: float) -> Floats:
        levels = self.formula(-math.log1p(-probability) if self.maxima else probability)
        if (below := probability > self.join).any():
            observed = self.body.quantile(self.body.vary(probability, self.noise[below]))
            levels[below] = observed
        return levels

    def shortfalls(self, probability: float) -> Floats:
        """The level, plus the mean of how far values exceed it, divided by its probability."""
        relative = np.minimum(probability, self.join) / self.rate
        shortfalls = self.origin + _shortfalls(relative, self.scale, self.shape)
        if (below := probability > self.join).any():
            level = float(self.body.quantile(np.array([probability]))[0])
            beyond = self.rate * _shortfalls(np.ones(len(below)), self.scale, self.shape)
            within = self.body.layer(level, self.origin[below], self.noise[below])
            shortfalls[below] = level + (within + beyond[below]) / probability
        return shortfalls

    def survivals(self, value: float) -> Floats:
        chances = self.rate * excess_survivals(value - self.origin, self.scale, self.shape)
        if self.maxima:
            chances = -np.expm1(-chances)
        if (below := (value < self.origin) & (self.join <= 1)).any():
            chances[below] = self.body.vary(self.body.survival(value), self.noise[below])
        return np.minimum(chances, 1.0)

    def bound(self, count: float, risk: float) -> float:
        """The value that any of the next `count` exceeds with chance `risk`, over all the tails."""

        @cache
        def surplus(value: float) -> float:
            chance = -np.expm1(count * np.log1p(-self.survivals(value))).mean()
            return math.log(risk / max(chance, 1e-300))

        # Each tail has such a value of its own, and the one of them all lies among those.
        own = np.sort(self.levels(min(-math.expm1(math.log1p(-risk) / count), 1 - 1e-12)))
        own[np.isnan(own)] = math.inf
        ladder = own[np.arange(32) * (len(own) - 1) // 31].tolist()
        rung = min(max(bisect_left(ladder, 0.0, key=surplus), 1), len(ladder) - 1)
        low, high = ladder[rung - 1], ladder[rung]
        for _ in range(40):
            if not math.isfinite(high - low) or not surplus(low) < 0 < surplus(high):
                return float(low if surplus(low) >= 0 else high)
            if surplus(high) - surplus(low) < 0.1:
                break
            middle = (low + high) / 2
            low, high = (middle, high) if surplus(middle) < 0 else (low, middle)
        return float(low + (high - low) * (surplus(low) / (surplus(low) - surplus(high))))


@kernel
def excess_levels(probabilities: Floats, scales: Floats, shapes: Floats) -> Floats:
    results = np.empty(len(scales))
    for i in range(len(scales)):
        results[i] = gpd.level(probabilities[i], scales[i], shapes[i])
    return results


@kernel
def _shortfalls(probabilities: Floats, scales: Floats, shapes: Floats) -> Floats:
    results = np.empty(len(scales))
    for i in range(len(scales)):
        results[i] = gpd.shortfall(probabilities[i], scales[i], shapes[i])
    return results


@kernel
def excess_survivals(excesses: Floats, scales: Floats, shapes: Floats) -> Floats:
    results = np.empty(len(scales))
    for i in range(len(scales)):
        results[i] = gpd.survival(excesses[i], scales[i], shapes[i])
    return results
