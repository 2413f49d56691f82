import numpy as np
import pytest
from arch import arch_model
from scipy import stats

from app.risk.core import InputError
from tests.support.garch import PROCESSES, coverage, garch_losses, run


def measures(result):
    return [own.estimate for step in result.next for own in (step.var, step.expected_shortfall)]


def test_agrees_with_archs_bootstrap():
    losses = garch_losses(4000, process="GARCH, normal")
    fit = arch_model(losses, mean="AR", lags=1, o=1).fit(disp="off")
    draws = {"simulations": 100_000, "random_state": np.random.RandomState(0)}
    paths = fit.forecast(horizon=10, method="bootstrap", **draws).simulations.values[-1]
    worst = np.sort(paths.sum(axis=1))[-2500:]
    found = measures(run(losses, horizon=10, alphas=[0.025]))
    assert found == pytest.approx([worst[0], worst.mean()], rel=0.02)


def test_a_sum_of_normal_losses_is_normal_far_into_its_tail():
    losses = np.random.default_rng(0).normal(3, 2, 100_000)
    z = stats.norm.isf([0.1, 0.001])
    expected = 48 + 8 * np.column_stack([z, stats.norm.pdf(z) / [0.1, 0.001]]).ravel()
    result = run(losses, horizon=16, alphas=[0.1, 0.001], window=100_000)
    assert measures(result) == pytest.approx(expected, abs=0.5)
    assert [step.static_var for step in result.next] == pytest.approx(expected[::2], abs=0.5)


def test_intervals_cover_the_true_ten_step_measures():
    held = coverage(PROCESSES["GJR, t₇"], 1000, 80, alphas=[0.025], horizon=10, paths=50_000)
    assert 90 <= held[..., 0].min() < 100


def test_falls_in_price_compound_and_cannot_pass_everything():
    losses = np.random.default_rng(0).normal(0, 0.05, 5000)
    prices = np.cumprod(np.r_[1, 1 - losses])
    (held,) = run(prices, series="prices", horizon=100).next
    (logs,) = run(-np.log1p(-losses), horizon=100).next
    assert logs.var.estimate > 1 >= held.expected_shortfall.upper
    assert held.var.estimate == pytest.approx(-np.expm1(-logs.var.estimate), abs=0.01)


def test_the_seed_moves_the_answer_by_little_and_repeats_it():
    losses = garch_losses(600)
    first, again, other = (measures(run(losses, horizon=10, seed=seed)) for seed in (0, 0, 1))
    assert first == again != other
    assert other == pytest.approx(first, rel=0.03)


def test_a_backtest_judges_whole_periods_that_do_not_overlap():
    losses = garch_losses(3005)
    result = run(losses, horizon=10, backtest=2005, alphas=[0.1], window=1000)
    assert result.path.losses == pytest.approx(losses[-2000:].reshape(200, 10).sum(axis=1))
    assert result.path.steps == list(range(1014, 3005, 10))
    assert (result.backtest[0].n, result.backtest[0].passed) == (200, True)
    (step,) = run(losses[:-10], horizon=10, alphas=[0.1], window=1000).next
    assert result.path.var[-1] == pytest.approx(step.var.estimate, rel=0.03)
    with pytest.raises(InputError, match="20 steps at least"):
        run(losses, horizon=10, backtest=19)
