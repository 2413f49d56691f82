"""Simulate the table of Anderson-Darling critical values in app/risk/tails/diagnostics.py."""

import numpy as np
from scipy import stats

from app.risk.tails import gpd
from app.risk.tails.cloud import excess_survivals
from app.risk.tails.diagnostics import P_VALUES, SHAPES, anderson_darling

EXCESSES, SAMPLES = 200, 30_000


def statistic(excesses):
    scale, shape, _ = gpd.fit_mle(excesses)
    ones = np.ones(len(excesses))
    return anderson_darling(excess_survivals(excesses, scale * ones, shape * ones), ones)


if __name__ == "__main__":
    chances = np.sort(np.random.default_rng(0).random((SAMPLES, EXCESSES)))
    for shape in SHAPES:
        found = [statistic(sample) for sample in stats.genpareto.isf(chances, shape)]
        print(f"{np.quantile(found, 1 - np.array(P_VALUES)).round(3).tolist()},")
