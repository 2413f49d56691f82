"""Time to an event: Cox regression, its checks and its predictions.

The hazard is h(t | x) = h₀(t)·exp(xβ) (Cox 1972), with Efron's (1977) handling of tied times.
"""

from app.risk.survival.curves import SurvivalCurve
from app.risk.survival.design import MAX_TERMS, SurvivalFeature, expand
from app.risk.survival.model import CoxCoefficient, SurvivalModel, fit_survival
from app.risk.survival.prediction import Predictor

__all__ = [
    "MAX_TERMS", "CoxCoefficient", "Predictor", "SurvivalCurve", "SurvivalFeature", "SurvivalModel",
    "expand", "fit_survival",
]  # fmt: skip
