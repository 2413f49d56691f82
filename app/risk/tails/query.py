"""Answers from a stored fit alone. Values go in and come out with the caller's sign."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.risk.core import Estimate, Floats, InputError, Notice
from app.risk.tails.cloud import Body, Cloud, excess_levels
from app.risk.tails.model import Model, Parameters
from app.risk.tails.options import TailQuestion
from app.risk.tails.results import (
    ExceedanceProbability,
    GevAnswers,
    GpdAnswers,
    ReturnLevel,
    ReturnLevelAndShortfall,
    TailAnswers,
    TailFit,
    WorstCase,
)

# A period this many times the length of the data gets a warning.
_FAR = 20


@dataclass(frozen=True)
class Tail:
    """A fitted model, ready for questions."""

    model: Model
    parameters: Parameters
    resolution: float

    @cached_property
    def point(self) -> Cloud:
        return self.model.single(self.parameters)

    def quantiles(self, probabilities: Floats) -> Floats:
        """On the upper-tail scale. The body is kept from reaching past the start of the tail."""
        origin, scale, shape, rate = self.parameters
        heights = -np.log1p(-probabilities) if self.model.maxima else probabilities
        scales, shapes = np.repeat([[scale], [shape]], len(heights), axis=1)
        levels = origin + excess_levels(heights / rate, scales, shapes)
        if (below := probabilities > self.point.join[0]).any():
            levels[below] = np.minimum(self.model.body.quantile(probabilities[below]), origin)
        return levels

    def level(self, period: float) -> Estimate:
        probability = self._probability(period)
        levels = self.model.plausible.levels(probability)
        point = float(self.quantiles(np.array([probability]))[0])
        return self._signed(self.model.estimate(point, levels, self._slack))

    def shortfall(self, period: float) -> Estimate:
        probability = self._probability(period)
        point = float(self.point.shortfalls(probability)[0])
        shortfalls = self.model.plausible.shortfalls(probability)
        # The hedge rests on a few values, too few to make the mean infinite on their own.
        own, hedge = np.split(shortfalls, [len(self.model.likely.shape)])
        return self._signed(self.model.estimate(point, np.append(own, hedge[hedge < np.inf])))

    def exceedance(self, value: float) -> Estimate:
        value *= self.model.settings.sign
        if self.resolution:
            # A rounded value exceeds this one if it was beyond the next edge before rounding.
            offset = (value - self.model.body.quantiles[-1]) % self.resolution
            on_grid = offset > self.resolution * (1 - 1e-6)
            value += self._slack - (0 if on_grid else offset)
        point = float(self.point.survivals(value)[0])
        return self.model.estimate(point, self.model.plausible.survivals(value))

    def worst_case(self, horizon: float) -> WorstCase:
        settings = self.model.settings
        count = max(horizon * settings.values_per_unit * self.model.sketch.extremal_index, 1.0)
        bound = self.model.hedged.thinned.bound(count, 1 - settings.confidence) + self._slack
        # Whatever the model says, what the data reach three times too often is no bound.
        too_often = -3 * np.expm1(np.log([settings.confidence]) / count)
        bound = max(bound, float(self.model.body.quantile(too_often)[0]))
        return WorstCase(
            horizon=horizon, confidence=settings.confidence, bound=settings.sign * bound
        )

    def gpd_answers(self, question: TailQuestion) -> GpdAnswers:
        return GpdAnswers(
            return_levels=[
                ReturnLevelAndShortfall(
                    period=period,
                    level=self.level(period),
                    expected_shortfall=self.shortfall(period),
                )
                for period in question.return_periods
            ],
            exceedance_probabilities=self._exceedances(question),
            worst_case=self.worst_case(question.horizon),
        )

    def gev_answers(self, question: TailQuestion) -> GevAnswers:
        return GevAnswers(
            return_levels=[
                ReturnLevel(period=period, level=self.level(period))
                for period in question.return_periods
            ],
            exceedance_probabilities=self._exceedances(question),
            worst_case=self.worst_case(question.horizon),
        )

    @property
    def _slack(self) -> float:
        return self.resolution / 2

    def _exceedances(self, question: TailQuestion) -> list[ExceedanceProbability]:
        return [
            ExceedanceProbability(value=value, probability=self.exceedance(value))
            for value in question.tolerances
        ]

    def _probability(self, period: float) -> float:
        settings = self.model.settings
        if period * settings.values_per_unit <= 1:
            raise InputError(
                "period_too_short",
                f"return_periods: {period:g} {settings.period_unit} is no more than one value; "
                f"give a period above {1 / settings.values_per_unit:.3g}.",
            )
        return 1 / (period * settings.values_per_unit)

    def _signed(self, upper_tail: Estimate) -> Estimate:
        if self.model.settings.tail == "upper":
            return upper_tail
        assert upper_tail.lower is not None and upper_tail.upper is not None
        return Estimate(
            estimate=-upper_tail.estimate, lower=-upper_tail.upper, upper=-upper_tail.lower
        )


def tails_of(fit: TailFit, confidence: float | None = None) -> tuple[Tail | None, Tail | None]:
    """The GPD and the GEV of a stored fit."""
    sketch, settings = fit.sketch, fit.settings
    settings = settings.model_copy(update={"confidence": confidence or settings.confidence})
    body = Body(np.array(sketch.tail_probabilities), np.array(sketch.quantiles), fit.n_effective)
    gpd = gev = None
    if fit.gpd and sketch.gpd:
        origin, rate = settings.sign * fit.gpd.threshold, fit.gpd.exceedance_rate
        found = Parameters(origin, fit.gpd.scale.estimate, fit.gpd.shape.estimate, rate)
        gpd = Tail(Model(sketch.gpd, False, body, settings), found, sketch.resolution)
    if fit.gev and sketch.gev:
        origin, rate = (
            fit.gev.location.estimate,
            1 / main_choice(sketch.gev.choices, sketch.gev.shares),
        )
        found = Parameters(origin, fit.gev.scale.estimate, fit.gev.shape.estimate, rate)
        resolution = sketch.resolution if sketch.gev.all_blocks else 0.0
        gev = Tail(Model(sketch.gev, True, body, settings), found, resolution)
    return gpd, gev


def main_choice(choices: list[float], shares: list[float]) -> float:
    """The threshold or block size at which the parameters are reported."""
    return choices[shares.index(max(shares))]


def main_tail(fit: TailFit, confidence: float | None = None) -> Tail:
    """The GPD, or the GEV where only that was fitted."""
    return next(tail for tail in tails_of(fit, confidence) if tail)


@np.errstate(all="ignore")
def answer(fit: TailFit, question: TailQuestion) -> TailAnswers:
    """New periods, tolerances, horizon and confidence, in the fit's unit of time."""
    gpd, gev = tails_of(fit, question.confidence)
    length = fit.n_effective / fit.settings.values_per_unit
    return TailAnswers(
        gpd=gpd.gpd_answers(question) if gpd else None,
        gev=gev.gev_answers(question) if gev else None,
        warnings=extrapolation_notices(question, length, fit.settings.period_unit),
    )


@np.errstate(all="ignore")
def predictive_level(fit: TailFit, period: float) -> float:
    """The level that a new value exceeds with chance 1/period, parameter uncertainty included.

    The period counts values.
    """
    tail = main_tail(fit, 0.99)
    return fit.settings.sign * (tail.model.posterior.bound(1.0, 1 / period) + tail.resolution / 2)


@np.errstate(all="ignore")
def quantiles(fit: TailFit, tail_probabilities: Floats) -> Floats:
    """The values exceeded with these probabilities in (0, 1): the sketch joined to the tail."""
    return fit.settings.sign * main_tail(fit).quantiles(np.asarray(tail_probabilities, float))


def extrapolation_notices(question: TailQuestion, length: float, unit: str) -> list[Notice]:
    longest = max([*question.return_periods, question.horizon])
    if longest <= _FAR * length:
        return []
    message = (
        f"A period of {longest:,.0f} {unit} is {longest / length:,.0f} times what the data are "
        "worth. So far out, the answer rests on the tail keeping its shape, which the data cannot "
        "show. Use the interval's far end, and collect more data."
    )
    return [Notice(code="far_extrapolation", message=message)]
