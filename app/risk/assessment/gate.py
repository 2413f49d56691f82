"""Whether a model's errors keep to the caller's limit."""

import math

from app.risk.assessment.clusters import share_estimate
from app.risk.assessment.row_errors import RowErrors
from app.risk.core import Ints
from app.risk.tails import Gate, Limit, TailFit, judge_limit


def with_gate_in_rows(tail: TailFit, n_rows: int) -> TailFit:
    """The fit counts independent values, and in groups or in time it takes more rows than that."""
    if not (tail.gate and tail.gate.values_needed):
        return tail
    needed = math.ceil(tail.gate.values_needed * n_rows / tail.n_effective)
    return tail.model_copy(update={"gate": tail.gate.model_copy(update={"values_needed": needed})})


def counted_gate(
    row_errors: RowErrors, clusters: Ints, inflation: float, limit: Limit, confidence: float
) -> Gate:
    """For errors with no tail to fit, such as those of a model that only names a class."""
    shares = row_errors.row_means(errors > limit.tolerance for errors in row_errors.turns())
    probability = share_estimate(shares, clusters, inflation, confidence)
    n_effective = len(shares) / inflation
    return judge_limit(
        probability, 1 / limit.period, confidence, n_effective, inflation, is_hidden=False
    )
