"""A card as one query that SQLite and Postgres both run, to the API's own answers."""

from collections.abc import Iterator, Sequence

from app.risk.core import InputError
from app.risk.credit.card import Card, Characteristic, Mixture, ReasonFormat
from app.risk.credit.scoring import (
    CENTRED_CEILING,
    LARGEST_LOGIT,
    LEAST_WEIGHT,
    base_logits,
    combined,
    risk_of,
)

# Expressions by the quoted name of the column that each adds.
Layer = dict[str, str]

_TRUE, _FALSE = ("1", "1.0", "true", "t", "yes", "y"), ("0", "0.0", "false", "f", "no", "n")
# True on Postgres, whose `real` 0.7 widens to 0.699999988 unless it goes by way of text. SQLite's
# is a double already, and its text drops digits.
_HAS_SHORT_REALS = "CAST(0.1 AS REAL) <> CAST(0.1 AS DOUBLE PRECISION)"


def as_sql(
    card: Card, source: Sequence[str], reasons: int, format: ReasonFormat, missing: Sequence[str]
) -> str:
    """The columns of the table at the path `source`, the workings, and then the answers.

    Text that is one of `missing` counts as NULL.
    """
    used = {feature.name: at for at, feature in enumerate(card.features) if feature.used}
    features = {at: card.features[at] for at in used.values()}
    bins = {at: _name(f"bin {at + 1}: {name}") for name, at in used.items()}
    points = {at: _name(f"points {at + 1}: {name}") for name, at in used.items()}
    layers = [
        {bins[at]: _bin(feature, missing) for at, feature in features.items()},
        {points[at]: _points(feature, bins[at]) for at, feature in features.items()},
    ]
    members = [[used[f.name] for f in table.features if f.used] for table in card.tables]
    totals = [
        " + ".join([_double(repr(table.base_points)), *(points[at] for at in own)])
        for table, own in zip(card.tables, members, strict=True)
    ]
    offset, factor = _number(card.scaling.offset), _number(card.scaling.factor)
    logits = [f"({offset} - ({total})) / {factor}" for total in totals]
    if card.mixture is None:
        layers.append({'"card logit"': logits[0]})
        probability, total, gains = _sigmoid('"card logit"'), totals[0], ["1"]
    else:
        more, gains = _mixture_layers(card, card.mixture, logits)
        layers += more
        probability = '"card risk"'
        total = _rounded(
            f"{offset} + {factor} * LN((1 - {probability}) / {probability})", card.rounding
        )
    parts = {
        at: f"-{points[at]} * {gain}"
        for own, gain in zip(members, gains, strict=True)
        for at in own
    }
    if card.mixture and card.mixture.kind == "centred" and parts:
        layers += _bound_layers(card, list(parts.values()))
        parts = {at: f'{part} * "card share"' for at, part in parts.items()}
    losses = [
        f"SELECT {card.starts[at]} + {bins[at]} AS id, {part} AS loss" for at, part in parts.items()
    ]
    wording = _wording(card, format)
    answers = {
        "probability": probability,
        **{f"reason_{place + 1}": _reason(losses, place, wording) for place in range(reasons)},
        "points": total,
    }
    return _query(".".join(map(_name, source)), [*filter(None, layers), answers])


def _query(source: str, layers: Sequence[Layer]) -> str:
    """Each layer is materialised, or both databases would paste it into every use."""
    selects = []
    for step, layer in enumerate(layers, 1):
        added = "".join(f",\n  {value} AS {name}" for name, value in layer.items())
        selects.append(f"SELECT applicant.*{added}\nFROM {source} AS applicant")
        source = f'"card step {step}"'
    steps = [
        f'"card step {at}" AS MATERIALIZED (\n{own}\n)' for at, own in enumerate(selects[:-1], 1)
    ]
    return "WITH " + ", ".join(steps) + f"\n{selects[-1]};\n"


def _name(name: str) -> str:
    if not name or "\0" in name:
        raise InputError("unwritable_name", f"SQL cannot name a table or column {name!r}.")
    return '"' + name.replace('"', '""') + '"'


def _number(value: float) -> str:
    return f"({value!r})" if value < 0 else repr(value)


def _double(value: str) -> str:
    return f"CAST({value} AS DOUBLE PRECISION)"


def _literal(value: float | str) -> str:
    if not isinstance(value, str):
        return _number(value)
    # No quoted form holds NUL. This one matches on SQLite, and Postgres cannot store such a value.
    if "\0" in value:
        return f"CAST(x'{value.encode().hex()}' AS TEXT)"
    return "'" + value.replace("'", "''") + "'"


def _among(value: str, choices: Sequence[str]) -> str:
    return f"{value} IN ({', '.join(map(_literal, choices))})"


def _column(feature: Characteristic) -> str:
    # Qualified, since SQLite reads an unknown bare "name" as a string.
    return f"applicant.{_name(feature.name)}"


def _cell(feature: Characteristic) -> str:
    text = f"CAST({_column(feature)} AS TEXT)"
    return text if feature.binning.kind == "text" else f"TRIM({text})"


def _value(feature: Characteristic) -> str:
    """Whatever the column's type. NULL for text that is no number, which SQLite would make 0."""
    cell = _cell(feature)
    if feature.binning.kind == "text":
        return cell
    if feature.binning.kind == "boolean":
        true, false = (_among(f"LOWER({cell})", own) for own in (_TRUE, _FALSE))
        return f"CASE WHEN {true} THEN 1 WHEN {false} THEN 0 END"
    return (
        f"CASE WHEN LTRIM({cell}, '0123456789.eE+-') <> '' OR LTRIM({cell}, '.eE+-') = '' THEN NULL"
        f"\n      WHEN {_HAS_SHORT_REALS} THEN {_double(cell)}"
        f"\n      ELSE {_double(_column(feature))} END"
    )


def _bin(feature: Characteristic, missing: Sequence[str]) -> str:
    branches = "\n    ".join(_branches(feature, missing))
    inputs = f"SELECT {_cell(feature)} AS cell,\n      {_value(feature)} AS x LIMIT 1"
    return f"(SELECT CASE\n    {branches}\n  END FROM ({inputs}) AS own)"


def _branches(feature: Characteristic, missing: Sequence[str]) -> Iterator[str]:
    binning = feature.binning
    for code, special in enumerate(binning.special, binning.n_regular):
        yield f"WHEN x = {_literal(special)} THEN {code}"
    for code, group in enumerate(binning.groups):
        yield f"WHEN {_among('x', group)} THEN {code}"
    for code, cut in enumerate(binning.cuts):
        yield f"WHEN x < {_number(cut)} THEN {code}"
    if binning.kind != "text":
        yield f"WHEN x IS NOT NULL THEN {len(binning.cuts)}"
    if binning.has_missing:
        yield f"WHEN cell IS NULL OR {_among('cell', missing)} THEN {binning.size - 1}"
    yield f"ELSE {binning.size}"


def _points(feature: Characteristic, bin: str) -> str:
    own = " ".join(f"WHEN {at} THEN {_number(b.points)}" for at, b in enumerate(feature.bins))
    points = _double(f"CASE {bin} {own} ELSE {_number(feature.unseen_points)} END")
    if not (slope := feature.slope):
        return points
    held = _held("x", slope.lowest, slope.highest)
    line = _rounded(f"{_number(slope.points)} * ({held} - {_number(slope.centre)})", slope.rounding)
    return (
        f"{points} + CASE WHEN {bin} < {feature.binning.n_regular} THEN\n"
        f"    (SELECT {line} FROM (SELECT {_value(feature)} AS x LIMIT 1) AS own) ELSE 0 END"
    )


def _rounded(value: str, step: int | None) -> str:
    return f"FLOOR(({value}) / {step} + 0.5) * {step}" if step else value


def _held(value: str, lowest: float, highest: float) -> str:
    """The two databases have no MIN or LEAST in common."""
    low, high = _number(lowest), _number(highest)
    return (
        f"CASE WHEN {value} < {low} THEN {low} WHEN {value} > {high} THEN {high} ELSE {value} END"
    )


def _sigmoid(logit: str) -> str:
    return f"1 / (1 + EXP(-({_held(logit, -LARGEST_LOGIT, LARGEST_LOGIT)})))"


def _mixture_layers(
    card: Card, mixture: Mixture, sums: Sequence[str]
) -> tuple[list[Layer], list[str]]:
    """The way to "card risk", and what a lost point weighs in each subscale."""
    logits, risks, gains = (
        [f'"{word} {at + 1}"' for at in range(len(sums))] for word in ("logit", "risk", "gain")
    )
    chords = []
    bases = base_logits(card)[:, 0]
    for base, weight, logit, risk in zip(bases, mixture.weights, logits, risks, strict=True):
        run, level = f"({logit} - {_number(float(base))})", float(risk_of(base))
        chords.append(
            f"{max(weight, LEAST_WEIGHT)!r} * CASE WHEN ABS{run} > 1e-7 "
            f"THEN ({risk} - {level!r}) / {run} ELSE {level * (1 - level)!r} END"
        )
    terms = (f"{_number(w)} * {risk}" for w, risk in zip(mixture.weights, risks, strict=True))
    mixed = {'"card sum"': " + ".join([_number(mixture.intercept), *terms])}
    return [
        dict(zip(logits, sums, strict=True)),
        dict(zip(risks, map(_sigmoid, logits), strict=True)),
        dict(zip(gains, chords, strict=True)) | mixed,
        {'"card risk"': _probability(mixture, '"card sum"', risks)},
    ], gains


def _bound_layers(card: Card, parts: Sequence[str]) -> list[Layer]:
    """The "card share" of the harmful parts that a bound leaves, as in `Scores.contributions`."""
    bases = base_logits(card)
    base = combined(card.mixture, bases, risk_of(bases))[1].item()
    up, down, change = '"card up"', '"card down"', '"card change"'
    sums = {
        up: " + ".join(f"CASE WHEN {part} > 0 THEN {part} ELSE 0 END" for part in parts),
        down: " + ".join(f"CASE WHEN {part} < 0 THEN -({part}) ELSE 0 END" for part in parts),
        change: f'("card risk" - {base!r}) * {_number(card.scaling.factor)}',
    }
    share = (
        f"CASE WHEN {up} = 0 OR {change} + {down} <= 0 THEN 0 WHEN {change} > {up} THEN {change} "
        f"/ {up} WHEN {change} + {down} < {up} THEN ({change} + {down}) / {up} ELSE 1 END"
    )
    return [sums, {'"card share"': share}]


def _probability(mixture: Mixture, mixed: str, risks: list[str]) -> str:
    if mixture.kind == "logistic":
        return _sigmoid(mixed)
    if mixture.kind == "hedge":
        return _held(mixed, 0, 1 - 1e-15)
    least = " ".join(
        f"WHEN {' AND '.join(f'{risk} <= {other}' for other in risks[at:])} THEN {risk}"
        for at, risk in enumerate(risks)
    )
    floor = f"CASE {least} END"
    return _held(f"CASE WHEN {mixed} < {floor} THEN {floor} ELSE {mixed} END", 0, CENTRED_CEILING)


def _wording(card: Card, format: ReasonFormat) -> str:
    """The branches from a bin's id to its words, for the bins that can lose points."""
    words = card.reasons(format)
    return "".join(
        f"\n    WHEN {start + code} THEN {_literal(words[start + code])}"
        for feature, start in zip(card.features, card.starts, strict=False)
        for code, points in enumerate([*(b.points for b in feature.bins), feature.unseen_points])
        if points < 0 or feature.slope
    )


def _reason(losses: Sequence[str], place: int, wording: str) -> str:
    if not wording:
        return "CAST(NULL AS TEXT)"
    rows = "\n    UNION ALL ".join(losses)
    return (
        f"CASE (SELECT id FROM (\n    {rows}\n  ) AS losses WHERE loss > 1e-12 "
        f"ORDER BY loss DESC, id LIMIT 1 OFFSET {place}){wording}\n  END"
    )
