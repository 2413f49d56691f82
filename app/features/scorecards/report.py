"""The report on a scorecard."""

from collections.abc import Iterator, Sequence

from app.features.scorecards import plots
from app.reports.document import Block, Blocks, Plot, Report, Section, Table
from app.risk.core import Cell, Estimate, Notice, percent
from app.risk.credit import (
    Card,
    Characteristic,
    CreditPerformance,
    PointsTable,
    Scorecard,
    ScoreQuality,
    Waterfall,
)

_OWN_PLOTS, _PER_OVERVIEW, _MOST_PLOTTED = 4, 8, 28
_METRICS = {
    "bad_rate": "Bad rate",
    "auc": "AUC",
    "gini": "Gini",
    "ks": "KS",
    "average_precision": "Average precision",
    "brier": "Brier score",
    "ece": "Mean calibration gap (ECE)",
    "mce": "Largest calibration gap (MCE)",
}
_ADVICE = {
    "possible_leakage": "Check that every feature was known on the day of the application.",
    "copied_rows": "Find out why rows repeat, and fit on one row per loan.",
    "unproven": "Bring more loans or better features before relying on this card.",
    "no_holdout": "Do not quote these figures: they come from the card's own training rows.",
    "constraint_binds": "Review the features whose constraint binds. Either the declared "
    "direction is wrong, or another feature already carries their information.",
    "hedge_collapsed": "Fit again with the logistic or centred mixture, and compare the AUC.",
}


def ranged(value: Estimate, form: str) -> str:
    return f"{value.estimate:{form}} ({value.lower:{form}} to {value.upper:{form}})"


def headline(measured: CreditPerformance, rows: str, confidence: float) -> list[str]:
    auc = measured.auc
    return [
        f"On {measured.n:,} {rows} rows, the card ranks a bad loan as riskier than a good one "
        f"{auc.estimate:.1%} of the time (AUC; {percent(confidence)} interval {auc.lower:.1%} to "
        f"{auc.upper:.1%}).",
        f"It predicts a bad rate of {measured.mean_probability:.2%} for them; the observed rate "
        f"is {ranged(measured.bad_rate, '.2%')}.",
    ]


def metrics_table(samples: dict[str, CreditPerformance]) -> Table:
    def rounded(value: Estimate) -> Estimate:
        return Estimate(
            **{name: round(number, 3 + (value.estimate < 0.1)) for name, number in value}
        )

    rows: list[list[Cell]] = [["Rows", *(measured.n for measured in samples.values())]]
    for field, title in _METRICS.items():
        rows.append([title, *(rounded(getattr(measured, field)) for measured in samples.values())])
    return Table(["", *samples], rows)


def comparison_table(rivals: Sequence[ScoreQuality], first: str, caption: str) -> Table:
    rows: list[list[Cell]] = [
        [r.model.replace("_", " "), *(round(v, 4) for v in (r.auc, r.brier, r.ece, r.mce))]
        for r in rivals
    ]
    return Table([first, "AUC", "Brier", "ECE", "MCE"], rows, caption)


def summary(scorecard: Scorecard) -> str:
    rows = "held-out" if scorecard.holdout else "training"
    return headline(scorecard.holdout or scorecard.training, rows, scorecard.confidence)[0]


def report(scorecard: Scorecard) -> Report:
    card, holdout, outcome = scorecard.card, scorecard.holdout, scorecard.outcome
    measured, rows = (holdout, "held-out") if holdout else (scorecard.training, "training")
    ranked = sorted(card.features, key=lambda feature: -feature.importance)
    used = [feature for feature in ranked if feature.used]
    samples = {"Held out": holdout} if holdout else {}
    testing: list[Block] = [
        metrics_table({**samples, "Training": scorecard.training}),
        *plots.performance_plots(measured),
    ]
    if scorecard.holdout_drift:
        testing += plots.drift_plots(scorecard.holdout_drift, rows)
    if scorecard.challengers:
        caption = "What interpretability costs: five-fold cross-validation on the same folds"
        testing.append(comparison_table(scorecard.challengers, "Model", caption))
    leaders = f", led by {', '.join(feature.name for feature in used[:3])}" if used else ""
    codes = {warning.code for warning in scorecard.warnings}
    return Report(
        title=f"Scorecard for {outcome.target}",
        answer=[
            *headline(measured, rows, scorecard.confidence),
            f"The {card.model} model uses {len(used)} of {len(ranked)} features{leaders}. A loan "
            f"is bad where {outcome.target} is {str(outcome.bad_value).removesuffix('.0')}.",
        ],
        evidence=[
            Section("How well it works", testing),
            Section("Points", list(_points_blocks(card))),
            Section("Features", list(_feature_blocks(ranked))),
            Section("One applicant", _example_blocks(scorecard, measured)),
        ],
        advice=[
            *(advice for code, advice in _ADVICE.items() if code in codes),
            "Read the points for sense, and declare a direction wherever one is known.",
            "Validate the card on later loans, with your own costs, to choose a cut-off. Repeat "
            "that as outcomes come in.",
            "Price with the probability. The linearised view explains it, and does not replace it.",
        ],
    )


def _points_blocks(card: Card) -> Iterator[str | Table]:
    scaling = card.scaling
    yield (
        f"Add the base and one row of each feature. {scaling.base_score:g} points stand for "
        f"{scaling.base_odds:g} goods per bad, and every {scaling.pdo:g} more double those odds. "
        "A category or a missing value that has no row gets the feature's fewest points."
    )
    if mixture := card.mixture:
        target = "logit" if mixture.kind == "logistic" else "probability"
        yield (
            f"Each subscale's points give its own risk. The {mixture.kind} mixture's {target} is "
            f"{mixture.intercept:.4g} plus the weighted sum of those risks."
        )
        weights = zip(card.tables, mixture.weights, strict=True)
        rows: list[list[Cell]] = [[table.subscale, weight] for table, weight in weights]
        yield Table(["Subscale", "Weight"], rows)
    yield from map(_points_table, card.tables)


def _points_table(table: PointsTable) -> Table:
    rows: list[list[Cell]] = [["Base", "", round(table.base_points, 1), "", "", "", ""]]
    for feature in sorted(table.features, key=lambda feature: -feature.importance):
        total, name = sum(bin.goods + bin.bads for bin in feature.bins), feature.name
        if slope := feature.slope:
            span = f"per unit above {slope.centre:.4g}, from {slope.lowest:g} to {slope.highest:g}"
            rows.append([name, span, slope.points, "", "", "", ""])
            name = ""
        for bin in feature.bins if feature.used else ():
            count = bin.goods + bin.bads
            rate = round(100 * bin.bads / count, 1) if count else None
            effect = None if bin.effect is None else round(100 * bin.effect, 1) + 0.0
            share, woe = round(100 * count / total, 1), round(bin.woe, 2) + 0.0
            rows.append([name, bin.label, round(bin.points, 1) + 0.0, share, rate, woe, effect])
            name = ""
    header = ["Feature", "Bin", "Points", "Rows (%)", "Bad rate (%)", "WOE", "Effect (% points)"]
    if table.subscale is not None:
        return Table(header[:-1], [row[:-1] for row in rows], table.subscale)
    return Table(header, rows)


def _feature_blocks(features: Sequence[Characteristic]) -> Blocks:
    header = ["Feature", "SD of points", "IV", "Strength alone", "Direction of risk"]
    rows: list[list[Cell]] = [
        [
            feature.name,
            round(feature.importance, 1) if feature.used else "unused",
            round(feature.iv, 3),
            feature.strength,
            ", ".join(filter(None, [feature.direction, feature.binds * "constraint binds"]))
            or None,
        ]
        for feature in features
    ]
    yield Table(header, rows)
    fitted: list[list[Cell]] = [
        [feature.name, own.value, own.standard_error, own.p_value, own.vif]
        for feature in features
        if (own := feature.coefficient)
    ]
    if fitted:
        header = ["Feature", "Coefficient", "Standard error", "p-value", "VIF"]
        yield Table(header, fitted, "The regression on WOE, with the bins taken as given")
    for position, feature in enumerate(features[:_OWN_PLOTS], 1):
        yield plots.woe_plot(feature, position)
    for position, first in enumerate(
        range(_OWN_PLOTS, len(features[:_MOST_PLOTTED]), _PER_OVERVIEW), 1
    ):
        yield plots.woe_overview(features[first : first + _PER_OVERVIEW], position)


def _example_blocks(scorecard: Scorecard, measured: CreditPerformance) -> list[str | Plot]:
    example, line = scorecard.example, scorecard.card.line
    return [
        f"An applicant riskier than nine in ten scores {example.points:.0f} points, for a "
        f"probability of {example.probability:.1%}. The linearised view, whose parts add up, "
        f"gives {example.raw:.1%}.",
        plots.waterfall_plot(example),
        f"That view uses the {line.kind} line, and clips {line.clipped_share:.1%} of the training "
        f"rows. Its own AUC is {scorecard.linearised.auc:.3f} against the card's "
        f"{measured.auc.estimate:.3f}, and its ECE {scorecard.linearised.ece:.3f} against "
        f"{measured.ece.estimate:.3f}.",
    ]


def applicant_report(applicant: Waterfall, warnings: Sequence[Notice]) -> Report:
    steps = sorted(applicant.steps, key=lambda step: -step.contribution)
    rows: list[list[Cell]] = [[step.statement, round(100 * step.contribution, 2)] for step in steps]
    table = Table(["Finding", "Percentage points"], rows)
    return Report(
        title="One applicant's score",
        answer=[
            f"The probability of default is {applicant.probability:.2%}, from "
            f"{applicant.points:.0f} points.",
            f"In the linearised view, whose parts add up, the risk goes from {applicant.base:.1%} "
            f"for an average applicant to {applicant.raw:.1%}.",
        ],
        evidence=[Section("Why", [plots.waterfall_plot(applicant), table])],
        warnings=warnings,
    )
