"""GPD and GEV tails, with intervals."""

from app.risk.tails.dependence import is_sorted
from app.risk.tails.fit import fit_tail
from app.risk.tails.groups import fit_groups
from app.risk.tails.options import (
    MOST_QUESTIONS,
    Duration,
    Period,
    TailOptions,
    TailQuestion,
    Threshold,
)
from app.risk.tails.query import Tail, answer, main_tail, predictive_level, quantiles, tails_of
from app.risk.tails.results import (
    GevFit,
    GpdFit,
    ProbabilityPlot,
    ReturnLevel,
    ReturnLevelAndShortfall,
    TailAnswers,
    TailFit,
    ThresholdScan,
)
from app.risk.tails.sample import Sample
from app.risk.tails.series import Series, prepare
from app.risk.tails.thresholds import choose_threshold
from app.risk.tails.verdict import judge

__all__ = [
    "MOST_QUESTIONS", "Duration", "GevFit", "GpdFit", "Period", "ProbabilityPlot", "ReturnLevel",
    "ReturnLevelAndShortfall", "Sample", "Series", "Tail", "TailAnswers", "TailFit", "TailOptions",
    "TailQuestion", "Threshold", "ThresholdScan", "answer", "choose_threshold", "fit_groups",
    "fit_tail", "is_sorted", "judge", "main_tail", "predictive_level", "prepare", "quantiles",
    "tails_of",
]  # fmt: skip
