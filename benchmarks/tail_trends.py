"""Trends in tail fits: `python -m benchmarks.tail_trends stationary|trending [samples]`."""

import sys

import numpy as np

from app.risk.tails import TailOptions, TailQuestion, TrendRequest, answer, fit_tail
from benchmarks.common import print_table
from tests.support import real
from tests.support.trends import STATIONARY, TRENDING, YEAR, dates, shuffled_by_year


def fit(values, times, *, is_sought=True, **options):
    asked = TailOptions(model="gpd", **options)
    return fit_tail(
        values, asked, timestamps=times, trend=TrendRequest(is_sought), diagnostics=False
    )


def stationary(samples):
    rng, rows = np.random.default_rng(10), []
    for name, draw in STATIONARY.items():
        drawn = [draw(rng) for _ in range(samples)]
        dated = np.mean([bool(fit(values, dates(len(values))).trend) for values in drawn])
        undated = np.mean([fit(values, None).sketch.is_drifting for values in drawn])
        rows.append([name, f"{dated:.1%}", f"{undated:.1%}"])
    for name, load in real.SERIES.items():
        values, times = load()
        if np.ptp(times) > np.timedelta64(int(4 * YEAR), "D"):
            fits = [fit(*shuffled_by_year(rng, values, times)) for _ in range(samples // 4)]
            rows.append(
                [f"{name}, shuffled by year", f"{np.mean([bool(f.trend) for f in fits]):.1%}", ""]
            )
    print_table(
        "Stationary series that get a trend", ["Series", "With timestamps", "Without"], rows
    )


def trending(samples):
    rng, rows = np.random.default_rng(11), []
    for name, case in TRENDING.items():
        count, times = case.count, dates(case.count, case.days_apart)
        periods, later, outcomes = [count / 20, count], times[-1] + np.ptp(times) // 4, []
        for _ in range(samples):
            values = case.draw(rng)
            own = fit(values, times, return_periods=periods, horizon=count // 4)
            plain = fit(values, times, is_sought=False, return_periods=periods)
            ahead = answer(own, TailQuestion(return_periods=periods), later)
            outcomes.append(
                [
                    bool(own.trend),
                    *(
                        np.mean(
                            [
                                one.level.lower <= case.level(one.period, share) <= one.level.upper
                                for one in found.gpd.return_levels
                            ]
                        )
                        for found, share in ((own, 1), (ahead, 1.25), (plain, 1))
                    ),
                    case.draw(rng, 1 + np.arange(count // 4) / count).max()
                    <= own.gpd.worst_case.bound,
                ]
            )
        rows.append([name, *np.mean(outcomes, axis=0)])
    rows.append(["**all**", *np.mean([row[1:] for row in rows], axis=0)])
    header = [
        "Record",
        "Found",
        "Covered at the end",
        "A quarter later",
        "With no trend",
        "Worst case holds",
    ]
    print_table(
        "Levels at periods n/20 and n", header, [[r[0], *(f"{x:.1%}" for x in r[1:])] for r in rows]
    )


if __name__ == "__main__":
    {"stationary": stationary, "trending": trending}[sys.argv[1]](int([*sys.argv[2:], 200][0]))
