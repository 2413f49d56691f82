"""From a table, as real ones are, to the rows and features that a model can learn from."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from app.risk.assessment.cross_validation import CrossValidation
from app.risk.assessment.options import AssessmentOptions
from app.risk.assessment.splits import Splitter, SplitType
from app.risk.core import Column, InputError, Ints, Loss, Notice

FEWEST_ROWS = 50
MOST_CLASSES = 100
_MOST_LEVELS = 100
_LARGEST_NUMBER = 1e50
_STRATA = 10
_CLASS_LOSSES = ("log_loss", "brier")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|index|key|rownames|row|unnamed)($|[\W_]))|[a-z]I[dD]$")
_GROUP_NAME = re.compile(r"(?i:(^|[\W_])id$)|[a-z]I[dD]$")


def cross_validation_of(
    columns: Mapping[str, pl.Series],
    target: str,
    by: str | None,
    names: Sequence[str],
    options: AssessmentOptions,
) -> CrossValidation:
    """`target`, `by` (the split's column) and the features' `names` are keys of `columns`."""
    columns = {name: _without_nan(column) for name, column in columns.items()}
    rows, height = _ordered_rows(options, columns, target, by), len(columns[target])
    notices = []
    if missing := height - len(rows):
        message = f"{missing:,} rows have no {target!r} and were left out."
        notices.append(Notice(code="missing_targets", message=message))
    if not np.array_equal(rows, np.arange(height)):
        columns = {name: column.gather(rows) for name, column in columns.items()}
    loss = _loss(options, target, columns[target])
    outcome = _outcome(target, columns[target], loss, rows)
    features = _features({name: columns[name] for name in names}, rows, options, notices)
    notices += _leaks(features, options)
    splitter = _splitter(options, outcome, None if by is None else columns[by])
    return CrossValidation(rows, features, outcome, splitter, options.learners, loss, notices)


def _without_nan(column: pl.Series) -> pl.Series:
    return column.fill_nan(None) if column.dtype.is_float() and column.is_nan().any() else column


def _ordered_rows(
    options: AssessmentOptions, columns: Mapping[str, pl.Series], target: str, by: str | None
) -> Ints:
    """The rows that have a target, with groups together and moments in order."""
    rows = np.flatnonzero(columns[target].is_not_null().to_numpy())
    if len(rows) < FEWEST_ROWS:
        raise InputError(
            "too_few_rows",
            f"target: {target!r} has {len(rows)} values; an assessment needs {FEWEST_ROWS} rows.",
        )
    if by is None or options.split.type == "stratified":
        return rows
    keys = columns[by].gather(rows)
    if keys.has_nulls():
        row = rows[keys.is_null().arg_true()[0]]
        detail = f"split.column: {by!r} is empty in row {row} (from 0). Fill it in or drop the row."
        raise InputError("missing_split_value", detail)
    return rows[np.argsort(_codes(keys), kind="stable")]


def _codes(column: pl.Series) -> Ints:
    """Ranks from 0, with missing cells last."""
    ranks = column.rank("dense").cast(pl.Int64) - 1
    return ranks.fill_null(column.n_unique() - 1).to_numpy(writable=True)


def _loss(options: AssessmentOptions, name: str, target: pl.Series) -> Loss:
    is_number, learners = target.dtype.is_numeric(), options.learners
    loss = options.loss
    if loss == "auto":
        may_regress = all(each.regressor for each in learners)
        may_classify = all(each.classifier for each in learners)
        classes = not is_number or not may_regress or (may_classify and _is_binary(target))
        loss = "log_loss" if classes else "absolute"
    if loss not in _CLASS_LOSSES and not is_number:
        detail = f"loss: {name!r} holds classes, not numbers; use `log_loss` or `brier`."
        raise InputError("wrong_loss", detail)
    for learner in learners:
        if not (learner.classifier if loss in _CLASS_LOSSES else learner.regressor):
            predicts = "classes" if learner.classifier else "numbers"
            raise InputError(
                "wrong_model",
                f"model: {learner.type} predicts {predicts}, so it cannot be judged by the loss "
                f"`{loss}` on {name!r}. Choose another model, loss or target.",
            )
    return loss


def _is_binary(target: pl.Series) -> bool:
    return target.head(100).n_unique() <= 2 and target.n_unique() == 2


def _outcome(name: str, target: pl.Series, loss: Loss, rows: Ints) -> Column:
    if target.min() == target.max():
        raise InputError("constant_target", f"target: {name!r} never varies; choose another.")
    if loss in _CLASS_LOSSES:
        if (count := target.n_unique()) > min(MOST_CLASSES, len(rows) // 2):
            raise InputError(
                "too_many_classes",
                f"target: {name!r} has {count:,} classes in {len(rows):,} rows, and may have "
                f"{MOST_CLASSES} that recur. For a quantity, choose a regression model and loss.",
            )
        labels = target.unique().sort().cast(pl.String).to_list()
        return Column(name, _codes(target).astype(float), labels)
    values = _numbers(name, target, rows).values
    if loss == "relative" and not values.all():
        row = rows[np.argmin(np.abs(values))]
        detail = f"loss: {name!r} is 0 in row {row} (from 0), where a relative error has no value."
        raise InputError("zero_actual", f"{detail} Use `absolute`, or drop such rows.")
    return Column(name, values)


def _numbers(name: str, column: pl.Series, rows: Ints) -> Column:
    numbers = Column.of(name, column)
    values = numbers.values
    if (huge := np.abs(values) > _LARGEST_NUMBER).any():
        raise InputError(
            "number_too_large",
            f"Column {name!r} holds {values[huge][0]:g} in row {rows[huge][0]} (from 0), and "
            f"models take numbers up to {_LARGEST_NUMBER:g}. Empty the cell or change the unit.",
        )
    return numbers


def _features(
    columns: Mapping[str, pl.Series], rows: Ints, options: AssessmentOptions, notices: list[Notice]
) -> list[Column]:
    features, useless = [], []
    for name, column in columns.items():
        if column.head(100).n_unique() == 1 and column.n_unique() == 1:
            useless.append(f"{name!r} (constant)")
        elif _is_identifier(name, column, chosen=options.features is not None):
            useless.append(f"{name!r} (an identifier)")
        elif column.dtype.is_numeric() or column.dtype.is_temporal():
            features.append(_numbers(name, column, rows))
        else:
            features.append(_category(Column.of(name, column.cast(pl.String))))
    message = f"No model can learn from {', '.join(useless[:20]) or 'the target alone'}"
    if not features:
        raise InputError("no_features", f"features: {message}. Add a column that predicts it.")
    if useless:
        notices.append(Notice(code="features_left_out", message=f"{message}: left out."))
    return features


def _leaks(features: Sequence[Column], options: AssessmentOptions) -> Iterator[Notice]:
    """Signs that the splits let a model see what it will not have seen in use."""
    if options.split.type != "time" and (dated := [each.name for each in features if each.is_time]):
        message = (
            f"The rows have times ({dated[0]!r}), and these splits let the model learn from later "
            "rows. If it is to predict the future, its errors will be larger than those here: "
            "set `split` to type `time` with that column."
        )
        yield Notice(code="time_ignored", message=message)
    owners = [each.name for each in features if _names_groups(each)]
    if owners and options.split.type not in ("grouped", "time"):
        message = (
            f"Rows that share a {owners[0]!r} fall on both sides of these splits. If the model is "
            "to meet new ones, its errors may be larger than those here: set `split` to type "
            "`grouped` with that column."
        )
        yield Notice(code="groups_ignored", message=message)


def _names_groups(feature: Column) -> bool:
    """Values that recur under a name such as `patient_id`."""
    values = feature.values
    return bool(_GROUP_NAME.search(feature.name)) and len(np.unique(values)) < len(values)


def _is_identifier(name: str, column: pl.Series, *, chosen: bool) -> bool:
    """Text that hardly repeats, or whole numbers that never do under a name such as `order_id`."""
    if column.dtype == pl.String:
        return column.n_unique() > 0.9 * len(column)
    if chosen or not column.dtype.is_numeric() or not _ID_NAME.search(name):
        return False
    return column.n_unique() == len(column) and bool((column % 1 == 0).all())


def _category(column: Column) -> Column:
    """The commonest labels keep their own level, and the rest share one."""
    name, codes = column.name, column.codes
    labels = [*(column.levels or ()), None][: codes.max() + 1]
    if len(labels) <= _MOST_LEVELS:
        return Column(name, codes.astype(float), labels)
    common = np.argsort(-np.bincount(codes), kind="stable")[: _MOST_LEVELS - 1]
    levels = np.full(len(labels), float(len(common)))
    levels[common] = np.arange(len(common))
    return Column(name, levels[codes], [*(labels[code] for code in common), "(a rare value)"])


def _splitter(options: AssessmentOptions, outcome: Column, by: pl.Series | None) -> Splitter:
    asked = options.split.type
    kind: SplitType = asked if asked != "auto" else "stratified" if outcome.levels else "random"
    codes = np.arange(len(outcome.values))
    if by is not None:
        codes = _codes(by)
    elif kind == "stratified":
        cuts = np.quantile(outcome.values, np.arange(1, _STRATA) / _STRATA)
        codes = outcome.values.astype(int) if outcome.levels else cuts.searchsorted(outcome.values)
    splitter = Splitter(kind, codes, options.test_size, options.seed, options.split.gap)
    if kind == "grouped" and splitter.n_units < 2:
        raise InputError("too_few_groups", "split.column: it must tell at least two groups apart.")
    if kind == "time" and splitter.first_tested - splitter.gap < 2:
        raise InputError(
            "too_few_moments",
            f"split: {splitter.n_units} distinct times and a gap of {splitter.gap} leave too "
            "little to train on. Use a smaller gap or a finer column.",
        )
    return splitter
