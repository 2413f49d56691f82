"""The report of a survival model."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from app.reports import style
from app.reports.document import Axes, Plot, Report, Section, Table
from app.risk.core import Cell, percent, rough, show
from app.risk.survival import CoxCoefficient, SurvivalCurve, SurvivalModel

_MOST_PLOTTED = 25
_COLOURS = {"Lower risk": style.GREEN, "Middle risk": style.ORANGE, "Higher risk": style.RED}


def report(model: SurvivalModel) -> Report:
    terms = sorted(model.coefficients, key=_strength, reverse=True)
    everyone, *groups = model.curves
    plotted = terms[:_MOST_PLOTTED]
    references = [f"{f.name}={f.levels[0]}" for f in model.features if f.levels]
    effects = Section(
        "What changes the hazard",
        [
            Plot(
                "hazard-ratios",
                "Hazard ratios, clearest first",
                partial(_draw_ratios, plotted),
                "Right of 1 the event comes sooner. Numbers are shown per standard deviation, so "
                "that they can be compared; a grey interval includes 1.",
                wide=True,
                height=1 + 0.26 * len(plotted),
            ),
            Table(
                ["Term", "Hazard ratio per unit", "Coefficient", "p", "Proportionality p"],
                [_row(term) for term in model.coefficients],
            ),
            *([f"Levels are compared with {', '.join(references)}."] if references else []),
        ],
    )
    caption = "Steps and bands are the data (Kaplan–Meier); dashes are the model."
    survival = Section(
        "How long rows last",
        [
            Plot("survival", "All rows", partial(_draw_curves, [everyone]), caption),
            Plot("risk-groups", "By fitted risk", partial(_draw_curves, groups or [everyone])),
            Table(
                ["Group", "Rows", "Events", "Median time to the event"],
                [[c.name, c.n, c.n_events, c.median or "not reached"] for c in model.curves],
            ),
        ],
    )
    return Report(
        "Survival model", list(_answer(model, terms[0])), [effects, survival], list(_advice(model))
    )


def _strength(term: CoxCoefficient) -> float:
    return abs(term.coefficient.estimate) / term.standard_error


def _comparable_ratio(term: CoxCoefficient) -> list[float]:
    """The hazard ratio between its bounds, per standard deviation unless the term is a flag."""
    beta = term.coefficient
    logs = np.array([beta.lower, beta.estimate, beta.upper]) * (term.sd or 1)
    return list(np.exp(logs.clip(-20, 20)))


def _row(term: CoxCoefficient) -> list[Cell]:
    p_values = (p and rough(p) for p in (term.p_value, term.proportionality_p_value))
    return [term.name, term.hazard_ratio, term.coefficient, *p_values]


def summary(model: SurvivalModel) -> str:
    return next(_answer(model, max(model.coefficients, key=_strength)))


def _answer(model: SurvivalModel, clearest: CoxCoefficient) -> Iterator[str]:
    if model.p_value < 1 - model.confidence:
        subject = clearest.name + (
            f" being {clearest.sd:.2g} higher (one SD)" if clearest.sd else ""
        )
        lower, ratio, upper = _comparable_ratio(clearest)
        yield (
            f"The clearest effect: {subject} multiplies the hazard by {ratio:.3g} "
            f"({percent(model.confidence)} interval {lower:.3g} to {upper:.3g})."
        )
    else:
        yield f"These features show no clear effect on the hazard (p = {model.p_value:.2g})."
    everyone = model.curves[0]
    outcome = (
        f"Half have it by time {show(everyone.median)}."
        if everyone.median
        else f"By time {show(everyone.times[-1])} it reaches {1 - everyone.survival[-1]:.1%} "
        f"({1 - everyone.upper[-1]:.1%} to {1 - everyone.lower[-1]:.1%})."
    )
    yield f"The event was seen in {model.n_events:,} of {model.n:,} rows. {outcome}"
    yield (
        f"Of two rows in these data, the model picks the one with the earlier event "
        f"{model.concordance:.0%} of the time; a coin would manage 50%."
    )


def _advice(model: SurvivalModel) -> Iterator[str]:
    if any(warning.code == "hazards_not_proportional" for warning in model.warnings):
        yield (
            "Trust probabilities only at times where the dashes follow the steps, or fit each "
            "level of the feature whose effect drifts on its own."
        )
    yield (
        "Send new rows to this model's /predictions for the probability of the event within a "
        f"horizon of up to {show(model.curves[0].times[-1])}."
    )
    yield (
        "Check why rows left the study. If those about to fail tend to leave early, the model "
        "understates the risk."
    )
    yield "A hazard ratio is an association: changing the feature need not change the hazard."


def _draw_ratios(terms: Sequence[CoxCoefficient], axes: Axes) -> None:
    for position, term in enumerate(terms):
        lower, ratio, upper = _comparable_ratio(term)
        colour = style.RED if lower > 1 else style.GREEN if upper < 1 else style.MUTED
        axes.plot([lower, ratio, upper], [position] * 3, "o-", color=colour, markevery=[1], ms=6)
    labels = [t.name[:40] + (f" (+{t.sd:.3g})" if t.sd else "") for t in terms]
    axes.axvline(1, color=style.INK, linewidth=0.8)
    style.name_rows(axes, labels, 60)
    axes.set(xscale="log", xlabel="Hazard ratio")


def _draw_curves(curves: Sequence[SurvivalCurve], axes: Axes) -> None:
    for curve in curves:
        colour, times = _COLOURS.get(curve.name, style.BLUE), [0, *curve.times]
        lower, upper = [1, *curve.lower], [1, *curve.upper]
        style.band(axes, times, lower, upper, step="post", colour=colour)
        axes.step(times, [1, *curve.survival], where="post", color=colour, label=curve.name)
        axes.plot(times, [1, *curve.fitted], "--", color=style.INK, linewidth=0.8)
    axes.set(xlabel="Time", ylabel="Share without the event")
    if len(curves) > 1:
        axes.legend(loc="lower left")
