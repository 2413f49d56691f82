"""Score applicants with a stored card, and explain the scores."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from app.risk.compiled import kernel
from app.risk.credit.binning import Binning, Codes
from app.risk.credit.book import Column
from app.risk.credit.card import Card, Mixture, PointsTable
from app.risk.credit.options import PointsScaling
from app.risk.types import Bools, Floats, Ints, Notice

# Keeps every probability strictly between 0 and 1.
LARGEST_LOGIT = 35.0
CENTRED_CEILING = 0.999


@kernel
def _keep_largest(values: Floats, ids: Ints, top_values: Floats, top_ids: Ints) -> None:
    """Sink each row's value and id through its descending list, without a branch to mispredict."""
    for place in range(len(top_values)):
        kept_values, kept_ids = top_values[place], top_ids[place]
        for row in range(len(values)):
            value, own, kept_value, kept = values[row], ids[row], kept_values[row], kept_ids[row]
            shift = (own - kept) * (value > kept_value)
            kept_values[row], values[row] = max(value, kept_value), min(value, kept_value)
            kept_ids[row], ids[row] = kept + shift, own - shift


def compile_kernels() -> None:
    ids = Binning(kind="number").encode(np.zeros(1)).astype(np.int64)
    _keep_largest(np.zeros(1), ids, np.zeros((1, 1)), ids[None].copy())


def logit_of(points: Floats | float, scaling: PointsScaling) -> Floats:
    """Points = offset + factor · ln(good odds), solved for the logit of going bad."""
    return np.asarray((scaling.offset - points) / scaling.factor)


def risk_of(logits: Floats) -> Floats:
    return np.asarray(expit(np.clip(logits, -LARGEST_LOGIT, LARGEST_LOGIT)))


def table_points(table: PointsTable, columns: Mapping[str, Column]) -> tuple[Floats, list[Codes]]:
    """Summed feature by feature, so that a row's total cannot depend on the other rows."""
    codes = [feature.binning.encode(columns[feature.name]) for feature in table.features]
    total = np.full(len(codes[0]), table.base_points)
    for feature, own in zip(table.features, codes, strict=True):
        if feature.used:
            total += feature.points(columns[feature.name], own)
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
        self.codes: list[Codes] = [own for codes in self._table_codes for own in codes]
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

    def contributions(self) -> Iterator[Floats]:
        """Each feature's in turn, against an applicant with average points."""
        for at, (table, codes) in enumerate(zip(self.card.tables, self._table_codes, strict=True)):
            per_point = -self.card.line.slope / self.card.scaling.factor * self._gain(at)
            for feature, own in zip(table.features, codes, strict=True):
                yield feature.points(self._columns[feature.name], own) * per_point + 0.0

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

    def reasons(self, count: int, contributions: Iterable[Floats]) -> Reasons:
        """From `contributions()`, which the caller may have at hand already."""
        shape = (count, len(self.raw))
        ids, effects, first = np.full(shape, -1), np.full(shape, 1e-12), 0
        parts = zip(self.card.features, self.codes, contributions, strict=True)
        for feature, codes, values in parts if count else ():
            _keep_largest(values.copy(), codes + np.int64(first), effects, ids)
            first += len(feature.statements)
        return Reasons(ids.T, effects.T)

    @cached_property
    def unseen(self) -> dict[str, Bools]:
        """The features that meet a value they were not trained on, and the rows."""
        features = self.card.features
        rows = np.array(self.codes) == np.array([[len(f.bins)] for f in features], dtype=np.uint8)
        return {features[at].name: rows[at] for at in np.flatnonzero(rows.any(axis=1))}

    def unseen_counts(self) -> Counter[str]:
        return Counter({name: int(rows.sum()) for name, rows in self.unseen.items()})


def unseen_warnings(counts: Counter[str]) -> list[Notice]:
    listed = ", ".join(f"{name!r} in {count:,} rows" for name, count in counts.most_common(20))
    message = (
        "A category or a missing value that training never saw got the feature's fewest points: "
        f"{listed}."
    )
    return [Notice(code="unseen_values", message=message)] if counts else []
