"""Credit scorecards: binning, fitting, scoring and validation.

A card is the logistic model ln(p / (1 − p)) = β₀ + Σ fⱼ(xⱼ) of the probability p of a bad outcome.
Its score is offset + factor·ln((1 − p) / p), where factor·ln 2 points double the odds (Siddiqi
2006).
"""

from app.risk.credit.card import UNSEEN, Card, Characteristic, PointsTable
from app.risk.credit.copies import without_copies
from app.risk.credit.development import (
    AUC_GAP,
    OutcomeCoding,
    Scorecard,
    Waterfall,
    develop,
    require_both_outcomes,
)
from app.risk.credit.drift import PopulationDrift, PopulationShift
from app.risk.credit.metrics import CreditPerformance, ScoreQuality
from app.risk.credit.mixtures import require_hedge
from app.risk.credit.options import MAX_FEATURES, CardOptions, FeatureNames
from app.risk.credit.recalibration import Recalibration, RecalibrationMethod
from app.risk.credit.scoring import Scores, compile_kernels, unseen_warnings
from app.risk.credit.screening import is_identifier, require_usable
from app.risk.credit.sql import as_sql
from app.risk.credit.training import TrainingSet
from app.risk.credit.validation import Cutoff, Validation, ValidationOptions, validate

__all__ = [
    "AUC_GAP", "MAX_FEATURES", "UNSEEN", "Card", "CardOptions", "Characteristic",
    "CreditPerformance", "Cutoff", "FeatureNames", "OutcomeCoding", "PointsTable",
    "PopulationDrift", "PopulationShift", "Recalibration", "RecalibrationMethod", "ScoreQuality",
    "Scorecard", "Scores", "TrainingSet", "Validation", "ValidationOptions", "Waterfall", "as_sql",
    "compile_kernels", "develop", "is_identifier", "require_both_outcomes", "require_hedge",
    "require_usable", "unseen_warnings", "validate", "without_copies",
]  # fmt: skip
