"""Gain over crude Monte Carlo and coverage, on models whose tails are known.

python -m benchmarks.simulations_accuracy [--method M] [--budget 22000|2000] [--repeats N] [CASE...]
"""

import argparse
import time

import numpy as np

from benchmarks.common import print_table
from tests.support.simulations import CASES, CRUDE_RMSE, TRUTH, run

AUTO_TARGETS = {
    **dict.fromkeys(("normal", "sum", "product", "sine", "logistic"), "60 / 150"),
    "chi2": "20 / 50",
    "fourbranch": "25 / 70",
    "lognormal50": "14 / 45",
    "credit": "8 / 20",
    "alm": "8 / 12",
    "noise": "0.8",
    "needle": "0.6",
}
FIRST_SEED = 1000


def target(method, budget, name):
    if (method, budget) == ("auto", 22_000):
        return AUTO_TARGETS[name]
    if method == "auto" and name not in ("noise", "needle"):
        return "5"
    if (method, budget) == ("tilted_mcmc", 22_000):
        return "5 / 0.5" if name in ("normal", "sum", "product", "logistic") else "0.5"
    return "–"


def study(method, budget, repeats, name):
    started = time.process_time()
    seeds = range(FIRST_SEED, FIRST_SEED + repeats)
    results = [run(CASES[name], budget=budget, method=method, seed=seed) for seed in seeds]
    seconds = (time.process_time() - started) / repeats
    values = [[measure.value for measure in result.measures] for result in results]
    estimate, lower, upper = (
        np.array([[getattr(value, end) for value in row] for row in values])
        for end in ("estimate", "lower", "upper")
    )
    truth = np.array(TRUTH[name])
    with np.errstate(divide="ignore"):
        gains = CRUDE_RMSE[name][budget] / np.sqrt(np.mean((estimate - truth) ** 2, axis=0))
    return gains, np.mean((lower <= truth) & (truth <= upper), axis=0), seconds


def shown(gain):
    return "exact" if np.isinf(gain) else f"{float(f'{gain:.3g}'):,g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--method", default="auto", choices=["auto", "tilted_mcmc", "crude"])
    parser.add_argument("--budget", type=int, default=22_000, choices=[22_000, 2000])
    parser.add_argument("--repeats", type=int, default=50)
    options = parser.parse_args()
    method, budget = options.method, options.budget
    run(CASES["sum"], budget=400, method=method)
    coverages = []

    def rows():
        for name in options.cases:
            gains, coverage, seconds = study(method, budget, options.repeats, name)
            coverages.append(coverage)
            covered = " / ".join(f"{share:.0%}" for share in coverage)
            pair = f"{shown(gains[1])} / {shown(gains[2])}"
            yield name, pair, target(method, budget, name), shown(gains[0]), covered, seconds

    header = ["Case", "Gain, ES / power", "Target", "Gain, VaR", "Coverage, VaR / ES / power"]
    title = f"`{method}`, {budget:,} calls, {options.repeats} repeats"
    print_table(title, [*header, "CPU s per run"], rows())
    print(f"\nMean coverage {np.mean(coverages):.1%} (target 92%, and 85% each but for needle).")


if __name__ == "__main__":
    main()
