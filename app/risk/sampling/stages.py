"""What a sampler is given and what it asks for.

A sampler is a function from the stages evaluated so far to the next stage. It keeps no state of
its own, and a stage carries its own weights, so a run can go on from stored stages anywhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from app.risk.core import Floats, Ints
from app.risk.sampling.measures import Measure
from app.risk.sampling.results import StageNotes
from app.risk.sampling.space import InputSpace, Singles

Method = Literal["auto", "tilted_mcmc", "crude"]


@dataclass(frozen=True)
class Study:
    space: InputSpace
    measures: Sequence[Measure]
    budget: int
    method: Method = "auto"
    seed: int = 0
    confidence: float = 0.95
    precision: float = 0.01


@dataclass(frozen=True)
class Stage:
    """Points to evaluate. Those of a pilot only teach the surrogate, and have no weights."""

    latent: Singles
    weights: Floats = field(default_factory=lambda: np.empty(0))
    groups: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    """Independent replicates, the weights of each summing to about 1 / their number."""
    predicted: Floats = field(default_factory=lambda: np.empty(0))
    notes: StageNotes = field(default_factory=StageNotes)

    @property
    def size(self) -> int:
        return int(self.latent.shape[1])

    @property
    def is_final(self) -> bool:
        return len(self.weights) > 0

    @classmethod
    def of_replicates(
        cls, replicates: Sequence[tuple[Singles, Floats, Floats]], notes: StageNotes
    ) -> Self:
        """Join (latent, weights, predicted) triples, each of which stands for the whole law."""
        latent, weights, predicted = zip(*replicates, strict=True)
        groups = np.repeat(np.arange(len(weights)), [len(own) for own in weights])
        joined = np.concatenate(weights) / len(weights)
        return cls(np.hstack(latent), joined, groups, np.concatenate(predicted), notes)


History = Sequence[tuple[Stage, Floats]]


def evidence(history: History) -> tuple[Singles, Floats]:
    """All the latent points so far, and their losses."""
    latent = np.hstack([stage.latent for stage, _ in history])
    return latent, np.concatenate([losses for _, losses in history])


def split(count: int, parts: int) -> list[int]:
    return [(count + part) // parts for part in range(parts)]


def pilot_size(budget: int) -> int:
    """A quarter of a small budget, falling to an eighth of 22,000."""
    return int(min(budget / 4 * min(1, (2000 / budget) ** 0.3), 4000))
