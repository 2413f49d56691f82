"""False alarms on unchanged streams, as a share of what `false_alarm_period` allows.

python -m benchmarks.monitor_false_alarms [periods simulated per cell] [period] [stream length]
"""

import sys

import numpy as np

from app.risk.monitoring.detector import Detector, Drift, Ended, Extremes
from benchmarks.common import print_table
from benchmarks.monitor_streams import CLUSTERED, INDEPENDENT, TIED

BASELINES = (1000, 20_000)


def false_alarms(baseline, stream, period):
    """Drift alerts, extreme-error alerts, values flagged as extreme, and values while red."""
    drifts = episodes = flagged = 0
    red, opened = np.zeros(len(stream), bool), {}
    for event in Detector.from_baseline(baseline, period).scan(stream, 0):
        match event:
            case Drift(position):
                drifts, opened["tail_drift"] = drifts + 1, position
            case Extremes(positions):
                episodes += "extreme_error" not in opened
                flagged += len(positions)
                opened.setdefault("extreme_error", positions[0])
            case Ended(what, position):
                red[opened.pop(what) : position] = True
    red[min(opened.values(), default=len(red)) :] = True
    return drifts, episodes, flagged, red.sum()


def rows(periods, period, length):
    rng, runs = np.random.default_rng(0), periods * period // length
    for laws, target in ((INDEPENDENT | TIED, "≤ 1; 2%"), (CLUSTERED, "≤ 2; 3%")):
        for name, law in laws.items():
            cells = []
            for size in BASELINES:
                streams = (np.split(law(rng, size + length), [size]) for _ in range(runs))
                counts = np.sum([false_alarms(*stream, period) for stream in streams], axis=0)
                drifts, episodes, flagged, red = counts / periods
                cells += [f"{drifts:.2f}", f"{episodes:.2f} ({flagged:.2f})", f"{red / period:.1%}"]
            yield name, *cells, target


def rows_by_period(runs):
    """Ranks are uniform under every law, so one stands for all."""
    rng = np.random.default_rng(0)
    for period in (100, 1000, 10_000, 100_000, 1_000_000):
        length = max(5 * period, 100_000)
        streams = (np.split(rng.exponential(size=1000 + length), [1000]) for _ in range(runs))
        counts = np.sum([false_alarms(*stream, period) for stream in streams], axis=0)
        simulated = runs * length // period
        yield f"{period:,}", f"{simulated:,}", *(counts[:3] / simulated).tolist(), "≤ 1"


def main(periods=40, period=100_000, length=100_000):
    kinds = ("Drift", "Extreme alerts (values)", "Red")
    print_table(
        f"False alarms per {period:,} values, over {periods} periods in streams of {length:,}",
        ["Errors", *(f"{kind}, baseline {n:,}" for n in BASELINES for kind in kinds), "Target"],
        rows(periods, period, length),
    )
    print_table(
        "False alarms per period on long streams of exponential errors, baseline 1,000",
        ["Period", "Periods simulated", "Drift", "Extreme alerts", "Extreme values", "Target"],
        rows_by_period(periods // 2),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
