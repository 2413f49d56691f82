"""Hold a tail's answers to the largest loss there can be, which the fit does not know of."""

from app.risk.core import Estimate
from app.risk.tails import GevFit, GpdFit, ReturnLevelAndShortfall, TailFit, TailOptions, judge

_NEVER = Estimate.of(0, 0, 0)


def capped(level: Estimate, most: float, seen: float) -> Estimate:
    """A fit that runs past the cap is no evidence for a level above the largest loss `seen`."""
    estimate, lower, upper = (min(end, most) for end in level.ends)
    lower = lower if upper < most else min(lower, seen)
    return Estimate.of(estimate, lower, upper)


def capped_fit(fit: TailFit, most: float, options: TailOptions) -> TailFit:
    """The answers for min(X, `most`), where X follows the fit. Its parameters stay as they are."""
    seen = fit.data.maximum
    gpd = fit.gpd and fit.gpd.model_copy(
        update={**_answers(fit.gpd, most, seen), "end_point": min(fit.gpd.end_point, most)}
    )
    gev = fit.gev and fit.gev.model_copy(update=_answers(fit.gev, most, seen))
    warnings = [notice for notice in fit.warnings if notice.code != "infinite_mean"]
    return fit.model_copy(
        update={"gpd": gpd, "gev": gev, "verdict": judge(gpd, gev, options), "warnings": warnings}
    )


def _answers(model: GpdFit | GevFit, most: float, seen: float) -> dict[str, object]:
    levels = []
    for entry in model.return_levels:
        update = {"level": capped(entry.level, most, seen)}
        if isinstance(entry, ReturnLevelAndShortfall):
            shortfall = capped(entry.expected_shortfall, most, seen)
            if shortfall.upper == most:
                # The mean counted values past the cap, so only the level is sure to lie below it.
                shortfall = shortfall.model_copy(update={"lower": update["level"].lower})
            update["expected_shortfall"] = shortfall
        levels.append(entry.model_copy(update=update))
    worst = model.worst_case
    return {
        "return_levels": levels,
        "exceedance_probabilities": [
            entry if entry.value < most else entry.model_copy(update={"probability": _NEVER})
            for entry in model.exceedance_probabilities
        ],
        "worst_case": worst.model_copy(update={"bound": min(worst.bound, most)}),
    }
