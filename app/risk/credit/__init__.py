"""Credit scorecards: binning, fitting, scoring and validation.

A card is the logistic model ln(p / (1 − p)) = β₀ + Σ fⱼ(xⱼ) of the probability p of a bad outcome.
Its score is offset + factor·ln((1 − p) / p), where factor·ln 2 points double the odds (Siddiqi
2006).
"""

from app.risk.credit.card import (
    UNSEEN,
    BinEvidence,
    Card,
    Characteristic,
    Finding,
    PointsTable,
    ReasonFormat,
)
from app.risk.credit.cohorts import Cohorts
from app.risk.credit.copies import without_copies
from app.risk.credit.cutoffs import Cutoff
from app.risk.credit.development import (
    AUC_GAP,
    Exclusion,
    OutcomeCoding,
    Scorecard,
    Waterfall,
    develop,
    require_both_outcomes,
)
from app.risk.credit.drift import PopulationDrift, PopulationShift
from app.risk.credit.fairness import FOUR_FIFTHS, Fairness, ProtectedColumn
from app.risk.credit.grades import Rating
from app.risk.credit.metrics import CreditPerformance, ScoreQuality
from app.risk.credit.mixtures import require_hedge
from app.risk.credit.options import (
    MAX_FEATURES,
    BinOptions,
    CardOptions,
    FeatureNames,
    ProtectedNames,
)
from app.risk.credit.predictions import GroupFigures
from app.risk.credit.previews import BinPreview, FeatureBins, preview
from app.risk.credit.recalibration import Recalibration, RecalibrationMethod
from app.risk.credit.scoring import Oddities, Scores, compile_kernels, oddity_warnings
from app.risk.credit.screening import require_usable, why_no_feature
from app.risk.credit.sql import as_sql
from app.risk.credit.training import TrainingSet
from app.risk.credit.validation import (
    Validation,
    ValidationOptions,
    validate,
    validate_probabilities,
)
from app.risk.credit.verdicts import ADVICE, NEAR_MISS, CreditTest

__all__ = [
    "ADVICE",
    "AUC_GAP",
    "FOUR_FIFTHS",
    "MAX_FEATURES",
    "NEAR_MISS",
    "UNSEEN",
    "BinEvidence",
    "BinOptions",
    "BinPreview",
    "Card",
    "CardOptions",
    "Characteristic",
    "Cohorts",
    "CreditPerformance",
    "CreditTest",
    "Cutoff",
    "Exclusion",
    "Fairness",
    "FeatureBins",
    "FeatureNames",
    "Finding",
    "GroupFigures",
    "Oddities",
    "OutcomeCoding",
    "PointsTable",
    "PopulationDrift",
    "PopulationShift",
    "ProtectedColumn",
    "ProtectedNames",
    "Rating",
    "ReasonFormat",
    "Recalibration",
    "RecalibrationMethod",
    "ScoreQuality",
    "Scorecard",
    "Scores",
    "TrainingSet",
    "Validation",
    "ValidationOptions",
    "Waterfall",
    "as_sql",
    "compile_kernels",
    "develop",
    "oddity_warnings",
    "preview",
    "require_both_outcomes",
    "require_hedge",
    "require_usable",
    "validate",
    "validate_probabilities",
    "why_no_feature",
    "without_copies",
]  # fmt: skip
