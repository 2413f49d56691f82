"""Which rows a model can use, and what leaving out the others does to it."""

from collections.abc import Iterator, Sequence

import numpy as np

from app.risk.core import Bools, Column, Floats, InputError, Ints, Notice


def complete_rows(
    durations: Floats, events: Floats, covariates: Sequence[Column]
) -> tuple[Ints, list[Notice]]:
    complete, gaps = ~np.isnan(events), [(np.isnan(events).sum(), "event")]
    for name, values in [("duration", durations), *((c.name, c.values) for c in covariates)]:
        if (huge := abs(values) >= 1e100).any():
            detail = f"{name!r} is beyond ±1e100 in row {huge.argmax() + 1}; change its unit."
            raise InputError("values_out_of_range", detail)
        if (missing := np.isnan(values)).all():
            raise InputError("no_values", f"{name!r} has no values; choose another column.")
        complete &= ~missing
        gaps.append((missing.sum(), name))
    if (negative := durations < 0).any():
        detail = f"duration: row {negative.argmax() + 1} is negative; give the time under watch."
        raise InputError("negative_duration", detail)
    return np.flatnonzero(complete), list(_omissions(events, complete, *max(gaps)))


def _omissions(events: Floats, complete: Bools, most: int, emptiest: str) -> Iterator[Notice]:
    if not most:
        return
    yield Notice(
        code="missing_values",
        message=f"{(~complete).sum():,} of {len(events):,} rows were left out for a missing value; "
        f"{emptiest!r} lacks the most, {most:,}.",
    )
    kept, known = events[complete], events[~np.isnan(events)]
    if not len(kept):
        return
    # Three hypergeometric standard errors, and a difference large enough to matter.
    error = known.std() * np.sqrt(1 / len(kept) - 1 / len(known))
    if abs(kept.mean() - known.mean()) > max(3 * error, known.mean() / 20):
        yield Notice(
            code="missing_by_outcome",
            message=f"The event happened in {known.mean():.1%} of all rows and {kept.mean():.1%} "
            "of the complete ones, so those give biased probabilities. Leave out any feature "
            "that is filled in, or left empty, because of the outcome.",
        )
