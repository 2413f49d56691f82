"""From the evaluated stages to the result, with what the caller should know about it."""

import math
from collections.abc import Iterator

import numpy as np

from app.risk.core import Floats, Notice, rough
from app.risk.sampling.intervals import WeightedSample
from app.risk.sampling.measures import ExceedanceMeasure, Measure, tail_probability
from app.risk.sampling.results import MeasureResult, Simulation, SurrogateQuality, TailPoint
from app.risk.sampling.stages import History, Stage, Study
from app.risk.sampling.surrogate import correlation, ranks

_CURVE_POINTS, _SCATTER_POINTS = 60, 400
_FEW_IN_TAIL = 20


def summarise(study: Study, history: History, failed: int = 0) -> Simulation:
    stage, losses = history[-1]
    calls = sum(own.size for own, _ in history)
    sample = WeightedSample(losses, stage.weights, stage.groups, study.confidence)
    alpha = min(tail_probability(measure, sample.tail, 0.99).item() for measure in study.measures)
    alpha = min(rough(alpha, 1), 0.5)
    in_tail = max(1, int(np.searchsorted(sample.tail.cumulative, alpha * (1 + 1e-9), "right")))
    result = Simulation(
        method=study.method,
        confidence=study.confidence,
        precision=study.precision,
        evaluations=calls,
        pilot_evaluations=calls - stage.size,
        failed_evaluations=failed,
        measures=[_measured(study, stage, sample, measure, calls) for measure in study.measures],
        effective_sample_size=_kish(sample.weights),
        tail_alpha=alpha,
        tail_evaluations=in_tail,
        tail_effective_sample_size=_kish(sample.weights[:in_tail]),
        blind_spot=sample.blind_spot,
        surrogate=_quality(stage, sample, in_tail),
        mcmc=stage.notes.mcmc,
        tail=_curve(sample, alpha),
    )
    return result.warned(*_warnings(study, result, sample))


def _kish(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def _overhead_seconds(study: Study, stage: Stage) -> float:
    """Counted from the work instead of timed, so that the same run gives the same result."""
    return 0.3 + stage.notes.pool * (study.space.dimension + 14) * 3e-8


def _measured(
    study: Study, stage: Stage, sample: WeightedSample, measure: Measure, calls: int
) -> MeasureResult:
    value, error = sample.estimate(measure)
    estimate, lower, upper = value.ends
    gain = None
    if study.method == "crude":
        gain = 1.0
    elif error > 0:
        gain = min(sample.crude_error(measure, calls) / error, 1e6) or None
    saved = calls * (gain**2 - 1) if gain else 0
    half_width = max(upper - estimate, estimate - lower)
    shortfall = half_width / abs(estimate) / study.precision if estimate else math.inf
    return MeasureResult(
        **measure.model_dump(exclude={"points"}),
        label=measure.label,
        value=value,
        standard_error=error,
        gain=gain,
        break_even_seconds=_overhead_seconds(study, stage) / saved if saved >= 1 else None,
        # Errors fall faster than 1/√n as the surrogate learns, so never promise that fewer will do.
        budget_for_precision=math.ceil(calls * max(shortfall, 1) ** 2) if shortfall < 1e4 else None,
    )


def _quality(stage: Stage, sample: WeightedSample, in_tail: int) -> SurrogateQuality | None:
    notes = stage.notes
    if notes.surrogate is None:
        return None
    predicted, weights = stage.predicted[sample.order], sample.weights
    by_prediction = np.argsort(-predicted)
    place = np.searchsorted(np.cumsum(weights[by_prediction]), weights[:in_tail].sum() * 0.999999)
    foreseen = predicted[:in_tail] >= predicted[by_prediction[place]]
    shown = np.unique(np.linspace(0, stage.size - 1, _SCATTER_POINTS).astype(int))
    return SurrogateQuality(
        model=notes.surrogate,
        used=notes.guided,
        refinements=notes.refinements,
        pilot_correlation=notes.skill,
        tail_correlation=correlation(ranks(predicted[:in_tail]), ranks(sample.losses[:in_tail])),
        tail_recall=np.average(foreseen, weights=weights[:in_tail]),
        candidates=notes.candidates,
        levels=notes.levels,
        predicted=predicted[shown].tolist(),
        observed=sample.losses[shown].tolist(),
    )


def _curve(sample: WeightedSample, alpha: float) -> list[TailPoint]:
    probabilities = np.geomspace(0.5, alpha / 1000, _CURVE_POINTS)
    levels = sorted({sample.tail.quantile(probability) for probability in probabilities})
    return [
        TailPoint(loss=level, probability=sample.probability(level)[0])
        for level in levels
        if level < sample.losses[0]
    ]


def _warnings(study: Study, result: Simulation, sample: WeightedSample) -> Iterator[Notice]:
    if result.failed_evaluations:
        yield Notice(
            code="failed_evaluations",
            message=f"The model failed at {result.failed_evaluations:,} points, each of which "
            "counts as failure_loss.",
        )
    if sample.losses[0] == sample.losses[-1]:
        yield Notice(
            code="constant_output",
            message="Every final call gave the same loss. Other losses may be too rare to have "
            "been met. If the model only says whether it failed, return a margin instead.",
        )
    elif result.surrogate and not result.surrogate.used:
        yield Notice(
            code="surrogate_unused",
            message="No surrogate could predict the model, so the calls were spread evenly and "
            "are about as precise as crude Monte Carlo.",
        )
    if result.mcmc and result.mcmc.r_hat > 1.1:
        yield Notice(
            code="chains_not_mixed",
            message=f"The chains mix slowly (R-hat is {result.mcmc.r_hat:.2f}), which wastes "
            "calls. Use the method auto.",
        )
    for measure, found in zip(study.measures, result.measures, strict=True):
        if doubt := _doubt(measure, found, sample):
            yield Notice(code=doubt[0], message=f"{found.label}: {doubt[1]}")


def _doubt(
    measure: Measure, found: MeasureResult, sample: WeightedSample
) -> tuple[str, str] | None:
    if isinstance(measure, ExceedanceMeasure) and found.value.estimate == 0:
        return "level_not_reached", "no call exceeded the level, so only the upper bound informs."
    alpha = tail_probability(measure, sample.tail, 0.99).item()
    if np.searchsorted(sample.tail.cumulative, alpha) < _FEW_IN_TAIL:
        return "few_tail_points", (
            f"fewer than {_FEW_IN_TAIL} calls fell in its tail, so the estimate may be far too "
            "low and the interval is rough. Raise the budget."
        )
    if found.value.upper == math.inf:
        return "tail_too_heavy", (
            "the largest losses grow so fast that the measure may be infinite. Use a VaR, "
            "or bound the inputs."
        )
    effects = np.abs(measure.influence(sample.tail)) * sample.weights
    # Among the calls that the surrogate thought least worth making, few should matter.
    blind = effects[sample.weights > sample.weights.max() / 3]
    rare = 0 < np.count_nonzero(blind) < _FEW_IN_TAIL
    if rare and blind.max() > found.standard_error / 3 > 0:
        return "unforeseen_losses", (
            "a few large losses turned up where the surrogate expected none, and they drive the "
            "error. More may be hidden, so the interval may be too narrow. Raise the budget."
        )
    return None
