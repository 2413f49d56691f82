"""Do an assessment's intervals cover? Tables with known noise, against the pooled recipe.

python -m benchmarks.assessment_calibration [tables per case]

The truth is the level that the error on a fresh row exceeds once in T, for a model trained on 80%
of the table at hand. The noise law is known, so only the model's misses need simulating.
"""

import sys

import numpy as np
from scipy import optimize, signal, stats

from app.risk.assessment import training
from benchmarks.common import print_table
from tests.support.assessments import assess, validation_of

NOISES = {
    "normal": stats.norm(),
    "Laplace": stats.laplace(),
    "t(6)": stats.t(6),
    "t(3)": stats.t(3),
    "uniform": stats.uniform(-2, 4),
    "normal, SD varies 4-fold": stats.norm(),
}
CASES = [
    ("linear", 200, "random"),
    ("linear", 500, "random"),
    ("linear", 5000, "random"),
    ("knn", 500, "random"),
    ("linear", 1000, "grouped"),
    ("linear", 2000, "time"),
]
GROUP_SIZE, CORRELATION = 10, 0.7
N_FEATURES, FRESH_ROWS, MODELS_AVERAGED = 3, 1000, 5


def draw(noise, n, rng):
    """Features, the target's mean and the noise's scale."""
    x = rng.uniform(-1, 1, size=(n, N_FEATURES))
    return x, x.sum(axis=1), 2 ** x[:, 0] if "varies" in noise else np.ones(n)


def normal_scores(split, n, rng):
    """Independent, or correlated within groups, or from one row to the next."""
    own = rng.normal(size=n)
    if split == "grouped":
        shared = rng.normal(size=n // GROUP_SIZE).repeat(GROUP_SIZE)
        return np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * own
    if split == "time":
        return signal.lfilter([np.sqrt(1 - CORRELATION**2)], [1, -CORRELATION], own)
    return own


def true_levels(noise, validation, x, y, periods, rng):
    misses, scales = [], []
    for split in validation.splitter.splits(range(MODELS_AVERAGED)):
        seen, target = np.delete(x, split.unseen, axis=0), np.delete(y, split.unseen)
        fresh, mean, scale = draw(noise, FRESH_ROWS, rng)
        seen, fresh = ((rows - seen.mean(axis=0)) / seen.std(axis=0) for rows in (seen, fresh))
        misses.append(training.predict(validation.learners[0], seen, target, fresh, 0, 0)[0] - mean)
        scales.append(scale)
    miss, scale, law = np.concatenate(misses), np.concatenate(scales), NOISES[noise]

    def surplus(level, period):
        chance = np.mean(law.sf((level + miss) / scale) + law.sf((level - miss) / scale))
        return (chance * period) ** 0.25 - 1

    return np.array([optimize.brentq(surplus, 1, 200, (period,), rtol=1e-4) for period in periods])


def pooled_recipe(errors, periods):
    """SciPy's GPD above the pool's 95% quantile, with delta-method intervals."""
    threshold = np.quantile(errors, 0.95)
    excesses = errors[errors > threshold] - threshold
    shape, _, scale = stats.genpareto.fit(excesses, floc=0)
    depth = np.log(periods * len(excesses) / len(errors))
    by_scale = np.expm1(shape * depth) / shape
    by_shape = scale * (depth * np.exp(shape * depth) - by_scale) / shape
    terms = (
        2 * (scale * by_scale) ** 2 - 2 * scale * by_scale * by_shape + (1 + shape) * by_shape**2
    )
    margin = 1.96 * np.sqrt(np.abs((1 + shape) * terms) / len(excesses))
    level = threshold + scale * by_scale
    return np.column_stack([level, level - margin, level + margin])


def one_table(noise, model, n, split, seed):
    """Our levels and the recipe's, as ratios to the truth, and whether each guard raised alarm."""
    rng, periods = (
        np.random.default_rng([seed, n, list(NOISES).index(noise)]),
        np.array([n, 10 * n]),
    )
    x, mean, scale = draw(noise, n, rng)
    y = mean + scale * NOISES[noise].ppf(stats.norm.cdf(normal_scores(split, n, rng)))
    groups = np.arange(n) // GROUP_SIZE if split == "grouped" else None
    validation = validation_of(x, y, model, split=split, codes=groups, seed=seed)
    completed = list(validation.run_rounds(range(200)))
    result = assess(
        validation,
        run_rounds=lambda w: completed[w.start : w.stop],
        return_periods=periods.tolist(),
    )
    ours = [list(each.level.model_dump().values()) for each in result.tail.gpd.return_levels]
    pooled = pooled_recipe(np.concatenate([each.errors[0] for each in completed]), periods)
    ratios = np.array([ours, pooled]) / true_levels(noise, validation, x, y, periods, rng)[:, None]
    return ratios, [not result.held_out.passed, bool(result.root_causes.segments)]


def scores(ratios):
    """Each figure for us and then for the recipe; `ratios` is tables by method by period."""
    level, lower, upper = np.moveaxis(np.log(np.maximum(ratios, 0.01)), -1, 0)
    score = upper - lower + 40 * (np.maximum(lower, 0) + np.maximum(-upper, 0))
    figures = {
        ".0%": [((lower <= 0) & (upper >= 0)).mean(axis=(0, 2)), (upper < 0).mean(axis=(0, 2))],
        ".2f": [score.mean(axis=(0, 2)), np.sqrt(np.square(level[..., 1]).mean(axis=0))],
    }
    return [f"{a:{form}} / {b:{form}}" for form, pairs in figures.items() for a, b in pairs]


def main(tables):
    runs = {
        (noise, case): [one_table(noise, *case, seed) for seed in range(tables)]
        for noise in NOISES
        for case in CASES
    }

    def gathered(part, wanted):
        return np.array([run[part] for key, own in runs.items() if wanted(*key) for run in own])

    rows = [[name, *scores(gathered(0, lambda noise, _, n=name: noise == n))] for name in NOISES]
    for model, n, split in CASES:
        ratios = gathered(0, lambda _, case, own=(model, n, split): case == own)
        rows.append([f"{model}, n = {n:,}, {split}", *scores(ratios)])
    rows += [["all", *scores(gathered(0, lambda *_: True))]]
    rows += [["target", "93-98%, each law 88%", "5% at most", "below the recipe's", ""]]
    header = ["Tables", "Coverage", "Truth above", "Interval score", "Log-RMSE at 10n"]
    print_table(f"Tailgauge / pooled recipe, {tables} tables per case", header, rows)
    held_out, _ = gathered(1, lambda *_: True).mean(axis=0)
    _, segments = gathered(1, lambda noise, _: "varies" not in noise).mean(axis=0)
    print(f"\nFalse alarms (5% allowed): held-out check {held_out:.1%}, segments {segments:.1%}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
