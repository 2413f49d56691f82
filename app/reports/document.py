"""What a report says, apart from how it looks. All strings are plain text."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from app.risk.types import Estimate, Notice

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Cell = str | float | Estimate | None


@dataclass(frozen=True)
class Link:
    text: str
    href: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | Link]]
    caption: str = ""


@dataclass(frozen=True)
class Plot:
    name: str
    """Its place in `/plots/{name}.svg`."""
    title: str
    draw: "Callable[[Axes], None]"
    caption: str = ""
    wide: bool = False
    height: float = 3.0
    """In inches."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[str | Table | Plot]


@dataclass(frozen=True)
class Report:
    """The answer in plain words, then the evidence, then what to do about it."""

    title: str
    answer: Sequence[str]
    evidence: Sequence[Section]
    advice: Sequence[str] = ()
    warnings: Sequence[Notice] = ()
    subtitle: str = ""
    provenance: Sequence[tuple[str, str]] = ()

    def plots(self) -> Iterator[Plot]:
        for section in self.evidence:
            yield from (block for block in section.blocks if isinstance(block, Plot))


def show(value: Cell, digits: int = 4) -> str:
    """A value as a person reads it, with its interval in brackets."""
    match value:
        case None:
            return "–"
        case str():
            return value
        case Estimate(lower=None, upper=None):
            return show(value.estimate)
        case Estimate():
            digits = digits_for(value)
            lower, upper = show(value.lower, digits), show(value.upper, digits)
            return f"{show(value.estimate, digits)} ({lower} to {upper})"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    # A probability just short of certain must not read as 1.
    if 0.999 < value < 1:
        digits = max(digits, 1 + math.ceil(-math.log10(1 - value)))
    return f"{value:,.{digits}g}"


def digits_for(estimate: Estimate) -> int:
    """Four significant digits, or as many as it takes to tell the interval's ends apart."""
    width = (estimate.upper or 0) - (estimate.lower or 0)
    if not 0 < width < abs(estimate.estimate) < math.inf:
        return 4
    return min(15, max(4, 2 + math.ceil(math.log10(abs(estimate.estimate)) - math.log10(width))))
