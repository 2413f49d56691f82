"""A card as one SELECT that SQLite and Postgres both run, to the same points."""

from collections.abc import Iterator

from app.risk.core import InputError
from app.risk.credit.card import Card, Characteristic, Mixture, PointsTable
from app.risk.credit.scoring import CENTRED_CEILING, LARGEST_LOGIT


def as_sql(card: Card, source: str) -> str:
    """Every column of the table `source`, and `points`."""
    rows = f"FROM {_name(source)} AS applicant"
    if card.mixture is None:
        return f"SELECT applicant.*,\n  {_total(card.tables[0])} AS points\n{rows};\n"
    offset, factor = _number(card.scaling.offset), _number(card.scaling.factor)
    logits = ",\n".join(
        f"  ({offset} - ({_total(table)})) / {factor} AS logit_{index}"
        for index, table in enumerate(card.tables)
    )
    risks = [f"risk_{index}" for index in range(len(card.tables))]
    sigmoids = ", ".join(f"{_sigmoid(f'logit_{at}')} AS {risk}" for at, risk in enumerate(risks))
    terms = "".join(
        f" + {_number(weight)} * {risk}"
        for weight, risk in zip(card.mixture.weights, risks, strict=True)
    )
    points = f"{offset} + {factor} * LN((1 - mixed_risk) / mixed_risk)"
    return (
        f"SELECT applicant.*, (\n SELECT {points} FROM (\n"
        f"  SELECT {_probability(card.mixture, risks)} AS mixed_risk FROM (\n"
        f"  SELECT *, {_number(card.mixture.intercept)}{terms} AS mixed FROM (\n"
        f"  SELECT {sigmoids} FROM (SELECT\n{logits}\n"
        f"  ) AS logits) AS risks) AS sums) AS mixture\n) AS points\n{rows};\n"
    )


def _name(name: str) -> str:
    if not name or "\0" in name:
        raise InputError("unwritable_name", f"SQL cannot name a table or column {name!r}.")
    return '"' + name.replace('"', '""') + '"'


def _number(value: float) -> str:
    return f"({value!r})" if value < 0 else repr(value)


def _literal(value: float | str) -> str:
    if not isinstance(value, str):
        return _number(value)
    # No quoted form holds NUL. This one matches on SQLite, and Postgres cannot store such a value.
    if "\0" in value:
        return f"CAST(x'{value.encode().hex()}' AS TEXT)"
    return "'" + value.replace("'", "''") + "'"


def _total(table: PointsTable) -> str:
    cases = [
        "CASE\n    " + "\n    ".join(_branches(feature)) + "\n  END"
        for feature in table.features
        if feature.used
    ]
    return "\n  + ".join([f"CAST({table.base_points!r} AS DOUBLE PRECISION)", *cases])


def _branches(feature: Characteristic) -> Iterator[str]:
    binning, points = feature.binning, [_number(bin.points) for bin in feature.bins]
    # Qualified, since SQLite reads an unknown bare "name" as a string.
    value = f"applicant.{_name(feature.name)}"
    unseen = _number(feature.unseen_points)
    yield f"WHEN {value} IS NULL THEN {points[-1] if binning.has_missing else unseen}"
    if binning.kind != "number":
        value = f"CAST({value} AS {'TEXT' if binning.kind == 'text' else 'INTEGER'})"
    for special, own in zip(binning.special, points[binning.n_regular :], strict=False):
        yield f"WHEN {value} = {_literal(special)} THEN {own}"
    if binning.kind == "text":
        for group, own in zip(binning.groups, points, strict=False):
            yield f"WHEN {value} IN ({', '.join(map(_literal, group))}) THEN {own}"
        yield f"ELSE {unseen}"
    elif slope := feature.slope:
        held = _held(value, slope.lowest, slope.highest)
        yield f"ELSE {points[0]} + {_number(slope.points)} * ({held} - {_number(slope.centre)})"
    else:
        for cut, own in zip(binning.cuts, points, strict=False):
            yield f"WHEN {value} < {_number(cut)} THEN {own}"
        yield f"ELSE {points[len(binning.cuts)]}"


def _held(value: str, lowest: float, highest: float) -> str:
    """The two databases have no MIN or LEAST in common."""
    low, high = _number(lowest), _number(highest)
    return (
        f"CASE WHEN {value} < {low} THEN {low} WHEN {value} > {high} THEN {high} ELSE {value} END"
    )


def _sigmoid(logit: str) -> str:
    return f"1 / (1 + EXP(-({_held(logit, -LARGEST_LOGIT, LARGEST_LOGIT)})))"


def _probability(mixture: Mixture, risks: list[str]) -> str:
    if mixture.kind == "logistic":
        return _sigmoid("mixed")
    if mixture.kind == "hedge":
        return _held("mixed", 0, 1 - 1e-15)
    least = " ".join(
        f"WHEN {' AND '.join(f'{risk} <= {other}' for other in risks[at:])} THEN {risk}"
        for at, risk in enumerate(risks)
    )
    floor = f"CASE {least} END"
    return _held(f"CASE WHEN mixed < {floor} THEN {floor} ELSE mixed END", 0, CENTRED_CEILING)
