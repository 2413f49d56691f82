"""Simulated: ten years of an insurer's fire and liability claims, in thousands."""

from datetime import date

import numpy as np
import polars as pl

_YEARS = 10
# Claims a year, and the scale and the Pareto index of their amounts.
_LINES = {"fire": (200, 60, 0.4), "liability": (80, 150, 0.25)}


def frame() -> pl.DataFrame:
    rng, days = (
        np.random.default_rng(0),
        pl.date_range(date(2015, 1, 1), date(2024, 12, 31), eager=True),
    )
    lines = []
    for line, (frequency, scale, index) in _LINES.items():
        count = frequency * _YEARS
        amounts = scale * rng.pareto(1 / index, count) + rng.gamma(2, scale / 10, count)
        dates = days.gather(rng.integers(len(days), size=count))
        lines.append(pl.DataFrame({"date": dates, "line": line, "amount": amounts.round(3)}))
    return pl.concat(lines).sort("date", maintain_order=True)
