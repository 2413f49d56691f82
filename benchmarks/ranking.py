"""A bootstrapped ranking through HTTP, beside the bare refits in SciPy and in R's evd."""

import shutil
import subprocess
import time
from functools import partial

import numpy as np
import polars as pl
from scipy import stats

from benchmarks.common import duration, median_seconds, print_table
from tests.support.stack import Stack

ALTERNATIVES, EXCESSES, REPLICATES = 12, 150, 10_000
EVD = """
samples <- matrix(scan("stdin", quiet = TRUE), nrow = {excesses})
refit <- function(y) evd::fpot(y, 0, std.err = FALSE)
invisible(refit(samples[, 1]))
cat(system.time(apply(samples, 2, refit))[["elapsed"]] / ncol(samples))
"""


def draw(n, rng):
    """Shapes and scales over the range of the published example."""
    shapes, scales = np.linspace(-0.16, 0.18, ALTERNATIVES), np.linspace(14, 3, ALTERNATIVES)
    return stats.genpareto.rvs(shapes, 0, scales, (n, ALTERNATIVES), random_state=rng).T


def scipy_seconds(resamples):
    started = time.perf_counter()
    for resample in resamples:
        stats.genpareto.fit(resample, floc=0)
    return (time.perf_counter() - started) / len(resamples)


def evd_seconds(resamples):
    command = ["Rscript", "-e", EVD.format(excesses=EXCESSES).strip().replace("\n", "; ")]
    numbers = " ".join(map(str, np.ravel(resamples)))
    return float(subprocess.check_output(command, input=numbers, text=True))


def inline(n, rng):
    return [{"name": str(i), "values": own.tolist()} for i, own in enumerate(draw(n, rng))]


def against_peers(client, rng):
    spec = {"alternatives": inline(EXCESSES, rng), "basis": "excess", "threshold": 0}
    ours = median_seconds(lambda: client.run("rankings", {**spec, "bootstrap": REPLICATES}))
    resamples = [rng.choice(own["values"], EXCESSES) for own in spec["alternatives"] * 100]
    peers = [("SciPy", scipy_seconds(resamples[:120]), "500x")]
    if shutil.which("Rscript"):
        peers.append(("R evd", evd_seconds(resamples), "30x"))
    for name, each, target in peers:
        theirs = each * ALTERNATIVES * REPLICATES
        yield (
            name,
            duration(each),
            f"{theirs:,.0f} s",
            duration(ours),
            f"{theirs / ours:,.0f}x",
            target,
        )


def other_cases(client, rng, n=100_000):
    table = pl.DataFrame({"x": draw(n, rng).ravel(), "g": np.arange(ALTERNATIVES).repeat(n)})
    small = {"alternatives": inline(1500, rng)}
    cases = {
        "1,500 values each, no bootstrap": {**small, "bootstrap": 0},
        "1,500 values each": small,
        f"{n:,} values each, in a dataset": {
            "dataset": client.upload(table),
            "column": "x",
            "group": "g",
        },
    }
    for case, spec in cases.items():
        yield case, duration(median_seconds(partial(client.run, "rankings", spec), at_least=1))


def main():
    rng = np.random.default_rng(0)
    with Stack() as stack:
        print_table(
            f"{ALTERNATIVES} alternatives of {EXCESSES} excesses, {REPLICATES:,} replicates",
            ["Peer", "Per refit", "All refits", "Tailgauge", "Faster", "Target"],
            against_peers(stack.client, rng),
        )
        print_table(
            f"{ALTERNATIVES} alternatives with default settings",
            ["Case", "Tailgauge"],
            other_cases(stack.client, rng),
        )


if __name__ == "__main__":
    main()
