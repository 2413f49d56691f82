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


def show(value: Cell) -> str:
    """A value as a person reads it: four significant digits, and an interval in brackets."""
    match value:
        case None:
            return "–"
        case str():
            return value
        case Estimate(lower=None, upper=None):
            return show(value.estimate)
        case Estimate():
            return f"{show(value.estimate)} ({show(value.lower)} to {show(value.upper)})"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
