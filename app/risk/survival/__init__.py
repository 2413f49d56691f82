"""Time to an event: Cox regression, its checks and its predictions.

Each kind of exit has the hazard h(t | x) = h₀(t)·exp(xβ) (Cox 1972), with a baseline h₀ for each
stratum and Efron's (1977) handling of tied times.
"""

from app.risk.survival.curves import SurvivalCurve
from app.risk.survival.design import MAX_TERMS, SurvivalFeature, expand
from app.risk.survival.exits import label
from app.risk.survival.follow_up import FollowUp
from app.risk.survival.hazard import Hazard
from app.risk.survival.model import fit_survival
from app.risk.survival.options import SurvivalOptions
from app.risk.survival.prediction import predict
from app.risk.survival.results import CoxCoefficient, SurvivalModel
from app.risk.survival.table import read_follow_up

__all__ = [
    "MAX_TERMS", "CoxCoefficient", "FollowUp", "Hazard", "SurvivalCurve", "SurvivalFeature",
    "SurvivalModel", "SurvivalOptions", "expand", "fit_survival", "label", "predict",
    "read_follow_up",
]  # fmt: skip
