import math

import numpy as np
import pytest
from scipy import special, stats

from app.risk.core import InputError
from tests.support.simulations import by_fft, case, compound, inputs, law_of, run, space_of

pytestmark = pytest.mark.filterwarnings("error")
ALPHAS = np.array([0.5, 0.005, 1e-4, 1e-10])
PARETO = {"distribution": "pareto", "shape": 2}
MEAN = [{"type": "mean"}]


def quantiles(alphas, *terms, **more):
    return law_of(compound("x", *terms, **more)).at(stats.norm.isf(alphas))


def likely_counts(law):
    counts = np.arange(max(law.ppf(1e-15), 1), law.isf(1e-15) + 9)
    return counts, law.pmf(counts)


@pytest.mark.parametrize(
    ("mean", "sd"), [(0.01, None), (197, None), (1e6, None), (0.5, 3), (197, 40), (1e5, 2000)]
)
def test_gamma_claims_have_their_closed_form(mean, sd):
    law = stats.nbinom(mean**2 / (sd**2 - mean), mean / sd**2) if sd else stats.poisson(mean)
    counts, masses = likely_counts(law)
    alphas = ALPHAS[masses.sum() > ALPHAS]
    totals = quantiles(alphas, mean, {"distribution": "gamma", "shape": 2}, sd)
    beyond = special.gammaincc(2 * counts, totals[:, None]) @ masses
    assert stats.norm.isf(beyond) == pytest.approx(stats.norm.isf(alphas), rel=0.005, abs=0.002)


def test_claims_of_either_sign():
    counts, masses = likely_counts(stats.poisson(3))
    alphas = np.array([1 - 1e-6, 0.9, 0.005, 1e-10])
    totals = quantiles(alphas, 3, {"distribution": "normal", "mean": -1, "sd": 2})
    beyond = stats.norm.sf(totals[:, None], -counts, 2 * counts**0.5) @ masses
    beyond += math.exp(-3) * (totals < 0)
    assert stats.norm.isf(beyond) == pytest.approx(stats.norm.isf(alphas), abs=0.002)


@pytest.mark.parametrize(("shape", "mean"), [(1.4, 197), (0.8, 2)])
def test_heavy_tails_match_the_textbook_and_end_as_their_largest_claim(shape, mean):
    _, usual, rare, farthest = quantiles(ALPHAS, mean, {"distribution": "pareto", "shape": shape})
    values, beyond = by_fft(stats.pareto(shape).sf, mean, 1.1 * rare, cells=2**17)
    assert [usual, rare] == pytest.approx(values[np.searchsorted(-beyond, -ALPHAS[1:3])], rel=0.002)
    assert farthest == pytest.approx((mean / 1e-10) ** (1 / shape), rel=0.002)


def test_heaps_stay_exact():
    alphas = np.array([0.9, 0.5, 0.01, 1e-6])
    coins = quantiles(alphas, 40, {"distribution": "discrete", "values": [0, 0.25]})
    assert coins.tolist() == (stats.poisson(20).isf(alphas) / 4).tolist()
    # A claim reaches this layer with chance 1e-4, and exhausts it with chance 1 / 130².
    layered = quantiles([0.011, 0.004, 1e-3, 1e-5], 100, PARETO, attachment=100, limit=30)
    assert layered.tolist() == [0, 30, 30, 60]


@pytest.mark.parametrize("mean", [0.01, 1e6])
def test_a_layer_and_what_is_left_add_up_in_the_mean(mean):
    scores = np.linspace(-8, 8, 160_001)
    laws = (
        law_of(compound("x", mean, PARETO, attachment=4, limit=6, net=net)) for net in (False, True)
    )
    ceded, left = (stats.norm.pdf(scores) @ law.at(scores) * 1e-4 / mean for law in laws)
    assert (ceded, left) == pytest.approx((1 / 4 - 1 / 10, 2 - ceded), rel=1e-3)


@pytest.mark.parametrize(
    ("attachment", "others", "copula"),
    [(1e2, 0, {}), (1e6, 0, {}), (1e4, 10, {"type": "student", "df": 4, "correlation": 0.3})],
)
def test_a_layer_that_almost_no_claim_reaches_is_priced(attachment, others, copula):
    layer = compound("x", 1, PARETO, attachment=attachment, limit=attachment)
    (price,) = run(case([layer, *inputs(others)], "x", **copula), MEAN).measures
    assert price.value.lower < 0.5 / attachment < price.value.upper < 2 * price.value.lower


def test_a_layer_that_no_call_met_is_not_called_free():
    layer = compound("x", 1, PARETO, attachment=1e4, limit=1e4)
    result = run(case([layer], "x"), MEAN, method="crude")
    assert result.measures[0].value.ends == (0, 0, math.inf)
    assert [warning.code for warning in result.warnings] == ["constant_output", "rare_input_missed"]


def test_a_layer_that_no_claim_can_reach_is_free():
    layer = compound("x", 1e6, {"distribution": "uniform"}, attachment=1)
    assert run(case([layer], "x"), MEAN, budget=100).measures[0].value.ends == (0, 0, 0)


def test_claims_that_overflow_are_named():
    space = space_of(case([compound("x", 1, {"distribution": "pareto", "shape": 0.01})], "x"))
    with pytest.raises(InputError, match="'x' is too large"):
        space.points(np.zeros((1, 1)))
