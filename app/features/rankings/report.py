"""The report of a ranking."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle

import numpy as np

from app.reports import style
from app.reports.document import Axes, Plot, Report, Section, Table
from app.risk.core import Cell, listed, percent, shortened, show
from app.risk.ranking import RankedAlternative, Ranking, outweighing_the_top

_MOST_PLOTTED = 24
_MOST_SWITCHES = 15


def report(ranking: Ranking) -> Report:
    ordered = sorted(ranking.alternatives, key=lambda each: -each.rank)
    sections = [_order(ranking, ordered), _tradeoff(ranking, ordered)]
    if ranking.unranked:
        rows = [[each.name, each.reason] for each in ranking.unranked]
        sections.append(Section("Left out", [Table(["Group", "Reason"], rows)]))
    answer, advice = list(_answer(ranking, ordered)), list(_advice(ranking, ordered[0]))
    return Report("Risk ranking", answer, sections, advice)


def summary(ranking: Ranking) -> str:
    return next(_answer(ranking, sorted(ranking.alternatives, key=lambda each: -each.rank)))


def _spread(ranking: Ranking) -> str:
    return "SD" if ranking.measure == "mean_sd" else f"{percent(ranking.alpha)} VaR"


def _chance(probability: float) -> str:
    if probability < 0.01:
        return "under 1%"
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"


def _answer(ranking: Ranking, ordered: Sequence[RankedAlternative]) -> Iterator[str]:
    worst, *others = ordered
    tied = sum(each.rank == worst.rank for each in others)
    field = f"of {len(ordered)}" + (" by its SD alone" if outweighing_the_top(ranking) else "")
    claim = f"{worst.name} is the riskiest {field}"
    if tied:
        yield f"{worst.name} ties with {tied} more for the riskiest of {len(ordered)}."
    elif worst.bootstrap is None:
        yield f"{claim}; without a bootstrap, how sure that is remains unknown."
    else:
        chance = worst.bootstrap.probability_riskiest
        rival = max(
            others, key=lambda each: each.bootstrap.probability_riskiest if each.bootstrap else 0
        )
        assert rival.bootstrap is not None
        yield (
            f"{claim}, and stays so in {_chance(chance)} of resamples."
            if chance >= ranking.confidence
            else f"{worst.name} ranks riskiest {field}, but the data cannot settle it: "
            f"it comes top in {_chance(chance)} of resamples, and {rival.name} in "
            f"{_chance(rival.bootstrap.probability_riskiest)}."
        )
    compared = (
        f"the worst {percent(ranking.tail_fraction)} of its values"
        if ranking.basis == "level"
        else "its excesses over its own threshold"
    )
    yield (
        f"{ordered[-1].name} ranks least risky. Each is judged by the mean of {compared} (weight "
        f"{1 - ranking.theta:.2f}) and by the {_spread(ranking)} (weight {ranking.theta:.2f})."
    )


def _row(each: RankedAlternative) -> list[Cell]:
    chance = [_chance(each.bootstrap.probability_riskiest)] if each.bootstrap else []
    measures = (each.mean, each.sd, each.var, each.tail.shape)
    return [each.name, each.rank, each.score, *measures, *chance]


def _order(ranking: Ranking, ordered: Sequence[RankedAlternative]) -> Section:
    var = f"{percent(ranking.alpha)} VaR"
    header = ["Alternative", "Rank", "Score", "Tail mean", "Tail SD", var, "Shape"]
    rows = [_row(each) for each in ordered]
    if not (agreement := ranking.bootstrap):
        return Section("The order, riskiest first", [Table(header, rows)])
    plotted = ordered[:_MOST_PLOTTED]
    plot = Plot(
        "ranks",
        f"Ranks in {agreement.replicates:,} resamples",
        partial(_draw_ranks, plotted),
        f"Each bar holds {percent(ranking.confidence)} of them. The order of the medians agrees "
        f"with the reported one at a Spearman correlation of {show(agreement.spearman)} (Kendall "
        f"{show(agreement.kendall)}).",
        wide=True,
        height=1.2 + 0.22 * len(plotted),
    )
    return Section("The order, riskiest first", [Table([*header, "Comes top"], rows), plot])


def _tradeoff(ranking: Ranking, ordered: Sequence[RankedAlternative]) -> Section:
    plotted = [each for each in ordered if math.isfinite(each.score_at_1)][:_MOST_PLOTTED]
    plot = Plot(
        "trade-off",
        "Score against the trade-off",
        partial(_draw_scores, ranking, plotted),
        "Higher is riskier. Circles mark where two swap places; the dashed line is the θ used."
        + (f" Shown are the {len(plotted)} highest finite scores." if plotted != ordered else ""),
        wide=True,
        height=max(3.4, 1 + 0.17 * len(plotted)),
    )
    nearest = sorted(ranking.switches, key=lambda switch: abs(switch.theta - ranking.theta))
    rows: list[list[Cell]] = [
        [switch.riskier_before, switch.riskier_after, switch.theta]
        for switch in sorted(nearest[:_MOST_SWITCHES], key=lambda switch: switch.theta)
    ]
    more = len(nearest) > len(rows)
    caption = f"The {len(rows)} nearest of {len(nearest):,} switches" if more else "Switches"
    table = Table(["Riskier below θ", "Riskier above θ", "θ"], rows, caption)
    switches = table if rows else "The order is the same for every θ between 0 and 1."
    return Section("Does the weighting matter?", [plot, switches] if plotted else [switches])


def _contenders(ranking: Ranking) -> list[str]:
    """The fewest alternatives that between them come top as often as the confidence asks."""
    chances = {
        each.name: each.bootstrap.probability_riskiest
        for each in ranking.alternatives
        if each.bootstrap
    }
    names = sorted(chances, key=lambda name: -chances[name])
    return names[
        : np.searchsorted(np.cumsum([chances[name] for name in names]), ranking.confidence) + 1
    ]


def _advice(ranking: Ranking, worst: RankedAlternative) -> Iterator[str]:
    everyone = ranking.alternatives
    contenders = _contenders(ranking)
    if len(contenders) > 1:
        yield f"Until more data part them, any of these may be riskiest: {listed(contenders)}."
    else:
        yield f"Look into {worst.name} first. A tail fit of it says how bad its values can get."
    if any(worst.name in (each.riskier_before, each.riskier_after) for each in ranking.switches):
        yield (
            f"Whether {worst.name} comes top depends on θ. Set it nearer 1 if rare disasters "
            "matter most, and nearer 0 if the usual bad case does."
        )
    unstable = any(each.bootstrap and each.bootstrap.share_infinite > 0.1 for each in everyone)
    if unstable and ranking.measure == "mean_sd":
        yield 'Some tails are so heavy that the SD may be infinite. "mean_var" ranks those better.'
    if ranking.basis == "excess":
        yield 'Excesses ignore how high each threshold is. The basis "level" does not.'
    yield "Scores are shares among these alternatives: the least risky may still be too risky."


def _draw_ranks(plotted: Sequence[RankedAlternative], axes: Axes) -> None:
    spreads, rows = [each.bootstrap for each in plotted if each.bootstrap], range(len(plotted))
    lower, upper = np.array([(each.rank_lower, each.rank_upper) for each in spreads]).T
    axes.hlines(rows, lower - 0.1, upper + 0.1, color=style.BLUE, alpha=0.25, linewidth=9)
    medians = [each.median_rank for each in spreads]
    axes.plot(medians, rows, "|", color=style.INK, markersize=11, label="Median")
    axes.plot([each.rank for each in plotted], rows, "o", color=style.BLUE, ms=5, label="Reported")
    style.name_rows(axes, [each.name for each in plotted], 24)
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="Rank (higher is riskier)")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)


def _draw_scores(ranking: Ranking, plotted: Sequence[RankedAlternative], axes: Axes) -> None:
    lines = {each.name: (each.score_at_0, each.score_at_1) for each in plotted}
    # Labels are pushed apart, upwards, where the lines end close together.
    gap = (np.ptp(list(lines.values())) or plotted[0].score_at_1) / max(18, len(lines))
    height = -math.inf
    by_end = sorted(lines.items(), key=lambda line: line[1][1])
    for (name, ends), colour in zip(by_end, cycle(style.SERIES)):
        height = max(ends[1], height + gap)
        axes.plot([0, 1], ends, color=colour)
        axes.plot([1, 1.025], [ends[1], height], color=colour, linewidth=0.5)
        axes.text(1.03, height, shortened(name, 24), color=colour, va="center")
    shown = [s for s in ranking.switches if {s.riskier_before, s.riskier_after} <= lines.keys()]
    heights = [np.interp(each.theta, [0, 1], lines[each.riskier_before]) for each in shown]
    axes.plot([each.theta for each in shown], heights, "o", color=style.INK, mfc="white", ms=4)
    axes.axvline(ranking.theta, color=style.INK, linestyle="--", linewidth=0.9)
    room = 0.011 * max(len(shortened(name, 24)) for name in lines)
    axes.set(xlabel=f"θ, from the mean alone to the {_spread(ranking)} alone", ylabel="Score")
    axes.set(xlim=(-0.01, 1.05 + room), xticks=np.linspace(0, 1, 6))
    axes.grid(visible=False)
