"""Fitting and scoring through HTTP, beside optbinning in the caller's own process."""

import time

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import expit

from benchmarks import credit_peers as peers
from benchmarks.common import duration, median_seconds, print_table
from tests.support.stack import Stack

FEATURES = [f"x{index}" for index in range(20)]


def applicants(n, seed):
    """Correlated features with straight, bent and no effects; one in five has missing values."""
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((20, n)) + 0.5 * rng.standard_normal(n)
    logits = -3.5 + 0.2 * values[:8].sum(axis=0) + 0.3 * np.abs(values[8:12]).sum(axis=0) - 0.5
    values[::5][rng.random((4, n)) < 0.05] = np.nan
    return pd.DataFrame(values.T, columns=FEATURES), (rng.random(n) < expit(logits)).astype(int)


def as_polars(features):
    return pl.DataFrame({name: values.to_numpy() for name, values in features.items()}).fill_nan(
        None
    )


def once(call):
    started = time.perf_counter()
    return call(), time.perf_counter() - started


def warm(call):
    """The median of three calls, after one for each of the two workers."""
    answer, _ = call(), call()
    return answer, np.median([once(call)[1] for _ in range(3)])


def main():
    rows = []

    def record(task, ours, theirs, target):
        rows.append([task, duration(ours), duration(theirs), f"{theirs / ours:.1f}x", target])

    with Stack() as stack:
        client = stack.client

        def scorer(card, route, body):
            return lambda: client.post(
                f"/v1/scorecards/{card}/{route}", json=body
            ).raise_for_status()

        def compare(title, features, bad, target):
            dataset = client.upload(as_polars(features).with_columns(bad=bad))
            spec = {"dataset": dataset, "target": "bad", "holdout": 0}
            peer, theirs = warm(lambda: peers.optbinning(features, bad))
            job, ours = warm(lambda: client.run("scorecards", spec))
            record(f"Fit {title}", ours, theirs, target)
            card, first = job["id"], features.head(1)
            ours = median_seconds(scorer(card, "scores", {"rows": as_polars(first).to_dicts()}))
            record(
                f"Score one row of {features.shape[1]}",
                ours,
                median_seconds(lambda: peer.score(first)),
                "2x",
            )
            return card, peer

        features, bad = applicants(4000, 0)
        compare("4,000 × 8", features.iloc[:, :8], bad, "3x")
        card, peer = compare("200,000 × 20", *applicants(200_000, 1), "3x")
        features, _ = applicants(1_000_000, 2)
        body = {"dataset": client.upload(as_polars(features))}
        theirs = min(once(lambda: peer.score(features))[1] for _ in range(2))
        for title, reasons in (("", 0), (", with four reasons each", 4)):
            ours = median_seconds(scorer(card, "dataset-scores", {**body, "reasons": reasons}))
            record(f"Score and store 1,000,000 × 20{title}", ours, theirs, "2x")
    header = ["Task", "Tailgauge, through HTTP", "optbinning", "Ratio", "Target"]
    print_table("Scorecards", header, rows)


if __name__ == "__main__":
    main()
