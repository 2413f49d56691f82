"""What a report says, apart from how it looks. All strings are plain text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from app.risk.core import Cell, Notice

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    # Matplotlib loads with the first figure, which keeps start-up short.
    Axes = Any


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
    draw: Callable[[Axes], None]
    caption: str = ""
    wide: bool = False
    height: float = 3.0
    """In inches."""


Block = str | Table | Plot
Blocks = Iterator[Block]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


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
    links: Sequence[Link] = ()
    is_alarming: bool = False

    def plots(self) -> Iterator[Plot]:
        for section in self.evidence:
            yield from (block for block in section.blocks if isinstance(block, Plot))
