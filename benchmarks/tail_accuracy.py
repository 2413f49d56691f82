"""The default fit beside the textbook's, on data that its constants were not fitted to.

python -m benchmarks.tail_accuracy [columns|laws|series] [samples per case]

The peer is maximum likelihood above the 90% quantile, with profile intervals.
"""

import sys

import numpy as np

from app.risk.core import InputError
from app.risk.tails import TailOptions, fit_tail
from benchmarks.common import print_table
from benchmarks.tail_yardstick import Scores, column_cases, law_cases
from tests.support import real
from tests.support.coverage import triples
from tests.support.laws import LAWS

PEER = {"method": "mle", "threshold": {"quantile": 0.9}}


def levels(values, periods, ordered=False, **settings):
    options = TailOptions(model="gpd", return_periods=periods, **settings)
    try:
        return triples(fit_tail(values, options, ordered=ordered, diagnostics=False).gpd)
    except InputError:
        return np.full((len(periods), 3), np.nan)


def compare(title, cases):
    names, errors = [], []
    for case in cases:
        both = [
            [levels(values, case.periods, **settings) for values in case.samples]
            for settings in ({}, PEER)
        ]
        names.append(case.name)
        errors.append([case.errors(each) for each in both])
    refused = np.isnan(errors).any(axis=(3, 4))
    # Where ties leave the peer too few exceedances, the sample counts for neither.
    errors = np.where(refused.any(axis=1)[:, None, :, None, None], np.nan, errors)
    ours, peer = (Scores.of(errors[:, method]) for method in (0, 1))

    def row(name, which):
        shares = (ours.coverage, ours.above, peer.coverage)
        gains = (peer.rmse - ours.rmse, peer.interval_score - ours.interval_score, ours.width)
        return [
            name,
            *(f"{np.nanmean(share[which]):.1%}" for share in shares),
            *(f"{np.exp(np.nanmean(gain[which])):.2f}" for gain in gains),
        ]

    rows = [row(name, np.equal(names, name)) for name in dict.fromkeys(names)]
    header = ["Case", "Coverage", "Truth above", "Peer's coverage", "Log-RMSE lower by"]
    header += ["Interval score lower by", "Log width"]
    print_table(title, header, [*rows, row(f"**all {len(rows)}**", slice(None))])
    print("\nRefused: {:.2%} by the default, {:.2%} by the peer".format(*refused.mean(axis=(0, 2))))


def series():
    """Each record is cut into twenty stretches. Every other one is fitted, and the rest counted."""
    rows = []
    for name, load in real.SERIES.items():
        values = load()[0]
        values = values[~np.isnan(values)]
        fitted = np.arange(len(values)) * 20 // len(values) % 2 == 0
        own, other = values[fitted], values[~fitted]
        periods, cells = [len(own) / 10, len(own)], []
        for settings in ({}, PEER):
            near, far = levels(own, periods, ordered=True, **settings)
            cells += [np.sum(own > near[0]), np.sum(other > near[0]), np.sum(other > far[2])]
        rows.append([name, f"{len(values):,}", *cells])
    counts = ["own half (10)", "other half (10)", "other half, past the upper end for n (under 1)"]
    header = [
        "Series",
        "Values",
        *(f"{who}: {one}" for who in ("Default", "Peer") for one in counts),
    ]
    print_table("Values past the level for a tenth of the fitted half", header, rows)


def main(which="columns", samples=100):
    if which == "series":
        series()
    elif which == "laws":
        compare("Synthetic laws, at periods n and 10 n", law_cases(LAWS, int(samples)))
    else:
        compare("Held-out real columns", column_cases(real.HELD_OUT, int(samples)))


if __name__ == "__main__":
    main(*sys.argv[1:])
