"""Whether and how a series of stretch means changes, when its noise may be slow.

The means are a constant, a season, a ramp and normal noise. The ramp is a line, which may bend,
turn or run between two unknown dates. The noise is white or partly autoregressive, with a memory of
up to a quarter of the record. Every case has a closed-form evidence under a mixture of Zellner's
g-priors (Liang et al. 2008), so the posterior is an average over them all.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.risk.core import Floats, Ints

STRETCHES = 48
# Each noise's memory as a share of the record, the share of its variance that has one, and its
# prior chance, which halves as the memory doubles.
_MEMORIES, _SLOW_SHARES, _NOISE_PRIORS = np.transpose(
    [(1.0, 0.0, 0.8)]
    + [(2.0**step / 64, slow, 0.05 / 2**step) for step in range(5) for slow in (0.5, 0.95)]
)
# The squared size of a ramp in standard errors: from barely visible to far above any noise.
_SIZES = 4.0 ** np.array([1, 2, 3, 5, 7])
# The logarithm of how many times steeper a bent line is at its end than at its start.
_BENDS = np.outer([-1, 1], [0.5, 1, 1.5, 2, 3, 4]).reshape(-1, 1)
_LATE_STARTS, _TURNS = np.c_[0.7:0.86:0.05], np.c_[0.2:0.71:0.1]
# Any other change that is centred in the first or last fifth of a record is a spell.
_SPELL = 0.2
# The rise of the line that a jump is on, as a multiple of the jump.
_UNDER_JUMPS = np.c_[[-1, -0.5, -0.25, -0.1, 0.1, 0.25, 0.5, 1, 2]]
# A season of which less than this is left in the means needs no allowance.
_FAINT = 0.04
_FEWEST_DEGREES = 3


class Change(NamedTuple):
    log_odds: float
    """The evidence for a ramp against none."""
    path: Floats
    """At each knot, less its mean over the record."""
    error: Floats


class Ramps:
    def __init__(
        self, edges: Floats, middles: Floats, counts: Ints, seasons: Floats, jump: Sequence[float]
    ) -> None:
        """Times of the stretches' edges and middles, their sizes, their means of each wave, and
        the two times, if any, between which the values may have jumped."""
        span = edges[-1] - edges[0]
        self.knots = np.append(np.union1d(edges, jump), edges[-1] + span * np.array([0.25, 1]))
        shapes, self._log_priors = _shapes(edges, self.knots, jump)
        at_middles = np.array(
            [np.interp(middles, self.knots, row) for row in np.eye(shapes.shape[1])]
        )
        self._shapes = shapes - (shapes @ at_middles @ counts / counts.sum())[:, None]

        known = np.column_stack([np.ones(len(counts)), seasons])
        directions, lengths, _ = np.linalg.svd(known / len(counts) ** 0.5)
        contrasts = directions[:, np.count_nonzero(lengths > _FAINT) :]
        self._degrees = contrasts.shape[1]
        places = np.arange(len(counts)) / len(counts)
        apart, white = abs(places - places[:, None]), np.diag(counts.mean() / counts)
        slow = _SLOW_SHARES[:, None, None]
        noises = slow * np.exp(-apart / _MEMORIES[:, None, None]) + (1 - slow) * white
        roots = np.linalg.cholesky(contrasts.T @ noises @ contrasts)
        self._log_weights = np.log(_NOISE_PRIORS) - np.log(roots.diagonal(0, 1, 2)).sum(axis=1)
        self._whiten = np.linalg.solve(roots, contrasts.T)
        self._whitened = self._whiten @ (shapes @ at_middles).T
        self._lengths = np.linalg.norm(self._whitened, axis=1) + 1e-12

    def fit(self, means: Floats, chance_of_none: float = 0.0) -> Change:
        """The posterior of the change, which is nil with this prior chance."""
        if self._degrees < _FEWEST_DEGREES or np.ptp(means) <= 1e-12 * abs(means).max():
            return Change(-np.inf, np.zeros(len(self.knots)), np.zeros(len(self.knots)))
        whitened = self._whiten @ means
        totals = (whitened**2).sum(axis=1, keepdims=True)
        along = (whitened[:, None] @ self._whitened)[:, 0] / self._lengths
        kept = (_SIZES / (1 + _SIZES))[:, None, None]
        left = totals - kept * along**2
        flat = self._log_weights - self._degrees / 2 * np.log(totals[:, 0])
        ramped = np.log(1 - kept) / 2 - self._degrees / 2 * np.log(left)
        ramped += self._log_priors + self._log_weights[:, None]
        best = max(flat.max(), ramped.max())
        weights, none = np.exp(ramped - best) / len(_SIZES), np.exp(flat - best).sum() + 1e-300
        log_odds = float(np.log(weights.sum() / none))
        weights /= weights.sum() + none * chance_of_none / (1 - chance_of_none)
        heights = kept * along / self._lengths
        squares = heights**2 + kept * left / (self._degrees - 2) / self._lengths**2
        path = (weights * heights).sum(axis=(0, 1)) @ self._shapes
        variance = (weights * squares).sum(axis=(0, 1)) @ self._shapes**2 - path**2
        return Change(log_odds, path, np.sqrt(variance.clip(0)))


def _shapes(edges: Floats, knots: Floats, jump: Sequence[float]) -> tuple[Floats, Floats]:
    """Each ramp at the knots, and its log prior. One that reaches the record's end goes on.

    Half of the prior is on a line, straight or bent. The rest is shared by ramps between eighths
    of the record, those on top of a line, steps, lines that start late and lines that turn back.
    A jump's date was picked to suit the values, so it has only the prior of a few steps.
    """
    last = len(edges) - 1
    line = (knots - edges[0]) / (edges[-1] - edges[0])

    def between(pairs: list[tuple[int, int]]) -> Floats:
        starts, stops = np.transpose(
            [(i, j) for i, j in pairs if _SPELL <= (i + j) / 2 / last <= 1 - _SPELL]
        )
        shares = (knots - edges[starts, None]) / (edges[stops] - edges[starts])[:, None]
        return np.asarray(shares.clip(0, np.where(stops == last, np.inf, 1)[:, None]))

    eighths = np.unique(np.round(np.linspace(0, last, 9)).astype(np.int64)).tolist()
    ramps = between(list(itertools.combinations(eighths, 2)))
    steps = between(list(itertools.pairwise(range(last + 1))))
    within, beyond = line.clip(max=1), (line - 1).clip(0)
    bent = (np.exp(_BENDS * within) * (1 + _BENDS * beyond) - 1) / np.expm1(_BENDS)
    late, turned = (line - _LATE_STARTS).clip(0), abs(line - _TURNS)
    kinds = [
        (line[None], 0.3),
        (bent, 0.2),
        *((each, 0.1) for each in (ramps, ramps + line, steps, late, turned)),
    ]
    if jump:
        after = knots[None] >= jump[1]
        kinds += [(after, 0.01), (after + _UNDER_JUMPS * line, 0.01)]
    priors = [np.full(len(shapes), share / len(shapes)) for shapes, share in kinds]
    return np.vstack([shapes for shapes, _ in kinds]), np.log(np.concatenate(priors))


@functools.cache
def evenly_spaced(count: int) -> Ramps:
    edges = np.arange(count + 1.0)
    return Ramps(edges, edges[1:] - 0.5, np.ones(count, np.int64), np.empty((count, 0)), ())
