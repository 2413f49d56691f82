"""When each row was under watch, and how that ended."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from app.risk.core import Bools, Column, Floats, Ints, Notice

CENSORED, EVENT = 0, 1
"""The codes of an exit. Competing exits take the next ones."""


@dataclass(frozen=True)
class FollowUp:
    """A row covers the times after its start, up to and including its stop."""

    stops: Column
    exits: Column
    """Its levels name the codes."""
    starts: Column | None = None
    subjects: Column | None = None
    strata: Column | None = None
    censored_values: Sequence[str] = ()
    ignored: Bools | None = None
    is_clustered: bool = False
    """Whether a subject's rows can bear several exits, and so are not independent."""
    notices: Sequence[Notice] = ()
    file_row: Callable[[int], int] = lambda position: position + 1

    def first_row(self, where: Bools) -> str:
        return f"row {self.file_row(int(where.argmax())):,}"


@dataclass(frozen=True)
class Cohort:
    """Complete rows, by stratum and then by stop. Each is at risk at `times[entry : place + 1]`."""

    rows: Ints
    """Their positions in the table."""
    times: Floats
    starts: Floats
    entries: Ints
    places: Ints
    exits: Ints
    strata: Ints
    """Numbered from 0, without gaps."""

    @classmethod
    def of(cls, follow_up: FollowUp, rows: Ints) -> "Cohort":
        rows = rows[np.argsort(follow_up.stops.values[rows])]
        stops = follow_up.stops.values[rows]
        is_new = np.diff(stops, prepend=-1.0) > 0
        times, places = stops[is_new], is_new.cumsum() - 1
        strata, entries, starts = np.zeros_like(rows), np.zeros_like(rows), np.zeros(len(rows))
        if follow_up.strata:
            codes = follow_up.strata[rows].codes
            order = np.argsort(codes.astype(np.int16), kind="stable")
            rows, places = rows[order], places[order]
            strata = (np.cumsum(np.bincount(codes) > 0) - 1)[codes[order]]
        if follow_up.starts:
            starts = follow_up.starts.values[rows]
            entries = np.searchsorted(times, starts, side="right")
        return cls(rows, times, starts, entries, places, follow_up.exits[rows].codes, strata)

    @property
    def edges(self) -> Ints:
        """Stratum s has the rows `edges[s]:edges[s + 1]`."""
        return np.searchsorted(self.strata, np.arange(self.strata[-1] + 2))

    def count(self, chosen: Bools | slice) -> Ints:
        """How many of the chosen rows stop at each time."""
        return np.bincount(self.places[chosen], minlength=len(self.times))

    def at_risk(self, chosen: Bools | slice = slice(None)) -> Ints:
        entering, leaving = self.entries[chosen], self.count(chosen)
        return np.cumsum(np.bincount(entering, minlength=len(self.times)) - leaving) + leaving
