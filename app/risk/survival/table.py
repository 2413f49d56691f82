"""From a table's columns to its follow-up."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from app.risk.core import Column, Floats, InputError, Notice, as_floats
from app.risk.survival.exits import label, read_exits, require_no_other_exit
from app.risk.survival.follow_up import FollowUp
from app.risk.survival.options import SurvivalOptions
from app.risk.survival.periods import by_subject, require_no_hidden_subjects

MOST_STRATA = 1000
_ENTRY = re.compile("start|entry|enter", re.IGNORECASE)


def read_follow_up(
    options: SurvivalOptions,
    roles: Mapping[str, pl.Series],
    features: Mapping[str, pl.Series],
    others: Mapping[str, pl.Series],
    file_row: Callable[[int], int],
) -> FollowUp:
    """`roles` are the columns that the options name. The rest may show that those misread it."""

    def times(name: str) -> Column:
        return Column(name, as_floats(roles[name]))

    exits, censored = read_exits(options, roles)
    follow_up = FollowUp(
        times(options.duration),
        exits,
        starts=None if options.start is None else times(options.start),
        strata=None if options.strata is None else _strata(options.strata, roles[options.strata]),
        censored_values=censored,
        file_row=file_row,
    )
    clues = {**others, **features}
    numbers = {name: as_floats(own) for name, own in clues.items() if own.dtype.is_numeric()}
    is_last = np.full(len(exits.values), options.start is None)
    with np.errstate(all="ignore"):
        if options.subject is None:
            require_no_hidden_subjects(follow_up, clues, numbers)
        else:
            subjects = Column(options.subject, as_floats(roles[options.subject].rank("dense")))
            follow_up, is_last = by_subject(follow_up, subjects, numbers)
    if options.competing is None and is_last.any():
        require_no_other_exit(exits, is_last, others)
    return replace(follow_up, notices=[*follow_up.notices, *_unused_entry(follow_up, numbers)])


def _strata(name: str, series: pl.Series) -> Column:
    values = series.drop_nulls().unique().sort()
    if len(values) > MOST_STRATA:
        detail = (
            f"strata: {name!r} has {len(values):,} values; merge them to {MOST_STRATA:,} at most."
        )
        raise InputError("too_many_strata", detail)
    return Column(name, as_floats(series.rank("dense")) - 1, [label(value) for value in values])


def _unused_entry(follow_up: FollowUp, numbers: Mapping[str, Floats]) -> Iterator[Notice]:
    """No pattern in the data tells a late entry from any other number, so its name must."""
    stops = follow_up.stops
    for name, values in numbers.items() if follow_up.starts is None else ():
        if _ENTRY.search(name) and (values > 0).any() and not (values > stops.values).any():
            yield Notice(
                code="possible_late_entry",
                message=f"{name!r} never exceeds {stops.name!r}. If rows came under watch only "
                "then, give it as their start: otherwise the chance of the event is too low.",
            )
