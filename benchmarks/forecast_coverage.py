"""How often forecast intervals hold the true next VaR and shortfall of simulated GARCH series."""

import argparse

from benchmarks.common import print_table
from tests.support.garch import ALPHAS, PROCESSES, coverage


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--sizes", type=int, nargs="+", default=[250, 1000, 5000])
    arguments = parser.parse_args()

    def rows():
        for seed, (name, process) in enumerate(PROCESSES.items()):
            for n in arguments.sizes:
                cells = coverage(process, n, arguments.runs, [seed, n]).reshape(-1, 2)
                yield name, f"{n:,}", *(f"{held:.0f} ({above:.0f})" for held, above in cells)

    print_table(
        f"Coverage of 95% intervals in {arguments.runs} runs, % (truth above the interval, %); "
        "the target is 95 (2.5)",
        ["Process", "n", *(f"{name} {alpha:g}" for name in ("VaR", "ES") for alpha in ALPHAS)],
        rows(),
    )


if __name__ == "__main__":
    main()
