"""The weighted likelihood of the GPD and, with `maxima`, of the GEV.

Points y lie in [0, 1], measured from the threshold or from the least maximum. Put τ = ξ/σ and
s = log(1 + τ). Then z = log(1 + τy) / s is exponential under the GPD and Gumbel under the GEV,
with the scale b = ξ/s. For a given s that is an easy fit, so every search is one over s alone.
The GEV is exp(−λ exp(−z/b)), and the best λ has a closed form.
"""

import math
from typing import Any

import numpy as np

from app.risk.core import Floats, kernel

LEAST_S, MOST_S = -36.0, 600.0
# With less weight than this the likelihood can have several peaks.
_FEW = 50


@kernel
def transform(y: Floats, s: float, z: Floats) -> None:
    if abs(s) > 0.01:
        growth = math.exp(s)
        for i in range(len(y)):
            z[i] = math.log(1 - y[i] + growth * y[i]) / s
    else:
        tau = math.expm1(s)
        for i in range(len(y)):
            z[i] = math.log1p(tau * y[i]) / s if s else y[i]


@kernel
def scale_of(s: float, b: float) -> float:
    """σ at y = 0."""
    return b * s / math.expm1(s) if s else b


@kernel
def evaluate(z: Floats, w: Floats, s: float, b: float, maxima: bool) -> tuple[float, float]:
    """The log-likelihood at the best λ, and log λ."""
    count, total, hazard = 0.0, 0.0, 0.0
    for i in range(len(z)):
        count += w[i]
        total += w[i] * z[i]
    height = -count * math.log(scale_of(s, b)) - total * (1 / b + s)
    if not maxima:
        return height, 0.0
    for i in range(len(z)):
        hazard += w[i] * math.exp(-z[i] / b)
    log_rate = math.log(count / hazard)
    return height + count * (log_rate - 1), log_rate


@kernel
def best_scale(z: Floats, w: Floats, s: float, maxima: bool) -> tuple[float, float]:
    """The most likely b that keeps ξ ≥ −1, and the standard error of its logarithm."""
    count, mean, variance = 0.0, 0.0, 0.0
    for i in range(len(z)):
        count += w[i]
        mean += w[i] * z[i]
    mean /= count
    b, information = mean, 1.0
    if maxima:
        for i in range(len(z)):
            variance += w[i] * (z[i] - mean) ** 2
        b = min(0.78 * math.sqrt(variance / count), mean)
        for _ in range(50):
            hazard, first, second = 0.0, 0.0, 0.0
            for i in range(len(z)):
                ratio = z[i] / b
                term = w[i] * math.exp(-ratio)
                hazard += term
                first += term * ratio
                second += term * ratio * ratio
            information = 1 + second / hazard - (first / hazard) ** 2
            step = (1 + first / hazard - mean / b) / information
            b /= max(1 + step, 0.25)
            if abs(step) < 1e-3:
                break
    return min(b, largest_scale(s)), 1 / math.sqrt(count * information)


@kernel
def largest_scale(s: float) -> float:
    return -1 / s if s < 0 else math.inf


@kernel
def profile(y: Floats, w: Floats, s: float, maxima: bool, z: Floats) -> float:
    """The greatest log-likelihood at s. `z` is working space."""
    transform(y, s, z)
    b, _ = best_scale(z, w, s, maxima)
    return evaluate(z, w, s, b, maxima)[0]


@kernel
def peak(y: Floats, w: Floats, maxima: bool) -> tuple[float, float]:
    """The s at which `profile` is greatest, and its height there."""
    z = np.empty(len(y))
    s, height = _climb(y, w, 0.0, maxima, z)
    for start in (-3.0, 6.0):
        if w.sum() < _FEW:
            other, reached = _climb(y, w, start, maxima, z)
            # Towards an infinite shape the GEV's likelihood has no bound, and no meaning.
            if reached > height and other < MOST_S - 1:
                s, height = other, reached
    at_edge = profile(y, w, LEAST_S, maxima, z)
    return (LEAST_S, at_edge) if at_edge > height - 1e-9 else (s, height)


@kernel
def _climb(y: Floats, w: Floats, s: float, maxima: bool, z: Floats) -> tuple[float, float]:
    """Walk uphill to bracket a peak, then close in by parabolas and, if they stall, by thirds."""
    low, high = s - 0.5, s + 0.5
    at_low, at_s = profile(y, w, low, maxima, z), profile(y, w, s, maxima, z)
    at_high = profile(y, w, high, maxima, z)
    while at_high > at_s and s < MOST_S:
        low, s, high, at_low, at_s = s, high, min(high + 1.4 * (high - s), MOST_S), at_s, at_high
        at_high = profile(y, w, high, maxima, z)
    while at_low > at_s and s > LEAST_S:
        low, s, high, at_s, at_high = max(low - 1.4 * (s - low), LEAST_S), low, s, at_low, at_s
        at_low = profile(y, w, low, maxima, z)
    tolerance = 1e-5
    for _ in range(60):
        left, right = s - low, high - s
        if max(left, right) < 3 * tolerance or min(left, right) == 0:
            break
        fall_left, fall_right = (at_s - at_low) * right, (at_s - at_high) * left
        step = (fall_left * right - fall_right * left) / (2 * (fall_left + fall_right))
        if not abs(step) > tolerance or max(left, right) > 10 * min(left, right):
            # Pull in the far end, which a parabola would leave where it is.
            step = min(max(2 * min(left, right), tolerance), max(left, right) / 3)
            step = step if right > left else -step
        at_new = profile(y, w, s + step, maxima, z)
        if at_new > at_s and step > 0:
            low, at_low, s, at_s = s, at_s, s + step, at_new
        elif at_new > at_s:
            high, at_high, s, at_s = s, at_s, s + step, at_new
        elif step > 0:
            high, at_high = s + step, at_new
        else:
            low, at_low = s + step, at_new
    return s, at_s


@kernel
def span(y: Floats, w: Floats, maxima: bool, drop: float) -> tuple[float, float, float]:
    """The least and greatest s whose profile is within `drop` of the peak, and that floor."""
    z, ends = np.empty(len(y)), np.empty(2)
    centre, height = peak(y, w, maxima)
    for side, limit in enumerate((LEAST_S, MOST_S)):
        inside, outside, step = centre, centre, math.copysign(8 / math.sqrt(w.sum()), limit)
        while inside == outside and inside != limit:
            outside = min(max(inside + step, LEAST_S), MOST_S)
            if profile(y, w, outside, maxima, z) > height - drop:
                inside, step = outside, 2 * step
        for _ in range(30):
            middle = (inside + outside) / 2
            if profile(y, w, middle, maxima, z) > height - drop:
                inside = middle
            else:
                outside = middle
        ends[side] = inside
    return ends[0], ends[1], height - drop


@kernel
def parameters(s: float, b: float, log_rate: float) -> tuple[float, float, float]:
    """Location (0 for the GPD), scale and shape."""
    scale, shape = scale_of(s, b), max(s * b, -1.0)
    shift = math.expm1(shape * log_rate) / shape if shape else log_rate
    return scale * shift, scale * math.exp(shape * log_rate), shape


@kernel
def maximise(y: Floats, w: Floats, maxima: Any) -> tuple[float, float, float, float]:
    """Location, scale, shape and log-likelihood at the peak."""
    z = np.empty(len(y))
    s, _ = peak(y, w, maxima)
    transform(y, s, z)
    b, _ = best_scale(z, w, s, maxima)
    height, log_rate = evaluate(z, w, s, b, maxima)
    location, scale, shape = parameters(s, b, log_rate)
    return location, scale, shape, height
