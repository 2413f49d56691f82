"""Simulated: three years of daily demand forecasts and their errors, at four sites."""

from datetime import date

import numpy as np
import polars as pl

# The scale of each site's errors, and the degrees of freedom of their t distribution.
_SITES = {"north": (2.0, 30), "east": (2.0, 8), "south": (2.5, 5), "west": (2.0, 3)}


def frame() -> pl.DataFrame:
    rng = np.random.default_rng(7)
    days = pl.date_range(date(2022, 1, 1), date(2024, 12, 31), eager=True)
    predicted = np.round(100 + 15 * np.cos(2 * np.pi * np.arange(len(days)) / 365.25), 3)
    sites = [
        pl.DataFrame(
            {
                "time": days,
                "site": site,
                "actual": np.round(predicted + scale * rng.standard_t(freedom, len(days)), 3),
                "predicted": predicted,
            }
        )
        for site, (scale, freedom) in _SITES.items()
    ]
    error = (pl.col("actual") - pl.col("predicted")).abs().round(3)
    return pl.concat(sites).sort("time", maintain_order=True).with_columns(error=error)
