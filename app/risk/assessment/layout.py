"""Tell a study's subjects from an ordinary category, by how the rows are laid out.

The target cannot tell them apart: ten dogs differ as five cuts of diamond do. But a category falls
on the rows by chance, while a study measures each subject alike, lists its rows together and
numbers it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from scipy.special import chdtr

from app.risk.core import Column, Floats, Ints

# These are conventions; `benchmarks.assessment_splits` shows what they make of real tables.
_RISK = 0.001
_MOST_RUNS_PER_VALUE = 2
# Longer blocks of a word are more likely those of a table that was sorted by a category.
_LONGEST_BLOCK = 100
_FEWEST_ROWS_EACH = 5
_MOST_CANDIDATES = 10
_QUARTILES, _LEAST_SHARE, _SAMPLED = (0.25, 0.5, 0.75), 0.1, 10_000


def laid_out_as_subjects(
    keys: Mapping[str, Ints], features: Sequence[Column], matters: Callable[[str, Ints], bool]
) -> Iterator[str]:
    """The likeliest first: that with the fewest runs of rows per value, and then the most values.

    `matters` says whether a column explains much of the target.
    """
    counts = {name: int(key.max()) + 1 for name, key in keys.items()}
    runs = {name: (np.count_nonzero(np.diff(keys[name])) + 1) / k for name, k in counts.items()}
    names = sorted(keys, key=lambda name: (runs[name], -counts[name]))[:_MOST_CANDIDATES]
    conditions = {own.name: _quarters(own.values) for own in features if names}
    texts = {own.name: own.levels for own in features if own.levels}
    for name in names:
        others = [own for other, own in conditions.items() if other != name]
        # With nothing else to predict from, the column is what the table is about.
        if not others:
            continue
        chances = [_evenness(keys[name]), *(_evenness(keys[name], own) for own in others)]
        size, levels = len(keys[name]) / counts[name], texts.get(name)
        in_blocks = runs[name] <= _MOST_RUNS_PER_VALUE and (not levels or size <= _LONGEST_BLOCK)
        is_listed = size >= _FEWEST_ROWS_EACH and (in_blocks or _are_numbered(levels or []))
        if min(chances) * len(chances) * len(names) < _RISK or (
            is_listed and matters(name, keys[name])
        ):
            yield name


def _are_numbered(labels: Sequence[str | None]) -> bool:
    """As `P1`, `P2` and `P10` are."""
    stems = pl.Series(labels, dtype=pl.String).str.extract(r"^(\D*)\d+$")
    return stems.n_unique() == 1 and not stems.has_nulls()


def _quarters(values: Floats) -> np.ndarray:
    """Each value's quarter, with equal values in the same one."""
    sample = np.sort(values[:: len(values) // _SAMPLED + 1])
    cuts = sample[(np.array(_QUARTILES) * (len(sample) - 1)).astype(int)]
    # A cut at the largest value would part nothing.
    beyond = (values > cut if cut < sample[-1] else values >= cut for cut in cuts)
    return np.asarray(np.sum([*beyond], axis=0, dtype=np.int8))


def _evenness(key: Ints, quarters: np.ndarray | None = None) -> float:
    """The chance that the key's values share the rows, or each quarter, as evenly as they do.

    It is the lower tail of Pearson's χ², to which each count adds the 1/12 of its rounding.
    """
    counts: np.ndarray = np.bincount(key)
    expected, freedom = np.full(len(counts), counts.mean()), len(counts) - 1
    if quarters is not None:
        counts = np.bincount(4 * key + quarters, minlength=4 * len(counts)).reshape(-1, 4)
        # Cells that are nearly sure to be empty would pass for even ones.
        counts = counts[:, counts.sum(axis=0) >= _LEAST_SHARE * len(key)]
        counts = counts[counts.sum(axis=1) >= counts.shape[1]]
        if min(counts.shape) < 2 or not counts.any(axis=0).all():
            return 1.0
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return float(chdtr(freedom, (((counts - expected) ** 2 + 1 / 12) / expected).sum()))
