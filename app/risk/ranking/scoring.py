"""Rank alternatives by θ·spread + (1 − θ)·mean of their tails, after Brito and Ferreira."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from app.risk.core import Floats, InputError, Ints, Progress, unwatched
from app.risk.ranking import cautions, pairing, stability, tradeoff
from app.risk.ranking.alternatives import Alternative
from app.risk.ranking.aras import DecisionMatrix, ranks
from app.risk.ranking.components import RATE
from app.risk.ranking.dominance import held_in_order
from app.risk.ranking.options import Basis, Measure, RankingOptions
from app.risk.ranking.results import RankedAlternative, Ranking, UnrankedGroup

_COLUMNS = {"mean_sd": [0, 1], "mean_var": [0, 2]}
_MOST_REPLICATES = 10_000_000
_MOST_DRAWS = 3e10
# Far below any difference of shapes that data can show, and far above their rounding.
_TIE_BREAK = 1e-6


def rank(
    alternatives: Sequence[Alternative],
    options: RankingOptions,
    basis: Basis,
    unranked: Sequence[UnrankedGroup] = (),
    progress: Progress = unwatched,
) -> Ranking:
    alternatives = [replace(each, compared=len(alternatives)) for each in alternatives]
    names = [each.name for each in alternatives]
    measures = np.vstack([each.measures(each.summary[None]) for each in alternatives])
    measure = options.measure_for(basis)
    own = judged = _judged(measures, measure)
    _require_positive(names, own[:, :2], measure)
    if (basis, measure) == ("level", "mean_var"):
        judged = held_in_order(own, alternatives)
    criteria, shapes = judged[:, :2], judged[:, 2]
    table, weights = _weighed(criteria, options.theta)
    scores, utilities = table.scores(weights), table.utilities(weights)
    places = _places(scores, shapes)

    lines = DecisionMatrix(criteria)
    ends, slopes = np.where(lines.finite, lines.rows, np.inf), np.diff(lines.rows).round(15)[:, 0]
    # Alternatives that are infinite stay on top whatever θ is, in the order of their shapes.
    levels = np.where(lines.finite, ends, 2 + shapes[:, None])
    switches = tradeoff.find_switches(names, levels)

    spreads = agreement = None
    paired = pairing.paired_sets(alternatives, options)
    if options.bootstrap and any(each.values is not None for each in alternatives):
        spreads = stability.spreads(
            *_bootstrap(alternatives, paired, options, basis, progress), options.confidence
        )
        agreement = stability.agreement(names, places, spreads, options.bootstrap)
    ranking = Ranking(
        theta=weights[1],
        basis=basis,
        measure=measure,
        **options.model_dump(include={"form", "alpha", "tail_fraction", "confidence"}),
        alternatives=[
            RankedAlternative(
                name=each.name,
                mean=measures[index, 0],
                sd=measures[index, 1],
                var=measures[index, 2],
                score=scores[index],
                utility=utilities[index],
                rank=places[index],
                score_at_0=ends[index, 0],
                score_at_1=ends[index, 1],
                trend="rises" if slopes[index] > 0 else "falls" if slopes[index] < 0 else "flat",
                tail=each.tail,
                bootstrap=spreads[index] if spreads else None,
            )
            for index, each in enumerate(alternatives)
        ],
        riskiest_first=[names[index] for index in np.argsort(-places, kind="stable").tolist()],
        switches=switches,
        intervals=tradeoff.orders_between(names, levels, switches),
        bootstrap=agreement,
        unranked=list(unranked),
        paired=[[names[at] for at in members] for members in paired],
    )
    held = [names[at] for at in np.flatnonzero((criteria < own[:, :2]).any(axis=1)).tolist()]
    capped = [each.name for each in alternatives if each.is_capped]
    return ranking.warned(*cautions.about(ranking, held, capped))


def _weighed(criteria: Floats, theta: float | str) -> tuple[DecisionMatrix, Floats]:
    """The last axis holds the mean and then the spread."""
    if isinstance(theta, str):
        table = DecisionMatrix(criteria)
        return table, table.weights("sd")
    # A criterion without weight must not count, even where it is infinite.
    counted = criteria[..., [int(theta == 1), int(theta > 0)]]
    return DecisionMatrix(counted), np.array([1 - theta, theta])


def _judged(measures: Floats, measure: Measure) -> Floats:
    """The mean, the spread, and the heaviness that ranks those with an infinite one.

    That is the shape, nudged by the VaR: a multiple of a tail has the same shape, but is riskier.
    """
    heaviness = measures[:, 3] + _TIE_BREAK * np.log(measures[:, 2].clip(1e-300, 1e300))
    return np.column_stack([measures[:, _COLUMNS[measure]], heaviness])


def _places(scores: Floats, shapes: Floats) -> Ints:
    """Finite scores are below 1. Among infinite ones, the heavier tail is the riskier."""
    return ranks(np.where(np.isinf(scores), 2 + shapes, scores))


def _bootstrap(
    alternatives: Sequence[Alternative],
    paired: Sequence[Sequence[int]],
    options: RankingOptions,
    basis: Basis,
    progress: Progress,
) -> tuple[Floats, Ints]:
    """Scores and ranks by replicate. An automatic θ is chosen afresh in each."""
    count = options.bootstrap
    draws = sum(
        each.resample_size * max(each.fraction, each.summary[RATE]) for each in alternatives
    )
    if count > (most := int(min(_MOST_REPLICATES / len(alternatives), _MOST_DRAWS / draws))):
        detail = f"bootstrap: these alternatives allow {most:,} replicates at most."
        raise InputError("too_many_replicates", detail)
    # Each criterion is contiguous, since sums across a last axis of two are slow.
    drawn = np.empty((3, len(alternatives), count))
    seeds = np.random.SeedSequence(options.seed).spawn(len(alternatives))
    rngs, measure = [*map(np.random.default_rng, seeds)], options.measure_for(basis)
    together: dict[int, Iterator[Floats]] = {}
    for places in paired:
        members = [alternatives[place] for place in places]
        together |= dict.fromkeys(
            places, pairing.replicates(members, basis, count, rngs[places[0]])
        )
    for place, (alternative, rng) in enumerate(zip(alternatives, rngs, strict=True)):
        progress(place, len(alternatives))
        found = next(together[place]) if place in together else alternative.replicates(count, rng)
        drawn[:, place] = _judged(found, measure).T
    # A replicate may fall to zero or below, which is simply the least risky that it can be.
    table, weights = _weighed(drawn[:2].clip(1e-300).T, options.theta)
    scores = table.scores(weights)
    return scores, _places(scores, drawn[2].T)


def _require_positive(names: Sequence[str], criteria: Floats, measure: Measure) -> None:
    for row, column in np.argwhere(criteria <= 0)[:1].tolist():
        criterion = ("mean", "SD" if measure == "mean_sd" else "VaR")[column]
        raise InputError(
            "non_positive_risk",
            f"{names[row]!r}: its tail's {criterion} is {criteria[row, column]:.4g}, and scores "
            "are shares of a sum, which needs positive numbers. Give losses where large is bad, "
            'measured from a true zero, or set basis to "excess".',
        )
