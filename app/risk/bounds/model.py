"""A fitted model of rows' tails, and its form in storage."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from app.risk.bounds.boosting import Ensemble
from app.risk.bounds.familiarity import Familiarity
from app.risk.bounds.inputs import Binned, Binning, BoundsInput
from app.risk.bounds.law import Law, Rows
from app.risk.bounds.options import BoundsOptions
from app.risk.core import Column, Floats, InputError, Loss, Result, losses

Form = Literal["scale", "centre_and_scale", "chance_and_scale", "chance"]
# Reasons and effects are told of the level for this period.
TOLD_PERIOD = 100.0


@dataclass(frozen=True)
class Term:
    """A row's centre, log scale or log odds: a start, and an ensemble's value in some unit."""

    start: float
    start_margin: float
    unit: float
    spread_factor: float
    """Turns the SD between the members into the margin of an interval."""
    noise: float
    """That SD, over the data's rows."""
    usual: Floats
    """What each input adds in the data, on average."""
    reach: Floats
    """The furthest that it strays from that."""
    ensemble: Ensemble

    def __call__(self, binned: Binned, explained: bool) -> tuple[Floats, Floats | None, Any]:
        """The values, their margins, and what each input adds beyond the usual."""
        if not self.ensemble.rounds:
            margin = np.array([self.start_margin]) if self.start_margin else None
            return np.array([self.start]), margin, 0.0
        members, parts = self.ensemble(binned.codes, explained=explained)
        mean = members.mean(axis=0)
        members -= mean
        variance = np.einsum("mr,mr->r", members, members) * (self.spread_factor**2 / len(members))
        if binned.unknown.any():
            variance += self.reach**2 @ binned.unknown
        margin = np.sqrt(self.unit**2 * variance + self.start_margin**2)
        added = self.unit * (parts - self.usual[:, None]) if explained else 0.0
        return self.start + self.unit * mean, margin, added


class Description(Result):
    """All of a model that is no array."""

    version: Literal[1] = 1
    form: Form
    inputs: list[BoundsInput]
    options: BoundsOptions
    chance_column: str | None = None
    """A predicted chance of a 1, which leaves its row only two possible losses."""
    loss: Loss | None = None


def two_losses(chances: Floats, loss: Loss) -> tuple[Floats, Floats]:
    """The loss if the likelier class occurs, and the log of how much more it is otherwise."""
    # A missing chance marks the row as unfamiliar. Meanwhile it is taken to be far from either end.
    sure = np.nan_to_num(np.maximum(chances, 1 - chances), nan=0.75)
    right, wrong = (losses(np.full(len(sure), actual), sure, loss) for actual in (1.0, 0.0))
    return right, np.log(np.maximum(wrong - right, 1e-12))


@dataclass(frozen=True)
class BoundsModel:
    description: Description
    centre: Term
    scale: Term
    odds: Term
    law: Law
    familiarity: Familiarity

    @cached_property
    def binning(self) -> Binning:
        return Binning(self.description.inputs)

    @cached_property
    def kinds(self) -> dict[str, Any]:
        """Of the columns that a row must have."""
        return {each.column: each.kind for each in self.description.inputs}

    @cached_property
    def record_ends(self) -> Floats:
        """By input: the last time in the data, where time has an effect, and otherwise ∞."""
        reaches = self.centre.reach + self.scale.reach + self.odds.reach
        is_trend = [each.view == "time" for each in self.description.inputs] & (reaches > 0)
        return np.where(is_trend, [each.span[1] for each in self.description.inputs], np.inf)

    def rows(
        self, columns: Mapping[str, Column], binned: Binned, *, explained: bool = False
    ) -> tuple[Rows, Rows]:
        """Their laws, and what each input adds to those."""
        terms = (term(binned, explained) for term in (self.centre, self.scale, self.odds))
        (centre, log_scale, log_odds), margins, parts = zip(*terms, strict=True)
        if (name := self.description.chance_column) and self.description.loss:
            if (wrong := np.abs(columns[name].values - 0.5) > 0.5).any():
                detail = f"{name!r} is a probability, but holds {columns[name].values[wrong][0]:g}."
                raise InputError("wrong_value", detail)
            centre, log_scale = two_losses(columns[name].values, self.description.loss)
        centre = np.broadcast_to(centre, binned.codes.shape[1])
        return Rows(centre, log_scale, log_odds, *margins), Rows(*parts)

    def told(self, rows: Rows) -> Floats:
        """What reasons speak of: a level or, of two outcomes, the chance of the worse."""
        if self.description.form == "chance":
            return np.asarray(expit(rows.log_odds) + 0 * rows.centre)
        return self.law.level(rows, TOLD_PERIOD)

    def arrays(self) -> dict[str, NDArray[Any]]:
        text = np.frombuffer(self.description.model_dump_json().encode(), np.uint8)
        return {"description": text, **_flattened(self, "")}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        description = Description.model_validate_json(arrays["description"].tobytes())
        return cls(description, *(_built(own.type, own.name, arrays) for own in fields(cls)[1:]))


_PARTS = (Term, Ensemble, Law, Familiarity)


def _flattened(part: Any, path: str) -> dict[str, NDArray[Any]]:
    arrays: dict[str, NDArray[Any]] = {}
    for field in fields(part):
        if field.type in _PARTS:
            arrays |= _flattened(getattr(part, field.name), f"{path}{field.name}.")
        elif field.type is not Description:
            arrays[path + field.name] = np.asarray(getattr(part, field.name))
    return arrays


def _built(kind: Any, path: str, arrays: Mapping[str, NDArray[Any]]) -> Any:
    if kind not in _PARTS:
        return arrays[path] if arrays[path].ndim else arrays[path].item()
    return kind(*(_built(own.type, f"{path}.{own.name}", arrays) for own in fields(kind)))
