"""The default tail model: a Gaussian process on the local Weibull coefficient.

Let m be the median, y = log(x − m), and τ = −log P(X > x | X > m). Any tail is described by
θ(τ) = dy / d log τ. The prior of log θ is a mixture of normal laws. A rough tail (s = 1) is centred
on slope · log τ, or on that tail cut off at an unknown depth. A smoother one (s = 1/roughness or
its square) is centred on a GPD of unknown shape. The covariance is

    level_sd² + s slope_sd² log τ log τ′ + s drift_sd² √(τ τ′) exp(−|τ − τ′| / drift_length)

plus white noise of size s heap_sd.

Between two order statistics the rise of τ is a sum of exponentials whatever the law (Rényi), so
the rise of y is θ times a gamma variable of known shape. The posterior takes these spacings one by
one, each by a conjugate update that is matched back to a normal law, as in a dynamic generalised
linear model. Draws of θ then give the depths of the observed values, and carry the level on beyond
the largest.
"""

import contextlib
import functools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, ndtr, ndtri, zeta

from app.risk.core import Floats, InputError, kernel
from app.risk.tails.body import Body
from app.risk.tails.constants import PRIOR, Prior
from app.risk.tails.results import StoredCurves

# The rest sets the precision of the computation, and is no part of the model.
DRAWS = 2048
_RANKS = np.unique(np.round(1.4 ** np.arange(60)))[::-1]
_DRAWN_FROM_RANK, _MOST_COORDINATES = 64, 25
# Levels with this many independent values beyond them are left to the count of the data.
_MODELLED_FROM_RANK = 16
_AHEAD = np.array([0.4, 0.8, 1.3, 2.0, 3.0, 4.5])
_END_STEP = 1.5
# From the uniform law to the first without a mean, just off 0, where the formula is 0/0.
_SHAPES = np.linspace(-1, 1, 11) + 1e-9
_SCORES = np.linspace(-3.5, 3.5, 15)
_STORED_AHEAD = np.array([1.25, 1.5, 2, 2.5, 3, 4, 5, 7, 10, 15, 22, 32])
_MOST_LOG_EXCESS = 700.0


class Knots(NamedTuple):
    """Order statistics from the least to the largest, and then depths beyond them."""

    origin: float
    origin_depth: float
    depths: Floats
    """The expected τ of each, and of the steps ahead."""
    variances: Floats
    """Of each one's true depth."""
    log_excesses: Floats
    first_drawn: int


def knots_of(body: Body, threshold: float | None = None) -> Knots:
    """With a threshold, only the values beyond it are used."""
    origin, rate = body.origin(threshold)
    # Halfway from the origin to the top, whose rank is not 1 where the largest values are censored.
    most, top = (body.count_at(rate) + body.counts[0] - 0.5) / 2, max(body.counts[0] + 0.5, 1)
    if threshold is not None:
        most = min(most, body.count_at(body.survival(threshold)))
    ranks = _RANKS[(most >= _RANKS) & (top + 0.5 < _RANKS)]
    ranks = np.append(ranks if len(ranks) or most < top + 1 else most, top)
    chances = body.probability_at(ranks - 0.5)
    excesses = body.quantile(chances) - origin
    depths = np.log(rate / chances * (ranks - 0.5)) - digamma(ranks)
    if len(ranks) < 2 or not excesses[0] > 0 or not (np.diff(depths, prepend=0) > 0).all():
        raise InputError(
            "constant_tail",
            "Too few of the values differ from the commonest to show a tail. Send more values, or "
            "ones that are not rounded or capped.",
        )
    return Knots(
        origin,
        -math.log(rate),
        np.append(depths, depths[-1] + _AHEAD),
        zeta(2, ranks) - zeta(2, body.size + 1),
        np.log(excesses),
        min(int(np.count_nonzero(ranks > _DRAWN_FROM_RANK)), len(ranks) - 1),
    )


def fit_curves(body: Body, threshold: float | None = None, draws: int = DRAWS) -> StoredCurves:
    """The posterior's quantiles of the level, at depths from the edge of the data outwards."""
    knots = knots_of(body, threshold)
    first, last = knots.depths[[knots.first_drawn, len(knots.variances) - 1]]
    counted = -math.log(body.probability_at(_MODELLED_FROM_RANK)) - knots.origin_depth
    near = np.arange(min(max(counted, first), last), last + 1.1, 0.25)
    depths = np.append(near, last + _STORED_AHEAD)
    levels = draw_levels(knots, depths, PRIOR, noise(draws))
    levels.sort(axis=1)
    places = (ndtr(_SCORES) * draws).astype(np.int64)
    return StoredCurves(
        origin=knots.origin,
        depths=(knots.origin_depth + depths).tolist(),
        scores=_SCORES.tolist(),
        log_excesses=levels[:, places].T.clip(max=_MOST_LOG_EXCESS).round(10).tolist(),
    )


def bootstrap_curves(body: Body, threshold: float | None, count: int, seed: int) -> StoredCurves:
    """The same table, with percentiles of the medians that resamples of the values give."""
    curves, rng = fit_curves(body, threshold), np.random.default_rng(seed)
    depths, medians = np.array(curves.depths), []
    for _ in range(count):
        with contextlib.suppress(InputError):
            knots = knots_of(body.resampled(rng), threshold)
            drawn = draw_levels(knots, depths - knots.origin_depth, PRIOR, noise(DRAWS // 8))
            medians.append(knots.origin + np.exp(np.median(drawn, axis=1).clip(max=300)))
    middle = np.array(curves.log_excesses[len(_SCORES) // 2])
    spread = np.log(np.quantile(medians, ndtr(_SCORES), axis=0).clip(curves.origin) - curves.origin)
    spread = np.maximum(spread, middle.min() - 30)
    spread = np.where(_SCORES[:, None] < 0, np.minimum(spread, middle), np.maximum(spread, middle))
    spread[len(_SCORES) // 2] = middle
    return curves.model_copy(update={"log_excesses": spread.tolist()})


@functools.cache
def noise(draws: int) -> Floats:
    """Normal scores by coordinate and draw, of which every run of draws is evenly spread."""
    # Loaded on first use, since it takes longer than all the rest of the service.
    from scipy.stats import qmc

    points = qmc.Sobol(_MOST_COORDINATES, rng=np.random.default_rng(0)).random(draws)
    return np.ascontiguousarray(ndtri(points.T + 2.0**-31))


@kernel
def draw_levels(knots: Knots, wanted: Floats, prior: Prior, scores: Floats) -> Floats:
    """Posterior draws of y, by wanted τ (ascending) and draw."""
    middles = (knots.depths[1:] + knots.depths[:-1]) / 2
    size, first, draws = len(middles), knots.first_drawn, scores.shape[1]
    n_cases, shares = len(_SHAPES), (prior.roughness**-2.0, 1 / prior.roughness, 1.0)
    means, covariances = np.empty((3, n_cases, size)), np.empty((3, size, size))
    log_weights = np.empty((3, n_cases))
    for kind, share in enumerate(shares):
        if kind < 2:
            _gpd_means(middles, means[kind], log_weights[kind])
        else:
            _line_means(middles, prior, means[kind], log_weights[kind])
        _prior_covariance(knots.depths, prior, share, covariances[kind])
        _update(knots, means[kind], covariances[kind], log_weights[kind])
    # Each case of the prior gets a run of draws in proportion to its posterior weight.
    best, total, reached, start = log_weights.max(), 0.0, 0.0, 0
    for log_weight in log_weights.ravel():
        total += math.exp(log_weight - best)
    levels, paths = np.empty((len(wanted), draws)), np.empty((size, draws))
    rates, lags, top = np.empty(draws), np.empty(draws), len(knots.variances) - 1
    for kind in range(3):
        root = _root(covariances[kind], first)
        for case in range(n_cases):
            reached += math.exp(log_weights[kind, case] - best) / total
            stop = round(reached * draws)
            for step in range(first, size):
                path = paths[step, start:stop]
                path[:] = means[kind, case, step]
                for other in range(step, size):
                    weight, own = root[step, other], scores[3 + size - 1 - other, start:stop]
                    for draw in range(len(path)):
                        path[draw] += weight * own[draw]
            # Where θ changes fast, as near an end, it matters that the data's depths are unknown.
            change = (means[kind, case, -1] - means[kind, case, top]) / (middles[-1] - middles[top])
            lags[start:stop] = change * scores[2, start:stop]
            rates[start:stop] = prior.source_rate * shares[kind]
            start = stop
    _follow(knots, wanted, prior, scores, paths, rates, lags, levels)
    return levels


@kernel
def _gpd_means(middles: Floats, means: Floats, log_weights: Floats) -> None:
    """A GPD has θ = ξτ / (1 − exp(−ξτ))."""
    for case, shape in enumerate(_SHAPES):
        log_weights[case] = -math.log(2 * len(_SHAPES))
        for step, depth in enumerate(middles):
            means[case, step] = math.log(shape * depth / -math.expm1(-shape * depth))


@kernel
def _line_means(middles: Floats, prior: Prior, means: Floats, log_weights: Floats) -> None:
    """The first is endless. A cut at depth c turns τ into log((1 + e⁻ᶜ) / (e⁻ᵗ + e⁻ᶜ))."""
    n_cuts = int((middles[-1] + 1) / _END_STEP)
    log_weights[0], log_weights[1:] = 0.0, -math.inf
    log_weights[1 : 1 + n_cuts] = math.log(prior.end_odds)
    for step, depth in enumerate(middles):
        means[0, step], chance = prior.slope * math.log(depth), math.exp(-depth)
        for case in range(1, len(means)):
            cut = math.exp(1 - _END_STEP * (case - 1))
            uncut = math.log((1 + cut) / (chance + cut))
            slowing = depth / uncut * chance / (chance + cut)
            means[case, step] = prior.slope * math.log(uncut) + math.log(slowing)


@kernel
def _prior_covariance(depths: Floats, prior: Prior, share: float, covariance: Floats) -> None:
    size = len(covariance)
    slopes, drifts, fading = np.empty(size), np.empty(size), np.empty(size)
    for i in range(size):
        middle = (depths[i] + depths[i + 1]) / 2
        slopes[i] = math.sqrt(share) * prior.slope_sd * math.log(middle)
        drifts[i] = prior.drift_sd * math.sqrt(share * middle)
        fading[i] = math.exp(-middle / prior.drift_length)
        for j in range(i + 1):
            line = prior.level_sd**2 + slopes[i] * slopes[j]
            covariance[i, j] = covariance[j, i] = (
                line + drifts[i] * drifts[j] * fading[i] / fading[j]
            )
        covariance[i, i] += (share * prior.heap_sd) ** 2 / (depths[i + 1] - depths[i])


@kernel
def _update(knots: Knots, means: Floats, covariance: Floats, log_weights: Floats) -> None:
    """Condition on each spacing, and add its predictive density to each case's weight.

    1/θ is taken to be gamma, with the normal's mean and variance of its logarithm; the spacing
    adds its own shape and its size to that gamma's. Tied values say nothing of θ.
    """
    depths, y, size = knots.depths, knots.log_excesses, len(covariance)
    for step in range(len(y) - 1):
        seen = (y[step + 1] - y[step]) / math.log(depths[step + 1] / depths[step])
        if seen < 1e-12:
            continue
        rise = depths[step + 1] - depths[step]
        count = rise**2 / (knots.variances[step + 1] - knots.variances[step])
        variance, column = covariance[step, step], covariance[step].copy()
        before = 0.5 + 1 / variance
        for _ in range(6):
            before *= (_trigamma(before) / variance) ** 0.7
        after, log_rate = before + count, _digamma(before)
        constant = math.lgamma(after) - math.lgamma(before) + before * log_rate
        for case, mean in enumerate(means):
            new_rate = math.log(math.exp(log_rate) + count * seen * math.exp(-mean[step]))
            log_weights[case] += constant - after * new_rate - count * mean[step]
            shift = (new_rate - _digamma(after)) / variance
            for i in range(size):
                mean[i] += shift * column[i]
        explained = max(1 - _trigamma(after) / variance, 0.0) / variance
        for i in range(size):
            for j in range(size):
                covariance[i, j] -= explained * column[i] * column[j]


@kernel
def _follow(
    knots: Knots,
    wanted: Floats,
    prior: Prior,
    scores: Floats,
    paths: Floats,
    rates: Floats,
    lags: Floats,
    levels: Floats,
) -> None:
    """Walk each path of log θ: within the data τ follows from y, and beyond them y from τ."""
    depths, y, first, size = knots.depths, knots.log_excesses, knots.first_drawn, len(paths)
    rises, top = depths[1:] - depths[:-1], len(y) - 1
    errors = np.sqrt(knots.variances)
    stretches = np.log(depths[1:] / depths[:-1]) / rises
    sources_ahead = rates * prior.source_depth * math.exp(-depths[top] / prior.source_depth)
    for draw in range(levels.shape[1]):
        depth = depths[first] + errors[first] * scores[0, draw]
        level, found, slope, source = y[first], 0, 0.0, 0.0
        wait = -math.log(math.erfc(scores[1, draw] / 2**0.5) / 2) / sources_ahead[draw]
        arrival = depths[top] - prior.source_depth * math.log(1 - wait) if wait < 1 else math.inf
        for step in range(first, size):
            slope, rise = math.exp(paths[step, draw]) * stretches[step], rises[step]
            if step >= top:
                source = prior.source_shape * min(
                    max((depths[step + 1] - arrival) / rise, 0.0), 1.0
                )
                slope *= math.exp(lags[draw] * errors[top])
                slope = slope / math.sqrt(1 + (slope / prior.heaviest_shape) ** 2) + source
            elif y[step + 1] - y[step] < 1e-12:
                slope = 0.0
            else:
                gain = y[step + 1] - y[step]
                rise = gain / slope - lags[draw] * (errors[step + 1] - errors[step])
                rise = max(rise, 1e-9)
                slope = gain / rise
            while found < len(wanted) and wanted[found] <= depth + rise:
                levels[found, draw] = level + slope * (wanted[found] - depth)
                found += 1
            depth, level = depth + rise, level + slope * rise
        # Further out, θ stays as it is.
        for rest in range(found, len(wanted)):
            levels[rest, draw] = level + slope * depth * math.log(wanted[rest] / depth)


@kernel
def _root(covariance: Floats, first: int) -> Floats:
    """Cholesky's factor from the last row up, so that the far steps get the best-spread scores."""
    size = len(covariance)
    root = np.zeros((size, size))
    for column in range(size - 1, first - 1, -1):
        for row in range(column, first - 1, -1):
            rest = covariance[row, column]
            for other in range(column + 1, size):
                rest -= root[row, other] * root[column, other]
            is_diagonal = row == column
            root[row, column] = (
                max(rest, 1e-12) ** 0.5 if is_diagonal else rest / root[column, column]
            )
    return root


@kernel
def _digamma(x: float) -> float:
    return math.log(x + 1.5) + 1 / (24 * (x + 1.5) ** 2) - 1 / x - 1 / (x + 1)


@kernel
def _trigamma(x: float) -> float:
    return 1 / (x + 1.5) - 1 / (12 * (x + 1.5) ** 3) + 1 / x**2 + 1 / (x + 1) ** 2
