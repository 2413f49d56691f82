"""How often a classifier is sure of a wrong class."""

import numpy as np

from app.risk.assessment.clusters import share_estimate
from app.risk.assessment.cross_validation import CrossValidation
from app.risk.assessment.results import ClassMistakes, ConfidentMistakes
from app.risk.assessment.row_errors import RowErrors
from app.risk.core import Ints


def confident_mistakes(
    validation: CrossValidation,
    row_errors: RowErrors,
    clusters: Ints,
    inflation: float,
    confidence: float,
) -> ConfidentMistakes | None:
    """Each row counts once, with the share of its rounds in which it was so mistaken."""
    if not (labels := validation.outcome.levels):
        return None
    rows = row_errors.tested
    shares, actual = (
        row_errors.mistakes[rows] / row_errors.counts[rows],
        validation.outcome.codes[rows],
    )
    by_class = [
        ClassMistakes(
            actual=label,
            n_rows=own.sum(),
            n_mistakes=shares[own].sum(),
            rate=share_estimate(shares[own], clusters[own], inflation, confidence),
        )
        for code, label in enumerate(labels)
        if (own := actual == code).any()
    ]
    return ConfidentMistakes(
        confident_from=validation.confident_from,
        n_mistakes=np.sum(shares),
        rate=share_estimate(shares, clusters, inflation, confidence),
        by_class=by_class,
    )
