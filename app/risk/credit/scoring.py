"""Score applicants with a stored card, and explain the scores."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from app.risk.core import Bools, Column, Floats, Ints, Notice, counted, kernel, listed
from app.risk.credit.binning import Binning, Codes
from app.risk.credit.card import Card, Mixture, PointsTable, rounded
from app.risk.credit.logistic import Design, add_effects
from app.risk.credit.options import PointsScaling
from app.risk.credit.trends import misfits

# Keeps every probability strictly between 0 and 1.
LARGEST_LOGIT = 35.0
CENTRED_CEILING = 0.999
# A subscale without weight can still move the centred mixture's floor.
LEAST_WEIGHT = 1e-30
_BLOCK = 256
_ODDITIES = {
    "unseen_values": "A category or a missing value that training never saw got the feature's "
    "fewest points: {}.",
    "rare_values": "A missing or special value that training saw too seldom to judge got 0 points, "
    "as an average applicant would: {}. Check why the value is absent.",
    "out_of_range": "Values lie far outside the training range, and scored as its nearest end: {}. "
    "Check their unit.",
}

# Rows, by the warning's code and the feature.
Oddities = Counter[tuple[str, str]]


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
                    # Whatever was displaced sinks one place, so ties stay in the features' order.
                    shift = (own - other) * (block[row] > size)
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
    misfits(np.zeros(1), np.ones(1))
    Design(1).gram(Design(1).times(np.ones(1)))


def logit_of(points: Floats | float, scaling: PointsScaling) -> Floats:
    """Points = offset + factor · ln(good odds), solved for the logit of going bad."""
    return np.asarray((scaling.offset - points) / scaling.factor)


def risk_of(logits: Floats) -> Floats:
    return np.asarray(expit(np.clip(logits, -LARGEST_LOGIT, LARGEST_LOGIT)))


def table_points(table: PointsTable, columns: Mapping[str, Column]) -> tuple[Floats, Codes]:
    """Summed feature by feature, so that a row's total cannot depend on the other rows."""
    absent = np.zeros(len(next(iter(columns.values())).values), dtype=np.uint8)
    codes = np.array(
        [
            f.binning.encode(columns[f.name]) if f.used or f.name in columns else absent
            for f in table.features
        ]
    )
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


def combined(mixture: Mixture | None, logits: Floats, risks: Floats) -> tuple[Floats, Floats]:
    """The sum that the card is linear in, and the probability."""
    if mixture is None:
        return logits[0], risks[0]
    index = _mixed(mixture, risks)
    if mixture.kind == "logistic":
        return index, risk_of(index)
    if mixture.kind == "hedge":
        return index, np.minimum(index, expit(LARGEST_LOGIT))
    return index, np.clip(index, risks.min(axis=0), CENTRED_CEILING)


def base_logits(card: Card) -> Floats:
    """By table, for one applicant with average points."""
    return logit_of(np.array([[table.base_points] for table in card.tables]), card.scaling)


@dataclass(frozen=True)
class Reasons:
    """For each row, the bins that raise its risk most. An id of -1 fills a short list."""

    ids: Ints
    """Positions in `Card.findings`."""
    effects: Floats


def chord(rise: Floats, run: Floats, tangent: Floats | float) -> Floats:
    """rise / run, which shares a change among the parts of the run with nothing left over."""
    slopes = np.full(np.shape(run), tangent)
    return np.asarray(np.divide(rise, run, out=slopes, where=np.abs(run) > 1e-7))


def _sigmoid_chord(logits: Floats, base: Floats) -> Floats:
    return chord(risk_of(logits) - risk_of(base), logits - base, expit(base) * expit(-base))


class Scores:
    """The scores of some rows. `base` and the `contributions` sum to `probability`."""

    def __init__(self, card: Card, columns: Mapping[str, Column]) -> None:
        self.card, self.columns = card, columns
        totals, self._table_codes = zip(
            *(table_points(t, columns) for t in card.tables), strict=True
        )
        self.codes: Codes = np.concatenate(self._table_codes)
        self._logits = logit_of(np.array(totals), card.scaling)
        self._base_logits = base_logits(card)
        self.risks = risk_of(self._logits)
        self.index, self.probability = combined(card.mixture, self._logits, self.risks)
        self._base_index, base = combined(
            card.mixture, self._base_logits, risk_of(self._base_logits)
        )
        self.base, self.points = float(base[0]), totals[0]
        if card.mixture:
            points = card.scaling.offset - card.scaling.factor * logit(self.probability)
            self.points = rounded(points, card.rounding)

    def feature_points(self) -> Floats:
        """By feature and row."""
        found, first = np.empty(self.codes.shape), 0
        for table, codes in zip(self.card.tables, self._table_codes, strict=True):
            own = found[first : (first := first + len(codes))]
            _look_up(codes, table.starts, table.code_points, own)
            for feature, points in table.slope_points(self.columns, codes):
                own[feature] += points
        return found

    def _index_parts(self, scale: Floats | float) -> Floats:
        """What each feature adds to each row's `index`, times `scale`."""
        found, first, mixture = self.feature_points(), 0, self.card.mixture
        for at, table in enumerate(self.card.tables):
            gain = -scale / self.card.scaling.factor
            if mixture:
                weight = max(mixture.weights[at], LEAST_WEIGHT)
                gain = gain * weight * _sigmoid_chord(self._logits[at], self._base_logits[at])
            found[first : (first := first + len(table.features))] *= gain
        found += 0.0  # No answer shows -0.0.
        return found

    @cached_property
    def contributions(self) -> Floats:
        """By feature and row, against an applicant with average points.

        Each sigmoid passes on its chord, which for one table gives the Aumann–Shapley value. Where
        a mixture is held to a bound, the parts that pushed it past the bound give way first.
        """
        if self.card.line.kind != "exact":
            return self._index_parts(_sigmoid_chord(self.index, self._base_index))
        parts, change = self._index_parts(1.0), self.probability - self.base
        up, down = parts.clip(min=0).sum(axis=0), -parts.clip(max=0).sum(axis=0)
        rise = np.maximum(np.minimum(up, change + down), change.clip(min=0))
        scales = rise / np.maximum(up, 1e-300), (rise - change) / np.maximum(down, 1e-300)
        return np.asarray(parts * np.where(parts > 0, *scales) + 0.0)

    def through(self, mapping: Callable[[Floats], Floats]) -> tuple[float, Floats]:
        """The base and the contributions, after a rising map of the probability."""
        base, near = mapping(self.base * np.array([1, 1 - 1e-6]))
        rise, run = mapping(self.probability) - base, self.probability - self.base
        slopes = chord(rise / self.base, run / self.base, (base - near) / self.base * 1e6)
        return float(base), self.contributions * slopes

    @property
    def linear_base(self) -> float:
        return float(self.card.line.intercept + self.card.line.slope * self._base_index[0])

    @cached_property
    def raw(self) -> Floats:
        """`linear_base` plus the `linear_contributions`."""
        return self.card.line.intercept + self.card.line.slope * self.index

    @property
    def linear_contributions(self) -> Floats:
        return self._index_parts(self.card.line.slope)

    @cached_property
    def linearised(self) -> Floats:
        line = self.card.line
        unclipped = self.probability if line.kind == "exact" else self.raw
        return np.clip(unclipped, line.epsilon, 1 - line.epsilon)

    def reasons(self, count: int) -> Reasons:
        shape = (count, len(self.index))
        ids, effects = np.full(shape, -1), np.full(shape, 1e-12)
        if count:
            _keep_largest(self.contributions, self.codes, self.card.starts, effects, ids)
        return Reasons(ids.T, effects.T)

    @cached_property
    def unseen(self) -> dict[str, Bools]:
        """The features with points that meet a value they were not trained on, and the rows."""
        features, largest = self.card.features, self.codes.max(axis=1).tolist()
        return {
            feature.name: self.codes[at] == code
            for at, (feature, code) in enumerate(zip(features, largest, strict=True))
            if feature.used and code == len(feature.bins)
        }

    @cached_property
    def out_of_range(self) -> dict[str, Bools]:
        """The features that meet a number far from any in training, and the rows."""
        found = {}
        for feature, codes in zip(self.card.features, self.codes, strict=True):
            if feature.training_range and feature.name in self.columns:
                (low, high), values = (
                    feature.training_range.plausible,
                    self.columns[feature.name].values,
                )
                far = ((values < low) | (values > high)) & (codes < feature.binning.n_regular)
                if far.any():
                    found[feature.name] = far
        return found

    def _rare(self) -> dict[str, Bools]:
        """The features with points that meet a thin special or missing bin, and the rows."""
        found = {}
        for feature, codes in zip(self.card.features, self.codes, strict=True):
            apart = range(feature.binning.n_regular, len(feature.bins))
            thin = [code for code in apart if feature.bins[code].thin]
            if feature.used and thin and (rows := np.isin(codes, thin)).any():
                found[feature.name] = rows
        return found

    def oddities(self) -> Oddities:
        flags = {
            "unseen_values": self.unseen,
            "rare_values": self._rare(),
            "out_of_range": self.out_of_range,
        }
        return Counter(
            {(code, name): int(own[name].sum()) for code, own in flags.items() for name in own}
        )


def oddity_warnings(card: Card, oddities: Oddities) -> list[Notice]:
    ranges = {feature.name: feature.training_range for feature in card.features}
    found = defaultdict(list)
    for (code, name), count in oddities.most_common():
        words = f"{name!r} in {counted(count, 'row')}"
        found[code].append(words + f" (training held {ranges[name]})" * (code == "out_of_range"))
    return [
        Notice(code=code, message=message.format(listed(found[code], 20)))
        for code, message in _ODDITIES.items()
        if code in found
    ]
