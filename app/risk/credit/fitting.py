"""Fit a card: its points tables, their mixture, and the line that explains it."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit, logit

from app.risk.core import Floats, Progress, unwatched
from app.risk.credit.additive import fit_additive
from app.risk.credit.binning import Binned, fine_bins
from app.risk.credit.boosting import fit_boosting
from app.risk.credit.card import Card, Characteristic, PointsTable, RiskLine, ScoreBin
from app.risk.credit.mixtures import fit_mixture, subscale_logits
from app.risk.credit.nnlr import fit_nnlr
from app.risk.credit.options import BEST_HALF_WIDTH, CardOptions, LineOptions
from app.risk.credit.scoring import Scores, table_points
from app.risk.credit.shapes import Shape, outcomes, spread
from app.risk.credit.training import TrainingSet
from app.risk.credit.woe import LEAST_IV, fit_woe

_MODELS: dict[
    str, Callable[[Sequence[Binned], TrainingSet, CardOptions, Progress], list[Shape]]
] = {
    "additive": fit_additive,
    "woe": fit_woe,
    "nnlr": fit_nnlr,
    "boosting": fit_boosting,
}
_EXACT = RiskLine(kind="exact", intercept=0, slope=1)
# The standard line gives way to a fitted one when it clips more of the book than this.
_TOLERABLE_CLIPPING = 1 / 3


def fit_card(book: TrainingSet, options: CardOptions, progress: Progress = unwatched) -> Card:
    if options.subscales:
        tables = [
            _table(book.only(own), options, progress, name)
            for name, own in options.subscales.items()
        ]
        mixture = fit_mixture(subscale_logits(tables, options.scaling, book), book, options)
    else:
        tables, mixture = [_table(book, options, progress)], None
    card = Card(
        model=options.model, scaling=options.scaling, tables=tables, mixture=mixture, line=_EXACT
    )
    line = _line(Scores(card, book.columns), book.weights, options.linearise)
    if mixture is None:
        tables = [_with_effects(tables[0], -line.slope / options.scaling.factor)]
    return card.model_copy(update={"line": line, "tables": tables})


def _table(
    book: TrainingSet, options: CardOptions, progress: Progress, subscale: str | None = None
) -> PointsTable:
    from scipy.optimize import brentq

    shapes = _MODELS[options.model](fine_bins(book, options, progress), book, options, progress)
    features = [_characteristic(shape, book, options) for shape in shapes]
    table = PointsTable(subscale=subscale, base_points=0, features=features)
    # The intercept comes last, so that neither merging nor a class weight moves the mean.
    logits = -table_points(table, book.columns)[0] / options.scaling.factor
    bad, weights = outcomes(
        [s.feature for s, f in zip(shapes, features, strict=True) if f.used], book, options
    )
    guess, reach = logit(np.average(bad, weights=weights)), np.abs(logits).max() + 1
    intercept = brentq(
        lambda level: weights @ (expit(level + logits) - bad), guess - reach, guess + reach
    )
    base_points = options.scaling.offset - options.scaling.factor * intercept
    return table.model_copy(update={"base_points": base_points})


def _characteristic(shape: Shape, book: TrainingSet, options: CardOptions) -> Characteristic:
    feature, slope, column = shape.feature, shape.slope, book.columns[shape.feature.name]
    effects = shape.effects - np.average(shape.effects, weights=feature.totals)
    used = bool(slope or spread(effects, feature.totals) > 1e-18)
    points = -options.scaling.factor * effects + 0.0 if used else np.zeros(len(effects))
    fewest, variance = points.min(), spread(points, feature.totals)
    if slope:
        by_row = points[feature.codes]
        by_row += slope.of(column.values, feature.codes < feature.binning.n_regular)
        fewest, variance = by_row.min(), spread(by_row, book.weights)
    woe, iv = feature.evidence()
    labels = feature.binning.labels()
    bins = [
        ScoreBin(label=label, points=own, goods=goods, bads=bads, woe=evidence, iv=part)
        for label, own, goods, bads, evidence, part in zip(
            labels, points, feature.goods, feature.bads, woe, iv, strict=True
        )
    ]
    return Characteristic(
        name=feature.name,
        used=used,
        iv=iv.sum(),
        strength=("none", "weak", "medium", "strong")[np.digitize(iv.sum(), (LEAST_IV, 0.1, 0.3))],
        importance=variance**0.5,
        direction=options.monotone.get(feature.name),
        binds=shape.binds,
        binning=feature.binning,
        bins=bins,
        unseen_points=fewest,
        slope=slope,
        coefficient=shape.coefficient,
    )


def _with_effects(table: PointsTable, per_point: float) -> PointsTable:
    features = []
    for feature in table.features:
        bins = [b.model_copy(update={"effect": b.points * per_point + 0.0}) for b in feature.bins]
        features.append(feature.model_copy(update={"bins": bins}))
    return table.model_copy(update={"features": features})


def _line(scores: Scores, weights: Floats, options: LineOptions) -> RiskLine:
    """The standard line is 1/2 + f / 2α (Dervovic and others, linearised additive models).

    It clips most of a low-default book to 0. The fitted one is the least-squares line of the
    probability on the logit f over the book's own rows.
    """

    def measured(line: RiskLine) -> RiskLine:
        raw = line.intercept + line.slope * scores.index
        unclipped = scores.probability if line.kind == "exact" else raw
        clipped = np.clip(unclipped, options.epsilon, 1 - options.epsilon) != raw
        share = float(np.average(clipped, weights=weights))
        return line.model_copy(update={"epsilon": options.epsilon, "clipped_share": share})

    if scores.card.mixture and scores.card.mixture.kind != "logistic":
        return measured(_EXACT)
    half_width = options.half_width or BEST_HALF_WIDTH
    standard = measured(RiskLine(kind="standard", intercept=0.5, slope=0.5 / half_width))
    if options.line == "standard" or options.half_width:
        return standard
    centre, mean = (np.average(v, weights=weights) for v in (scores.index, scores.probability))
    covariance = np.average((scores.index - centre) * (scores.probability - mean), weights=weights)
    variance = spread(scores.index, weights)
    slope = covariance / variance if variance > 1e-12 else mean * (1 - mean)
    fitted = measured(RiskLine(kind="fitted", intercept=mean - slope * centre, slope=slope))
    is_better = standard.clipped_share > max(_TOLERABLE_CLIPPING, fitted.clipped_share)
    return fitted if options.line == "fitted" or is_better else standard
