"""Return levels alone, for the many side fits that an assessment makes."""

from collections.abc import Sequence

from app.risk.tails.fit import fit_tail
from app.risk.tails.options import TailOptions
from app.risk.types import Estimate, Floats, InputError


def return_levels(
    errors: Floats, options: TailOptions, periods: Sequence[float]
) -> list[Estimate] | None:
    """None where the errors have no tail to fit."""
    bare = {"model": "gpd", "return_periods": periods, "tolerances": []}
    try:
        gpd = fit_tail(
            errors, options.model_copy(update=bare), ordered=False, diagnostics=False
        ).gpd
    except InputError:
        return None
    return [each.level for each in gpd.return_levels] if gpd else None
