"""Whether the bootstrap of a ranking is as sure as it should be, on laws with a known order."""

import argparse

import numpy as np
from scipy import stats

from app.risk.ranking.alternatives import from_values
from app.risk.ranking.options import RankingOptions
from app.risk.ranking.scoring import rank
from benchmarks.common import print_table

# Multiples of one law, so that the true order is the same for every measure and θ.
SCALES = 1.15 ** np.arange(6)
SIZES = (25, 200, 2000)
LAWS = {
    "Exponential": stats.expon(),
    "Half-normal": stats.halfnorm(),
    "Lognormal": stats.lognorm(0.8),
    "GPD, shape 0.3": stats.genpareto(0.3),
}


def study(law, n, runs):
    rng, options = np.random.default_rng(n), RankingOptions(bootstrap=200)
    covered, right, claimed, infinite = [], [], [], []
    for _ in range(runs):
        samples = SCALES[:, None] * law.rvs((len(SCALES), n), random_state=rng)
        given = [from_values(str(i), values, options, "level") for i, values in enumerate(samples)]
        found = rank(given, options, "level").alternatives
        for truth, each in enumerate(found, 1):
            covered.append(each.bootstrap.rank_lower <= truth <= each.bootstrap.rank_upper)
        top = max(found, key=lambda each: each.rank)
        right.append(top is found[-1])
        infinite.append(np.isinf(top.score))
        claimed.append(top.bootstrap.probability_riskiest)
    return [f"{np.mean(outcomes):.0%}" for outcomes in (covered, claimed, right, infinite)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=150)
    runs = parser.parse_args().runs
    print_table(
        f"Six alternatives 15% apart, default settings, {runs} runs",
        [
            "Law",
            "n",
            "True rank in its interval (target 95%)",
            "Chance claimed for the top one",
            "Top one right",
            "Top one falsely infinite",
        ],
        ((name, f"{n:,}", *study(law, n, runs)) for name, law in LAWS.items() for n in SIZES),
    )


if __name__ == "__main__":
    main()
