"""Numbers as a reader gets them."""

import numpy as np
import pytest

from app.features.tail_fits.report import report
from app.risk.core import as_given, show
from app.risk.tails import TailOptions, fit_tail


@pytest.mark.parametrize(
    ("value", "text"),
    [(1.787e-05, "0.00001787"), (1.8598e6, "1,859,800"), (-2.5e-7, "-0.00000025")],
)
def test_numbers_are_written_out(value, text):
    assert show(value) == as_given(value) == text


def test_a_narrow_spread_gets_the_digits_to_be_true():
    diameters = np.random.default_rng(0).normal(50.005, 1e-4, 2000)
    options = TailOptions(
        tolerances=[50.0051], period_unit="years", values_per_unit=100, return_periods=[1]
    )
    page = report(fit_tail(diameters, options))
    text = " ".join([*page.answer, *page.advice])
    assert text.count("olerance of 50.0051 ") == 2 and "50.01" not in text
    assert "Once in 1 year," in text and "median is 50.004997" in text
