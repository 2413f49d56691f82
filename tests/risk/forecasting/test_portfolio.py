import numpy as np
import pytest

from tests.support.garch import correlated_losses, garch_losses, run, true_shares

WEIGHTS = {"a": 0.7, "b": 0.5, "c": -0.2}


def shares(result):
    return np.array([own.share.ends for own in result.next[0].contributions])


@pytest.mark.parametrize("horizon", [1, 10])
def test_a_portfolio_is_forecast_as_its_weighted_sum(horizon):
    (losses,), _ = correlated_losses(600, 1, np.random.default_rng(0))
    whole = run(losses, portfolio=WEIGHTS, horizon=horizon)
    (alone,) = run(list(WEIGHTS.values()) @ losses, horizon=horizon).next
    assert whole.next[0].var.ends == pytest.approx(alone.var.ends)
    assert shares(whole)[:, 0].sum() == pytest.approx(1)


def test_shares_are_eulers_at_todays_volatilities():
    series, sds = correlated_losses(1500, 40, np.random.default_rng(0))
    truth = true_shares(sds * list(WEIGHTS.values()))
    found = np.array([shares(run(own, portfolio=WEIGHTS, alphas=[0.025])) for own in series])
    assert abs(found[..., 0] - truth).mean() < 0.04 < abs(truth - truth.mean(axis=0)).mean()
    assert 0.88 < ((found[..., 1] < truth) & (truth < found[..., 2])).mean() < 1


def test_cash_and_an_empty_position_bear_no_risk():
    losses = np.array([garch_losses(500), np.zeros(500), garch_losses(500, 1)])
    result = run(losses, portfolio={"share": 2, "cash": 5, "sold": 0})
    assert shares(result) == pytest.approx(np.array([[1.0], [0], [0]]).repeat(3, axis=1))
    assert not result.warnings


def test_amounts_of_money_scale_the_answer():
    (losses,), _ = correlated_losses(600, 1, np.random.default_rng(0))
    prices, options = np.cumprod(1 - losses[:2] / 100, axis=1), {"series": "prices", "horizon": 5}
    unit, money = (run(prices, portfolio={"a": 3 * k, "b": k}, **options) for k in (0.25, 250))
    assert money.next[0].var.ends == pytest.approx(1000 * np.array(unit.next[0].var.ends), 1e-4)
    assert (unit.are_fractions, money.are_fractions) == (True, False)


def test_one_halted_holding_keeps_its_risk():
    series, _ = correlated_losses(1000, 10, np.random.default_rng(0))
    ratios = []
    for losses in series:
        traded = run(losses, portfolio=WEIGHTS)
        losses[0, -60:] = 0
        halted = run(losses, portfolio=WEIGHTS)
        ratios.append(
            [
                halted.next[0].var.estimate / traded.next[0].var.estimate,
                shares(halted)[0, 0] / shares(traded)[0, 0],
            ]
        )
    assert np.median(ratios, axis=0) == pytest.approx([1, 1], abs=0.15)
    assert "'a' stood still for 60 steps" in halted.warnings[0].message
