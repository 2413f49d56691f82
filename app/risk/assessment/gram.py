"""Least squares and ridge for many splits from sums of products, with no copy of a training set.

The training rows' Gram matrix is the whole table's less that of the rows left out. Filling in,
centring and scaling are linear maps, so they too are fitted to it without another look at the rows.
"""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from app.risk.assessment.design import Design
from app.risk.assessment.splits import Split
from app.risk.core import Floats

# The square of the share of the largest singular value below which scikit-learn sees collinearity.
_COLLINEAR = 1e-12
# A difference this far below its terms has too few digits left.
_CANCELLED = 1e-5
# Three passes of five rounds sort the rows into 125 cells; more would make the cells too small.
_SPLITS_AT_ONCE = 15
_MOST_NUMBERS = 20_000_000
_THREADS = 2

Solved = tuple[Split, Floats | None]


def ridge_predictions(
    design: Design, splits: Iterator[Split], alphas: Sequence[float], *, singly: bool = False
) -> Iterator[Solved]:
    """Each split with a line of predictions per penalty, or None if it needs the rows themselves.

    That happens when the rows left out hold nearly all of a column's variation.
    """
    n_rows, width = design.matrix.shape
    at_once = np.clip(_MOST_NUMBERS // (width**2 + n_rows * len(alphas)), 1, _SPLITS_AT_ONCE)
    running: deque[Future[list[Solved]]] = deque()
    # A batch is one thread's work, so threads change no digit.
    with ThreadPoolExecutor(_THREADS) as pool:
        while batch := list(itertools.islice(splits, 1 if singly else at_once)):
            running.append(pool.submit(_predict, design, batch, alphas))
            if len(running) > _THREADS:
                yield from running.popleft().result()
        for rest in running:
            yield from rest.result()


@np.errstate(all="ignore")
def _predict(design: Design, splits: Sequence[Split], alphas: Sequence[float]) -> list[Solved]:
    n_rows, width = design.matrix.shape
    whole, left_out = _grams(design.matrix, splits)
    solved = [_solve(design, whole - gram, whole, alphas) for gram in left_out]
    # One sweep of the table serves the whole batch.
    coefficients = np.array([line for each in solved if each is not None for line in each])
    lines = coefficients.reshape(-1, width) @ design.matrix.T
    per_split = iter(lines.reshape(-1, len(alphas), n_rows))
    return [
        (split, None if each is None else next(per_split).take(split.test, axis=1))
        for split, each in zip(splits, solved, strict=True)
    ]


def _grams(matrix: Floats, splits: Sequence[Split]) -> tuple[Floats, Floats]:
    """The Gram matrix of all rows, and that of the rows that each split leaves out.

    Rows that the same splits leave out form a cell, so each row is multiplied only once.
    """
    cells = np.zeros(len(matrix), dtype=np.uint16)
    for bit, split in enumerate(splits):
        cells[split.unseen] |= 1 << bit
    order = np.argsort(cells, kind="stable")
    grams = np.zeros((len(splits) + 1, matrix.shape[1], matrix.shape[1]))
    for rows in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1):
        block, cell = matrix.take(rows, axis=0), int(cells[rows[0]]) | 1 << len(splits)
        gram = block.T @ block
        for bit in range(len(grams)):
            if cell >> bit & 1:
                grams[bit] += gram
    return grams[-1], grams[:-1]


def _solve(design: Design, gram: Floats, whole: Floats, alphas: Sequence[float]) -> Floats | None:
    """For each penalty, the coefficients of the stored columns."""
    ones = design.n_columns
    count, sums = gram[ones, ones], gram[ones]
    # Column j of `fill` makes filled-in column j out of the stored ones.
    fill = np.eye(len(gram))
    fill[design.flags, design.gappy] = sums[design.gappy] / np.maximum(
        count - sums[design.flags], 1
    )
    totals = sums @ fill
    products = fill.T @ gram @ fill - np.outer(totals, totals) / count
    squares = products.diagonal()
    if (squares <= _CANCELLED * whole.diagonal())[np.append(design.numeric, [False, True])].any():
        return None
    weights = design.weights(squares[:ones] / count)
    spectrum, axes = np.linalg.eigh(products[:ones, :ones] * np.outer(weights, weights))
    kept = spectrum > _COLLINEAR * spectrum[-1]
    spectrum, axes = spectrum[kept], axes[:, kept] * weights[:, None]
    slopes = (products[-1, :ones] @ axes / np.add.outer(alphas, spectrum)) @ axes.T
    coefficients: Floats = slopes @ fill[:, :ones].T
    coefficients[:, ones] = design.offset + (totals[-1] - slopes @ totals[:ones]) / count
    return coefficients
