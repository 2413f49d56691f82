"""The probability that a new row has its event within a horizon."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from app.risk.core import Floats, InputError
from app.risk.survival.cox import CoxFit

_KNOTS = 1000
# Keeps exp(x), and its square, within the range of a float.
_LOG_RANGE = 300.0


@dataclass(frozen=True)
class Predictor:
    """All that predictions need, as arrays whose size does not grow with the data."""

    term_means: Floats
    term_sds: Floats
    coefficients: Floats
    covariance: Floats
    times: Floats
    """Knots, from before the first event to the end of follow-up."""
    sums: Floats
    """Per knot, sums over the events so far of 1/φ (the baseline hazard), 1/φ² and x̄/φ."""
    skips: Floats
    """1 where events lie between a knot and the next, so that the sums are interpolated."""

    @classmethod
    def of(cls, fit: CoxFit, term_means: Floats, term_sds: Floats) -> "Predictor":
        likelihood, cohort = fit.likelihood, fit.likelihood.cohort
        times, counts = cohort.times[cohort.deaths > 0], cohort.deaths[cohort.deaths > 0].cumsum()
        # Knots crowd at both ends, where single events matter.
        ends = np.geomspace(1, len(times), _KNOTS // 2).round() - 1
        evenly = np.linspace(0, len(times) - 1, _KNOTS).round()
        knots = np.unique(np.r_[ends, evenly, len(times) - 1 - ends]).astype(np.int64)
        jumps = _bounded_exp(-likelihood.log_denominators)
        firsts = np.append(0, counts[knots[:-1]])
        factors = [np.ones(1), jumps, *likelihood.means]
        parts = [np.add.reduceat(jumps * factor, firsts) for factor in factors]
        sums = np.cumsum(parts, axis=1).T
        return cls(
            term_means,
            term_sds,
            likelihood.parameters,
            fit.covariance,
            times=np.r_[-1.0, times[knots], cohort.times[-1]],
            sums=np.vstack([np.zeros(len(parts)), sums, sums[-1]]),
            skips=np.r_[0.0, np.diff(knots) > 1, 0.0],
        )

    def _sums_at(self, times: Floats) -> Floats:
        knot = np.searchsorted(self.times[:-1], times, side="right") - 1
        start, end = self.times[knot], self.times[knot + 1]
        share = (times - start) * self.skips[knot] / np.where(end > start, end - start, 1)
        return self.sums[knot] + share[:, None] * (self.sums[knot + 1] - self.sums[knot])

    def mean_survival(self, risk: Floats, times: Floats) -> Floats:
        """The mean of S(t) = exp(−H₀(t)·exp(xβ)) over rows with the given xβ."""
        hazards = np.outer(self._sums_at(times)[:, 0], _bounded_exp(risk))
        survival: Floats = np.exp(-hazards).mean(axis=1)
        return survival

    def predict(
        self, terms: Floats, horizons: Floats, elapsed: float, confidence: float
    ) -> tuple[Floats, Floats]:
        """Each row's hazard relative to the mean row's, and its probabilities by horizon.

        The last axis of both holds the estimate and its bounds. The variance of log H is
        Σφ⁻²/H₀² + (x − x̄)'V(x − x̄), the baseline's share and the coefficients' (Tsiatis 1981).
        """
        if elapsed + float(horizons.max()) > self.times[-1]:
            raise InputError(
                "beyond_follow_up",
                f"horizons: no row was followed beyond {self.times[-1]:g}, so the model says "
                "nothing about later times. Keep `elapsed` plus each horizon within that.",
            )
        with np.errstate(over="ignore"):
            rows = ((terms.T - self.term_means) / self.term_sds).clip(-1e100, 1e100)
        risk = rows @ self.coefficients
        sides = special.ndtri((1 + confidence) / 2) * np.array([0.0, -1.0, 1.0])

        def spread(centre: Floats | float, variance: float) -> Floats:
            offsets = rows - centre
            variance += np.einsum("ij,ij->i", offsets @ self.covariance, offsets).clip(0)
            return _bounded_exp(risk[:, None] + np.sqrt(variance)[..., None] * sides)

        relative = spread(0.0, 0.0)
        # With nothing elapsed, events at time 0 still count.
        before = self._sums_at(np.array([elapsed or -1.0]))
        hazards = []
        for horizon, sums in zip(horizons, self._sums_at(elapsed + horizons) - before, strict=True):
            if sums[0] > 0:
                hazards.append(sums[0] * spread(sums[2:] / sums[0], sums[1] / sums[0] ** 2))
            else:
                most = -np.log((1 - confidence) / 2) * self._jump_after(elapsed + horizon)
                hazards.append(relative * [0, 0, most])
        return relative, -np.expm1(-np.stack(hazards, axis=1))

    def _jump_after(self, time: float) -> float:
        """What one event adds to the baseline hazard, for Poisson's bound where none was seen."""
        knot = np.searchsorted(self.times[:-1], time, side="right") - 1
        hazard, squares = self.sums[knot + 1, :2] - self.sums[knot, :2]
        # After the last event, all that is sure is that one row was still at risk.
        return float(squares / hazard) if hazard > 0 else float(np.exp(_LOG_RANGE))


def _bounded_exp(values: Floats) -> Floats:
    powers: Floats = np.exp(values.clip(-_LOG_RANGE, _LOG_RANGE))
    return powers
