"""What a team would use in place of a monitor. Each peer gives a statistic at every tick, and is
red while that is above a threshold."""

import numpy as np
from river import drift

TICKS_PER_DAY = 4
WINDOWS = {"6 hours": 1, "1 day": 4, "3 days": 12, "7 days": 28, "14 days": 56}
_BINS = 100
# From the keenest setting to the dullest.
_ADWIN_DELTAS = (0.999, 0.1, 1e-3, 1e-6, 1e-12)
_PAGE_HINKLEY_THRESHOLDS = (2, 4, 6, 9, 14, 20, 30, 50, 100)


def statistics(errors, ends, start):
    """By peer, for the ticks from `start` on. `ends` counts the errors by the end of each tick."""
    baseline, sizes = errors[: ends[start - 1]], np.diff(ends, prepend=0)
    tick = np.repeat(np.arange(len(ends)), sizes)
    bins = np.searchsorted(np.quantile(baseline, np.arange(1, _BINS) / _BINS), errors)
    counts = np.bincount(tick * _BINS + bins, minlength=len(ends) * _BINS).reshape(-1, _BINS)
    sums, usual = np.bincount(tick, errors), counts[:start].sum(axis=0) / len(baseline)
    beyond = np.bincount(tick, errors > np.quantile(baseline, 0.999))
    totals = np.cumsum(np.column_stack([sizes, sums, beyond, counts]), axis=0)
    totals = np.vstack([0 * totals[0], totals])
    found = {}
    for name, width in WINDOWS.items():
        window = (
            totals[start + 1 :] - totals[np.maximum(np.arange(start, len(ends)) + 1 - width, 0)]
        )
        size, means = window[:, :1], window[:, 1:] / window[:, :1]
        excess = np.cumsum(usual - means[:, 2:], axis=1)
        now = np.maximum(means[:, 2:].reshape(len(size), 10, -1).sum(axis=2), 0.5 / size)
        then = np.maximum(usual.reshape(10, -1).sum(axis=1), 0.5 / len(baseline))
        found |= {
            f"Mean, {name}": means[:, 0] / baseline.mean(),
            f"Count over the 90% level, {name}": excess[:, 89],
            f"Count over the 99% level, {name}": excess[:, 98],
            f"Count over the 99.9% level, {name}": means[:, 1],
            f"KS, {name}": excess.max(axis=1),
            f"PSI, {name}": ((now - then) * np.log(now / then)).sum(axis=1),
        }
    # They assume independent values, so they get each tick's mean, in the baseline's units.
    means = sums / sizes
    means = (means - means[:start].mean()) / means[:start].std()
    adwins = [drift.ADWIN(delta=delta, clock=1) for delta in _ADWIN_DELTAS]
    hinkleys = [drift.PageHinkley(threshold=t, mode="up") for t in _PAGE_HINKLEY_THRESHOLDS]
    return found | {
        "ADWIN": _dullest_to_signal(adwins, means)[start:],
        "Page-Hinkley": _dullest_to_signal(hinkleys, means)[start:],
    }


def _dullest_to_signal(detectors, values):
    """These signal once and start afresh, so a signal is red for a day."""
    found = np.zeros(len(values))
    for dullness, detector in enumerate(detectors, 1):
        for index, value in enumerate(values.tolist()):
            detector.update(value)
            if detector.drift_detected:
                found[index : index + TICKS_PER_DAY] = dullness
    return found
