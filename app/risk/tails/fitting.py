"""The steps of one fit: what both models share, and then each of them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from app.risk.core import Estimate, Floats, InputError, Notice
from app.risk.tails import averaging, dependence, mle
from app.risk.tails.blocks import block_maxima
from app.risk.tails.cloud import Body
from app.risk.tails.model import Model, Parameters
from app.risk.tails.options import TailOptions
from app.risk.tails.query import Tail, main_choice
from app.risk.tails.results import GevFit, GpdFit, ModelSketch, TailSettings, ThresholdCandidate
from app.risk.tails.sample import Points, Sample
from app.risk.tails.series import Series, too_few
from app.risk.tails.thresholds import choose_threshold

R = TypeVar("R", GpdFit, GevFit)

_FEWEST_FOR_AUTO = 30


@dataclass(frozen=True)
class Fitted(Generic[R]):
    result: R
    tail: Tail
    sample: Sample | None
    """The values or maxima behind it; None for maxima over all blocks."""


class Fitting:
    def __init__(self, series: Series, options: TailOptions) -> None:
        self.series, self.options = series, options
        self.notices: list[Notice] = []
        self.settings = TailSettings(
            **options.model_dump(include=set(TailSettings.model_fields)),
            values_per_unit=series.values_per_unit,
        )
        self.sample = sample = Sample.of(series.values, series.rows)
        self.is_auto = options.method == "auto"
        averages = (
            self.is_auto and options.threshold == "auto" and options.clustering != "decluster"
        )
        self.resolution = sample.resolution() if averages else 0.0
        self.smooth = sample.unrounded(self.resolution) if self.resolution else sample
        self.rungs = averaging.ladder(sample, self.resolution)

        self.threshold: float | None = None
        self.tried: list[ThresholdCandidate] = []
        if options.model != "gev" and options.threshold != "auto":
            self.threshold, self.tried = choose_threshold(
                sample, options.threshold, options.seed, self.settings.sign
            )
        self.clustering = None
        if series.ordered and options.block_size != 1:
            usual = sample.values[min(round(2 * sample.size ** (2 / 3)), sample.size // 4)]
            threshold = float(usual) if self.threshold is None else self.threshold
            self.clustering = dependence.find_clustering(series.values, threshold)
        self.extremal_index = 1.0
        if self.clustering and self.clustering.clustered:
            self.extremal_index = max(self.clustering.extremal_index, 2 / sample.size)
        tempered = self.is_auto and options.clustering == "auto"
        self.worth = 1 / dependence.variance_inflation(self.extremal_index) if tempered else 1.0
        self.worth = max(self.worth, min(_FEWEST_FOR_AUTO / sample.size, 1.0))
        probabilities, quantiles = self.smooth.sketch()
        self.body = Body(
            probabilities, np.maximum(quantiles, sample.values[-1]), sample.size * self.worth
        )

    @cached_property
    def points(self) -> Points:
        """The sample condensed, with weights that add up to its effective size."""
        cuts = [] if self.threshold is None else [self.sample.count_above(self.threshold)]
        values, weights = self.smooth.condensed(*self.sample.cuts, *cuts)
        return Points(values, weights * self.worth)

    @cached_property
    def averaged(self) -> averaging.Averaging:
        if self.sample.size < _FEWEST_FOR_AUTO:
            raise too_few(
                self.sample.size, "values" if self.series.rows is None else "distinct rows"
            )
        return averaging.average_thresholds(self.points, self.rungs, self.sample.size)

    def gpd(self) -> Fitted[GpdFit]:
        sample, points, index = self.sample, self.points, self.extremal_index
        if self.threshold is None:
            thresholds, _, shares = self.averaged
        else:
            thresholds, shares = np.array([self.threshold]), np.ones(1)
        threshold = float(thresholds[shares.argmax()])
        declusters = self.options.clustering == "decluster" and self.series.ordered
        if declusters:
            sample, index = self._peaks(threshold), 1.0
            points = sample.condensed()
        if declusters or not self.is_auto:
            thresholds, shares = np.array([threshold]), np.ones(1)
        averages = self.is_auto and self.threshold is None and not declusters
        model = self._model(points, thresholds, shares, False, index, averages)
        fitted, _, rate = model.fitted_to(threshold)
        count = sample.count_above(threshold)
        if self.is_auto:
            found = self._central(model, averages)
            height = mle.log_likelihood(fitted, found, False) / self.worth
        else:
            exact = Points(sample.values[:count], sample.weights[:count])
            scale, shape, height = mle.fit_gpd(exact, threshold)
            found = Parameters(threshold, scale, shape, rate)
        tail, sign = Tail(model, found, self.resolution), self.settings.sign
        end = threshold - found.scale / found.shape if found.shape < 0 else math.inf
        result = GpdFit(
            threshold=sign * threshold,
            n_exceedances=round(sample.weight_above(threshold)),
            exceedance_rate=rate,
            log_likelihood=height,
            standard_errors=None if self.is_auto else mle.standard_errors(fitted, found, False),
            end_point=sign * end,
            candidates=[
                one.model_copy(update={"threshold": sign * one.threshold}) for one in self.tried
            ],
            **_parameter_estimates(tail),
            **dict(tail.gpd_answers(self.options)),
        )
        return Fitted(result, tail, sample if declusters else self.smooth)

    def gev(self) -> Fitted[GevFit]:
        sample, index = None, self.extremal_index if self.is_auto else 1.0
        if self.is_auto and self.options.block_size == "auto":
            sizes, shares = averaging.average_block_sizes(self.points, self.averaged)
            model = self._model(self.points, sizes, shares, True, index, averages=True)
            size = main_choice(sizes.tolist(), shares.tolist())
            n_blocks = round(self.sample.size / size)
        else:
            maxima, size, notices = block_maxima(self.series, self.options)
            self.notices += notices
            sample, n_blocks = Sample.of(maxima), len(maxima)
            # The least maxima shape the likelihood as much as the largest.
            points = sample.condensed(*(n_blocks - sample.cuts))
            model = self._model(points, np.array([size * index]), np.ones(1), True, index)
        fitted, _, rate = model.fitted_to(main_choice(model.sketch.choices, model.sketch.shares))
        if self.is_auto:
            found = self._central(model, sample is None)
            height = mle.log_likelihood(fitted, found, True)
        else:
            location, scale, shape, height = mle.fit_gev(maxima)
            found = Parameters(location, scale, shape, rate)
        tail = Tail(model, found, self.resolution if sample is None else 0.0)
        result = GevFit(
            block_size=int(size) if size == int(size) else size,
            n_blocks=n_blocks,
            log_likelihood=height,
            standard_errors=None if self.is_auto else mle.standard_errors(fitted, found, True),
            **_parameter_estimates(tail),
            **dict(tail.gev_answers(self.options)),
        )
        return Fitted(result, tail, sample)

    def _model(
        self,
        points: Points,
        choices: Floats,
        shares: Floats,
        maxima: bool,
        index: float,
        averages: bool = False,
    ) -> Model:
        if self.is_auto and index < 1:
            index = dependence.cautious_index(self.series.values, self.sample.values, index)
        repeats = self.series.rows is not None and (averages or not maxima)
        sketch = ModelSketch(
            values=points.values.tolist(),
            weights=points.weights.tolist(),
            choices=choices.tolist(),
            shares=shares.tolist(),
            all_blocks=maxima and averages,
            hedge_threshold=averaging.hedge_threshold(points, self.rungs, self.sample.size)
            if averages
            else None,
            extremal_index=index,
            typical_top=self.smooth.typical_top() if repeats else None,
        )
        return Model(sketch, maxima, self.body, self.settings)

    def _peaks(self, threshold: float) -> Sample:
        self.clustering = dependence.find_clustering(self.series.values, threshold)
        run_length = self.clustering.run_length if self.clustering else 0
        peaks = dependence.cluster_peaks(self.series.values, threshold, run_length)
        if len(peaks) < averaging.FEWEST_EXCEEDANCES or np.ptp(peaks) == 0:
            raise InputError(
                "too_few_exceedances",
                f"clustering: the exceedances form only {len(np.unique(peaks))} clusters whose "
                'peaks differ. Choose a less extreme threshold, or clustering "auto".',
            )
        return Sample.of(peaks)

    def _central(self, model: Model, averages: bool) -> Parameters:
        return averaging.central_parameters(model, self._pilot if averages else None)

    @cached_property
    def _pilot(self) -> Parameters:
        thresholds, _, shares = self.averaged
        model = self._model(self.points, thresholds, shares, False, 1.0)
        return averaging.sharpest_tail(model, self.rungs, self.sample.size)


def _parameter_estimates(tail: Tail) -> dict[str, Estimate]:
    """Each plausible tail is first restated at the reported threshold or block size."""
    model, found = tail.model, tail.parameters
    cloud = model.likely
    rates = cloud.rate if model.maxima else cloud.join
    # Tails that start further out say nothing about this threshold.
    reaching = rates >= found.rate * (1 - 1e-9)
    scales = cloud.scale * (rates / found.rate) ** cloud.shape
    estimates = {
        "shape": model.estimate(found.shape, cloud.shape),
        "scale": model.estimate(found.scale, scales[reaching]),
    }
    if model.maxima:
        estimates["location"] = model.estimate(found.origin, cloud.formula(found.rate)[reaching])
    return estimates
