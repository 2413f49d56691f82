"""From a table's columns to its follow-up."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from app.risk.core import Column, InputError, as_floats
from app.risk.survival.entry import late_entries
from app.risk.survival.exits import label, read_exits, require_no_other_exit
from app.risk.survival.follow_up import FollowUp
from app.risk.survival.options import SurvivalOptions
from app.risk.survival.periods import as_lifetimes, by_subject, require_no_hidden_subjects

MOST_STRATA = 1000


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
        starts=times(options.start) if isinstance(options.start, str) else None,
        strata=None if options.strata is None else _strata(options.strata, roles[options.strata]),
        censored_values=censored,
        file_row=file_row,
    )
    clues = {**others, **features}
    numbers = {name: as_floats(own) for name, own in clues.items() if own.dtype.is_numeric()}
    is_last = np.full(len(exits.values), follow_up.starts is None)
    name = options.subject
    subjects = None if name is None else Column(name, as_floats(roles[name].rank("dense")))
    with np.errstate(all="ignore"):
        if options.start == 0:
            follow_up = as_lifetimes(follow_up, subjects) if subjects else follow_up
        elif subjects:
            follow_up, is_last = by_subject(follow_up, subjects, numbers)
        else:
            require_no_hidden_subjects(follow_up, clues, numbers)
    if options.competing is None and is_last.any():
        require_no_other_exit(exits, is_last, others)
    if follow_up.starts or options.start == 0:
        return follow_up
    return replace(follow_up, notices=[*follow_up.notices, *late_entries(follow_up.stops, numbers)])


def _strata(name: str, series: pl.Series) -> Column:
    values = series.drop_nulls().unique().sort()
    if len(values) > MOST_STRATA:
        detail = (
            f"strata: {name!r} has {len(values):,} values; merge them to {MOST_STRATA:,} at most."
        )
        raise InputError("too_many_strata", detail)
    return Column(name, as_floats(series.rank("dense")) - 1, [label(value) for value in values])
