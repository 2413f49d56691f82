"""Halts, share splits and overlapping returns."""

import numpy as np
import pytest
from scipy import signal

from app.risk.core import InputError
from app.risk.forecasting.market import halted, overlap
from tests.support.garch import garch_losses, run

LOSSES = garch_losses(1500) / 100


def prices_of(losses):
    return 100 * np.cumprod(np.r_[1, 1 - losses])


def said(result):
    return {warning.code: warning.message for warning in result.warnings}


@pytest.mark.parametrize(
    ("series", "of"), [("prices", prices_of), ("returns", np.negative), ("losses", np.array)]
)
@pytest.mark.parametrize(("place", "length"), [(1500, 30), (1500, 3), (1495, 200), (0, 400)])
def test_a_halt_changes_nothing(series, of, place, length):
    result = run(of(np.insert(LOSSES, place, np.zeros(length))), series=series)
    assert result.next[0].var.ends == pytest.approx(run(LOSSES).next[0].var.ends)
    assert said(result)["trading_halt"].startswith(f"{length} steps")


def test_weekends_that_were_filled_in_are_no_steps():
    weeks = np.pad(LOSSES.reshape(-1, 5), [(0, 0), (0, 2)]).ravel()
    assert run(weeks).next == run(LOSSES).next


def test_the_zeros_of_a_coarse_tick_and_of_dry_spells_are_real():
    rng = np.random.default_rng(0)
    assert sum(halted(rng.normal(size=2000).round()).any() for _ in range(100)) <= 3
    assert halted(np.r_[rng.normal(size=2000).round(), 1, np.zeros(30)]).sum() == 30
    assert run(np.insert(abs(LOSSES), 700, np.zeros(90))).n == 1590


@pytest.mark.parametrize(
    ("factor", "ratio"),
    [(1.5, "3-for-2"), (2, "2-for-1"), (4, "4-for-1"), (0.2, "1-for-5 reverse")],
)
def test_a_split_is_named_with_its_row_or_its_date(factor, ratio):
    prices = prices_of(LOSSES)
    prices[-5:] /= factor
    assert f"at row 1,497 ({ratio})" in said(run(prices, series="prices"))["possible_split"]
    days = np.datetime64("2020-01-01") + np.arange(1500)
    for returns in (np.diff(np.log(prices)), np.diff(prices) / prices[:-1]):
        assert "on 2024-02-04" in said(run(returns, days, series="returns"))["possible_split"]


@pytest.mark.parametrize("factor", [1.5, 2, 0.2])
@pytest.mark.parametrize("ago", [6, 50, 500])
def test_a_split_that_calm_followed_neither_lowers_nor_multiplies_the_risk(factor, ago):
    prices = prices_of(LOSSES)
    prices[-ago:] /= factor
    result, clean = run(prices, series="prices"), run(LOSSES)
    assert 0.93 < result.next[0].var.estimate / clean.next[0].var.estimate < 1.25
    assert (result.residuals.shape.estimate > clean.residuals.shape.estimate + 0.05) == (factor > 1)


def test_a_crash_counts_in_full_and_a_backtest_cannot_know_what_follows_a_jump():
    crash = run(np.r_[LOSSES, 0.2, -0.05, -0.09, 0.04, 0.01, 0.08])
    assert "may be a crash" in said(crash)["possible_split"]
    jumped = np.r_[LOSSES[:-10], 1 / 3, LOSSES[-10:]]
    path = run(jumped, backtest=10).path
    assert min(path.var[:5]) > 3 * max(path.var[5:])


@pytest.mark.parametrize("losses", [LOSSES, 5 * LOSSES, 100 * LOSSES, np.r_[LOSSES, 0.165]])
def test_other_jumps_are_no_splits(losses):
    assert "possible_split" not in said(run(losses))


@pytest.mark.parametrize("steps", [2, 5, 10, 21, 60])
def test_a_rolling_sum_is_recognised(steps):
    prices = prices_of(LOSSES)
    assert overlap(1 - prices[steps:] / prices[:-steps]) == steps


def test_a_long_memory_or_a_season_is_no_rolling_sum():
    remembered = [signal.lfilter([1], [1, -lag], LOSSES) for lag in (0, 0.5, 0.9, 1)]
    seasonal = [LOSSES + np.sin(np.arange(1500) * 2 * np.pi / period) for period in (6, 7, 24)]
    assert {overlap(series) for series in remembered + seasonal} == {1}


def test_overlapping_returns_are_thinned_or_refused():
    sums = np.convolve(garch_losses(4009), np.ones(10), "valid")
    result, separate = run(sums, backtest=1000), run(sums[9::10], backtest=100)
    assert (result.next, result.backtest) == (separate.next, separate.backtest)
    assert "sum over 10 steps" in said(result)["overlapping_values"]
    with pytest.raises(InputError, match=r"overlaps.*horizon of 10"):
        run(sums[:2000], backtest=1000)
