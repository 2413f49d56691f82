"""Simulated months to failure of 800 pumps, some of which were still running."""

import numpy as np
import polars as pl


def frame() -> pl.DataFrame:
    rng, n = np.random.default_rng(0), 800
    load, temperature = rng.uniform(0.3, 1, n).round(2), rng.normal(60, 8, n).round(1)
    maker, serviced = rng.integers(3, size=n), rng.random(n) < 0.5
    risk = 1.5 * load + 0.04 * (temperature - 60) + np.array([0, 0.1, 0.6])[maker] - 0.7 * serviced
    life = 80 * (rng.exponential(size=n) / np.exp(risk)) ** (1 / 1.5)
    watched = rng.uniform(12, 72, n)
    return pl.DataFrame(
        {
            "months": np.minimum(life, watched).round(1),
            "failed": life <= watched,
            "load": load,
            "temperature": temperature,
            "maker": np.array(["Aster", "Boreal", "Corvus"])[maker],
            "serviced": serviced,
        }
    )
