"""How soon drift is detected, beside windowed tests with the same rate of false alarms.

python -m benchmarks.monitor_delay [runs] [baseline size]
"""

import sys

import numpy as np
from scipy.stats import t

from app.risk.monitoring.detector import Detector, Drift
from benchmarks.common import print_table
from benchmarks.monitor_streams import INDEPENDENT, some

PERIOD = 100_000
WINDOW, STEP = 500, 50
BEFORE, HORIZON = 2000, 60_000
PEERS = ("Mean, disjoint windows", "Mean, sliding", "KS, sliding", "PSI, sliding")


class DriftOnly(Detector):
    """The extreme level has no bearing on drift, and fitting it would be most of this study."""

    def _set_level(self):
        pass


def drift_alarms(baseline, stream):
    detector = DriftOnly.from_baseline(baseline, PERIOD)
    return (event.position for event in detector.scan(stream, 0) if isinstance(event, Drift))


def window_statistics(baseline, stream, rng):
    """Each peer's statistic on the last WINDOW values, every STEP values."""

    def in_windows(per_step):
        totals = np.cumsum(np.concatenate([per_step[:1] * 0, per_step]), axis=0)
        return (totals[WINDOW // STEP :] - totals[: -WINDOW // STEP]) / WINDOW

    mean = in_windows(stream.reshape(-1, STEP).sum(axis=1)) - baseline.mean()
    ends_disjoint = np.arange(len(mean)) % (WINDOW // STEP) == rng.integers(WINDOW // STEP)
    # KS is taken at the baseline's percentiles, and PSI over its deciles.
    bins = np.searchsorted(np.quantile(baseline, np.arange(1, 100) / 100), stream)
    cells = np.arange(len(stream)) // STEP * 100 + bins
    shares = in_windows(np.bincount(cells, minlength=len(stream) // STEP * 100).reshape(-1, 100))
    deciles = np.maximum(shares.reshape(-1, 10, 10).sum(axis=2), 0.5 / WINDOW)
    return (
        np.where(ends_disjoint, mean, -np.inf),
        mean,
        np.abs(shares.cumsum(axis=1) - np.arange(1, 101) / 100).max(axis=1),
        ((deciles - 0.1) * np.log(deciles / 0.1)).sum(axis=1),
    )


def calibrate(law, rng, size, runs):
    """Thresholds at which each peer raises a false alarm in as many runs as the detector does.

    The peers are given the true law for this, which the detector never sees.
    """
    alarmed, maxima = 0, []
    for _ in range(runs):
        baseline, stream = law(rng, size), law(rng, HORIZON)
        alarmed += next(drift_alarms(baseline, stream), None) is not None
        maxima.append([statistic.max() for statistic in window_statistics(baseline, stream, rng)])
    return np.quantile(maxima, 1 - alarmed / runs, axis=0)


def mean_delays(law, change, thresholds, rng, size, runs):
    """Of the detector and each peer, over the runs in which it was still quiet at the change."""
    delays = []
    for _ in range(runs):
        baseline = law(rng, size)
        stream = np.concatenate([law(rng, BEFORE), change(law, rng, HORIZON)])
        alarms = [next(drift_alarms(baseline, stream), len(stream)) + 1]
        for statistic, limit in zip(
            window_statistics(baseline, stream, rng), thresholds, strict=True
        ):
            over = np.flatnonzero(statistic > limit)
            alarms.append(WINDOW + STEP * over[0] if len(over) else len(stream))
        delays.append(np.array(alarms) - BEFORE)
    return np.mean(delays, axis=0, where=np.array(delays) > 0)


def outliers(share, factor):
    return lambda law, rng, n: law(rng, n) * some(rng, n, share, factor)


def heavier(_law, rng, n):
    return np.abs(rng.standard_t(2.5, n)) * t.ppf(0.75, 5) / t.ppf(0.75, 2.5)


CHANGES = {
    "1% are 5x larger": outliers(0.01, 5),
    "0.5% are 10x larger": outliers(0.005, 10),
    "t₂.₅, same median": heavier,
    "all are 1.25x larger": outliers(1, 1.25),
    "creep of 1% per 2,000": lambda law, rng, n: law(rng, n) * (1 + np.arange(n) / 200_000),
}


def rows(runs, size):
    rng = np.random.default_rng(0)
    for name in ("t₅", "half-normal", "exponential", "lognormal", "Pareto 2"):
        thresholds = calibrate(INDEPENDENT[name], rng, size, 2 * runs)
        for title, change in CHANGES.items():
            if change is heavier and name != "t₅":
                continue
            ours, *peers = mean_delays(INDEPENDENT[name], change, thresholds, rng, size, runs)
            tail_only = name == "t₅" and title in list(CHANGES)[:3]
            cells = [f"{delay:,.0f} ({delay / ours:.1f}x)" for delay in peers]
            yield (
                name,
                title,
                f"{ours:,.0f}",
                *cells,
                "1.5x mean, 10x KS and PSI" if tail_only else "1x",
            )


def main(runs=100, size=20_000):
    print_table(
        f"Mean delay in values, capped at {HORIZON:,}; baseline of {size:,}, {runs} runs",
        ["Errors", "Change", "Tailgauge", *PEERS, "Target"],
        rows(runs, size),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
