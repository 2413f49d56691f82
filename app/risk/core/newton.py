"""Newton's method with a backtracking line search, for every smooth likelihood here."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

from app.risk.core.types import Floats

_MOST_STEPS, _MOST_HALVINGS = 200, 30
_ROUNDING = 1e-12


class Iterate(Protocol):
    parameters: Floats
    objective: float


class Step(NamedTuple):
    change: Floats
    least_gain: float = 0.0
    """What the whole step must add to the objective; a part of it must add its share (Armijo)."""


P = TypeVar("P", bound=Iterate)


def damped_step(evaluate: Callable[[Floats], P], current: P, step: Step) -> P | None:
    """The first of the step, its half, its quarter and so on that gains enough."""
    floor = current.objective - _ROUNDING * abs(current.objective)
    for share in (0.5**halvings for halvings in range(_MOST_HALVINGS)):
        trial = evaluate(current.parameters + share * step.change)
        if trial.objective >= floor + share * step.least_gain:
            return trial
    return None


def maximise(
    evaluate: Callable[[Floats], P], current: P, next_step: Callable[[P, float], Step | None]
) -> tuple[P, bool]:
    """The last iterate, and whether it is the peak.

    `next_step` is given an iterate and what the step to it gained, and answers None at the peak.
    """
    gain = math.inf
    for _ in range(_MOST_STEPS):
        if (step := next_step(current, gain)) is None:
            return current, True
        if (trial := damped_step(evaluate, current, step)) is None:
            break
        current, gain = trial, trial.objective - current.objective
    return current, False
