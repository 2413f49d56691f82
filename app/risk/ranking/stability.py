"""How far scores and ranks move between bootstrap replicates."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from app.risk.core import Floats, Ints, Result


class RankSpread(Result):
    score_sd: float | None = Field(description="Over the replicates with a finite score.")
    share_infinite: float = Field(description="Of replicates, those with an infinite score.")
    mean_rank: float
    median_rank: float
    rank_sd: float
    rank_lower: int
    rank_upper: int
    probability_riskiest: float


class RankAgreement(Result):
    replicates: int
    riskiest_first: list[str] = Field(description="By median rank, and then by mean rank.")
    spearman: float | None = Field(description="Between that order and the point estimates'.")
    kendall: float | None


def spreads(scores: Floats, ranks: Ints, confidence: float) -> list[RankSpread]:
    """Both arrays have a row per replicate and a column per alternative."""
    riskiest = ranks == ranks.max(axis=1, keepdims=True)
    chances = (riskiest / riskiest.sum(axis=1, keepdims=True)).mean(axis=0)
    outside = int((1 - confidence) / 2 * len(ranks))
    found = []
    for own_scores, own_ranks, chance in zip(scores.T, np.sort(ranks.T), chances, strict=True):
        finite = own_scores[np.isfinite(own_scores)]
        spread = RankSpread(
            score_sd=finite.std(ddof=1) if len(finite) > 1 else None,
            share_infinite=1 - len(finite) / len(ranks),
            mean_rank=own_ranks.mean(),
            median_rank=np.median(own_ranks),
            rank_sd=own_ranks.std(),
            rank_lower=own_ranks[outside],
            rank_upper=own_ranks[-1 - outside],
            probability_riskiest=chance,
        )
        found.append(spread)
    return found


def agreement(
    names: Sequence[str], point_ranks: Ints, found: Sequence[RankSpread], replicates: int
) -> RankAgreement:
    """Kendall's τ-b is the cosine between two orders' signs of all pairs.

    A row of those signs sums to the centred mid-rank, so Spearman's ρ is the cosine of the sums.
    """
    # The mean only breaks ties, since medians differ by a half at least.
    keys = np.array([each.median_rank + each.mean_rank / (4 * len(names)) for each in found])
    first, second = (np.sign(order[:, None] - order) for order in (keys, point_ranks))
    return RankAgreement(
        replicates=replicates,
        riskiest_first=[names[index] for index in np.argsort(-keys, kind="stable")],
        spearman=_cosine(first.sum(axis=1), second.sum(axis=1)),
        kendall=_cosine(first.ravel(), second.ravel()),
    )


def _cosine(first: Floats, second: Floats) -> float | None:
    size = np.sqrt((first @ first) * (second @ second))
    return float(first @ second / size) if size else None
