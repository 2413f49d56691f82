"""Tail fits of held-out errors, in which rows are the sample."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from app.risk.assessment.tally import Tally
from app.risk.tails.fit import fit_tail
from app.risk.tails.options import TailOptions
from app.risk.tails.results import TailFit
from app.risk.types import Estimate, Floats, InputError

_PASSES_AVERAGED = 12
_ANSWERS = {model: {"return_levels", "exceedance_probabilities"} for model in ("gpd", "gev")}


def fit_errors(tally: Tally, rows_per_unit: float, options: TailOptions) -> TailFit:
    """Each run of `rows_per_unit` neighbouring rows counts as one independent value.

    The largest of all the errors rules out every tail that ends below it, even if one round in
    hundreds gave it. On bounded errors that lifts the intervals' lower ends above the truth, so
    they are taken from a typical pass where that has lower ones.
    """
    rows = tally.tested
    units = (np.arange(len(rows)) // rows_per_unit).astype(np.int64)
    values, row_ids = tally.sample(rows, units)
    fit = fit_tail(values, options, row_ids=row_ids, ordered=False)
    typical = np.sort(tally.passes(rows, _PASSES_AVERAGED)).mean(axis=0)
    try:
        other = fit_tail(typical, options, row_ids=units, ordered=False, diagnostics=False)
    except InputError:
        return fit
    widened = fit.model_dump()
    _lower(widened, other.model_dump(include=_ANSWERS))
    return TailFit.model_validate(widened)


def _lower(own: Any, other: Any) -> None:
    """Bring each lower end in `own` down to the one in the same place in `other`."""
    if isinstance(own, list):
        for pair in zip(own, other, strict=True):
            _lower(*pair)
    elif isinstance(own, dict) and other:
        for name in other:
            if name == "lower":
                own[name] = min(own[name], other[name])
            else:
                _lower(own[name], other[name])


def return_levels(
    errors: Floats, options: TailOptions, periods: Sequence[float]
) -> list[Estimate] | None:
    """The levels alone, from one error per row. None where the errors have no tail to fit."""
    bare = options.model_copy(update={"model": "gpd", "return_periods": periods, "tolerances": []})
    try:
        gpd = fit_tail(errors, bare, ordered=False, diagnostics=False).gpd
    except InputError:
        return None
    return [each.level for each in gpd.return_levels] if gpd else None
