"""Score JSON rows or a stored dataset."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl

from app.datasets import store
from app.features.scorecards import columns
from app.features.scorecards.scoring_models import (
    LARGEST,
    MAX_CELLS_IN_BODY,
    DatasetToScore,
    RowsToScore,
    ScoredDataset,
    ScoringOptions,
)
from app.infra.database import Database
from app.risk.credit.book import Column
from app.risk.credit.card import Card
from app.risk.credit.scoring import Scores
from app.risk.types import Floats, InputError

Mapper = Callable[[Floats], Floats]


def _figures(
    scores: Scores,
    options: ScoringOptions,
    amounts: Mapping[str, Column],
    recalibrate: Mapper | None,
) -> dict[str, Floats]:
    """Expected loss = probability × loss given default × exposure."""
    figures = {"probability": scores.probability, "points": scores.points}
    loss = scores.probability
    if recalibrate:
        loss = figures["recalibrated_probability"] = recalibrate(loss)
    if options.exposure is not None:
        for field, most in LARGEST.items():
            given = getattr(options, field)
            factor = np.asarray(amounts.get(given, given))
            if not (fine := (factor >= 0) & (factor <= most)).all():
                detail = (
                    f"{field}: {given!r} must be from 0 to {most:g}; see index {fine.argmin()}."
                )
                raise InputError("wrong_value", detail)
            loss = loss * factor
        figures["expected_loss"] = loss
    return figures


def score_rows(card: Card, request: RowsToScore, recalibrate: Mapper | None) -> dict[str, Any]:
    """A `ScoredRows` as plain data, since building the models would take most of the time."""
    kinds, rows = columns.kinds_of(card), request.rows
    columns.require_size(len(rows), len(kinds), MAX_CELLS_IN_BODY)
    scores = Scores(card, columns.from_rows(rows, kinds))
    amounts = columns.from_rows(rows, request.loss_columns)
    figures = _figures(scores, request, amounts, recalibrate)
    contributions = np.array(list(scores.contributions()))
    reasons = scores.reasons(request.reasons, contributions)
    answers: list[dict[str, Any]] = [
        {
            **dict(zip(figures, numbers, strict=True)),
            "reasons": [
                {
                    "code": reasons.codes[at],
                    "feature": reasons.features[at],
                    "message": f"{reasons.statements[at]}, which adds {100 * effect:.2f} "
                    "percentage points",
                    "effect": effect,
                }
                for at, effect in zip(ids, effects, strict=True)
                if at >= 0
            ],
            "linearised": {
                "probability": linearised,
                "raw": raw,
                "base": scores.base,
                "contributions": dict(zip(kinds, parts, strict=True)),
                "clipped": linearised != raw,
            },
            "unseen": [],
        }
        for numbers, ids, effects, linearised, raw, parts in zip(
            np.transpose(list(figures.values())).tolist(),
            reasons.ids.tolist(),
            reasons.effects.tolist(),
            scores.linearised.tolist(),
            scores.raw.tolist(),
            contributions.T.tolist(),
            strict=True,
        )
    ]
    for name, unseen in scores.unseen.items():
        for index in np.flatnonzero(unseen):
            answers[index]["unseen"].append(name)
    for answer, risks in zip(
        answers, scores.risks.T.tolist() if card.mixture else (), strict=False
    ):
        answer["subscales"] = _by_subscale(card, risks, answer["linearised"]["contributions"])
    return {"scores": answers, "warnings": scores.warnings()}


def _by_subscale(card: Card, risks: list[float], parts: dict[str, float]) -> list[dict[str, Any]]:
    subscales = []
    for table, risk in zip(card.tables, risks, strict=True):
        own = {feature.name: parts[feature.name] for feature in table.features}
        total = sum(own.values())
        subscales.append(
            {"name": table.subscale, "risk": risk, "contribution": total, "contributions": own}
        )
    return subscales


def score_dataset(
    database: Database, card: Card, request: DatasetToScore, recalibrate: Mapper | None
) -> tuple[store.Packed, ScoredDataset]:
    dataset, kinds = store.describe(database, request.dataset), columns.kinds_of(card)
    columns.require_features(dataset, kinds)
    for name in request.loss_columns:
        dataset.column(name, "number")
    table = columns.read(database, dataset, [*kinds, *request.loss_columns, *request.keep])
    scores = Scores(card, columns.from_table(table, kinds))
    figures = _figures(
        scores, request, columns.from_table(table, request.loss_columns), recalibrate
    )
    output: dict[str, Any] = {**figures, "linearised_probability": scores.linearised}
    reasons = scores.reasons(request.reasons, scores.contributions())
    # The id -1 picks the last entry.
    statements = pl.Series([*reasons.statements, None], dtype=pl.String)
    for place, ids in enumerate(reasons.ids.T, 1):
        output[f"reason_{place}"] = statements.gather(ids.astype(np.int64))
    output["unseen"] = np.any(
        [np.zeros(dataset.n_rows, dtype=bool), *scores.unseen.values()], axis=0
    )
    if request.contributions:
        output |= {
            f"contribution:{n}": own for n, own in zip(kinds, scores.contributions(), strict=True)
        }
    if clash := [name for name in request.keep if name in output]:
        raise InputError("repeated_column", f"keep: the scores have a column {clash[0]!r} already.")
    frame = pl.DataFrame({**{name: table[name] for name in request.keep}, **output})
    packed = store.pack(frame, name=f"Scores of {dataset.id}", warnings=scores.warnings())
    losses = figures.get("expected_loss")
    return packed, ScoredDataset(
        dataset=packed.description.id,
        n_rows=dataset.n_rows,
        mean_probability=scores.probability.mean(),
        expected_loss=None if losses is None else losses.sum(),
        warnings=packed.description.warnings,
    )
