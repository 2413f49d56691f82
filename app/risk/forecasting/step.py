"""One forecast from one window of losses, for the next step and for the backtest alike."""

from dataclasses import dataclass

import numpy as np

from app.risk.forecasting.garch import Filtered, VolatilityModel, cold_starts, fit_garch
from app.risk.tails import gpd
from app.risk.types import Floats, InputError


@dataclass(frozen=True)
class Volatility:
    """A filter fitted to (loss − centre)/unit, since the optimiser wants an SD of 1."""

    filtered: Filtered
    converged: bool
    centre: float
    unit: float

    @classmethod
    def fit(
        cls, losses: Floats, model: VolatilityModel, start: "Volatility | None" = None
    ) -> "Volatility":
        """From `start`, the fit of an earlier window, this takes only a few steps."""
        unit = float(losses.std())
        if losses.min() == losses.max() or unit < 1e-100:
            raise InputError(
                "constant_values",
                f"values: {len(losses):,} in a row are all the same, or differ by less than "
                "1e-100, so they have no volatility. Leave them out, or change the unit.",
            )
        centre = float(losses.mean())
        starts = [start.filtered.parameters] if start else cold_starts()
        return cls(*fit_garch((losses - centre) / unit, model, starts), centre, unit)

    def ahead(self) -> tuple[float, float]:
        """The mean and SD of the next loss."""
        filtered = self.filtered
        return self.centre + self.unit * filtered.mean[-1], self.unit * filtered.volatility[-1]


@dataclass(frozen=True)
class Peaks:
    """The most likely GPD for the largest values, joined to the empirical body below them."""

    values: Floats
    threshold: float
    rate: float
    scale: float
    shape: float

    @classmethod
    def fit(cls, values: Floats) -> "Peaks":
        """To n^(2/3) of n values: McNeil and Frey's 100 of 1,000, and further out as n grows."""
        place = len(values) - 1 - round(len(values) ** (2 / 3))
        ordered = np.partition(values, place)
        threshold, largest = float(ordered[place]), ordered[place:]
        excesses = largest[largest > threshold] - threshold
        # Values that are capped can leave nothing beyond the threshold.
        scale, shape, _ = gpd.fit_mle(excesses) if len(excesses) else (0.0, 0.0, 0.0)
        return cls(values, threshold, len(excesses) / len(values), scale, shape)

    def measures(self, alphas: Floats) -> Floats:
        """VaR and expected shortfall, a row for each α."""
        return np.array([self._at(alpha) for alpha in alphas])

    def _at(self, alpha: float) -> tuple[float, float]:
        if alpha < self.rate:
            beyond = (alpha / self.rate, self.scale, self.shape)
            return self.threshold + gpd.level(*beyond), self.threshold + gpd.shortfall(*beyond)
        var = min(float(np.quantile(self.values, 1 - alpha)), self.threshold)
        body = (self.values.clip(var, self.threshold) - var).mean()
        return var, var + (body + self.rate * gpd.shortfall(1.0, self.scale, self.shape)) / alpha
