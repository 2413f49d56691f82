"""A fit in plain words. A label is given only where the interval bears it out."""

from typing import Literal

from app.risk.core import Estimate, digits_for, percent, show
from app.risk.tails.options import TailOptions
from app.risk.tails.results import GevFit, GpdFit, TailVerdict

Kind = Literal["heavy", "exponential", "bounded", "inconclusive"]
Risk = Literal["high", "medium", "low", "inconclusive"]

_KINDS = {
    "heavy": "The tail is heavy, so expect values far beyond any yet seen",
    "exponential": "The tail is close to exponential: extremes grow slowly with the period",
    "bounded": "The tail is light, and behaves as if it had an end",
    "inconclusive": "The data cannot tell whether the tail is heavy or bounded",
}


def judge(gpd: GpdFit | None, gev: GevFit | None, options: TailOptions) -> TailVerdict:
    models = [model for model in (gpd, gev) if model]
    main, worst = models[0], models[0].worst_case
    kind = _kind(main.shape)
    # The cautious reading: an end is claimed only if the other model sees no heavy tail.
    if kind == "bounded" and models[-1].shape.estimate > 0:
        kind = "inconclusive"
    _, lower, upper = main.shape.ends
    bound = _plain(worst.bound, main.scale.estimate)
    sentences = [
        f"With {percent(worst.confidence)} confidence the worst of the next "
        f"{_span(worst.horizon, options).removeprefix('1 ')} stays "
        f"{'below' if options.tail == 'upper' else 'above'} {bound}.",
        f"{_KINDS[kind]} (shape {main.shape.estimate:.2f}, from {lower:.2f} to {upper:.2f}).",
    ]
    if options.tolerances and options.return_periods:
        return _against_tolerance(kind, sentences, main, options)
    shape = max((model.shape for model in models), key=lambda shape: shape.estimate)
    return TailVerdict(tail=kind, risk=_risk(shape), summary=" ".join(sentences))


def _kind(shape: Estimate) -> Kind:
    estimate, lower, upper = shape.ends
    if estimate > 0.05 and lower > 0:
        return "heavy"
    if estimate < -0.05 and upper < 0:
        return "bounded"
    return "exponential" if abs(estimate) <= 0.05 and max(-lower, upper) <= 0.25 else "inconclusive"


def _risk(shape: Estimate) -> Risk:
    estimate, lower, upper = shape.ends
    if estimate > 0.1:
        return "high" if lower > 0 else "inconclusive"
    if upper <= 0:
        return "low"
    return "medium" if upper <= 0.25 else "inconclusive"


def _against_tolerance(
    kind: Kind, sentences: list[str], main: GpdFit | GevFit, options: TailOptions
) -> TailVerdict:
    """Is the first tolerance exceeded more often than once in the longest period?"""
    longest = max(main.return_levels, key=lambda entry: entry.period)
    sign = 1 if options.tail == "upper" else -1
    least, most = sorted(sign * end for end in longest.level.ends[1:])
    tolerance = options.tolerances[0]
    risk: Risk = (
        "low"
        if most <= sign * tolerance
        else "high"
        if least > sign * tolerance
        else "inconclusive"
    )
    finding = {"low": "is exceeded less often", "high": "is exceeded more often"}.get(
        risk, "may be exceeded more often"
    )
    sentences.append(
        f"The tolerance of {_plain(tolerance, main.scale.estimate)} {finding} than once in "
        f"{_span(longest.period, options)}."
    )
    return TailVerdict(tail=kind, risk=risk, summary=" ".join(sentences))


def _span(length: float, options: TailOptions) -> str:
    return f"{show(length)} {options.period_unit.removesuffix('s' if length == 1 else '')}"


def _plain(value: float, scale: float) -> str:
    return show(value, digits_for(value, scale) if abs(value) > 100 * scale else 4)
