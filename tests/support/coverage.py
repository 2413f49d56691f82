"""How often the default intervals hold the truth, on laws whose tails are known."""

from collections import defaultdict

import numpy as np

from app.risk.core import InputError
from app.risk.tails.fit import fit_tail
from app.risk.tails.options import TailOptions
from tests.support.laws import LAWS, SERIES, Law

SIZES = (200, 500, 5000, 50_000)


QUANTITIES = ("GPD level", "GEV level", "shortfall", "GPD probability", "GEV probability")


HORIZON = 1000


def sample_rng(*case):
    return np.random.default_rng([2024, *case])


def outcomes(law, values, n, **keywords):
    """The fit, and for each quantity at periods n and 10 n: -1 if the truth is below the
    interval, 0 if within and 1 if above."""
    truths = [law.truth(period) for period in (n, 10 * n)]
    options = TailOptions(
        return_periods=[n, 10 * n], tolerances=[truth[0] for truth in truths], horizon=HORIZON
    )
    fit = fit_tail(values, options, diagnostics=False, **keywords)
    sides = defaultdict(list)
    for index, (level, shortfall, chance) in enumerate(truths):
        pairs = [
            (fit.gpd.return_levels[index].level, level),
            (fit.gev.return_levels[index].level, level),
            (fit.gpd.return_levels[index].expected_shortfall, shortfall),
            (fit.gpd.exceedance_probabilities[index].probability, chance),
            (fit.gev.exceedance_probabilities[index].probability, chance),
        ]
        for quantity, (found, truth) in zip(QUANTITIES, pairs, strict=True):
            if np.isfinite(truth):
                sides[quantity].append(int(truth > found.upper) - int(truth < found.lower))
    return fit, sides


def study(cases, samples):
    """`cases` maps a row's name to (law, n, draw) triples; `draw` gives values and keywords."""
    results = defaultdict(lambda: defaultdict(list))
    for row, (name, triples) in enumerate(cases.items()):
        for column, (law, n, draw) in enumerate(triples):
            for sample in range(samples):
                rng = sample_rng(row, column, sample)
                values, keywords = draw(rng, n)
                fit, sides = outcomes(law, values, n, **keywords)
                future = draw(rng, HORIZON)[0][:HORIZON]
                sides["worst case"] = [int(future.max() > fit.gpd.worst_case.bound)]
                for quantity, found in sides.items():
                    results[name][quantity] += found
                    results[f"n = {n:,}"][quantity] += found
                    results["all"][quantity] += found
    return results


def independent(sizes=SIZES):
    return {
        name: [(law, n, lambda rng, n, law=law: (law.draw(rng, n), {})) for n in sizes]
        for name, law in LAWS.items()
    }


def clustered(sizes=(1000, 10_000)):
    margins = [LAWS[name] for name in ("half-normal", "exponential", "lognormal", "Pareto(2)")]
    return {
        name: [
            (law, n, lambda rng, n, law=law, series=series: (law.level(series(rng, n)), {}))
            for law in margins
            for n in sizes
        ]
        for name, series in SERIES.items()
    }


def repeated(sizes=(200, 2000)):
    """Each row's repeats share a part of their variance, as errors from cross-validation do."""
    from scipy.special import ndtr

    def draw(law: Law, shared, repeats):
        def rows(rng, n):
            ids = np.concatenate(
                [np.arange(n), np.repeat(np.arange(n), rng.poisson(repeats - 1, n))]
            )
            scores = np.sqrt(shared) * rng.standard_normal(n)[ids]
            scores += np.sqrt(1 - shared) * rng.standard_normal(len(ids))
            return law.level(ndtr(scores)), {"row_ids": ids}

        return rows

    names = ("GPD, shape -0.5", "half-normal", "exponential", "lognormal", "Pareto(2)")
    margins = [LAWS[name] for name in names]
    return {
        f"{repeats} repeats, {shared:.0%} shared": [
            (law, n, draw(law, shared, repeats)) for law in margins for n in sizes
        ]
        for shared, repeats in ((0.99, 40), (0.9, 40), (0.95, 2))
    }


def log_errors(peer, law, n, samples, case):
    """Indexed by sample, method (GPD, GEV, peer), period and (estimate, lower, upper)."""
    periods, found = [n, 10 * n], []
    for sample in range(samples):
        values = law.draw(sample_rng(case, n, sample), n)
        fit = fit_tail(values, TailOptions(return_periods=periods), diagnostics=False)
        try:
            found.append([triples(fit.gpd), triples(fit.gev), peer(values, periods)])
        except (InputError, ValueError):
            continue  # Ties left the peer too few exceedances, which is not held against it.
    truths = np.array([law.truth(period)[0] for period in periods])
    return np.log(np.array(found) / truths[:, None])


def triples(model):
    """Each method gives (estimate, lower, upper) for each period."""
    return [(one.level.estimate, one.level.lower, one.level.upper) for one in model.return_levels]
