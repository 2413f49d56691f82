"""A bootstrapped ranking through HTTP, beside the bare refits in SciPy and in R's evd."""

import itertools
import shutil
import subprocess
import time

import numpy as np
import polars as pl
from scipy import stats

from benchmarks.common import duration, median_seconds, print_table
from tests.stack import Stack

ALTERNATIVES, EXCESSES, REPLICATES = 12, 150, 10_000
EVD = """
samples <- matrix(scan(file("stdin"), quiet = TRUE), nrow = {excesses})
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


def main():
    rng, seeds = np.random.default_rng(0), itertools.count()

    def inline(n):
        return [{"name": str(i), "values": own.tolist()} for i, own in enumerate(draw(n, rng))]

    with Stack() as stack:

        def seconds(**spec):
            return median_seconds(
                lambda: stack.client.run("rankings", {**spec, "seed": next(seeds)})
            )

        ours = seconds(alternatives=inline(EXCESSES), basis="excess", threshold=0)
        n = 100_000
        table = pl.DataFrame({"x": draw(n, rng).ravel(), "g": np.arange(ALTERNATIVES).repeat(n)})
        others = {
            "1,500 values each, default settings": seconds(alternatives=inline(1500)),
            "1,500 values each, no bootstrap": seconds(alternatives=inline(1500), bootstrap=0),
            f"{n:,} values each in a dataset, default settings": seconds(
                dataset=stack.client.upload(table), column="x", group="g"
            ),
        }

    resamples = [rng.choice(own, EXCESSES) for own in list(draw(EXCESSES, rng)) * 100]
    peers = [("SciPy", scipy_seconds(resamples[:120]), "500x")]
    if shutil.which("Rscript"):
        peers.append(("R evd", evd_seconds(resamples), "30x"))
    refits = ALTERNATIVES * REPLICATES
    print_table(
        f"{ALTERNATIVES} alternatives of {EXCESSES} excesses, {REPLICATES:,} replicates",
        ["Peer", "Per refit", "All refits", "Tailgauge", "Faster", "Target"],
        [
            (
                name,
                duration(each),
                f"{each * refits:,.0f} s",
                duration(ours),
                f"{each * refits / ours:,.0f}x",
                target,
            )
            for name, each, target in peers
        ],
    )
    rows = [(case, duration(taken)) for case, taken in others.items()]
    print_table(f"Other rankings of {ALTERNATIVES} alternatives", ["Case", "Tailgauge"], rows)


if __name__ == "__main__":
    main()
