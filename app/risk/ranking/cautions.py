"""What a reader of a ranking should know before acting on it."""

from collections.abc import Iterator

import numpy as np

from app.risk.core import Notice, named
from app.risk.ranking.results import Ranking

_FEW_EXCEEDANCES = 30


def outweighing_the_top(ranking: Ranking) -> list[str]:
    """Those with a higher mean and VaR than the riskiest, as when a cap keeps their SD small."""
    if ranking.measure != "mean_sd":
        return []
    top = max(ranking.alternatives, key=lambda each: each.rank)
    return [
        each.name for each in ranking.alternatives if each.mean > top.mean and each.var > top.var
    ]


def about(ranking: Ranking, held: list[str], capped: list[str]) -> Iterator[Notice]:
    """`held` are those whose scores were lowered by the order of the data."""
    everyone = ranking.alternatives
    extrapolates = ranking.form == "empirical" and ranking.measure == "mean_var"
    sizes = [
        each.tail.n if ranking.basis == "level" else each.tail.n_exceedances for each in everyone
    ]
    concerns = {
        "ranked_by_sd_alone": (
            outweighing_the_top(ranking),
            "The riskiest owes its place to its SD alone: the tail mean and the VaR are higher "
            "in {}. Unless spread itself is the risk, rank by the VaR instead.",
        ),
        "capped_values": (
            capped,
            "The values of {} pile up at their maximum, which is taken to hide larger ones, so "
            "the mean and VaR may lie beyond it. If the losses really stop there, rank by the "
            "empirical form, which takes them as they are.",
        ),
        "held_in_order": (
            held,
            "The fitted tail of {} overtakes that of another whose values are worse throughout. "
            "The values decide, so its score is held below that other's.",
        ),
        "unranked_groups": (
            [each.name for each in ranking.unranked],
            "Left out for want of a usable tail, and possibly riskier than any here: {}.",
        ),
        "infinite_risk": (
            [each.name for each in everyone if np.isinf(each.score)],
            "The tail is too heavy for a finite mean or SD in {}. That ranks as riskiest, and the "
            "rest are scored among themselves. It rests on the fitted shape; compare the "
            "empirical form, which fits nothing.",
        ),
        "sd_may_be_infinite": (
            [
                each.name
                for each in everyone
                if ranking.measure == "mean_sd"
                and (each.tail.shape or 0) >= 0.5
                and each.sd < np.inf
            ],
            "The SD of {} may be infinite, but the values are too few to tell that from chance, "
            "so it is taken to be finite. Collect more, or rank by the VaR instead.",
        ),
        "few_exceedances": (
            [
                each.name
                for each in everyone
                if each.tail.n and (each.tail.n_exceedances or 0) < _FEW_EXCEEDANCES
            ],
            f"Fewer than {_FEW_EXCEEDANCES} values make up the tail of {{}}, so a rank may be "
            "even less sure than the bootstrap says.",
        ),
        "clustered_extremes": (
            [each.name for each in everyone if (each.tail.n_effective or 0) < (each.tail.n or 0)],
            "Extremes come in bursts in {}, so the bootstrap was widened to match.",
        ),
        "beyond_the_data": (
            [
                each.name
                for each, size in zip(everyone, sizes, strict=True)
                if extrapolates and (size or 0) * ranking.alpha < 1
            ],
            "The VaR lies beyond the values of {}, so it is understated. A fit sees further.",
        ),
        "fixed_in_bootstrap": (
            [each.name for each in everyone if ranking.bootstrap and each.tail.n is None],
            "The bootstrap takes the parameters of {} as exact.",
        ),
    }
    for code, (names, message) in concerns.items():
        if names:
            yield Notice(code=code, message=message.format(named(names, 5)))
