"""Simulated daily returns and losses of a share, with calm and wild spells."""

import numpy as np
import polars as pl


def frame() -> pl.DataFrame:
    rng, n = np.random.default_rng(0), 3000
    returns, variance = rng.standard_t(5, n) * np.sqrt(3 / 5), 1.5e-4
    for day in range(n):
        returns[day] *= np.sqrt(variance)
        variance = 2e-6 + (0.13 if returns[day] < 0 else 0.05) * returns[day] ** 2 + 0.9 * variance
    days = np.busday_offset(np.datetime64("2014-01-01"), np.arange(n))
    return pl.DataFrame({"date": days, "return": returns.round(6), "loss": -returns.round(6)})
