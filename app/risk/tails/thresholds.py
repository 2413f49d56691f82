"""From any threshold option to a number."""

import math
from collections.abc import Callable

import numpy as np

from app.risk.core import InputError
from app.risk.tails import mle, selectors
from app.risk.tails.dependence import FEWEST_EXCEEDANCES
from app.risk.tails.goodness import goodness_of_fit
from app.risk.tails.options import QuantileThreshold, Threshold
from app.risk.tails.results import ThresholdCandidate
from app.risk.tails.sample import Sample

_FITTING_P_VALUE = 0.1


@np.errstate(all="ignore")
def choose_threshold(
    sample: Sample, option: Threshold, seed: int, sign: float = 1.0
) -> tuple[float, list[ThresholdCandidate]]:
    """The threshold for `sample`, which holds the caller's values times `sign`, and those tried."""
    tried: list[ThresholdCandidate] = []
    match option:
        case "auto":
            threshold = lowest_that_fits(
                sample,
                0.0,
                lambda at: goodness_of_fit(sample, mle.fit_gpd(sample, at), 1, True).p_value,
            )
        case "cv_test" | "eqd":
            # Repeats of a row count once in all, so take one value per unit of weight.
            ranks = np.arange(min(sample.size, selectors.MOST_VALUES)) + 0.5
            ascending = sample.values[np.searchsorted(sample.ranks, ranks[::-1])]
            select = selectors.eqd if option == "eqd" else selectors.cv_test
            threshold, tried = select(ascending, np.random.default_rng(seed))
        case QuantileThreshold(quantile=quantile):
            # For a lower tail, 0.05 and 0.95 can only mean the same.
            beyond = quantile if sign < 0 and 0 < quantile < 0.5 else 1 - quantile
            threshold = float(sample.quantiles(np.array([beyond]))[0])
        case _:
            threshold = sign * float(option)
    _require_tail(sample, threshold, sign)
    return threshold, tried


def first_count(size: int) -> float:
    """The most exceedances that a threshold of our own choice has."""
    return max(min(size / 5, 8 * math.sqrt(size)), 1.2 * FEWEST_EXCEEDANCES)


def lowest_that_fits(sample: Sample, resolution: float, p_value: Callable[[float], float]) -> float:
    """Halve the exceedances until the GPD passes.

    If it never does, the best is taken. For rounded values a threshold lies between two steps.
    """
    first = first_count(sample.size)
    counts = first / 2.0 ** np.arange(math.log2(first / FEWEST_EXCEEDANCES))
    # Censored values lie beyond the first, and sums of weights are not exact.
    ranks = max(sample.ranks[0] - 1, 0) + counts.round() + 1e-6
    places = np.searchsorted(sample.ranks, ranks, "right")
    # Where ties leave too few beyond all of these, the next values down are tried.
    for candidates in (
        sample.values[places.clip(max=len(sample.values) - 1)],
        sample.values[sample.cuts],
    ):
        tried: dict[float, float] = {}
        for threshold in dict.fromkeys((candidates + resolution / 2).tolist()):
            count = sample.count_above(threshold)
            is_varied = count and sample.values[count - 1] < sample.values[0]
            if is_varied and round(sample.ranks[count - 1]) >= FEWEST_EXCEEDANCES:
                tried[threshold] = p_value(threshold)
                if tried[threshold] >= _FITTING_P_VALUE:
                    break
        if tried:
            return max(tried, key=lambda threshold: tried[threshold])
    raise InputError(
        "constant_tail",
        f"No threshold has {FEWEST_EXCEEDANCES} values beyond it that differ from each other. "
        "Send more values, or ones that are not rounded or capped.",
    )


def _require_tail(sample: Sample, threshold: float, sign: float) -> None:
    count, extreme = sample.count_above(threshold), "maximum" if sign > 0 else "minimum"
    if not count:
        raise InputError(
            "no_exceedances",
            f"threshold: no value lies beyond {sign * threshold:g}, as the {extreme} is "
            f'{sign * sample.values[0]:g}. Choose a less extreme threshold, or "auto".',
        )
    if (weight := round(sample.weight_above(threshold))) < FEWEST_EXCEEDANCES:
        raise InputError(
            "too_few_exceedances",
            f"threshold: only {weight} values lie beyond {sign * threshold:g}, and a fit needs "
            f'{FEWEST_EXCEEDANCES}. Choose a less extreme threshold, or "auto".',
        )
    if sample.values[0] - threshold == sample.values[count - 1] - threshold:
        raise InputError(
            "constant_tail",
            f"threshold: the values beyond {sign * threshold:g} have no spread, so no tail can be "
            "fitted. Choose another threshold, or check whether the values are capped.",
        )
