"""Maximum-likelihood fits and their standard errors."""

import itertools

import numpy as np

from app.risk.core import Floats, InputError
from app.risk.tails import gpd, likelihood
from app.risk.tails.model import Parameters
from app.risk.tails.sample import Points

# Below this shape the estimates are not asymptotically normal (Smith, 1985).
LEAST_REGULAR_SHAPE = -0.5


def fit_gpd(exceedances: Points, threshold: float) -> tuple[float, float, float]:
    """Scale, shape and log-likelihood."""
    if (exceedances.weights == 1).all():
        return gpd.fit_mle(exceedances.values - threshold)
    return _maximise(exceedances, threshold, maxima=False)[1:]


def fit_gev(maxima: Floats) -> tuple[float, float, float, float]:
    """Location, scale, shape and log-likelihood."""
    descending = np.sort(maxima)[::-1]
    found = _maximise(Points(descending, np.ones(len(maxima))), descending[-1], maxima=True)
    if found[2] > 20:
        raise InputError(
            "no_maximum",
            "The GEV's likelihood has no maximum, as too many of the block maxima are (nearly) "
            'equal to the least. Choose larger blocks, or model "gpd".',
        )
    return found


def _maximise(points: Points, origin: float, maxima: bool) -> tuple[float, float, float, float]:
    y, unit = points.standardised(origin)
    location, scale, shape, height = likelihood.maximise(y, points.weights, maxima, False)
    return (
        origin + unit * location,
        unit * scale,
        shape,
        height - points.weights.sum() * np.log(unit),
    )


def log_likelihood(points: Points, tail: Parameters, maxima: bool) -> float:
    reduced = (points.values - tail.origin) / tail.scale
    if tail.shape:
        reduced = np.log1p(np.maximum(tail.shape * reduced, -1 + 1e-16)) / tail.shape
    terms = -np.log(tail.scale) - (1 + tail.shape) * reduced - (np.exp(-reduced) if maxima else 0)
    return float(points.weights @ terms)


def standard_errors(points: Points, tail: Parameters, maxima: bool) -> dict[str, float] | None:
    """From the observed information, by central differences. None where that does not apply."""
    if tail.shape < LEAST_REGULAR_SHAPE:
        return None
    names = ["location", "scale", "shape"][0 if maxima else 1 :]
    centred = Points((points.values - tail.origin) / tail.scale, points.weights)
    step = 1e-4 * min(1.0, (1 + tail.shape * centred.values).min())
    moves = step * np.eye(4)[3 - len(names) : 3]
    centre = np.array([0.0, 1.0, tail.shape, 1.0])
    information = np.zeros((len(names), len(names)))
    for i, j in itertools.combinations_with_replacement(range(len(names)), 2):
        information[i, j] = information[j, i] = -sum(
            a
            * b
            * log_likelihood(centred, Parameters(*centre + a * moves[i] + b * moves[j]), maxima)
            for a, b in itertools.product((-1, 1), repeat=2)
        ) / (4 * step**2)
    if not np.isfinite(information).all() or np.linalg.eigvalsh(information)[0] <= 1e-9:
        return None
    errors = np.sqrt(np.diag(np.linalg.inv(information)))
    errors[:-1] *= tail.scale
    return dict(zip(names, errors.tolist(), strict=True))
