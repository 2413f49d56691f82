"""Score applicants with a stored card, and explain the scores."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from app.risk.core import Bools, Column, Floats, Ints, Notice, kernel
from app.risk.credit.binning import Binning, Codes
from app.risk.credit.card import Card, Mixture, PointsTable
from app.risk.credit.logistic import Design, add_effects
from app.risk.credit.options import PointsScaling

# Keeps every probability strictly between 0 and 1.
LARGEST_LOGIT = 35.0
CENTRED_CEILING = 0.999
_BLOCK = 256


@kernel
def _keep_largest(values: Floats, codes: Codes, starts: Ints, sizes: Floats, ids: Ints) -> None:
    """Sink each feature's value, and its bin's id, through each row's descending list.

    A block of rows stays in the cache, and the inner loop has no branch to mispredict.
    """
    sinking, own_ids = np.empty(_BLOCK), np.empty(_BLOCK, dtype=np.int64)
    for first in range(0, values.shape[1], _BLOCK):
        rows = slice(first, first + _BLOCK)
        for feature in range(len(values)):
            block, own_codes = values[feature][rows], codes[feature][rows]
            for row in range(len(block)):
                sinking[row], own_ids[row] = block[row], starts[feature] + own_codes[row]
            for place in range(len(sizes)):
                kept, kept_ids = sizes[place][rows], ids[place][rows]
                for row in range(len(block)):
                    value, size, own, other = sinking[row], kept[row], own_ids[row], kept_ids[row]
                    shift = (own - other) * (value > size)
                    kept[row], sinking[row] = max(value, size), min(value, size)
                    kept_ids[row], own_ids[row] = other + shift, own - shift


@kernel
def _look_up(codes: Codes, starts: Ints, table: Floats, found: Floats) -> None:
    for feature in range(len(codes)):
        own, column, target = table[starts[feature] :], codes[feature], found[feature]
        for row in range(len(column)):
            target[row] = own[column[row]]


def compile_kernels() -> None:
    values = np.zeros((1, 1))
    codes = Binning(kind="number").encode(Column("", values[0]))[None]
    ids = codes.astype(np.int64)
    _look_up(codes, ids[0], values[0], values)
    _keep_largest(values, codes, ids[0], values, ids)
    Design(1).gram(Design(1).times(np.ones(1)))


def logit_of(points: Floats | float, scaling: PointsScaling) -> Floats:
    """Points = offset + factor · ln(good odds), solved for the logit of going bad."""
    return np.asarray((scaling.offset - points) / scaling.factor)


def risk_of(logits: Floats) -> Floats:
    return np.asarray(expit(np.clip(logits, -LARGEST_LOGIT, LARGEST_LOGIT)))


def table_points(table: PointsTable, columns: Mapping[str, Column]) -> tuple[Floats, Codes]:
    """Summed feature by feature, so that a row's total cannot depend on the other rows."""
    codes = np.array([feature.binning.encode(columns[feature.name]) for feature in table.features])
    total = np.full(codes.shape[1], table.base_points)
    add_effects(codes, table.starts, table.code_points, total)
    for _, points in table.slope_points(columns, codes):
        total += points
    return total, codes


def _mixed(mixture: Mixture, risks: Floats) -> Floats:
    total = np.full(risks.shape[1:], mixture.intercept)
    for weight, risk in zip(mixture.weights, risks, strict=True):
        total += weight * risk
    return total


@dataclass(frozen=True)
class Reasons:
    """For each row, the bins that raise its risk most. An id of -1 fills a short list."""

    ids: Ints
    """Positions in `Card.findings`."""
    effects: Floats


class Scores:
    """The scores of some rows. `base` and the `contributions` sum to `raw`."""

    def __init__(self, card: Card, columns: Mapping[str, Column]) -> None:
        self.card, self._columns = card, columns
        totals, self._table_codes = zip(
            *(table_points(t, columns) for t in card.tables), strict=True
        )
        self.codes: Codes = np.concatenate(self._table_codes)
        self._logits = logit_of(np.array(totals), card.scaling)
        self._base_logits = logit_of(np.array([t.base_points for t in card.tables]), card.scaling)
        self.risks = risk_of(self._logits)
        mixture, line = card.mixture, card.line
        if mixture is None:
            self.index, base_index = self._logits[0], self._base_logits[0]
            self.probability, self.points = self.risks[0], totals[0]
        else:
            self.index = _mixed(mixture, self.risks)
            base_index = _mixed(mixture, risk_of(self._base_logits))
            self.probability = self._mixed_probability(mixture)
            self.points = card.scaling.offset - card.scaling.factor * logit(self.probability)
        self.base = float(line.intercept + line.slope * base_index)
        self.raw: Floats = line.intercept + line.slope * self.index

    def _mixed_probability(self, mixture: Mixture) -> Floats:
        if mixture.kind == "logistic":
            return risk_of(self.index)
        if mixture.kind == "hedge":
            return np.asarray(np.minimum(self.index, expit(LARGEST_LOGIT)))
        return np.asarray(np.clip(self.index, self.risks.min(axis=0), CENTRED_CEILING))

    @cached_property
    def linearised(self) -> Floats:
        line = self.card.line
        unclipped = self.probability if line.kind == "exact" else self.raw
        return np.clip(unclipped, line.epsilon, 1 - line.epsilon)

    @cached_property
    def contributions(self) -> Floats:
        """By feature and row, against an applicant with average points."""
        found, first = np.empty(self.codes.shape), 0
        for at, (table, codes) in enumerate(zip(self.card.tables, self._table_codes, strict=True)):
            own = found[first : (first := first + len(codes))]
            _look_up(codes, table.starts, table.code_points, own)
            for feature, points in table.slope_points(self._columns, codes):
                own[feature] += points
            own *= -self.card.line.slope / self.card.scaling.factor * self._gain(at)
        found += 0.0  # No answer shows -0.0.
        return found

    def _gain(self, table: int) -> Floats | float:
        """What a unit of a table's logit adds to `index`.

        In a subscale it is the chord of the sigmoid from the base to the row, which shares the
        subscale's change in risk among its features with nothing left over.
        """
        if self.card.mixture is None:
            return 1.0
        base = risk_of(self._base_logits[table])
        run = self._logits[table] - self._base_logits[table]
        tangent = np.full(len(run), base * (1 - base))
        chord = np.divide(self.risks[table] - base, run, out=tangent, where=np.abs(run) > 1e-7)
        return np.asarray(self.card.mixture.weights[table] * chord)

    def reasons(self, count: int) -> Reasons:
        shape = (count, len(self.raw))
        ids, effects = np.full(shape, -1), np.full(shape, 1e-12)
        if count:
            _keep_largest(self.contributions, self.codes, self.card.starts, effects, ids)
        return Reasons(ids.T, effects.T)

    @cached_property
    def unseen(self) -> dict[str, Bools]:
        """The features that meet a value they were not trained on, and the rows."""
        features, largest = self.card.features, self.codes.max(axis=1).tolist()
        return {
            feature.name: self.codes[at] == code
            for at, (feature, code) in enumerate(zip(features, largest, strict=True))
            if code == len(feature.bins)
        }

    def unseen_counts(self) -> Counter[str]:
        return Counter({name: int(rows.sum()) for name, rows in self.unseen.items()})


def unseen_warnings(counts: Counter[str]) -> list[Notice]:
    listed = ", ".join(f"{name!r} in {count:,} rows" for name, count in counts.most_common(20))
    message = (
        "A category or a missing value that training never saw got the feature's fewest points: "
        f"{listed}."
    )
    return [Notice(code="unseen_values", message=message)] if counts else []
