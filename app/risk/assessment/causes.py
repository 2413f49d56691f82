"""Where a model breaks: its worst rows, its weak segments, and what the errors are made of."""

import numpy as np

from app.risk.assessment.results import ErrorSources, RootCauses, WorstRow
from app.risk.assessment.segments import weak_segments
from app.risk.assessment.tally import Tally
from app.risk.assessment.trial import Trial
from app.risk.types import Bools, Floats, Ints

_WORST_ROWS = 20
_FEATURES_SHOWN = 50


def worst_rows(trial: Trial, tally: Tally) -> list[WorstRow]:
    tested = tally.tested
    errors = tally.mean_error[tested]
    rows = tested[errors >= np.sort(errors)[-_WORST_ROWS:][0]]
    rows = rows[np.argsort(-tally.mean_error[rows], kind="stable")[:_WORST_ROWS]]
    sds = np.sqrt(tally.predicted_variance[rows])
    return [
        WorstRow(
            row=trial.positions[row],
            error=tally.mean_error[row],
            max_error=tally.max_error[row],
            times_tested=tally.counts[row],
            actual=trial.outcome.cell(trial.outcome.values[row]),
            predicted=tally.mean_predicted[row],
            predicted_sd=sd if tally.counts[row] > 1 else None,
            features={
                variable.name: variable.cell(variable.values[row])
                for variable in trial.variables[:_FEATURES_SHOWN]
            },
        )
        for row, sd in zip(rows, sds, strict=True)
    ]


def extreme_cut(errors: Floats) -> float:
    """The worst 5%, or up to 10% on a small table; ties at the very top count as extreme."""
    cut = np.quantile(errors, 1 - np.clip(50 / len(errors), 0.05, 0.1), method="lower")
    lesser = errors[errors < errors.max()]
    return float(min(cut, lesser.max()) if len(lesser) else cut)


def root_causes(
    trial: Trial, tally: Tally, cut: float, extreme: Bools, inflation: float
) -> RootCauses:
    rows = tally.tested
    return RootCauses(
        extreme_above=cut,
        n_extreme=extreme.sum(),
        segments=weak_segments(trial.variables, rows, extreme, inflation),
        all_rows=_sources(trial, tally, rows),
        extreme_rows=_sources(trial, tally, rows[extreme]),
    )


def _sources(trial: Trial, tally: Tally, rows: Ints) -> ErrorSources | None:
    """A row's mean squared residual is its mean residual squared plus its predictions' variance."""
    rows = rows[tally.counts[rows] > 1]
    ideal = 1 if trial.outcome.levels else trial.outcome.values[rows]
    variance = tally.predicted_variance[rows]
    squared = (ideal - tally.mean_predicted[rows]) ** 2 + variance * (1 - 1 / tally.counts[rows])
    if not squared.sum():
        return None
    instability = min(1.0, variance.sum() / squared.sum())
    return ErrorSources(noise=1 - instability, instability=instability)
