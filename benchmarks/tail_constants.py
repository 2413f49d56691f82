"""Fit the constants in app/risk/tails/constants.py, on columns and laws that no figure reports.

python -m benchmarks.tail_constants [generations]
"""

import sys

import numpy as np
from scipy import stats

from app.risk.tails.constants import PRIOR, Prior
from app.risk.tails.evidence import examine
from app.risk.tails.options import TailOptions
from app.risk.tails.posterior import draw_levels, knots_of, noise
from app.risk.tails.sample import Sample
from app.risk.tails.series import prepare
from benchmarks.tail_yardstick import Scores, column_cases, law_cases
from tests.support import real
from tests.support.laws import absolute, contaminated, of

LAWS = {
    "GPD, shape -0.7": of(stats.genpareto(-0.7)),
    "GPD, shape -0.3": of(stats.genpareto(-0.3)),
    "Beta(3, 2)": of(stats.beta(3, 2)),
    "normal": of(stats.norm()),
    "gamma(3)": of(stats.gamma(3)),
    "gamma(2), rounded": of(stats.gamma(2), step=0.5),
    "Weibull(0.7)": of(stats.weibull_min(0.7)),
    "lognormal, sigma 0.6": of(stats.lognorm(0.6)),
    "lognormal, sigma 1.5": of(stats.lognorm(1.5)),
    "abs t(4)": absolute(stats.t(4)),
    "Pareto(3)": of(stats.pareto(3)),
    "Pareto(1.1)": of(stats.pareto(1.1)),
    "half-normal, 2% 3x larger": contaminated(0.02, 3),
    "half-normal, 0.8% 5.5x larger": contaminated(0.008, 5.5),
}
SAMPLES, DRAWS, OPTIONS = 32, 256, TailOptions()


def prepared(case):
    """Each sample's knots, and what its interval is widened by and held to."""
    found = []
    for values in case.samples:
        evidence = examine(prepare(values, OPTIONS, ordered=False), Sample.of(values), OPTIONS)
        knots = knots_of(evidence.body)
        cap = np.inf if evidence.cap is None else evidence.cap
        found.append(
            (knots, np.log(case.periods) - knots.origin_depth, evidence.body.resolution, cap)
        )
    return case._replace(samples=found)


def scores(cases, prior):
    errors, noises = [], [part.copy() for part in np.hsplit(noise(SAMPLES * DRAWS), SAMPLES)]
    for case in cases:
        knots, depths, steps, caps = zip(*case.samples, strict=True)
        drawn = np.sort(list(map(draw_levels, knots, depths, [prior] * len(knots), noises)))
        levels = np.exp(drawn[..., [DRAWS // 2, DRAWS // 40, -1 - DRAWS // 40]].clip(max=60))
        levels += (np.c_[[one.origin for one in knots]] + np.outer(steps, [0, -0.5, 0.5]))[:, None]
        levels[..., 1] = np.minimum(levels[..., 1], np.c_[list(caps)])
        errors.append(case.errors(levels))
    return Scores.of(np.array(errors))


def loss(columns, laws):
    """Accuracy on real columns first, and a steep price for intervals that miss too often."""
    by_law = laws.coverage.reshape(len(LAWS), -1).mean(axis=1)
    accuracy = 5 * columns.rmse.mean() + columns.interval_score.mean()
    accuracy += 0.3 * (laws.rmse.mean() + laws.interval_score.mean()) + 1.5 * laws.width.mean()
    misses = 10 * max(0.94 - columns.coverage.mean(), 0) + 80 * max(columns.above.mean() - 0.027, 0)
    return accuracy + misses + 4 * np.maximum(0.9 - by_law, 0).sum()


def main(generations=30):
    """The cross-entropy method on the constants' logarithms, from the present ones."""
    columns = [prepared(case) for case in column_cases(real.TUNING, SAMPLES)]
    laws = [prepared(case) for case in law_cases(LAWS, SAMPLES)]
    rng, centre, spread = np.random.default_rng(0), np.log(PRIOR), np.full(len(PRIOR), 0.15)

    def scored(logs):
        return [scores(cases, Prior(*np.exp(logs).tolist())) for cases in (columns, laws)]

    for _ in range(int(generations)):
        steps = rng.standard_normal((6, len(centre)))
        tried = centre + spread * np.vstack([steps, -steps])
        best = tried[np.argsort([loss(*scored(logs)) for logs in tried])[:4]]
        spread = np.sqrt(0.85 * spread**2 + 0.14 * ((best - centre) ** 2).mean(axis=0))
        centre, (one, other) = best.mean(axis=0), scored(best.mean(axis=0))
        figures = [
            loss(one, other),
            *map(np.mean, (one.rmse, one.coverage, one.above, other.width)),
        ]
        figures.append(other.coverage.reshape(len(LAWS), -1).mean(axis=1).min())
        print(np.round(figures, 3), np.exp(centre).round(3).tolist(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
