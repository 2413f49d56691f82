"""A card as one flat table that holds all it takes to reproduce a score."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from app.risk.credit import UNSEEN, Card, Characteristic

_SCHEMA = {
    **dict.fromkeys(("subscale", "feature", "kind", "label", "categories"), pl.String),
    **dict.fromkeys(("lower", "upper", "value", "points", "effect"), pl.Float64),
    **dict.fromkeys(("goods", "bads", "woe"), pl.Float64),
    **dict.fromkeys(("code", "letter"), pl.String),
}


def points_frame(card: Card) -> pl.DataFrame:
    rows: list[dict[str, Any]] = [
        {"kind": "scaling", "label": name, "value": value} for name, value in card.scaling
    ]
    if card.rounding:
        rows.append({"kind": "rounding", "value": card.rounding})
    if mixture := card.mixture:
        rows.append({"kind": "mixture", "label": mixture.kind, "value": mixture.intercept})
    for index, table in enumerate(card.tables):
        own: list[dict[str, Any]] = [{"kind": "base", "points": table.base_points}]
        if mixture:
            own.append({"kind": "weight", "value": mixture.weights[index]})
        for feature in table.features:
            own += [{"feature": feature.name, **row} for row in _rows(feature) if feature.used]
        rows += [{"subscale": table.subscale, **row} for row in own]
    return pl.DataFrame(rows, schema=_SCHEMA)


def _rows(feature: Characteristic) -> Iterator[dict[str, Any]]:
    binning, edges = feature.binning, [None, *feature.binning.cuts, None]
    rules: list[dict[str, Any]] = [
        {"kind": "categories", "categories": json.dumps(binning.groups[at], ensure_ascii=False)}
        if binning.kind == "text"
        else {"kind": "range", "lower": edges[at], "upper": edges[at + 1]}
        for at in range(binning.n_regular)
    ]
    for value in binning.special:
        named = json.dumps([value], ensure_ascii=False)
        rules.append(
            {"kind": "special"}
            | ({"categories": named} if isinstance(value, str) else {"value": value})
        )
    reasons = [
        {"code": f"{feature.name}:{code}", "letter": letter}
        for code, letter in enumerate(feature.letters)
    ]
    for rule, bin, reason in zip(
        [*rules, {"kind": "missing"}], feature.bins, reasons, strict=False
    ):
        yield rule | reason | bin.model_dump(exclude={"iv", "thin"})
    if slope := feature.slope:
        yield {
            "kind": "slope",
            "label": "added per unit above the value, between lower and upper",
            "lower": slope.lowest,
            "upper": slope.highest,
            "value": slope.centre,
            "points": slope.points,
        }
    yield {"kind": "unseen", "label": UNSEEN, "points": feature.unseen_points, **reasons[-1]}
