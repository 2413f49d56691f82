"""Recent losses beside their VaR, thinned to what a plot can show."""

from datetime import UTC, datetime

import numpy as np
from pydantic import Field

from app.risk.core import Floats, Ints, Real, Result, Times

_MOST_POINTS = 1000


class VarPath(Result):
    """For the first α. In a long backtest, each point is the worst step of a stretch."""

    steps: list[int] = Field(description="Positions among the losses, from 0.")
    times: list[datetime] | None
    losses: list[float]
    var: list[Real]
    static_var: list[Real]
    breaches: list[int] = Field(description="How many there were up to the end of the stretch.")
    static_breaches: list[int]


def var_path(
    steps: Ints, times: Times | None, seen: Floats, var: Floats, static_var: Floats
) -> VarPath:
    """Each loss was `seen` in full at its step. `times` are those of all steps."""
    edges = np.linspace(0, len(seen), min(len(seen), _MOST_POINTS) + 1).round().astype(np.int64)
    stretch, ends = np.arange(len(edges) - 1).repeat(np.diff(edges)), edges[1:] - 1
    worst = np.lexsort((seen - var, stretch))[ends]
    return VarPath(
        steps=steps[worst].tolist(),
        times=None if times is None else _in_utc(times[steps[worst]]),
        losses=seen[worst].tolist(),
        var=var[worst].tolist(),
        static_var=static_var[worst].tolist(),
        breaches=np.cumsum(seen > var)[ends].tolist(),
        static_breaches=np.cumsum(seen > static_var)[ends].tolist(),
    )


def _in_utc(times: Times) -> list[datetime]:
    return [time.replace(tzinfo=UTC) for time in times.astype("datetime64[us]").tolist()]
