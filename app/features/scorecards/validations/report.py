"""The report on a validation."""

from collections.abc import Iterator

from app.features.scorecards import plots
from app.features.scorecards.report import comparison_table, headline, metrics_table, ranged
from app.reports.document import Report, Section, Table
from app.risk.core import Cell
from app.risk.credit import AUC_GAP, Cutoff, PopulationShift, Recalibration, Validation

_ADVICE = {
    "not_fresh": "Validate on loans that the card has never seen.",
    "possible_leakage": "Check that every feature was known on the day of the application.",
    "miscalibrated": "Until the card is refitted, score with this validation's recalibration.",
    "score_shift": "Find out why the scores moved: new customers, a new policy or a broken feed.",
    "feature_shift": "Check how the shifted features are collected and coded.",
    "unseen_values": "Map the new categories to known ones, or fit again with them.",
    "no_outcomes": "Validate again once the outcomes are known.",
}


def report(validation: Validation) -> Report:
    measured, drift, change = validation.performance, validation.drift, validation.auc_change
    moved = sum(shift.has_moved for shift in drift.features)
    answer = [
        f"Against the training rows, the scores of these {validation.n:,} rows are "
        f"{_verdict(drift.score)} (PSI {drift.score.psi:.3f}), and {moved} of "
        f"{len(drift.features)} features shifted."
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
        name = "The score" if shift is drift.score else shift.name
        most = max(shift.bins, key=lambda bin: abs(bin.current - bin.reference))
        largest = f"{most.label}: from {most.reference:.1%} to {most.current:.1%}"
        rows.append([name, round(shift.psi, 3), _verdict(shift), largest])
    table = Table(["", "PSI", "Verdict", "Largest move"], rows)
    evidence.append(Section("Stability", [*plots.drift_plots(drift, "fresh"), table]))
    advice = list(_advice(validation)) or [
        "Nothing here calls for a change. Validate again on the next period's loans."
    ]
    return Report("Scorecard validation", answer, evidence, advice)


def summary(validation: Validation) -> str:
    scores = f"The scores of {validation.n:,} rows are {_verdict(validation.drift.score)}"
    measured = validation.performance
    return scores + (f", with an AUC of {ranged(measured.auc, '.3f')}." if measured else ".")


def _verdict(shift: PopulationShift) -> str:
    return shift.verdict if shift.has_moved or shift.verdict == "stable" else "within chance"


def _advice(validation: Validation) -> Iterator[str]:
    codes = {warning.code for warning in validation.warnings}
    yield from (advice for code, advice in _ADVICE.items() if code in codes)
    if validation.auc_change:
        change = validation.auc_change.change
        if change.estimate < -AUC_GAP and (change.upper or 0) < 0:
            yield "Fit the card again on recent loans: recalibration cannot restore its ranking."
        elif (worst := -(change.lower or 0)) > AUC_GAP:
            yield f"Watch the ranking: the data cannot rule out a fall in AUC of {worst:.2f}."


def _cutoff_blocks(cutoff: Cutoff) -> Iterator[str | Table]:
    counts = cutoff.confusion
    yield (
        f"Refusing at a probability of {cutoff.probability:.2%} or more, which is "
        f"{cutoff.points:.0f} points or fewer, costs {cutoff.cost:.4g} per applicant here; "
        f"accepting everyone costs {cutoff.cost_of_accepting_all:.4g}. An accepted bad loan "
        f"counts {1 / cutoff.break_even - 1:.3g} times a refused good one, so with perfectly "
        f"calibrated probabilities the best cut-off would be {cutoff.break_even:.2%}."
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
