"""Simulated applications for 8,000 loans, of which about 6% went on to default."""

import numpy as np
import polars as pl
from scipy.special import expit

_HOMES = ("rent", "mortgage", "own", "family")
_PURPOSES = ("car", "home improvement", "consolidation", "education", "business")


def frame(n: int = 8000, *, seed: int = 0, downturn: float = 0) -> pl.DataFrame:
    """A downturn fills credit lines, and raises risk by more than the features show."""
    rng = np.random.default_rng(seed)
    means, care = rng.standard_normal((2, n))
    age = np.clip(rng.gamma(5, 4.5, n) + 18 + 2 * means, 18, 85).round()
    income = (55 * np.exp(0.35 * means + 0.3 * rng.standard_normal(n))).round()
    assets = (np.exp(3 + 0.9 * means + rng.standard_normal(n)) * (rng.random(n) > 0.15)).round()
    utilisation = expit(-0.5 - 0.7 * care + 0.9 * rng.standard_normal(n) + downturn).round(2)
    late = rng.poisson(np.exp(-1.2 - 0.8 * care))
    amount = (np.sqrt(income) * rng.lognormal(0.4, 0.5, n)).round(1)
    home = np.digitize(means + rng.standard_normal(n), [-0.3, 1.1])
    home[rng.random(n) < 0.08] = 3
    purpose = rng.choice(len(_PURPOSES), n, p=[0.3, 0.2, 0.3, 0.1, 0.1])
    undisclosed = rng.random(n) < 0.06
    risk = (
        -4.4
        - 0.9 * np.log(income / 55)
        - 0.15 * np.log1p(assets)
        + 2.4 * utilisation**2
        + 0.55 * np.minimum(late, 3)
        + 0.03 * amount
        + 0.8 * np.exp(-(age - 18) / 10)
        + np.array([0.3, 0, -0.3, 0.2])[home]
        + np.array([0, -0.1, 0.3, 0, 0.7])[purpose]
        + 0.7 * undisclosed
        + downturn * (0.4 + rng.standard_normal(n))
    )
    return pl.DataFrame(
        {
            "income": pl.Series(np.where(undisclosed, np.nan, income), nan_to_null=True),
            "assets": assets,
            "utilisation": utilisation,
            "late_payments": late,
            "age": age,
            "home": np.array(_HOMES)[home],
            "purpose": np.array(_PURPOSES)[purpose],
            "amount": amount,
            "defaulted": (rng.random(n) < expit(risk)).astype(int),
        }
    )
