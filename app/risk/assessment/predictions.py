"""Predictions that the caller held out, as rounds: the k-th holds each row's k-th prediction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from app.risk.assessment.cross_validation import CrossValidation, Round
from app.risk.assessment.options import MOST_ROUNDS, Predictions
from app.risk.assessment.rows import RowName
from app.risk.core import Bools, Column, Floats, InputError, Ints, as_floats, named

# Ten probabilities that were rounded to two decimals can miss 1 by this much.
_ROUNDING = 0.05
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True, kw_only=True)
class GivenPredictions(CrossValidation):
    lines: Sequence[Ints]
    """For each round, its lines of `predicted`."""
    rows: Ints
    """The row that each line is about."""
    predicted: Sequence[Floats]
    """For each model, a number or the classes' probabilities on each line."""

    @property
    def fixed_rounds(self) -> int:
        return len(self.lines)

    def run_rounds(self, rounds: range) -> Iterator[Round]:
        for index in rounds:
            lines = self.lines[index]
            yield self.judged(index, self.rows[lines], [own[lines] for own in self.predicted])


def lines_by_round(rows: Ints) -> list[Ints]:
    sizes = np.bincount(rows)
    if sizes.max() > MOST_ROUNDS:
        detail = f"row_ids: a row may have {MOST_ROUNDS:,} predictions; one has {sizes.max():,}."
        raise InputError("too_many_repeats", detail)
    order, starts = np.argsort(rows, kind="stable"), np.cumsum(sizes) - sizes
    return [order[starts[sizes > turn] + turn] for turn in range(sizes.max())]


def predicted_lines(
    columns: Mapping[str, pl.Series], models: Sequence[Predictions], name_of: RowName
) -> Bools:
    """Those that were held out. To drop a line for some models only would flatter them."""
    names = [name for model in models for name in model.columns]
    present = np.array([columns[name].is_not_null().to_numpy() for name in names])
    if (partial := present.any(axis=0) & ~present.all(axis=0)).any():
        line = int(partial.argmax())
        raise InputError(
            "missing_prediction",
            f"predictions: {names[present[:, line].argmin()]!r} is empty in {name_of(line)}, where "
            "others are not. Fill in what the model falls back on, or drop the row.",
        )
    return np.asarray(present[0])


def with_classes(outcome: Column, models: Sequence[Predictions]) -> Column:
    """A model may give its chance to a class that none of these rows has."""
    levels = [*(outcome.levels or ())]
    for model in models:
        for label in model.classes or ():
            if _place(label, levels) is None:
                levels.append(label)
    return Column(outcome.name, outcome.values, levels)


def _place(label: str, levels: Sequence[str | None]) -> int | None:
    """By its spelling or else its value, so that `1`, `1.0` and `true` name the same class."""
    if label in levels:
        return levels.index(label)
    values = [_value(str(level)) for level in levels]
    return values.index(_value(label)) if _value(label) in values else None


def _value(label: str) -> float | str:
    try:
        return _TRUTHS[label.casefold()] if label.casefold() in _TRUTHS else float(label)
    except ValueError:
        return label


def read_predictions(
    model: Predictions, columns: Mapping[str, pl.Series], outcome: Column, name_of: RowName
) -> Floats:
    levels, first = outcome.levels, columns[model.columns[0]]
    if levels is None:
        if not first.dtype.is_numeric():
            detail = f"predictions: {model.columns[0]!r} must hold numbers, as the target does."
            raise InputError("wrong_column_type", detail)
        return as_floats(first)
    values = {_value(str(level)) for level in levels}
    is_binary = values == {0, 1}
    if model.classes is None and (
        not first.dtype.is_numeric() or (not is_binary and set(first.unique()) <= values)
    ):
        return _certainties(model.columns[0], first, levels)
    classes = model.classes or {"1": model.columns[0]}
    if model.classes is None and not is_binary:
        raise InputError(
            "classes_needed",
            f"predictions: say which of {named(levels)} each column is the probability of, as in "
            '{"name": "v1", "classes": {"<class>": "<column>"}}. For a quantity, set `loss`.',
        )
    chances = np.full((len(first), len(levels)), np.nan)
    for label, name in classes.items():
        chances[:, _place(label, levels)] = as_floats(columns[name])
    unnamed, is_met = np.isnan(chances[0]), np.bincount(outcome.codes, minlength=len(levels)) > 0
    lacking = np.flatnonzero(unnamed & is_met).tolist()
    # The remainder may stand for one class, but not where a misspelt name could be that class.
    if len(lacking) > (not (~unnamed & ~is_met).any()):
        detail = f"predictions: {model.name!r} has no column for the class "
        raise InputError("classes_needed", f"{detail}{named(levels[at] for at in lacking)}.")
    chances[:, unnamed] = 0
    chances[:, lacking] = (1 - chances.sum(axis=1, keepdims=True)).clip(0)
    require_chances(chances, f"predictions: those of {model.name!r}", name_of)
    return chances


def _certainties(name: str, labels: pl.Series, levels: Sequence[str | None]) -> Floats:
    """A model that only names a class is taken to be sure of it."""
    given = Column.of(name, labels.cast(pl.String))
    places = [_place(str(label), levels) for label in given.levels or ()]
    if None in places:
        label = (given.levels or [])[places.index(None)]
        detail = f"predictions: {name!r} holds {label!r}, which is none of {named(levels)}."
        raise InputError("unknown_class", f"{detail} Give probabilities, or classes of the target.")
    return np.eye(len(levels)).take(np.array(places)[given.codes], axis=0)


def require_chances(chances: Floats, whose: str, name_of: RowName) -> None:
    is_valid = (np.abs(chances - 0.5) <= 0.5 + 1e-6).all(axis=1)
    if (wrong := ~is_valid | (np.abs(chances.sum(axis=1) - 1) > _ROUNDING)).any():
        raise InputError(
            "invalid_probabilities",
            f"{whose} in {name_of(int(wrong.argmax()))} must lie from 0 to 1 and add up to 1. "
            "Give probabilities rather than scores or percentages; for a quantity, set `loss`.",
        )
