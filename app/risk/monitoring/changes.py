"""The ways in which a tail can get worse, against each of which evidence is gathered.

A change is a law G for the tail probability p of a value, which is uniform when nothing has
changed. A value whose p lies in (a, b] has the likelihood ratio (G(b) − G(a)) / (b − a).
"""

import numpy as np

from app.risk.core import Floats
from app.risk.monitoring.constants import STRENGTHS

# G is linear between the probabilities exp(−i / STEPS_PER_NAT), and from the last one to 0.
STEPS_PER_NAT = 4
N_PIECES = 80
KNOTS = np.append(np.exp(-np.arange(N_PIECES) / STEPS_PER_NAT), 0.0)


def _slopes(laws: Floats) -> Floats:
    return np.diff(laws) / np.diff(KNOTS)


def _mixtures(power: float) -> Floats:
    """G = (1 − ε) p + ε p^power: a share ε of the errors comes from a heavier tail."""
    excess = KNOTS**power - KNOTS
    shares = np.geomspace(1e-5, 1, 200)
    ratios = _slopes(KNOTS + np.outer(shares, excess))
    divergences = ratios * np.log(ratios) @ -np.diff(KNOTS)
    laws: Floats = KNOTS + np.outer(np.interp(STRENGTHS, divergences, shares), excess)
    return laws


def _heavier(shape: float) -> Floats:
    """Beyond the median, an exponential tail becomes a GPD with this shape.

    In the body G follows its tangent from (1, 1), so that no error counts less than a smaller one.
    """
    beyond = -np.log(np.minimum(2 * KNOTS[:-1], 1))
    law = np.append(np.maximum(KNOTS[:-1], 0.5) * (1 + shape * beyond) ** (-1 / shape), 0.0)
    chords = (1 - law[1:]) / (1 - KNOTS[1:])
    body = slice(chords.argmin() + 1)
    law[body] = 1 - chords.min() * (1 - KNOTS[body])
    return law


_LAWS = np.vstack(
    [
        *(_mixtures(power) for power in (0.15, 0.3, 0.45, 0.6)),
        *(_heavier(shape) for shape in (0.05, 0.1, 0.2, 0.4)),
        # All errors grow: in a light tail that raises p to a power, in a heavy one scales its odds.
        *(KNOTS**power for power in (0.95, 0.8, 0.5)),
        1.4 * KNOTS / (1 + 0.4 * KNOTS),
    ]
)

N_CHANGES = len(_LAWS)
# The rows above in which a rare few errors are far larger, and often enough to matter.
RARE_OUTLIERS = (2, 3, 6)
SLOPES = _slopes(_LAWS).T.copy()
INTERCEPTS = (_LAWS[:, 1:] - SLOPES.T * KNOTS[1:]).T.copy()
