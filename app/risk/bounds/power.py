"""How far the extremes follow the scale, which is learnt from losses of every size.

Where losses run into a cap, say, rows with large usual losses have extremes little larger than the
others'. So the scale is raised to the power whose levels do best on the held-out rows.
"""

import numpy as np

from app.risk.core import Floats, Ints

# Chosen on the tuning tables of `benchmarks.bounds`. The first power stands unless another gains
# over a standard error.
_POWERS = np.array([1, 1.2, 1.1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.35, 0.2, 0])
_CHANCES = np.array([0.03, 0.01, 0.003])
_MOST_ROWS = 100_000


def pinball_losses(values: Floats, levels: float | Floats, chance: float | Floats) -> Floats:
    gaps = values - levels
    return np.asarray(np.maximum(gaps, 0) - chance * gaps)


def best_power(excesses: Floats, log_scales: Floats, room: Floats, groups: Ints) -> float:
    """Excesses are over each row's centre, and cannot pass its `room`."""
    some = slice(None, None, -(-len(excesses) // _MOST_ROWS))
    excesses, log_scales, room, groups = excesses[some], log_scales[some], room[some], groups[some]
    is_cut = excesses >= room

    def losses_at(power: float) -> Floats:
        scales = np.exp(power * log_scales)
        z = np.where(is_cut, np.inf, excesses / scales)
        levels = np.quantile(z, 1 - _CHANCES, method="higher")[:, None] * scales
        return pinball_losses(excesses, np.minimum(levels, room), _CHANCES[:, None])

    def change_at_worst(power: float) -> float:
        changes = weights @ (losses_at(power) - first)
        return float(changes.sum() + np.linalg.norm(np.bincount(groups, changes - changes.mean())))

    first = losses_at(_POWERS[0])
    weights = 1 / first.mean(axis=1).clip(1e-300)
    return float(min(_POWERS, key=change_at_worst))
