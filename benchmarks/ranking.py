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

ALTERNATIVES, REPLICATES = 12, 10_000
EVD = """
samples <- lapply(strsplit(readLines("/dev/stdin"), " "), as.numeric)
refit <- function(y) evd::fpot(y, 0, std.err = FALSE)
invisible(refit(samples[[1]]))
cat(system.time(lapply(samples, refit))[["user.self"]] / length(samples))
"""


def draw(n, rng):
    """Shapes and scales over the range of the published example."""
    shapes, scales = np.linspace(-0.16, 0.18, ALTERNATIVES), np.linspace(14, 3, ALTERNATIVES)
    return stats.genpareto.rvs(shapes, 0, scales, (n, ALTERNATIVES), random_state=rng).T


def scipy_seconds(resamples):
    """By the CPU, so that a busy machine can only favour the peer."""
    started = time.process_time()
    for resample in resamples:
        stats.genpareto.fit(resample, floc=0)
    return (time.process_time() - started) / len(resamples)


def has_evd():
    check = ["Rscript", "-e", "library(evd)"]
    found = shutil.which("Rscript")
    return found and not subprocess.run(check, capture_output=True, check=False).returncode


def evd_seconds(resamples):
    command = ["Rscript", "-e", EVD.strip().replace("\n", "; ")]
    lines = "".join(" ".join(map(str, resample)) + "\n" for resample in resamples)
    return float(subprocess.check_output(command, input=lines, text=True))


def inline(samples):
    return [{"name": str(i), "values": own.tolist()} for i, own in enumerate(samples)]


def cases(client, rng):
    """Each one's samples and request."""
    excesses, small, large = (draw(n, rng) for n in (150, 1500, 100_000))
    given = {"alternatives": inline(excesses), "basis": "excess", "threshold": 0}
    yield "150 excesses each", excesses, given
    yield "1,500 values each, by default", small, {"alternatives": inline(small)}
    shared = small * small[-1]
    yield "The same, paired", shared, {"alternatives": inline(shared)}
    table = pl.DataFrame({"x": large.ravel(), "g": np.arange(ALTERNATIVES).repeat(100_000)})
    grouped = {"dataset": client.upload(table), "column": "x", "group": "g"}
    yield "100,000 each, in a dataset", large, grouped


def against_peers(client, rng):
    peers = {"SciPy": (scipy_seconds, 4)} | ({"R evd": (evd_seconds, 20)} if has_evd() else {})
    for case, samples, spec in cases(client, rng):
        ours = median_seconds(partial(client.run, "rankings", spec))
        ranked = client.run("rankings", spec)["result"]["alternatives"]
        thresholds = [each["tail"]["threshold"] for each in ranked]
        excesses = [own[own > u] - u for own, u in zip(samples, thresholds, strict=True)]
        for peer, (seconds, repeats) in peers.items():
            each = seconds([rng.choice(own, len(own)) for own in excesses * repeats])
            faster = each * ALTERNATIVES * REPLICATES / ours
            yield case, duration(ours), peer, duration(each), f"{faster:,.0f}x"


def main():
    with Stack() as stack:
        print_table(
            f"{ALTERNATIVES} alternatives, {REPLICATES:,} replicates (target: 1,000x SciPy)",
            ["Case", "Tailgauge", "Peer", "Per refit", "Faster"],
            against_peers(stack.client, np.random.default_rng(0)),
        )


if __name__ == "__main__":
    main()
