"""How often forecast intervals hold the true VaR, shortfall and shares of GARCH series."""

import argparse

import numpy as np

from benchmarks.common import print_table
from tests.support.garch import ALPHAS, PROCESSES, correlated_losses, coverage, run, true_shares

WEIGHTS = {"a": 0.7, "b": 0.5, "c": -0.2}


def print_measures(runs, sizes, horizon, alphas):
    def rows():
        for seed, (name, process) in enumerate(PROCESSES.items()):
            for n in sizes:
                cells = coverage(process, n, runs, [seed, n], alphas, horizon).reshape(-1, 2)
                yield name, f"{n:,}", *(f"{held:.0f} ({above:.0f})" for held, above in cells)

    print_table(
        f"Horizon {horizon}: coverage of 95% intervals in {runs} runs, % (truth above them, %)",
        ["Process", "n", *(f"{name} {alpha:g}" for name in ("VaR", "ES") for alpha in alphas)],
        rows(),
    )


def print_shares(runs, sizes):
    def rows():
        for n in sizes:
            series, sds = correlated_losses(n, runs, np.random.default_rng(n))
            truth = true_shares(sds * list(WEIGHTS.values()))
            steps = (run(own, portfolio=WEIGHTS, alphas=[0.025]).next[0] for own in series)
            ends = [[own.share.ends for own in step.contributions] for step in steps]
            share, lower, upper = np.moveaxis(ends, -1, 0)
            held = (lower <= truth) & (truth <= upper)
            yield f"{n:,}", 100 * held.mean(), 100 * abs(share - truth).mean()

    header = ["n", "Coverage, %", "Mean error, points"]
    print_table("Three holdings' shares of the 97.5% shortfall", header, rows())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--sizes", type=int, nargs="+", default=[250, 1000, 5000])
    arguments = parser.parse_args()
    print_measures(arguments.runs, arguments.sizes, 1, ALPHAS)
    print_measures(arguments.runs, arguments.sizes, 10, [0.025, 0.01])
    print_shares(arguments.runs, arguments.sizes)


if __name__ == "__main__":
    main()
