import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import rel_entr

from app.risk.core import InputError, population_stability


def test_is_the_symmetric_divergence():
    a, b = np.array([0.5, 0.3, 0.2]), np.array([0.45, 0.3, 0.25])
    found = population_stability(100 * a, 400 * b)
    assert found.psi == pytest.approx(rel_entr(a, b).sum() + rel_entr(b, a).sum())
    assert (found.verdict, found.empty_bins) == ("stable", [])


def test_an_empty_bin_is_smoothed_and_named():
    # By hand: 0.12 ln(62/50) + 0.08 ln(38/30) + 0.195 ln(20/0.5).
    found = population_stability([50, 30, 20], [62, 38, 0])
    assert found.psi == pytest.approx(0.764056, abs=1e-6)
    assert (found.verdict, found.empty_bins, found.empty_count) == ("unstable", [2], 0.5)


def test_a_bin_that_is_empty_in_both_adds_nothing():
    assert population_stability([5, 5, 0], [900, 900, 0]).psi == 0


def test_an_empty_sample_is_refused():
    with pytest.raises(InputError):
        population_stability([1, 2], [0, 0])


@given(st.lists(st.tuples(st.integers(0, 10**9), st.integers(0, 10**9))))
def test_is_symmetric_and_never_negative(bins):
    a, b = zip((1, 1), *bins, strict=True)
    assert 0 <= population_stability(a, b).psi == pytest.approx(population_stability(b, a).psi)
