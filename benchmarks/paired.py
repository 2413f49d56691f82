"""Paired comparisons and rankings: how often they call one model worse, rightly and wrongly.

python -m benchmarks.paired [tables per case]

Two models share a part of each row's miss. The second one's misses are then scaled up, or not.
"""

import sys

import numpy as np

from app.risk.assessment.comparison import compare
from app.risk.assessment.row_errors import RowErrors
from app.risk.ranking import RankingOptions, from_values, rank
from benchmarks.common import print_table
from tests.support.assessments import retrained_pair

N, SURE = 2000, 0.95
RANKINGS = [
    RankingOptions(bootstrap=500),
    RankingOptions(bootstrap=500, measure="mean_sd"),
    RankingOptions(bootstrap=100, paired=False),
]
CASES = [(2000, 30, 0.5), (2000, 30, 0.99), (2000, 4, 0), (2000, 4, 0.9), (2000, 4, 0.999)]
CASES += [(5000, 4, 1), (100, 10, 0.7), (500, 2, 0.95)]


def errors(n, freedom, correlation, scale, rng):
    """Of a bivariate t, so that both models find the same rows hard."""
    shared, *own = rng.normal(size=(3, n))
    misses = correlation**0.5 * shared + (1 - correlation) ** 0.5 * np.array(own)
    return np.abs(misses) * np.sqrt(freedom / rng.chisquare(freedom, n)) * [[1], [scale]]


def chances(pair):
    """That the second is worse, by a comparison and then by each of the rankings."""
    rows, models = np.arange(pair.shape[1]), [RowErrors(len(own)) for own in pair]
    for model, own in zip(models, pair, strict=True):
        model.add(rows, own, own)
    (comparison,) = compare("ab", models, rows, 0.95, 0)
    named = dict(zip("ab", pair, strict=True))
    alternatives = [from_values(name, own, RANKINGS[0], "level") for name, own in named.items()]
    rankings = (rank(alternatives, options, "level") for options in RANKINGS)
    riskiest = [each.alternatives[1].bootstrap.probability_riskiest for each in rankings]
    return [comparison.probability_worse, *riskiest]


def retrained(tables):
    rng, rows = np.random.default_rng(1), []
    for instability in (0.01, 0.1, 0.3):
        cells = []
        for scale, count in ((1, tables), (1.05, tables // 4)):
            pairs = (retrained_pair(N, instability, scale, rng) for _ in range(count))
            found = [next(compare("ab", pair, np.arange(N), 0.95, 0)) for pair in pairs]
            cells.append(f"{np.mean([each.probability_worse > SURE for each in found]):.1%}")
        rows.append([instability, *cells])
    header = ["SD of five slopes between trainings", "Equally good", "5% worse"]
    print_table("Comparisons of models that are retrained in 20 rounds", header, rows)


def held_out(tables):
    rng, rows = np.random.default_rng(0), []
    for n, freedom, correlation in CASES:
        cells = []
        for scale, count in ((1, tables), (1.05, tables // 4)):
            found = np.array(
                [chances(errors(n, freedom, correlation, scale, rng)) for _ in range(count)]
            )
            cells.append(" / ".join(f"{share:.1%}" for share in (found > SURE).mean(axis=0)))
        rows.append([n, f"t({freedom})", correlation, *cells])
    title = f"Called worse with over {SURE:.0%}: comparison / ranking / by the SD / unpaired"
    print_table(title, ["Rows", "Misses", "Shared", "Equally good", "5% worse"], rows)


if __name__ == "__main__":
    for study in (held_out, retrained):
        study(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
