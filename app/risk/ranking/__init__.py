"""Rank alternatives by extreme risk, and say how sure the order is.

A score is (1 − θ)·m / Σm + θ·s / Σs, where m is the tail's mean and s its SD or VaR. The sums take
in an optimal alternative that holds the minima (ARAS; Zavadskas and Turskis 2010).
"""

from app.risk.ranking.alternatives import (
    Alternative,
    RankedTail,
    from_fit,
    from_parameters,
    from_values,
)
from app.risk.ranking.aras import DecisionMatrix, Weighting, ranks
from app.risk.ranking.cautions import outweighing_the_top
from app.risk.ranking.options import MOST_ALTERNATIVES, Basis, Measure, RankingOptions
from app.risk.ranking.results import RankedAlternative, Ranking, UnrankedGroup
from app.risk.ranking.scoring import rank

__all__ = [
    "MOST_ALTERNATIVES", "Alternative", "Basis", "DecisionMatrix", "Measure", "RankedAlternative",
    "RankedTail", "Ranking", "RankingOptions", "UnrankedGroup", "Weighting", "from_fit",
    "from_parameters", "from_values", "outweighing_the_top", "rank", "ranks",
]  # fmt: skip
