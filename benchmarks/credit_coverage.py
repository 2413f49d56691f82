"""How often the 95% intervals of a validation hold the true figure."""

import numpy as np
from scipy.special import expit, ndtri

from app.risk.credit.metrics import performance
from benchmarks.common import print_table

REPEATS = 200
METRICS = ("auc", "ks", "average_precision", "brier", "ece", "mce")
# Rows, the logit's mean and standard deviation, and the error in the card's logit.
CASES = [
    (500, -3.5, 1, 0),
    (500, -1, 1.5, 0),
    (3000, -4, 1, 0.5),
    (3000, -5, 2.5, 0),
    (20_000, -2, 1, 0.3),
]


def truth(mean, sd, error, rng):
    """Each quantile of the logit counts as a bad and as a good, weighted by its probability."""
    logits = np.tile(mean + sd * ndtri((np.arange(200_000) + 0.5) / 200_000), 2)
    bad = np.repeat([1.0, 0.0], 200_000)
    return performance(expit(logits + error), bad, expit((2 * bad - 1) * logits), 0.95, rng)


def main():
    rng, rows = np.random.default_rng(0), []
    for n, mean, sd, error in CASES:
        true, hits = truth(mean, sd, error, rng), []
        for _ in range(REPEATS):
            logits = rng.normal(mean, sd, n)
            bad = (rng.random(n) < expit(logits)).astype(float)
            found = dict(performance(expit(logits + error), bad, np.ones(n), 0.95, rng))
            hits.append(
                [
                    found[name].lower <= round(getattr(true, name).estimate, 9) <= found[name].upper
                    for name in METRICS
                ]
            )
        portfolio = f"{n:,} rows, {true.bad_rate.estimate:.1%} bad, AUC {true.auc.estimate:.2f}"
        shares = (f"{share:.1%}" for share in np.mean(hits, axis=0))
        rows.append([portfolio + ", miscalibrated" * bool(error), *shares])
    header = ["Portfolio", "AUC", "KS", "Average precision", "Brier", "ECE", "MCE"]
    print_table(f"Coverage over {REPEATS} portfolios each (target 95%)", header, rows)


if __name__ == "__main__":
    main()
