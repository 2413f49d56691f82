"""A fit of its own for each group of the values."""

from collections.abc import Mapping

from app.risk.core import Floats, InputError, Ints, Notice, Progress, Times
from app.risk.tails.fit import fit_tail
from app.risk.tails.options import TailOptions
from app.risk.tails.results import GroupFit


def fit_groups(
    values: Floats,
    members: Mapping[str, Ints],
    options: TailOptions,
    row_ids: Ints | None,
    timestamps: Times | None,
    progress: Progress,
) -> list[GroupFit]:
    """`members` holds each group's positions. A group that cannot be fitted says why."""
    groups: list[GroupFit] = []
    for name, own in members.items():
        progress(len(groups), len(members))
        try:
            fit = fit_tail(
                values[own],
                options,
                row_ids=None if row_ids is None else row_ids[own],
                timestamps=None if timestamps is None else timestamps[own],
            )
            groups.append(GroupFit(name=name, fit=fit))
        except InputError as error:
            groups.append(
                GroupFit(name=name, fit=None, error=Notice(code=error.code, message=error.detail))
            )
    return groups
