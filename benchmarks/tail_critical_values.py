"""Simulate the tables of Anderson-Darling critical values in app/risk/tails/goodness.py."""

import numpy as np
from scipy import stats

from app.risk.tails import TailOptions, fit_tail
from app.risk.tails.goodness import P_VALUES, SHAPES

VALUES, EXCESSES, SAMPLES = 1000, 200, 5000


def statistic(values, method):
    threshold = {"quantile": 1 - EXCESSES / VALUES}
    options = TailOptions(model="gpd", method=method, threshold=threshold, return_periods=[])
    return fit_tail(values, options, ordered=False).diagnostics.goodness_of_fit.statistic


if __name__ == "__main__":
    chances = np.random.default_rng(0).random((SAMPLES, VALUES))
    for method in ("auto", "mle"):
        print(method)
        for shape in SHAPES:
            found = [statistic(sample, method) for sample in stats.genpareto.isf(chances, shape)]
            print(f"{np.quantile(found, 1 - np.array(P_VALUES)).round(3).tolist()},", flush=True)
