"""Sums over the rows at risk of each event, and over the events of which each row was at risk.

Number the distinct event times, stratum after stratum. A row is then at risk in one run of those
risk sets. Adding a row where it enters and subtracting it where it leaves would lose every digit
once a row of great weight had left. So each run is cut at a pivot, as in a centred interval tree.
The pieces on one side of a pivot are nested, and a sweep towards it only ever adds. Without late
entry a stratum is a single sweep; with it, the sweeps pass each set log₂(sets) times at most.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.risk.core import Bools, Floats, Ints, kernel
from app.risk.survival.follow_up import Cohort


class Pieces(NamedTuple):
    """In order of sweep and then of reach."""

    rows: Ints
    sweeps: Ints
    """2p for the sets p, p + 1, …, and 2p + 1 for the sets p − 1, p − 2, …"""
    reaches: Ints
    """How many sets the piece covers after the first of those."""


@dataclass(frozen=True)
class RiskSets:
    events: Ints
    """The rows that end in the exit, in order of their sets."""
    deaths: Ints
    """How many of them each set has."""
    first: Ints
    end: Ints
    """A row is in the sets `first:end`."""
    pieces: Pieces

    @classmethod
    def of(cls, cohort: Cohort, exit_code: int) -> "RiskSets":
        offsets = cohort.strata * len(cohort.times)
        keys, events = offsets + cohort.places, np.flatnonzero(cohort.exits == exit_code)
        heads = np.flatnonzero(np.diff(keys[events], prepend=-1))
        sets = keys[events[heads]]
        first = np.searchsorted(sets, offsets + cohort.entries)
        end = np.searchsorted(sets, keys, side="right")
        pieces = _cut(first, end, is_late=first > np.searchsorted(sets, offsets))
        return cls(events, np.diff(heads, append=len(events)), first, end, pieces)

    @cached_property
    def heads(self) -> Ints:
        """Where each set's events begin among `events`."""
        return np.append(0, self.deaths.cumsum()[:-1])

    @cached_property
    def gone(self) -> Floats:
        """l/d for the l-th of d tied events."""
        heads, deaths = self.heads.repeat(self.deaths), self.deaths.repeat(self.deaths)
        return (np.arange(len(self.events)) - heads) / deaths

    @cached_property
    def tied(self) -> Ints:
        """The sets that have several events."""
        return np.flatnonzero(self.deaths > 1)

    def totals(self, values: Floats | float) -> Floats:
        """By set: the sum of its events' values."""
        if isinstance(values, float):
            return np.multiply(self.deaths, values, dtype=np.float64)
        return np.add.reduceat(values, self.heads) if len(self.tied) else values

    def sum_over_rows(self, terms: Floats, risk: Floats) -> tuple[Floats, Floats]:
        """By set: Σ w·x with Σ w as its last column, and the log of the unit of w = exp(risk).

        The unit is the set's largest weight, so that nothing overflows.
        """
        sums = np.zeros((len(self.deaths), len(terms) + 1))
        log_units = np.full(len(self.deaths), -np.inf)
        _sweep_inwards(self.pieces, terms, risk, sums, log_units)
        return sums, log_units

    def sum_over_sets(self, jumps: Floats, log_units: Floats, risk: Floats) -> Floats:
        """By row: its weight times the sum of its sets' `jumps`, which are per unit of weight."""
        sums = np.zeros(len(risk))
        _sweep_outwards(self.pieces, jumps, log_units, risk, sums)
        return sums


def _cut(first: Ints, end: Ints, is_late: Bools) -> Pieces:
    """A late row's pivot is the number in its run that ends in the most binary zeros."""
    pivots, last, rows = first.copy(), end - 1, np.flatnonzero(end > first)
    late = rows[is_late[rows]]
    zeros = np.frexp((first[late] - 1) ^ last[late])[1] - 1
    pivots[late] = last[late] >> zeros << zeros
    before = late[pivots[late] > first[late]]
    sweeps = np.append(2 * pivots[rows], 2 * pivots[before] + 1)
    reaches = np.append((last - pivots)[rows], pivots[before] - 1 - first[before])
    order = np.argsort(sweeps * end.max() + reaches, kind="stable")
    return Pieces(np.append(rows, before)[order], sweeps[order], reaches[order])


@kernel
def _sweep_inwards(
    pieces: Pieces, terms: Floats, risk: Floats, sums: Floats, log_units: Floats
) -> None:
    rows, sweeps, reaches = pieces
    piece, n_terms, running = len(rows) - 1, len(terms), np.zeros(len(terms) + 1)
    while piece >= 0:
        sweep, log_unit = sweeps[piece], -math.inf
        for reach in range(reaches[piece], -1, -1):
            while piece >= 0 and sweeps[piece] == sweep and reaches[piece] == reach:
                row = rows[piece]
                if risk[row] > log_unit:
                    shrink, log_unit = math.exp(log_unit - risk[row]), risk[row]
                    for term in range(n_terms + 1):
                        running[term] *= shrink
                weight = math.exp(risk[row] - log_unit)
                running[n_terms] += weight
                for term in range(n_terms):
                    running[term] += weight * terms[term, row]
                piece -= 1
            place = sweep // 2 + (-1 - reach if sweep % 2 else reach)
            ratio = math.exp(-abs(log_unit - log_units[place]))
            old, new = (ratio, 1.0) if log_unit > log_units[place] else (1.0, ratio)
            log_units[place] = max(log_unit, log_units[place])
            for term in range(n_terms + 1):
                sums[place, term] = old * sums[place, term] + new * running[term]


@kernel
def _sweep_outwards(
    pieces: Pieces, jumps: Floats, log_units: Floats, risk: Floats, sums: Floats
) -> None:
    rows, sweeps, reaches = pieces
    sweep, reach, total, log_unit = -1, 0, 0.0, math.inf
    for piece, row in enumerate(rows):
        if sweeps[piece] != sweep:
            sweep, reach, total, log_unit = sweeps[piece], 0, 0.0, math.inf
        while reach <= reaches[piece]:
            place = sweep // 2 + (-1 - reach if sweep % 2 else reach)
            if log_units[place] < log_unit:
                total, log_unit = total * math.exp(log_units[place] - log_unit), log_units[place]
            total += jumps[place] * math.exp(log_unit - log_units[place])
            reach += 1
        sums[row] += math.exp(risk[row] - log_unit) * total
