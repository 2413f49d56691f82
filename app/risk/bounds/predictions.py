"""What a model says of new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from app.risk.bounds.boosting import Ensemble
from app.risk.bounds.familiarity import UNFAMILIAR_BELOW, Familiarity
from app.risk.bounds.inputs import Binning, inputs_of
from app.risk.bounds.law import Rows
from app.risk.bounds.model import BoundsModel
from app.risk.bounds.options import RowLimit
from app.risk.core import Bools, Column, Floats, Ints, kernel

# An input that adds less than this share of the level's height, or of the chance, is no reason.
_LEAST_REASON = 0.05


@dataclass(frozen=True)
class Predictions:
    """The last axis is the rows'. An estimate comes with its lower and its upper end."""

    levels: list[Floats]
    probability: Floats | None
    familiarity: Floats
    breaks_limit: Bools
    reasons: Ints
    """Inputs, the strongest first, or −1."""
    effects: Floats
    unknown: Bools
    """By input, as are the next."""
    outside: Bools
    later: Bools
    """After the record of a time that matters."""

    @property
    def is_unfamiliar(self) -> Bools:
        return self.familiarity < UNFAMILIAR_BELOW

    @property
    def refer(self) -> Bools:
        return self.is_unfamiliar | self.breaks_limit


@np.errstate(over="ignore")
def predict(
    model: BoundsModel,
    columns: Mapping[str, Column],
    periods: Sequence[float],
    limit: RowLimit | None = None,
    refer_above: float | None = None,
    n_reasons: int = 0,
) -> Predictions:
    binned = model.binning(columns)
    rows, parts = model.rows(columns, binned, explained=n_reasons > 0)
    n_rows = len(rows.centre)
    probability, breaks_limit = None, np.zeros(n_rows, dtype=bool)
    if limit:
        probability = model.law.chances(rows, limit.tolerance)
        breaks_limit = probability[0] > (1 / limit.period if refer_above is None else refer_above)
    reasons, effects = np.full((n_reasons, n_rows), -1), np.zeros((n_reasons, n_rows))
    if any(np.ndim(own) for own in (parts.centre, parts.log_scale, parts.log_odds)):
        _strongest(*_effects(model, rows, parts), reasons, effects)
    return Predictions(
        [model.law.levels(rows, period) for period in periods],
        probability,
        model.familiarity(binned),
        breaks_limit,
        reasons,
        effects,
        binned.unknown,
        model.familiarity.outside(binned),
        binned.numbers > model.record_ends[:, None],
    )


def compile_kernels() -> None:
    """Those that predictions run."""
    column = Column("x", np.arange(4.0))
    binning = Binning(inputs_of(column))
    binned = binning({"x": column})
    Ensemble.flat(1, rounds=1)(binned.codes)
    Familiarity.of(binning, binned, np.arange(4), np.random.default_rng(0))
    _strongest(binned.numbers, column.values, np.zeros((1, 4), np.int64), np.zeros((1, 4)))


def _effects(model: BoundsModel, rows: Rows, parts: Rows) -> tuple[Floats, Floats]:
    """What would go if each input added only what it usually does, and the least that counts."""
    without = Rows(
        rows.centre - parts.centre, rows.log_scale - parts.log_scale, rows.log_odds - parts.log_odds
    )
    told = model.told(rows)
    height = told if model.description.form == "chance" else np.abs(told - rows.centre)
    return told - model.told(without), _LEAST_REASON * height


@kernel
def _strongest(effects: Floats, least: Floats, inputs: Ints, kept: Floats) -> None:
    for at in range(len(effects)):
        for row in range(effects.shape[1]):
            effect, place = effects[at, row], len(kept) - 1
            if effect > least[row] and effect > kept[place, row]:
                while place and effect > kept[place - 1, row]:
                    kept[place, row] = kept[place - 1, row]
                    inputs[place, row] = inputs[place - 1, row]
                    place -= 1
                kept[place, row], inputs[place, row] = effect, at
