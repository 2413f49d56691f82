"""Join the uncertainty of the filter to that of the residuals' tail.

A measure is μ + σ·q, with q from the residuals. An error in the filter that raises every σₜ alike
lowers q to match, so only the next step's error less the window's average one counts; and that
is asymptotically independent of the error that q would have on the true innovations (Francq and
Zakoïan 2015). The two are joined side by side, as in Zou and Donner's (2008) method.
"""

import math

import numpy as np
from scipy import special

from app.risk.core import Estimate, Floats
from app.risk.forecasting.garch import VolatilityModel
from app.risk.forecasting.volatility import Volatility


class NextLoss:
    def __init__(self, fit: Volatility, model: VolatilityModel, confidence: float) -> None:
        self._mean, self._sd = fit.ahead()
        self._confidence = confidence
        now, past = fit.filtered, fit.fitted
        self._influences = past.influences(model)
        of_mean = now.mean_slopes()[:, -1] - past.mean_slopes()[:, :-1].mean(axis=1)
        self._of_mean = np.append(of_mean, np.zeros(4))
        self._of_log_sd = now.slopes[:, -1]
        self._of_scale = self._of_log_sd - past.slopes[:, :-1].mean(axis=1)

    def _reach(self, slopes: Floats) -> float:
        """Student's t times the sandwich error, which under heavy tails rests on few values.

        The degrees of freedom are Satterthwaite's, which count those values.
        """
        squares = (slopes @ self._influences) ** 2
        if not squares.max() > 0:
            return 0.0
        shares = squares / squares.sum()
        freedom = 2 / (shares @ shares)
        return float(special.stdtrit(freedom, (1 + self._confidence) / 2) * np.sqrt(squares.sum()))

    def volatility(self) -> Estimate:
        factor = math.exp(min(self._reach(self._of_log_sd), 50))
        return Estimate.of(self._sd, self._sd / factor, self._sd * factor)

    def measure(self, residual: Estimate) -> Estimate:
        """The next loss's VaR or shortfall, from that of the residuals."""
        point, lower, upper = residual.ends
        if math.isfinite(point):
            reach = self._reach(self._of_mean + point * self._of_scale)
            # An error in σ is a factor, so it reaches further from zero than towards it.
            skew = math.copysign(self._reach(self._of_scale), point)
            down, up = reach * special.exprel(np.minimum([-skew, skew], 1))
            lower = point - math.hypot(point - lower, down)
            upper = point + math.hypot(upper - point, up)
        point, lower, upper = (self._mean + self._sd * value for value in (point, lower, upper))
        return Estimate.of(point, lower, upper)
