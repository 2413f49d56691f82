"""The report on a validation."""

from collections.abc import Iterator

from app.features.scorecards import plots
from app.features.scorecards.report import comparison_table, headline, metrics_table, ranged
from app.reports.document import Cell, Report, Section, Table
from app.risk.credit.recalibration import Recalibration
from app.risk.credit.validation import Cutoff, Validation

_ADVICE = {
    "auc_decay": "Fit the card again on recent loans: recalibration cannot restore its ranking.",
    "miscalibrated": "Score with this validation as `recalibration` until the card is refitted.",
    "score_shift": "Find out why the scores moved: new customers, a new policy or a broken feed.",
    "feature_shift": "Check how the shifted features are collected and coded.",
    "unseen_values": "Map the new categories to known ones, or fit again with them.",
    "no_outcomes": "Validate again once the outcomes are known.",
}


def report(validation: Validation) -> Report:
    measured, drift, change = validation.performance, validation.drift, validation.auc_change
    moved = sum(shift.verdict != "stable" for shift in drift.features)
    answer = [
        f"The scores of these {validation.n:,} rows are {drift.score.verdict} against the training "
        f"rows (PSI {drift.score.psi:.3f}), and {moved} of {len(drift.features)} features shifted."
    ]
    evidence = []
    if measured and change:
        sample = "held-out" if change.baseline_from == "holdout" else "training"
        answer[:0] = [
            *headline(measured, "fresh", validation.confidence),
            f"AUC was {change.baseline.estimate:.3f} on the {sample} rows, so it has changed by "
            f"{ranged(change.change, '+.3f')}.",
        ]
        table = metrics_table({"Fresh rows": measured})
        evidence.append(Section("How well it works", [table, *plots.performance_plots(measured)]))
    else:
        answer.append(f"The card predicts a bad rate of {validation.mean_probability:.2%}.")
    if validation.cutoff:
        evidence.append(Section("Cut-off", list(_cutoff_blocks(validation.cutoff))))
    if validation.recalibration:
        evidence.append(Section("Recalibration", _recalibration_blocks(validation.recalibration)))
    rows: list[list[Cell]] = []
    for shift in (drift.score, *drift.features):
        most = max(shift.bins, key=lambda bin: abs(bin.current - bin.reference))
        largest = f"{most.label}: from {most.reference:.1%} to {most.current:.1%}"
        rows.append([shift.name, round(shift.psi, 3), shift.verdict, largest])
    table = Table(["", "PSI", "Verdict", "Largest move"], rows)
    evidence.append(Section("Stability", [*plots.drift_plots(drift, "fresh"), table]))
    codes = {warning.code for warning in validation.warnings}
    advice = [advice for code, advice in _ADVICE.items() if code in codes]
    advice = advice or [
        "Nothing here calls for a change. Validate again on the next period's loans."
    ]
    return Report("Scorecard validation", answer, evidence, advice)


def _cutoff_blocks(cutoff: Cutoff) -> Iterator[str | Table]:
    counts = cutoff.confusion
    yield (
        f"Refusing at a probability of {cutoff.probability:.2%} or more, which is "
        f"{cutoff.points:.0f} points or fewer, costs {cutoff.cost:.4g} per applicant here; "
        f"accepting everyone costs {cutoff.cost_of_accepting_all:.4g}. With perfectly calibrated "
        f"probabilities, these costs would break even at {cutoff.break_even:.2%}."
    )
    matrix: list[list[Cell]] = [
        ["Bad", counts.bads_refused, counts.bads_accepted],
        ["Good", counts.goods_refused, counts.goods_accepted],
    ]
    yield Table(["Outcome", "Refused", "Accepted"], matrix)
    precision = f"precision {ranged(cutoff.precision, '.3f')}, " if cutoff.precision else ""
    yield f"Recall is {ranged(cutoff.recall, '.3f')}, {precision}and F1 {ranged(cutoff.f1, '.3f')}."


def _recalibration_blocks(maps: Recalibration) -> list[str | Table]:
    return [
        f"Platt's map has intercept {ranged(maps.platt.intercept, '.2f')} and slope "
        f"{ranged(maps.platt.slope, '.2f')}. A calibrated card has 0 and 1.",
        comparison_table(maps.comparison, "Recalibration", "Cross-validated on the fresh rows"),
    ]
