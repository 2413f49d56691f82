"""From any threshold option to a number."""

import numpy as np

from app.risk.core import Floats, InputError
from app.risk.tails import selectors
from app.risk.tails.averaging import FEWEST_EXCEEDANCES, average_thresholds, ladder
from app.risk.tails.options import QuantileThreshold, Threshold
from app.risk.tails.results import ThresholdCandidate
from app.risk.tails.sample import Sample


def resolve_threshold(values: Floats, option: Threshold, *, seed: int = 0) -> float:
    """A threshold for the upper tail of finite `values`, with enough beyond it to fit a GPD."""
    if not len(values):
        raise InputError("too_few_values", "There are no values to choose a threshold from.")
    return choose_threshold(Sample.of(values), option, seed)[0]


@np.errstate(all="ignore")
def choose_threshold(
    sample: Sample, option: Threshold, seed: int, sign: float = 1.0
) -> tuple[float, list[ThresholdCandidate]]:
    """The threshold for `sample`, which holds the caller's values times `sign`, and those tried."""
    tried: list[ThresholdCandidate] = []
    match option:
        case "auto":
            thresholds, _, shares = average_thresholds(
                sample.condensed(), ladder(sample, 0), sample.size
            )
            threshold = float(thresholds[shares.argmax()])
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
