"""The next loss's VaR and expected shortfall, by the method of McNeil and Frey (2000)."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import numpy as np
from pydantic import Field

from app.risk.core import (
    Confidence,
    Estimate,
    Findings,
    Floats,
    InputError,
    Notice,
    Number,
    Progress,
    Real,
    Result,
    Seed,
    Spec,
    Times,
    unwatched,
)
from app.risk.forecasting.backtest import Backtest, judge_both, replay
from app.risk.forecasting.calibration import ljung_box
from app.risk.forecasting.garch import VolatilityModel
from app.risk.forecasting.intervals import NextLoss
from app.risk.forecasting.losses import LEAST_HISTORY, SeriesKind, losses_in_order, require_history
from app.risk.forecasting.path import VarPath, var_path
from app.risk.forecasting.volatility import Volatility
from app.risk.tails import GpdFit, TailOptions, fit_tail, level_and_shortfall

_RECENT = 500


class ForecastOptions(Spec):
    series: SeriesKind = Field(
        "losses", description="A loss is minus a return, or a price's fall as a fraction."
    )
    alphas: list[Annotated[Number, Field(ge=1e-9, le=0.25)]] = Field(
        [0.01], min_length=1, max_length=20, description="Tail probabilities of the VaR."
    )
    model: VolatilityModel = Field(
        "gjr", description="`gjr` lets losses and gains stir the volatility differently."
    )
    window: int = Field(
        5000, strict=True, ge=LEAST_HISTORY, le=100_000, description="Latest losses in each fit."
    )
    backtest: int = Field(
        0, strict=True, ge=0, le=20_000, description="Also forecast this many of the last losses."
    )
    confidence: Confidence = 0.95
    seed: Seed = Field(0, description="Nothing in a forecast is random, so it has no effect.")


class NextStep(Result):
    alpha: float
    var: Estimate
    expected_shortfall: Estimate
    static_var: Real = Field(description="From the tail of the unfiltered losses, for comparison.")


class GarchParameters(Result):
    """xₜ = constant + lag·xₜ₋₁ + eₜ, and Var(eₜ) = omega + alpha·eₜ₋₁² + beta·Var(eₜ₋₁)."""

    model: VolatilityModel
    constant: float
    lag: float
    omega: float
    alpha_after_loss: float
    alpha_after_gain: float
    beta: float
    persistence: float = Field(description="How much of a rise in variance is left a step later.")


class ResidualTail(Result):
    n: int
    threshold: float
    exceedance_rate: float
    shape: Estimate
    scale: float
    autocorrelation_p_value: float = Field(description="Ljung–Box, on the residuals.")
    clustering_p_value: float = Field(description="Ljung–Box, on their sizes.")


class Forecast(Findings):
    n: int
    n_missing: int
    n_fitted: int = Field(description="How many of the latest losses the forecast rests on.")
    confidence: float
    next: list[NextStep]
    mean: float
    volatility: Estimate
    typical_volatility: float = Field(description="The median over the fitted losses.")
    garch: GarchParameters
    residuals: ResidualTail
    backtest: list[Backtest]
    path: VarPath = Field(description="The backtest or, without one, the fit's latest stretch.")


def forecast(
    values: Floats,
    options: ForecastOptions,
    times: Times | None = None,
    progress: Progress = unwatched,
) -> Forecast:
    """`values` are oldest first unless `times` says otherwise."""
    losses, times = losses_in_order(values, times, options.series)
    require_history(len(losses), options.backtest)
    alphas, window = np.array(options.alphas), losses[-options.window :]
    fit = Volatility.fit(window, options.model)
    residuals, upcoming = fit.filtered.residuals, NextLoss(fit, options.model, options.confidence)
    with _naming_the_cause():
        tail = _tail_of(residuals, options)
        static = level_and_shortfall(window, alphas)[:, 0]

    backtests = []
    if options.backtest:
        with _naming_the_cause():
            made = replay(losses, options.backtest, options.window, alphas, options.model, progress)
        backtests, (var, static_var) = judge_both(losses, made, alphas), made[:, 0, 0]
    else:
        fitted = fit.filtered.mean + fit.filtered.volatility * tail.return_levels[0].level.estimate
        var = fit.centre + fit.unit * fitted[:-1][-_RECENT:]
        static_var = np.full(len(var), static[0])

    result = Forecast(
        n=len(losses),
        n_missing=np.isnan(values).sum(),
        n_fitted=len(window),
        confidence=options.confidence,
        next=[
            NextStep(
                alpha=alpha,
                var=upcoming.measure(level.level),
                expected_shortfall=upcoming.measure(level.expected_shortfall),
                static_var=unfiltered,
            )
            for alpha, level, unfiltered in zip(alphas, tail.return_levels, static, strict=True)
        ],
        mean=fit.ahead()[0],
        volatility=upcoming.volatility(),
        typical_volatility=fit.unit * np.median(fit.filtered.volatility),
        garch=_parameters(fit, options.model),
        residuals=ResidualTail(
            n=len(residuals),
            threshold=tail.threshold,
            exceedance_rate=tail.exceedance_rate,
            shape=tail.shape,
            scale=tail.scale.estimate,
            autocorrelation_p_value=ljung_box(residuals),
            clustering_p_value=ljung_box(abs(residuals)),
        ),
        backtest=backtests,
        path=var_path(losses, times, var, static_var),
    )
    return result.warned(*_warnings(result, fit, times))


def _tail_of(residuals: Floats, options: ForecastOptions) -> GpdFit:
    question = TailOptions(
        model="gpd",
        return_periods=[1 / alpha for alpha in options.alphas],
        confidence=options.confidence,
    )
    tail = fit_tail(residuals, question, ordered=False, diagnostics=False).gpd
    assert tail is not None
    return tail


@contextmanager
def _naming_the_cause() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if error.code != "constant_tail":
            raise
        raise InputError(
            error.code,
            "values: the largest in a window are all alike, so they have no tail to fit. Check "
            "whether they are capped, mostly equal or merely a repeating pattern.",
        ) from None


def _parameters(fit: Volatility, model: VolatilityModel) -> GarchParameters:
    constant, lag, omega, up, down, beta = fit.filtered.parameters
    squares = fit.fitted.residuals**2
    of_losses = squares[fit.fitted.residuals > 0].sum() / (squares.sum() or 1)
    return GarchParameters(
        model=model,
        constant=fit.centre * (1 - lag) + fit.unit * constant,
        lag=lag,
        omega=fit.unit**2 * omega,
        alpha_after_loss=up,
        alpha_after_gain=down,
        beta=beta,
        persistence=of_losses * up + (1 - of_losses) * down + beta,
    )


def _warnings(result: Forecast, fit: Volatility, times: Times | None) -> Iterator[Notice]:
    residuals, rarest = result.residuals, min(step.alpha for step in result.next)
    failed = ", ".join(f"{test.alpha:g}" for test in result.backtest if not test.passed)
    squares = fit.filtered.residuals**2
    repeats = 0 if times is None else np.count_nonzero(times[1:] == times[:-1])
    conditions = {
        "repeated_timestamps": (
            repeats,
            f"{repeats:,} rows have the timestamp of the row before, and count as later steps. If "
            "the table holds several series, forecast each on its own.",
        ),
        "missing_values": (
            result.n_missing,
            f"{result.n_missing:,} missing values were skipped, as if no time had passed.",
        ),
        "not_converged": (
            not fit.converged,
            "The volatility model did not settle on a best fit, often because of one enormous "
            "value or a long run of equal ones. Check the data before using the forecast.",
        ),
        "dominant_value": (
            squares.max() > squares.sum() / 4,
            f"One loss, {len(squares) - 1 - squares.argmax():,} steps before the last, is so "
            "far out that it decides much of the tail. Check that it is real.",
        ),
        "looks_like_levels": (
            result.garch.lag > 0.95,
            "Each value is close to the last, as prices or running totals are. If they are "
            'prices, set "series" to "prices"; if totals, send their changes.',
        ),
        "explosive_volatility": (
            result.garch.persistence > 1.02,
            "In the fitted model shocks grow instead of fading, which points to a change of "
            "regime or a long run of equal values. Check the data, or shorten the window.",
        ),
        "residual_dependence": (
            min(residuals.autocorrelation_p_value, residuals.clustering_p_value) < 0.001,
            "The filter leaves a pattern in the losses, such as a season, a trend or a longer "
            "memory, so the intervals are too narrow. Let a backtest decide whether to use it.",
        ),
        "far_extrapolation": (
            rarest * result.n_fitted < 0.05,
            f"An alpha of {rarest:g} lies far beyond {result.n_fitted:,} losses, where the answer "
            "rests on the tail keeping its shape. Use the interval's upper end.",
        ),
        "backtest_failed": (
            failed,
            f"At alpha {failed}, past breaches were too many, too few or too bunched for a "
            "correct forecast.",
        ),
    }
    for code, (holds, message) in conditions.items():
        if holds:
            yield Notice(code=code, message=message)
