"""A whole survival model through HTTP, beside statsmodels' bare Cox fit in this process."""

import time

import numpy as np
import polars as pl
from statsmodels.duration.hazard_regression import PHReg

from benchmarks.common import duration, median_seconds, print_table
from tests.support.stack import Stack

TERMS = 10
# statsmodels loops over the distinct times, which would outlast the benchmark in the last two.
CASES = [
    (500, "distinct", True),
    (10_000, "distinct", True),
    (100_000, "whole days", True),
    (100_000, "distinct", False),
    (1_000_000, "distinct", False),
]


def simulate(n, times):
    rng = np.random.default_rng(n)
    features = rng.normal(size=(n, TERMS))
    life = 200 * rng.exponential(size=n) / np.exp(features @ np.linspace(-0.4, 0.4, TERMS))
    watched = rng.uniform(0, 500, n)
    seen = np.minimum(life, watched)
    return seen if times == "distinct" else np.ceil(seen), life <= watched, features


def measure(client, n, times, with_peer):
    durations, events, features = simulate(n, times)
    dataset = client.upload(pl.DataFrame(features).with_columns(t=durations, e=events))
    spec = {"dataset": dataset, "duration": "t", "event": "e"}
    ours = median_seconds(lambda: client.run("survival-models", spec), budget=0.5)
    if not with_peer:
        return f"{n:,}", times, duration(ours), "not run", "", "", ""
    started = time.perf_counter()
    peer = PHReg(durations, features, events, ties="efron").fit()
    theirs = time.perf_counter() - started
    terms = client.run("survival-models", spec)["result"]["coefficients"]
    gap = abs([term["coefficient"]["estimate"] for term in terms] - peer.params).max()
    return f"{n:,}", times, duration(ours), duration(theirs), f"{theirs / ours:.0f}x", "2x", gap


def main():
    durations, events, features = simulate(100, "distinct")
    PHReg(durations, features, events, ties="efron").fit()
    with Stack() as stack:
        print_table(
            f"Cox regression on {TERMS} features",
            ["Rows", "Times", "Tailgauge", "statsmodels", "Faster", "Target", "Largest gap in β"],
            (measure(stack.client, *case) for case in CASES),
        )


if __name__ == "__main__":
    main()
