"""Tables that give a subject several rows.

Taken as lifetimes of their own, a subject's periods multiply its time at risk, and the chance of
the event comes out many times too low.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.risk.assessment import names_subject
from app.risk.core import Bools, Column, Floats, InputError, Ints, Notice
from app.risk.survival.follow_up import CENSORED, FollowUp

# A pattern counts once it has this many cases, and holds in this share of them.
_FEWEST, _NEARLY_ALL = 10, 0.9
# Of the exits at a subject's last row, the share that may also be found before one.
_STRAY_EXITS = 0.02
_SAMPLED_ROWS = 20_000


@dataclass(frozen=True)
class Successions:
    """Each pair of rows that follow one another in time, within a subject."""

    earlier: Ints
    later: Ints
    gaps: Floats

    @classmethod
    def of(cls, subjects: NDArray[Any], rows: Ints, stops: Floats) -> "Successions":
        """`subjects` are those of `rows`."""
        return cls.in_order(np.lexsort((stops[rows], subjects)), subjects, rows, stops)

    @classmethod
    def in_order(
        cls, order: Ints, subjects: NDArray[Any], rows: Ints, stops: Floats
    ) -> "Successions":
        same = np.flatnonzero(subjects[order[1:]] == subjects[order[:-1]])
        earlier, later = rows[order[same]], rows[order[same + 1]]
        return cls(earlier, later, stops[later] - stops[earlier])

    def regularity(self) -> float:
        """The share of the gaps that have the usual length."""
        step = np.median(self.gaps)
        return float(np.mean(abs(self.gaps - step) < 1e-6 * step))

    def are_joined_by(self, starts: Floats, stops: Floats) -> bool:
        return _mostly(starts[self.later[:1000]] == stops[self.earlier[:1000]])

    def exits_before_the_end(self, ended: Bools) -> int:
        return int((ended[self.earlier] & (self.gaps > 0)).sum())


def _mostly(cases: Bools) -> bool:
    return len(cases) >= _FEWEST and bool(cases.mean() >= _NEARLY_ALL)


def by_subject(
    follow_up: FollowUp, subjects: Column, numbers: Mapping[str, Floats]
) -> tuple[FollowUp, Bools]:
    """With what the named subjects imply, and which rows are a subject's last."""
    stops, ended = follow_up.stops.values, follow_up.exits.values > 0
    rows = np.flatnonzero(np.isfinite(stops) & ~np.isnan(subjects.values))
    pairs, is_last = Successions.of(subjects.values[rows], rows, stops), np.ones(len(stops), bool)
    follow_up = replace(follow_up, subjects=subjects)
    if not len(pairs.gaps):
        return follow_up, is_last
    if follow_up.starts is None and pairs.regularity() == 1:
        # The first period, too, is one step long, which allows for late entry.
        starts = stops - np.median(pairs.gaps)
        distinct = np.unique(stops[rows])
        nearest = distinct[np.searchsorted(distinct[:-1], starts - 1e-6 * pairs.gaps[0])]
        starts = np.where(abs(nearest - starts) < 1e-6 * pairs.gaps[0], nearest, starts)
        follow_up = replace(follow_up, starts=Column(follow_up.stops.name, starts))
    if follow_up.starts is None:
        start = next((n for n, own in numbers.items() if pairs.are_joined_by(own, stops)), None)
        ends_early = pairs.exits_before_the_end(ended) > _STRAY_EXITS * ended[pairs.later].sum()
        are_even = _mostly(pairs.gaps == 0) or pairs.regularity() > 0.5
        if (
            start
            or not ends_early
            or are_even
            or _recur(pairs, subjects.values[rows], rows, follow_up)
        ):
            raise _needs_start(subjects.name, start)
        message = (
            f"Rows with the same {subjects.name!r} were taken as separate lifetimes, each from "
            "time 0. If they are periods of one life, name the column of their starts."
        )
        notice = Notice(code="several_lifetimes", message=message)
        return replace(as_lifetimes(follow_up, subjects), notices=[notice]), is_last
    _require_apart(follow_up, follow_up.starts.values, pairs)
    is_last[pairs.earlier] = False
    return _after_exits(follow_up, subjects, pairs), is_last


def as_lifetimes(follow_up: FollowUp, subjects: Column) -> FollowUp:
    """Each row is a life from time 0, and those of one subject may be alike."""
    repeats = np.bincount(subjects.values[~np.isnan(subjects.values)].astype(np.int64)) > 1
    return replace(follow_up, subjects=subjects, is_clustered=bool(repeats.any()))


def _require_apart(follow_up: FollowUp, starts: Floats, pairs: Successions) -> None:
    stops = follow_up.stops.values
    has_length, overlap = starts < stops, np.zeros(len(stops), bool)
    early = stops[pairs.earlier] - starts[pairs.later] > 1e-9 * abs(stops[pairs.earlier])
    overlap[pairs.later] = early & has_length[pairs.earlier] & has_length[pairs.later]
    if overlap.any():
        raise InputError(
            "overlapping_rows",
            f"subject: {follow_up.first_row(overlap)} starts before another row of the same "
            "subject stops, so that time would count twice. Check `start` and `subject`, or drop "
            "repeated rows.",
        )


def _after_exits(follow_up: FollowUp, subjects: Column, pairs: Successions) -> FollowUp:
    """A status that stays on after an exit is no new one. Otherwise the event recurs."""
    stops, ended = follow_up.stops.values, follow_up.exits.values > 0
    exiting, owners = (
        pairs.earlier[ended[pairs.earlier]],
        np.nan_to_num(subjects.values).astype(int),
    )
    first_exits = np.full(owners.max() + 1, np.inf)
    np.minimum.at(first_exits, owners[exiting], stops[exiting])
    after = stops > first_exits[owners]
    if not after.any():
        return follow_up
    if ended[after].mean() >= _NEARLY_ALL and ended[~after].mean() < 0.5:
        message = (
            f"Rows after a subject's exit mostly repeat it, so those {after.sum():,} are "
            f"left out; the first is {follow_up.first_row(after)}."
        )
        notice = Notice(code="rows_after_exit", message=message)
        return replace(follow_up, ignored=after, notices=[notice])
    message = (
        f"Subjects go on after an exit, as in {follow_up.first_row(after)}, so the event is taken "
        "to recur at the same rate. For the chance of a first one, drop the rows after it."
    )
    notice = Notice(code="recurrent_events", message=message)
    return replace(follow_up, is_clustered=True, notices=[notice])


def require_no_hidden_subjects(
    follow_up: FollowUp, columns: Mapping[str, pl.Series], numbers: Mapping[str, Floats]
) -> None:
    """Refuse a table whose rows are periods, where the request would misread them."""
    stops, ended = follow_up.stops.values, follow_up.exits.values > 0
    if follow_up.starts is not None:
        for name, subjects, rows in _groupings(columns, stops):
            pairs = Successions.of(subjects, rows, stops)
            goes_on = follow_up.starts.values[pairs.later] == stops[pairs.earlier]
            if _mostly(goes_on) and np.count_nonzero(goes_on & ended[pairs.earlier]) >= _FEWEST:
                raise InputError(
                    "unclear_subjects",
                    f"subject: rows with the same {name!r} go on after an exit, and would count "
                    "as new subjects. Set `subject` to the column that says whose row it is.",
                )
        return
    start = next((name for name, own in numbers.items() if _is_start(own, stops)), None)
    for name, subjects, rows in _groupings(columns, stops):
        pairs = Successions.of(subjects, rows, stops)
        if _mostly(pairs.gaps > 0):
            joining = next(
                (n for n, own in numbers.items() if pairs.are_joined_by(own, stops)), None
            )
            on_a_grid = pairs.regularity() >= _NEARLY_ALL and _repeat(stops[rows])
            recur = names_subject(name) and _recur(pairs, subjects, rows, follow_up)
            if joining or on_a_grid or recur or _only_at_ends(pairs, subjects, rows, stops, ended):
                raise _needs_start(name, joining or start)
        elif names_subject(name) and _are_copies(pairs, len(rows), ended):
            raise _needs_start(name, start)
    # Without a column to tell them, a new subject begins wherever the time falls.
    rows = np.flatnonzero(np.isfinite(stops[:_SAMPLED_ROWS]))
    runs = np.cumsum(np.diff(stops[rows], prepend=0) < 0)
    pairs = Successions.in_order(np.arange(len(rows)), runs, rows, stops)
    if start or _only_at_ends(pairs, runs, rows, stops, ended):
        raise _needs_start(None, start)


def _groupings(
    columns: Mapping[str, pl.Series], stops: Floats
) -> Iterator[tuple[str, NDArray[np.uint64], Ints]]:
    """Each column whose values repeat, with all the rows of a sample of those values."""
    last_key, timed = (2**64 - 1) // (len(stops) // _SAMPLED_ROWS + 1), np.isfinite(stops)
    # A subject has no more rows than there are times, which rules out most categories at once.
    most_rows = len(np.unique(stops))
    table = pl.DataFrame({str(place): own for place, own in enumerate(columns.values())})
    hashes = dict(zip(columns, table.select(pl.all().hash()), strict=True))
    for name in sorted(columns, key=lambda name: not names_subject(name)):
        keys, known = hashes[name].to_numpy(), timed
        if columns[name].null_count():
            known = timed & columns[name].is_not_null().to_numpy()
        rows = np.flatnonzero(known & (keys <= last_key))[: 2 * _SAMPLED_ROWS]
        n_repeats = np.count_nonzero(np.diff(np.sort(keys[rows])) == 0)
        if n_repeats >= _FEWEST and len(rows) - n_repeats > max(len(rows) / most_rows, 2):
            yield name, keys[rows], rows


def _repeat(values: Floats) -> bool:
    return 2 * len(np.unique(values)) <= len(values)


def _is_start(values: Floats, stops: Floats) -> bool:
    """Whether rows start where the row above stops, or all a like time before their own stop."""
    values, stops = values[:_SAMPLED_ROWS], stops[:_SAMPLED_ROWS]
    if (values > stops).any() or not _mostly(values < stops):
        return False
    late = np.flatnonzero(values > np.nanmin(values))
    lengths = stops[late] - values[late]
    return len(late) >= _FEWEST and (
        _mostly(values[late] == stops[late - 1])
        or (bool((lengths == lengths[0]).all() and np.ptp(stops[late])) and _repeat(stops))
    )


def _recur(pairs: Successions, subjects: NDArray[Any], rows: Ints, follow_up: FollowUp) -> bool:
    """Whether a subject's times read as one clock, which runs on after each exit.

    They then rise down a table that is not sorted by them, or only the last row is censored.
    """
    stops, rising = follow_up.stops.values, pairs.later > pairs.earlier
    is_sorted = 4 * np.count_nonzero(np.diff(stops[rows]) < 0) < len(np.unique(subjects))
    if len(rising) >= 2 * _FEWEST and _mostly(rising & (pairs.gaps > 0)) and not is_sorted:
        return True
    return _only_at_ends(pairs, subjects, rows, stops, follow_up.exits.values == CENSORED)


def _only_at_ends(
    pairs: Successions, subjects: NDArray[Any], rows: Ints, stops: Floats, ended: Bools
) -> bool:
    """Whether those rows come only last, though they would not in groups made at random."""
    at_end = np.count_nonzero(ended[pairs.later] & (pairs.gaps > 0))
    if at_end < _FEWEST or pairs.exits_before_the_end(ended) > _STRAY_EXITS * at_end:
        return False
    shuffled = Successions.of(np.random.default_rng(0).permutation(subjects), rows, stops)
    return _mostly(pairs.gaps > 0) and shuffled.exits_before_the_end(ended) >= max(
        _FEWEST, at_end / 4
    )


def _are_copies(pairs: Successions, n_rows: int, ended: Bools) -> bool:
    """Whether each visit's row bears its subject's whole lifetime."""
    alike = (ended[pairs.earlier] == ended[pairs.later]).all() and ended[pairs.later].any()
    return bool(alike and not pairs.gaps.any() and 2 * len(pairs.gaps) >= n_rows)


def _needs_start(subject: str | None, start: str | None) -> InputError:
    which = f"rows with the same {subject!r}" if subject else "the rows"
    remedy = (
        f'Set "start" to {start!r}.'
        if start
        else "Set `start` to a column of the times at which they start, with `duration` as their "
        "stops; for periods of one length, `subject` alone will do."
    )
    return InputError(
        "unclear_periods",
        f"start: {which} look like periods of one life, and counting each as a whole life would "
        f"give a wrong chance. {remedy} If each row is a life of its own, set `start` to 0.",
    )
