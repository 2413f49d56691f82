"""Learn each row's centre, scale and odds out of fold, and fit one tail to what is left."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from app.risk.assessment import inflation
from app.risk.bounds import boosting
from app.risk.bounds.boosting import MEMBERS, Ensemble, Family
from app.risk.bounds.familiarity import Familiarity
from app.risk.bounds.inputs import Binned, Binning, Codes, inputs_of
from app.risk.bounds.known import KnownLosses
from app.risk.bounds.law import CERTAIN, Law, certain_table, tail_table, without_noise
from app.risk.bounds.model import BoundsModel, Description, Form, Term, two_losses
from app.risk.bounds.options import BoundsOptions
from app.risk.bounds.power import best_power
from app.risk.core import Bools, Floats, InputError, Ints, Notice, Progress
from app.risk.tails import Sample, TailOptions, fit_tail

# More rows than these refine the tail, and would hardly refine the terms.
_MOST_BOOSTED = 50_000
_ROWS_AT_ONCE = 100_000
# From this share of rows at the least loss, whether a row has any more is learnt on its own.
_HEAP = 0.2
# A loss is a size if its lowest twentieth lies this near 0, as a share of its median.
_NEAR_ZERO = 0.3
_FEWEST_UNITS = 40
_EXTREME = 0.95


@dataclass(frozen=True)
class Learnt:
    model: BoundsModel
    values: Floats
    """The losses; of two outcomes, exactly as the model has them."""
    binned: Binned
    held_out: Floats
    """Each row's terms, by the members that never saw it or its group."""
    notices: list[Notice]


def learn(known: KnownLosses, options: BoundsOptions, progress: Progress) -> Learnt:
    rng, values = np.random.default_rng(options.seed), known.values
    inputs = [
        each
        for name, column in known.columns.items()
        for each in inputs_of(column, is_chance=name == known.chance_column)
    ]
    binned = Binning(inputs)(known.columns)
    binning = Binning.counted(inputs, binned.codes)
    learner = _Learner(binning, binned, known.groups, options.confidence, rng, progress)
    floor, ceiling = known.limits(options)
    least, most = float(values.min()), float(values.max())
    form, origin = _form(known, floor)
    centre, centres = learner.constant(origin)
    scale, log_scales = learner.constant(math.log(most - least))
    odds, log_odds = learner.constant(CERTAIN)
    is_beyond = np.ones(len(values), dtype=bool)
    if known.chance_column and known.loss:
        centres, log_scales = two_losses(known.columns[known.chance_column].values, known.loss)
    elif form == "centre_and_scale":
        centre, centres = learner.centre(values)
    else:
        floor, ceiling = origin, most if form == "chance" else ceiling
    if form in ("chance", "chance_and_scale"):
        is_beyond = values - centres > (np.exp(log_scales) / 2 if form == "chance" else 0)
        odds, log_odds = learner.odds(is_beyond)
    table, step = certain_table(), 0.0
    notices: list[Notice] = []
    if form == "chance":
        values = (centres + is_beyond * np.exp(log_scales)).clip(floor, ceiling)
    else:
        sample = Sample.of(values)
        is_cut = (values == most) & (most == ceiling or sample.has_pile())
        room = (most if is_cut.any() else ceiling) - centres
        scale, log_scales = learner.scale(values - centres, room, is_beyond)
        z = (values - centres) * np.exp(-log_scales)
        table, notices = _tail(z[is_beyond], is_cut[is_beyond], known.groups[is_beyond], options)
        table, step = without_noise(table, scale.noise), sample.resolution()
    middle = float(np.quantile(values, 0.5, method="higher"))
    model = BoundsModel(
        Description(
            form=form,
            inputs=[*binning.inputs],
            options=BoundsOptions(**options.model_dump(include=set(BoundsOptions.model_fields))),
            chance_column=known.chance_column,
            loss=known.loss,
        ),
        centre,
        scale,
        odds,
        Law(table, floor, ceiling, step, middle, has_two_outcomes=form == "chance"),
        Familiarity.of(binning, binned, known.groups, rng),
    )
    return Learnt(model, values, binned, np.array([centres, log_scales, log_odds]), notices)


def _form(known: KnownLosses, floor: float) -> tuple[Form, float]:
    """Which terms vary by row, and the centre if that does not."""
    values = known.values
    least, low, median = map(float, np.quantile(values, [0, 0.05, 0.5]))
    if known.chance_column or ((values == least) | (values == values.max())).all():
        return "chance", least
    if np.mean(values == least) >= _HEAP:
        return "chance_and_scale", least
    zero = floor if math.isfinite(floor) else 0.0
    is_size = least >= zero and low - zero < _NEAR_ZERO * (median - zero)
    return "scale" if is_size else "centre_and_scale", zero


def _tail(
    z: Floats, is_cut: Bools, groups: Ints, options: BoundsOptions
) -> tuple[Floats, list[Notice]]:
    """As many rows of a group as its design effect count as one."""
    order = np.argsort(groups, kind="stable")
    dependence = inflation(z > np.quantile(z, _EXTREME), groups)
    units = np.arange(len(z)) // min(dependence, max(len(z) / _FEWEST_UNITS, 1))
    asked = TailOptions(
        model="gpd",
        return_periods=options.return_periods,
        horizon=1,
        confidence=options.confidence,
    )
    try:
        fit = fit_tail(
            z[order],
            asked,
            row_ids=units.astype(np.int64),
            censored=is_cut[order],
            ordered=False,
            diagnostics=False,
        )
    except InputError as error:
        raise InputError(
            error.code,
            f"The {len(z):,} losses that could show a tail are too few, or too many of them are "
            "equal. Add rows, or bound a column of 0 and 1 that says whether a loss was too large.",
        ) from None
    return tail_table(fit), [each for each in fit.warnings if each.code == "far_extrapolation"]


class _Learner:
    """Each method gives a term, and its held-out value for each row."""

    def __init__(
        self,
        binning: Binning,
        binned: Binned,
        groups: Ints,
        confidence: float,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self._binning, self._codes, self._groups = binning, binned.codes, groups
        self._side, self._progress = (1 + confidence) / 2, progress
        self._learnt = boosting.halves(groups, rng)
        self._shuffled = rng.permutation(len(groups))

    def constant(self, value: float) -> tuple[Term, Floats]:
        nothing = np.zeros(len(self._codes))
        term = Term(value, 0.0, 1.0, 0.0, 0.0, 0.0, nothing, nothing, nothing, Ensemble.flat(0))
        return term, np.full(len(self._groups), value)

    def centre(self, values: Floats) -> tuple[Term, Floats]:
        start = float(np.median(values))
        unit = _typical(np.abs(values - start))
        return self._boosted(boosting.CENTRE, (values - start) / unit, start, unit=unit)

    def scale(self, excesses: Floats, room: Floats, among: Bools) -> tuple[Term, Floats]:
        sizes = np.abs(excesses)
        unit = _typical(sizes[among])
        term, logs = self._boosted(boosting.SIZE, sizes / unit, math.log(unit), among=among)
        if not term.ensemble.rounds:
            return term, logs
        logs -= term.start
        power = best_power(excesses[among], logs[among], room[among], self._groups[among])
        term = replace(term, unit=power, unit_margin=abs(1 - power), noise=power * term.noise)
        return term, term.start + power * logs

    def odds(self, events: Bools) -> tuple[Term, Floats]:
        # Half a row each way keeps the odds finite (Haldane 1956).
        counts = np.bincount(events, minlength=2) + 0.5
        start = math.log(counts[1] / counts[0])
        term, held_out = self._boosted(boosting.chance_family(start), events.astype(float), start)
        least = ndtri(self._side) * math.sqrt((1 / counts).sum())
        return replace(term, start_margin=max(term.start_margin, least)), held_out

    def _boosted(
        self,
        family: Family,
        target: Floats,
        start: float,
        *,
        unit: float = 1.0,
        among: Bools | None = None,
    ) -> tuple[Term, Floats]:
        rows = self._shuffled if among is None else self._shuffled[among[self._shuffled]]
        rows = np.sort(rows[:_MOST_BOOSTED])
        codes, learnt = self._codes.take(rows, axis=1), self._learnt.take(rows, axis=1)
        ensemble = boosting.boost(
            family, target[rows], codes, self._binning, learnt, self._groups[rows], self._progress
        )
        held_out = np.empty(len(target))
        for first in range(0, len(target), _ROWS_AT_ONCE):
            self._progress()
            piece = slice(first, first + _ROWS_AT_ONCE)
            members = ensemble(np.ascontiguousarray(self._codes[:, piece]))[0]
            held_out[piece] = boosting.held_out_mean(members, self._learnt[:, piece])
        members, parts = ensemble(codes, explained=True)
        usual = parts.mean(axis=1)
        reach = np.abs(parts - usual[:, None]).max(axis=1)
        factor = float(stdtrit(MEMBERS - 1, self._side))
        # An effect that is too slight to be clear is left out, and so is an error of every row.
        slopes, weights = family.scoring(target[rows], held_out[rows])
        error = np.linalg.norm(np.bincount(self._groups[rows], slopes)) / weights.sum()
        margin = ndtri(self._side) * boosting.CLEAR_GAIN * unit * error
        noise = unit * math.sqrt(members.var(axis=0).mean())
        rises = self._rises(codes, parts)
        term = Term(start, margin, unit, 0.0, factor, noise, usual, reach, rises, ensemble)
        return term, start + unit * held_out

    def _rises(self, codes: Codes, parts: Floats) -> Floats:
        """By least squares. A fall is not carried on: it would promise what no row has shown."""
        rises = np.zeros(len(codes))
        for at, own in enumerate(self._binning.inputs):
            if own.view == "time" and np.ptp(times := self._binning.scores[at, codes[at]]):
                rises[at] = max(np.polyfit(times, parts[at], 1)[0] * np.ptp(times), 0)
        return rises


def _typical(sizes: Floats) -> float:
    """A mean that one wild value cannot move."""
    positive = sizes[sizes > 0]
    if not len(positive):
        raise InputError("constant_tail", "The features give every loss exactly; it has no tail.")
    return float(np.minimum(sizes, np.quantile(positive, 0.99, method="lower")).mean())
