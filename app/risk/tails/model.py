"""One model's uncertainty, rebuilt from its sketch by the same code at a fit and at a query."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from app.risk.core import Estimate, Floats
from app.risk.tails import likelihood, uncertainty
from app.risk.tails.cloud import Body, Cloud
from app.risk.tails.results import ModelSketch, TailSettings
from app.risk.tails.sample import Points

_DRAWS, _MOST_DRAWS = 2048, 16_384
# A block's maximum lies below the value of this many times its own rank once in a thousand.
_DEEPEST = 7.0


class Parameters(NamedTuple):
    """One tail of a `Cloud`: the origin is the GPD's threshold or the GEV's location."""

    origin: float
    scale: float
    shape: float
    rate: float


def all_block_maxima(sample: Points, block_size: float) -> Points:
    """Each point, weighted by how often it is a block's maximum over all shuffles of the sample.

    This uses the data better than any one division into blocks (Oorschot and Zhou, 2020).
    """
    ranks = np.cumsum(sample.weights)
    deep = int(np.searchsorted(ranks, _DEEPEST * ranks[-1] / block_size))
    count = max(deep, int(np.argmax(sample.values < sample.values[0])) + 1)
    chances = np.ones(min(count + 1, len(ranks)))
    below = (1 - ranks[: len(chances) - 1] / ranks[-1]) ** block_size
    chances[1:] = below
    chances[:-1] -= below
    return Points(
        sample.values[: len(chances)], np.maximum(chances, 1e-9) * (ranks[-1] / block_size)
    )


@cache
def _normal_scores(count: int) -> Floats:
    """Standard normal values, of which every run is evenly spread."""
    scores: Floats = ndtri((0.5 + np.arange(count) * (math.sqrt(2) - 1)) % 1)
    return scores


@dataclass(frozen=True)
class Model:
    sketch: ModelSketch
    maxima: bool
    body: Body
    settings: TailSettings
    _fitted: dict[float, tuple[Points, float, float]] = field(default_factory=dict)

    @cached_property
    def points(self) -> Points:
        return Points(np.array(self.sketch.values), np.array(self.sketch.weights))

    def fitted_to(self, choice: float) -> tuple[Points, float, float]:
        """For a threshold or block size: the points, what they are measured from, and the rate."""
        if choice not in self._fitted:
            self._fitted[choice] = self._select(choice)
        return self._fitted[choice]

    def _select(self, choice: float) -> tuple[Points, float, float]:
        if not self.maxima:
            points = self.points.above(choice)
            return points, choice, min(float(points.weights.sum()) / self.body.size, 1.0)
        points = all_block_maxima(self.points, choice) if self.sketch.all_blocks else self.points
        return points, float(points.values[-1]), 1 / choice

    def mode(self, choice: float) -> Parameters:
        """The most probable tail for one threshold or block size."""
        points, origin, rate = self.fitted_to(choice)
        y, unit = points.standardised(origin)
        location, scale, shape, _ = likelihood.maximise(y, points.weights, self.maxima, True)
        return Parameters(origin + unit * location, unit * scale, shape, rate)

    def single(self, tail: Parameters) -> Cloud:
        origin, scale, shape, rate = np.array(tail)[:, None]
        join = np.array([self._join(tail.rate)])
        return Cloud(origin, scale, shape, rate, join, np.zeros(1), self.maxima, self.body)

    @cached_property
    def posterior(self) -> Cloud:
        def draw(y: Floats, weights: Floats, noise: Floats) -> Floats:
            return uncertainty.posterior(y, weights, self.maxima, noise)

        # Enough draws for some to lie beyond each end of an interval.
        count = _DRAWS * 2 ** max(math.ceil(math.log2(0.04 / (1 - self.settings.confidence))), 0)
        noise = _normal_scores(min(count, _MOST_DRAWS))
        top = self.sketch.typical_top
        if top is None or top >= self.points.values[0]:
            return self._mixture(draw, noise, [self])
        # However little a repeat weighs, it rules out every tail that ends below it, which lifts
        # a bounded tail too high. So half the draws see no more than one value per row would show.
        values = np.minimum(self.points.values, top).tolist()
        capped = self.sketch.model_copy(update={"values": values})
        typical = Model(capped, self.maxima, self.body, self.settings)
        return self._mixture(draw, noise, [self, typical])

    @cached_property
    def hedged(self) -> Cloud:
        """The posterior, and some heavier tails that are fitted to the top few values alone.

        A rare second source of large values shows in too few of them to fail a test of fit. The
        more data there are, the rarer it must be to hide.
        """
        threshold = self.sketch.hedge_threshold
        if threshold is None:
            return self.posterior
        count = round(len(self.posterior.shape) * 0.12 * min(500 / self.body.size, 1) ** 0.3)
        points, noise = self.points.above(threshold), self.posterior.noise[: 2 * count]
        y, unit = points.standardised(threshold)
        # Draws come from the lightest tail to the heaviest.
        _, scale, shape = uncertainty.posterior(y, points.weights, False, noise)[:, count:]
        rate = float(points.weights.sum()) / self.body.size
        heavier = replace(
            self.posterior,
            origin=np.full(count, threshold),
            scale=unit * scale,
            shape=shape,
            rate=self.body.vary(rate, noise[:count]),
            join=np.full(count, rate),
            noise=noise[:count],
        )
        return self.posterior.joined(heavier)

    @cached_property
    def likely(self) -> Cloud:
        """The tails that the parameters' intervals are read from."""
        if self.settings.bootstrap:
            return self._bootstrap()
        return self._contour() if self.settings.method == "mle" else self.posterior

    @property
    def plausible(self) -> Cloud:
        """The tails that the answers' intervals are read from."""
        return (
            self.likely if self.settings.bootstrap or self.settings.method == "mle" else self.hedged
        )

    def estimate(self, point: float, values: Floats, slack: float = 0.0) -> Estimate:
        """`point` with the interval of `values`, one for each tail of a cloud."""
        values = np.sort(values)
        is_contour = self.settings.method == "mle" and not self.settings.bootstrap
        outside = 0 if is_contour else int(len(values) * (1 - self.settings.confidence) / 2)
        lower, upper = values[outside] - slack, values[-1 - outside] + slack
        # A tail so heavy that it overflows gives NaN, which sorts last.
        upper = math.inf if math.isnan(upper) else upper
        return Estimate.of(point, min(point, lower), max(point, upper))

    def _join(self, rate: float) -> float:
        textbook = self.maxima and (self.settings.method == "mle" or rate >= 1)
        return math.inf if textbook else rate

    def _mixture(
        self, draw: Callable[[Floats, Floats, Floats], Floats], noise: Floats, views: list["Model"]
    ) -> Cloud:
        """Each view of the data gets as many draws, and shares them among the choices."""
        columns = np.empty((5, len(noise)))
        reached = np.cumsum(self.sketch.shares * len(views)) / len(views)
        stops = np.round(reached * len(noise)).astype(int).tolist()
        parts = product(views, self.sketch.choices)
        for (view, choice), start, stop in zip(parts, [0, *stops], stops, strict=False):
            if stop > start:
                points, origin, rate = view.fitted_to(choice)
                y, unit = points.standardised(origin)
                own, part = noise[start:stop], columns[:, start:stop]
                part[:3] = draw(y, points.weights, own)
                part[:2] *= unit
                part[0] += origin
                part[3] = rate if self.maxima else self.body.vary(rate, own)
                part[4] = self._join(rate)
        origins, scale, shape, rates, join = columns
        return Cloud(origins, scale, shape, rates, join, noise, self.maxima, self.body)

    def _bootstrap(self) -> Cloud:
        rng = np.random.default_rng(self.settings.seed)
        prior = self.settings.method == "auto"

        def refit(y: Floats, weights: Floats, noise: Floats) -> Floats:
            fits = np.empty((3, len(noise)))
            total = weights.sum()
            for index in range(len(noise)):
                counts = np.zeros(len(y))
                while np.ptp(y[counts > 0] if counts.any() else 0) == 0:
                    counts = rng.multinomial(max(round(total), 3), weights / total).astype(float)
                drawn = Points(y[counts > 0], counts[counts > 0])
                origin = float(drawn.values[-1]) if self.maxima else 0.0
                scaled, unit = drawn.standardised(origin)
                location, scale, shape, _ = likelihood.maximise(
                    scaled, drawn.weights, self.maxima, prior
                )
                fits[:, index] = origin + unit * location, unit * scale, shape
            return fits

        return self._mixture(refit, rng.standard_normal(self.settings.bootstrap), [self])

    def _contour(self) -> Cloud:
        points, origin, rate = self.fitted_to(self.sketch.choices[0])
        y, unit = points.standardised(origin)
        errors = float(ndtri((1 + self.settings.confidence) / 2))
        location, scale, shape = uncertainty.contour(y, points.weights, self.maxima, errors**2 / 2)
        rates, join = np.full(len(shape), rate), np.full(len(shape), self._join(rate))
        noise = np.resize([-errors, errors], len(shape))
        return Cloud(
            origin + unit * location,
            unit * scale,
            shape,
            rates,
            join,
            noise,
            self.maxima,
            self.body,
        )
