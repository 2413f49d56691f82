import numpy as np
import pytest
from scipy import stats

from app.risk.monitoring import changes, review
from app.risk.monitoring.detector import Detector, Drift
from app.risk.monitoring.reference import MARKS, absorb, level_at, locate


def reference_of(baseline, stream=()):
    reference = Detector.from_baseline(np.asarray(baseline, float), 1e9).reference
    for value in stream:
        absorb(reference, value, locate(reference, value)[0])
    return reference


@pytest.mark.parametrize("decimals", [0, 2, 12])
@pytest.mark.parametrize("size", [60, 1000])
def test_the_ranks_of_the_marks_stay_exact(decimals, size):
    values = np.random.default_rng(0).lognormal(size=15_000).round(decimals)
    reference = reference_of(values[:size], values[size:])
    kept = slice(reference["n_marks"])
    marks = reference["mark"][kept, None]
    assert reference["n"] == len(values)
    assert len(marks) <= MARKS
    assert (np.diff(marks[:, 0]) < 0).all()
    assert (reference["above"][kept] == (values > marks).sum(axis=1)).all()
    assert (reference["at_least"][kept] == (values >= marks).sum(axis=1)).all()


def test_a_rank_is_bracketed_and_exact_in_the_far_tail():
    rng = np.random.default_rng(1)
    values = rng.exponential(size=10_000)
    reference = reference_of(values[:1000], values[1000:])
    for value in [-1.0, 99.0, *rng.exponential(2, 200)]:
        _, low, high = locate(reference, value)
        rank = (values > value).sum()
        assert low <= rank / 10_001 < high
        assert rank > 5 or (high - low) * 10_001 == pytest.approx(1)
    ranks = np.array([1, 10, 100, 1000])
    assert level_at(reference, ranks) == pytest.approx(np.sort(values)[-ranks], rel=0.01)


def test_a_small_reference_pauses_while_outliers_are_suspected():
    rng = np.random.default_rng(4)
    detector = Detector.from_baseline(rng.exponential(size=2000), 1e9)
    events = list(detector.scan(np.append(rng.exponential(size=100), np.arange(20.0, 25)), 0))
    paused_at = int(detector.reference["n"])
    assert 2100 < paused_at < 2105
    assert not any(isinstance(event, Drift) for event in events)
    list(detector.scan(rng.exponential(size=50), 105))
    assert detector.reference["n"] == paused_at


def test_every_change_is_a_law_that_favours_the_tail():
    assert -np.diff(changes.KNOTS) @ changes.SLOPES == pytest.approx(1)
    assert (changes.SLOPES > 0).all()
    assert (np.diff(changes.SLOPES, axis=0) > -1e-9).all()


def test_the_clearest_excess_is_where_the_change_is():
    rng = np.random.default_rng(2)
    reference = reference_of(rng.random(20_000))
    values = np.append(rng.random(2000), np.full(30, 5.0))
    level, observed, expected, *_ = review.clearest_excess(reference, values)
    assert level > 0.999
    assert observed == (values > level).sum()
    assert expected == pytest.approx(len(values) * (1 - level), abs=0.5)


def test_psi_agrees_with_the_closed_form():
    rng = np.random.default_rng(3)
    reference = reference_of(rng.normal(size=100_000))
    shifted = np.diff(stats.norm.cdf(stats.norm.ppf(np.linspace(0, 1, 11)) - 0.5))
    expected = ((shifted - 0.1) * np.log(shifted / 0.1)).sum()
    psi = review.stability(reference, rng.normal(0.5, size=100_000)).psi
    assert psi == pytest.approx(expected, rel=0.06)


@pytest.mark.parametrize("observed", [0, 4, 25])
def test_the_backtest_is_a_one_sided_binomial_test(observed):
    test = review.backtest(100, 1.0, np.repeat([1.0, 2.0], [1000 - observed, observed]))
    assert (test.expected, test.observed) == (10, observed)
    assert test.p_value == pytest.approx(stats.binomtest(observed, 1000, 0.01, "greater").pvalue)
