"""How each row ended: still at risk, in the event, or by a competing exit."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from app.risk.core import Bools, Column, Floats, InputError, as_floats, named
from app.risk.survival.follow_up import CENSORED, EVENT
from app.risk.survival.options import MOST_COMPETING, Status, SurvivalOptions

_EMPTY = ""
# Beside the event, one other value is taken to mean still at risk, unless it says otherwise.
_ENDED = re.compile(
    r"pre.?pa(id|y|yment)|repaid|paid.?(off|in.full)|fully.paid|matured|redeemed|dea(d|th)|died",
    re.IGNORECASE,
)
# A flag that misses this many expected events does so by chance once in three million times.
_AVOIDED_EVENTS = 15


def label(value: object) -> str:
    """A cell as its table shows it."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def read_exits(
    options: SurvivalOptions, table: Mapping[str, pl.Series]
) -> tuple[Column, list[str]]:
    """The codes of the exits, and the values that were taken as censoring."""
    series = table[options.event]
    values: list[Status] = series.drop_nulls().unique().sort().to_list()
    given = options.censored_value
    censored = given if isinstance(given, list) else [] if given is None else [given]
    flags = [own for own in options.competing or () if own not in values and own in table]
    competing = [own for own in dict.fromkeys(options.competing or ()) if own not in flags]
    _require_among("competing", competing, values, options)
    _require_among("censored_value", censored, [*values, _EMPTY], options)
    rest = [value for value in values if value not in (*competing, *censored)]
    marker = _marker(options, series, values, rest)
    if marker in (*competing, *censored) or any(own in censored for own in competing):
        detail = "event_value, competing and censored_value: give each value one meaning."
        raise InputError("unclear_exits", detail)
    rest = [value for value in rest if value != marker]
    is_plain = len(rest) < 2 and not any(_ENDED.fullmatch(label(value)) for value in rest)
    if given is None and (options.competing is not None or is_plain):
        censored = rest
    elif given is not None and options.competing is None and len(rest) <= MOST_COMPETING:
        competing = rest
    elif rest:
        raise InputError(
            "unclear_exits",
            f"event: {options.event!r} also holds {named(map(label, rest))}. List in `competing` "
            "those after which the event cannot happen, such as a prepayment, or give as "
            "`censored_value` those that mean still at risk. Taking an exit for censoring "
            'overstates the chance of the event; if none is one, set "competing" to [].',
        )
    codes = np.where(series.is_null().to_numpy() & (_EMPTY not in censored), np.nan, CENSORED)
    if not censored and 0 < np.isnan(codes).mean() < 1:
        raise InputError(
            "unclear_exits",
            f"event: {options.event!r} has empty cells, and no value marks a row as still at risk. "
            'If an empty cell does, set "censored_value" to ""; otherwise drop those rows.',
        )
    for code, value in enumerate([marker, *competing], EVENT):
        if value in values:
            codes[(series == values[values.index(value)]).fill_null(False).to_numpy()] = code
    names = [_name(options.event, value, values) for value in (marker, *competing)]
    for name in dict.fromkeys(map(str, flags)):
        names.append(name)
        codes = _with_flag(codes, name, table[name], len(names))
    return Column(options.event, codes, [None, *names]), [label(value) for value in censored]


def _require_among(
    field: str, given: Sequence[Status], values: Sequence[Status], options: SurvivalOptions
) -> None:
    if unknown := [value for value in given if value not in values]:
        detail = f"{field}: {options.event!r} never holds {named(unknown)}, but {named(values)}."
        raise InputError("unclear_exits", detail)


def _marker(
    options: SurvivalOptions, series: pl.Series, values: Sequence[Status], rest: Sequence[Status]
) -> Status:
    marker, is_text = options.event_value, series.dtype == pl.String
    if marker is not None and (marker in values or not (is_text or isinstance(marker, str))):
        return marker
    if marker is None and options.censored_value is not None and len(rest) == 1:
        return rest[0]
    if marker is None and not is_text and all(value in (0, 1) for value in rest):
        return 1
    raise InputError(
        "unclear_event",
        f"event: column {options.event!r} holds {named(values, 5)}. Set `event_value` to the value "
        "that marks the event" + (", and `competing` to other exits." if len(rest) > 2 else "."),
    )


def _name(column: str, value: Status, values: Sequence[Status]) -> str:
    if isinstance(value, str):
        return value
    return column if value == 1 and len(values) <= 2 else f"{column} = {label(value)}"


def _as_flag(series: pl.Series) -> Bools | None:
    """An empty cell is no flag."""
    if series.dtype == pl.String:
        return None
    values = as_floats(series)
    return values == 1 if ((values == 0) | (values == 1) | np.isnan(values)).all() else None


def _with_flag(codes: Floats, name: str, series: pl.Series, code: int) -> Floats:
    """A row that has several exits keeps the first, and so the event before all."""
    if (flag := _as_flag(series)) is None:
        detail = f"competing: column {name!r} must hold 1 or true for that exit, and 0 or false."
        raise InputError("unclear_exits", detail)
    return np.where(flag & (codes == CENSORED), code, codes)


def require_no_other_exit(exits: Column, is_last: Bools, others: Mapping[str, pl.Series]) -> None:
    """Refuse a flag that ends only some of the censored subjects, and never one with the event."""
    events, censored = exits.values == EVENT, is_last & (exits.values == CENSORED)
    for name, series in others.items():
        flag = _as_flag(series)
        if flag is None or (flag & ~censored).any() or not (censored & ~flag).any():
            continue
        if flag.sum() * events.sum() >= _AVOIDED_EVENTS * is_last.sum():
            raise InputError(
                "unclear_exits",
                f"event: {name!r} marks {flag.sum():,} rows and never one with the event, as "
                "another way of leaving would. If the event cannot happen after it, name it in "
                '`competing`; if it can, set "competing" to [].',
            )
