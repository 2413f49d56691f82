"""The default model's constants. `python -m benchmarks.tail_constants` fits them all.

The depth of a level is −log of the chance of exceeding it. θ is the local Weibull coefficient:
1 in an exponential tail, near ½ in a normal one, and growing with depth in a Pareto one.
"""

from typing import NamedTuple

METHOD_VERSION = 2
"""Raise it with any change of these constants or of the model."""


class Prior(NamedTuple):
    level_sd: float = 0.97
    """How far log θ lies from 0."""
    slope: float = 0.11
    """The usual rise of log θ with the logarithm of the depth, in a rough tail."""
    slope_sd: float = 0.3
    """How far a tail's own slope lies from that."""
    drift_sd: float = 0.34
    """How far log θ wanders from that line at a depth of 1. The variance grows as the depth."""
    drift_length: float = 1.6
    """The depth over which a deviation fades by a factor of e."""
    heap_sd: float = 0.19
    """Noise in log θ from heaps and holes, over a unit of depth."""
    roughness: float = 5.0
    """Each smoother kind of tail has this many times less variance, heaps and sources."""
    end_odds: float = 0.16
    """The odds, at each depth tried, that a rough tail is cut off there."""
    source_rate: float = 1.9
    """Per unit of depth, the rate at which a new source of large values takes over, at first."""
    source_depth: float = 3.1
    """The depth over which that rate falls by a factor of e."""
    source_shape: float = 0.19
    """What such a source adds to the rise of the log level per unit of depth."""
    heaviest_shape: float = 1.4
    """Beyond the data, that rise levels off at this."""


PRIOR = Prior()
