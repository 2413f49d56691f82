"""Late entry that a request does not declare.

A row that came under watch late had to last until then. Counting that time as time at risk makes
the chance of the event too low.
"""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from app.risk.core import Column, Floats, InputError, Notice

_ENTRY = re.compile("start|entry|(?<!c)enter|begin|enrol|at.?purchase|acqui|seasoning|^t0$", re.I)
# Rows paired at random would break the order so often. That none does is then no chance.
_AVOIDED = 10
_NEARLY_ALL, _SAMPLED_ROWS = 0.9, 20_000


def late_entries(stops: Column, numbers: Mapping[str, Floats]) -> Iterator[Notice]:
    """An entry always comes before its row's stop, though often after those of other rows.

    So does a count of payments made, say. So a column is refused only if its name agrees.
    """
    for name, values in numbers.items():
        if (values > stops.values).any() or (values < 0).any():
            continue
        known = np.flatnonzero(~np.isnan(values + stops.values))[
            :: len(values) // _SAMPLED_ROWS + 1
        ]
        entries, ends = values[known], stops.values[known]
        by_chance = np.searchsorted(np.sort(ends), np.sort(entries)).sum() / max(len(known), 1)
        if by_chance < _AVOIDED or np.mean(entries < ends) < _NEARLY_ALL:
            continue
        finding = (
            f"{name!r} never exceeds {stops.name!r}, as if rows came under watch only then. If so, "
            f'set "start" to {name!r}, or the chance of the event is too low. If not, set it to 0.'
        )
        if _ENTRY.search(name):
            raise InputError("unclear_entry", f"start: {finding}")
        if not _is_rescaled(entries, ends):
            yield Notice(code="possible_late_entry", message=finding)


def _is_rescaled(values: Floats, stops: Floats) -> bool:
    """Whether it is the duration itself, in a longer unit and perhaps rounded."""
    return bool(abs(values - stops * values.sum() / stops.sum()).max() <= 1)
