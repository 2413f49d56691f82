"""Develop a scorecard: fit it, test it on held-out rows, and say what to distrust."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import Field

from app.risk.core import Findings, Floats, InputError, Notice, Progress, Result, listed, unwatched
from app.risk.credit.card import Card, Characteristic
from app.risk.credit.challengers import FOLDS, cross_validate
from app.risk.credit.drift import PopulationDrift, ScoreBands, drift
from app.risk.credit.fitting import fit_card
from app.risk.credit.metrics import (
    CreditPerformance,
    ScoreQuality,
    area_under_roc,
    compared,
    performance,
)
from app.risk.credit.mixtures import updated_hedge
from app.risk.credit.options import CardOptions
from app.risk.credit.scoring import Scores
from app.risk.credit.training import TrainingSet, stratified_ranks

AUC_GAP = 0.05
LEAKY_AUC = 0.95
_CERTAIN_BADS, _CERTAIN_SHARE = 30, 0.1
_FEW_ROWS = 100
_COLLAPSED_WEIGHT = 0.8


class OutcomeCoding(Result):
    target: str
    bad_value: bool | float | str
    good_values: list[bool | float | str]


class WaterfallStep(Result):
    statement: str
    subscale: str | None
    contribution: float


class Waterfall(Result):
    """One applicant's linearised probability, feature by feature."""

    probability: float
    points: float
    base: float
    raw: float
    steps: list[WaterfallStep]

    @classmethod
    def of(cls, scores: Scores) -> "Waterfall":
        """Of the first row."""
        features = [(t.subscale, feature) for t in scores.card.tables for feature in t.features]
        steps = [
            WaterfallStep(
                statement=feature.statements[codes[0]], subscale=name, contribution=own[0]
            )
            for (name, feature), codes, own in zip(
                features, scores.codes, scores.contributions, strict=True
            )
            if feature.used
        ]
        return cls(
            probability=scores.probability[0],
            points=scores.points[0],
            base=scores.base,
            raw=scores.raw[0],
            steps=steps,
        )


class Scorecard(Findings):
    outcome: OutcomeCoding
    confidence: float
    card: Card
    training: CreditPerformance
    holdout: CreditPerformance | None
    linearised: ScoreQuality = Field(description="On the held-out rows, if there are any.")
    challengers: list[ScoreQuality] = Field(description="Cross-validated; the card's is first.")
    bands: ScoreBands
    holdout_drift: PopulationDrift | None
    example: Waterfall = Field(description="An applicant riskier than nine in ten.")


def require_both_outcomes(bad: Floats, holdout: float) -> None:
    fewest = int(min(bad.sum(), (1 - bad).sum()))
    held = int(np.ceil(fewest * holdout - 0.5))
    if fewest - held < 2 or (holdout and not held):
        raise InputError(
            "too_few_rows",
            f"Only {fewest} of the rows have the rarer outcome. A fit needs two, and a hold-out "
            "one more; bring more rows or change `holdout`.",
        )


def develop(
    book: TrainingSet,
    outcome: OutcomeCoding,
    options: CardOptions,
    progress: Progress = unwatched,
    earlier: Card | None = None,
) -> Scorecard:
    """With `earlier`, its hedge weights are carried on over the rows and nothing else is fitted."""
    require_both_outcomes(book.bad, options.holdout)
    rng, total = np.random.default_rng(options.seed), 1 + FOLDS * bool(options.challengers)
    held = stratified_ranks(book.bad, rng) < options.holdout
    train, test = (book.take(~held), book.take(held)) if held.any() else (book, book)
    progress(0, total)
    if earlier:
        card = updated_hedge(earlier, train, options.hedge.rate)
    else:
        card = fit_card(train, options, progress)
    fitted = Scores(card, train.columns)
    tested = Scores(card, test.columns) if held.any() else fitted
    bands = ScoreBands.of(fitted.points, train.weights)
    example = tested.points.argsort(kind="stable")[[len(test) // 10]]

    def measured(scores: Scores, rows: TrainingSet) -> CreditPerformance:
        return performance(scores.probability, rows.bad, rows.weights, options.confidence, rng)

    scorecard = Scorecard(
        outcome=outcome,
        confidence=options.confidence,
        card=card,
        training=measured(fitted, train),
        holdout=measured(tested, test) if held.any() else None,
        linearised=compared("linearised", tested.linearised, test.bad, test.weights),
        challengers=cross_validate(book, options, rng, progress) if options.challengers else [],
        bands=bands,
        holdout_drift=drift(tested, bands, test.weights) if held.any() else None,
        example=Waterfall.of(Scores(card, test.take(example).columns)),
    )
    return scorecard.warned(*_table_warnings(card, book), *_fit_warnings(scorecard))


def _naming(code: str, names: Sequence[str], message: str) -> list[Notice]:
    return [Notice(code=code, message=message.format(listed(names, 12)))] if names else []


def _lone_auc(feature: Characteristic) -> float:
    bins = sorted(feature.bins, key=lambda bin: bin.woe)
    goods, bads = np.array([(bin.goods, bin.bads) for bin in bins]).T
    return float(area_under_roc(goods, bads))


def _opposes_own_trend(feature: Characteristic) -> bool:
    together = sum((bin.goods + bin.bads) * bin.points * bin.woe for bin in feature.bins)
    return together < 0 and feature.strength != "none" and not (feature.direction or feature.slope)


def _gives_bads_away(feature: Characteristic) -> bool:
    """Whether many bads have values that no good has, as with an amount recovered."""
    certain = sum(bin.bads for bin in feature.bins if not bin.goods)
    return certain >= max(_CERTAIN_BADS, _CERTAIN_SHARE * sum(bin.bads for bin in feature.bins))


def leakage(card: Card) -> list[Notice]:
    return _naming(
        "possible_leakage",
        [
            f"{feature.name!r} (AUC {auc:.3f})"
            for feature in card.features
            if (auc := _lone_auc(feature)) > LEAKY_AUC or _gives_bads_away(feature)
        ],
        "One feature alone gives many outcomes away: {}. If it is known only after the outcome, "
        "it is leakage: leave it out and fit again.",
    )


def _table_warnings(card: Card, book: TrainingSet) -> Iterator[Notice]:
    features = card.features
    yield from leakage(card)
    yield from _naming(
        "constraint_binds",
        [repr(feature.name) for feature in features if feature.binds],
        "The sign constraint binds for {}: given the other features, the data run the other way, "
        "so the points are held flat.",
    )
    yield from _naming(
        "points_oppose_trend",
        [repr(feature.name) for feature in features if _opposes_own_trend(feature)],
        "Given the other features, the points of {} run against their own bad rates. If that "
        "makes no sense, declare a direction in `monotone`.",
    )
    yield from _naming(
        "pure_bin",
        [
            statement
            for feature in features
            for bin, statement in zip(feature.bins, feature.statements, strict=False)
            if feature.used and not (bin.goods and bin.bads)
        ],
        "Some bins hold one outcome only, or no rows: {}. They are kept, their WOE is smoothed "
        "with half a row of each outcome, and their points are uncertain.",
    )
    yield from _naming(
        "special_value_absent",
        [
            f"{value!r} in {feature.name!r}"
            for feature in features
            for value in feature.binning.special
            if value not in (book.columns[feature.name].levels or book.columns[feature.name].values)
        ],
        "No row holds the special value {}. Check how it is written.",
    )
    if not any(feature.used for feature in features):
        message = "No feature predicts the outcome, so every applicant gets the same score."
        yield Notice(code="no_signal", message=message)


def _fit_warnings(scorecard: Scorecard) -> Iterator[Notice]:
    training, holdout, card = scorecard.training, scorecard.holdout, scorecard.card
    if (fewest := min(training.n_bad, training.n - training.n_bad)) < _FEW_ROWS:
        message = f"The rarer outcome has only {fewest} training rows, so the points are rough."
        yield Notice(code="few_outcomes", message=message)
    if holdout is None:
        message = "No rows were held out, so the figures flatter the card. Validate on fresh rows."
        yield Notice(code="no_holdout", message=message)
    elif training.auc.estimate - holdout.auc.estimate > AUC_GAP:
        yield Notice(
            code="overfit",
            message=f"AUC is {training.auc.estimate:.3f} in training but "
            f"{holdout.auc.estimate:.3f} on held-out rows. Trust the latter, and try fewer "
            "features or declared directions.",
        )
    if holdout and (holdout.auc.lower or 0) <= 0.5:
        message = "On the held-out rows the card may rank no better than chance. Do not use it yet."
        yield Notice(code="unproven", message=message)
    mixture = card.mixture
    if mixture and mixture.kind == "hedge" and len(card.tables) > 1:
        weight, table = max(zip(mixture.weights, card.tables, strict=True), key=lambda own: own[0])
        if weight > _COLLAPSED_WEIGHT:
            yield Notice(
                code="hedge_collapsed",
                message=f"The hedge gives {weight:.0%} of the weight to {table.subscale!r} and "
                "all but ignores the rest. The logistic and centred mixtures use them all.",
            )
