"""Some models on one table, and how a round of their cross-validation is run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from app.risk.assessment import training
from app.risk.assessment.design import Design, encode
from app.risk.assessment.gram import ridge_predictions
from app.risk.assessment.models import Learner
from app.risk.assessment.splits import Split, Splitter
from app.risk.core import (
    LEAST_PROBABILITY,
    Bools,
    Column,
    Floats,
    InputError,
    Ints,
    Loss,
    Notice,
    losses,
)

# Its square must still be a number.
_LARGEST_ERROR = 1e140


@dataclass(frozen=True)
class Round:
    """The arrays have a line per model."""

    index: int
    test: Ints
    predicted: Floats
    """For classes, the probability given to the actual one."""
    errors: Floats
    converged: Bools


@dataclass(frozen=True)
class CrossValidation:
    positions: Ints
    """Where each row stands in the dataset."""
    features: Sequence[Column]
    outcome: Column
    splitter: Splitter
    learners: Sequence[Learner]
    loss: Loss
    notices: Sequence[Notice] = ()

    @cached_property
    def design(self) -> Design:
        return encode(self.features, self.outcome.values)

    @cached_property
    def _penalties(self) -> dict[int, float]:
        """Of the models that the Gram matrix solves. On a wide table it is no saving."""
        width = sum(feature.width for feature in self.features)
        return {
            place: getattr(learner.params, "alpha", 0.0)
            for place, learner in enumerate(self.learners)
            if learner.type in ("linear", "ridge") and width < len(self.positions) / 2
        }

    @property
    def largest_loss(self) -> float:
        if self.loss == "brier":
            return 1.0 if len(self.outcome.levels or ()) == 2 else 2.0
        return float(-np.log(LEAST_PROBABILITY)) if self.loss == "log_loss" else np.inf

    @property
    def needs_training(self) -> bool:
        """Whether rounds cost more than it would to send their errors to another process."""
        return len(self._penalties) < len(self.learners)

    def run_rounds(self, rounds: range) -> Iterator[Round]:
        if self.needs_training:
            import sklearn  # noqa: F401 (its threads can be limited only once it is loaded)
        splits, alphas = self.splitter.splits(rounds), list(self._penalties.values())
        solutions = (
            ridge_predictions(self.design, splits, alphas)
            if alphas
            else ((split, None) for split in splits)
        )
        # The order of a threaded sum, and so its last digits, would depend on the machine.
        with threadpool_limits(1), np.errstate(all="ignore"):
            for split, solved in solutions:
                yield self._round(split, self._fits(split, solved))

    def _round(self, split: Split, fits: Sequence[tuple[Floats, bool]]) -> Round:
        judged = [self._judge(split.test, predictions) for predictions, _ in fits]
        predicted, errors = map(np.array, zip(*judged, strict=True))
        if not (usable := np.abs(errors) < _LARGEST_ERROR).all():
            model, place = np.argwhere(~usable)[0]
            raise InputError(
                "prediction_overflow",
                f"The {self.learners[model].type} model's error in row "
                f"{self.positions[split.test[place]]} (from 0) is too large to compute. "
                "Look for a stray cell in that row, or change the model's `params`.",
            )
        return Round(split.index, split.test, predicted, errors, np.array([fit[1] for fit in fits]))

    def _fits(self, split: Split, solved: Floats | None) -> list[tuple[Floats, bool]]:
        """Each model's predictions, and whether its training converged."""
        lines = () if solved is None else zip(self._penalties, solved, strict=True)
        fits = {place: (line, True) for place, line in lines}
        if len(fits) < len(self.learners):
            train = np.ones(len(self.positions), dtype=bool)
            train[split.unseen] = False
            seen, new = self.design.prepared(train, split.test)
            target, n_classes = self.outcome.values[train], len(self.outcome.levels or ())
            for place, learner in enumerate(self.learners):
                if place not in fits:
                    fits[place] = training.predict(
                        learner, seen, target, new, n_classes, split.seed
                    )
        return [fits[place] for place in range(len(fits))]

    def _judge(self, test: Ints, predicted: Floats) -> tuple[Floats, Floats]:
        """With more than two classes, Brier's score is summed over them."""
        actual = self.outcome.values[test]
        if self.outcome.levels is None:
            return predicted, losses(actual, predicted, self.loss)
        is_actual = actual[:, None] == np.arange(predicted.shape[1])
        chances = predicted.clip(0, 1)
        given = chances[is_actual]
        if self.loss == "brier" and len(self.outcome.levels) > 2:
            terms = losses(is_actual.ravel().astype(float), chances.ravel(), self.loss)
            return given, terms.reshape(chances.shape).sum(axis=1)
        return given, losses(np.ones(len(test)), given, self.loss)
