"""Whether new rows resemble the ones that a card was fitted on."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.special import chdtri

from app.risk.core import EMPTY_COUNT, Column, Floats, Notice, Result, population_stability
from app.risk.credit.binning import Binning, quantile_cuts
from app.risk.credit.card import UNSEEN
from app.risk.credit.scoring import Scores

_SCORE_BANDS = 10
_FALSE_ALARMS = 0.01


class ScoreBands(Result):
    """The training rows in about ten bands of points."""

    binning: Binning
    counts: list[float]

    @classmethod
    def of(cls, points: Floats, weights: Floats) -> "ScoreBands":
        binning = Binning(kind="number", cuts=sorted(quantile_cuts(points, _SCORE_BANDS)))
        counts = np.bincount(binning.encode(Column("points", points)), weights)
        return cls(binning=binning, counts=counts.tolist())


class BinShares(Result):
    label: str
    reference: float
    current: float


class PopulationShift(Result):
    name: str
    psi: float
    verdict: Literal["stable", "shifted", "unstable"]
    chance_psi: float = Field(description="What chance alone exceeds one time in a hundred.")
    bins: list[BinShares]
    empty_bins: list[str] = Field(description="Bins that are empty in one sample only.")
    empty_count: float = Field(EMPTY_COUNT, description="The rows that those were taken to hold.")

    @property
    def has_moved(self) -> bool:
        return self.verdict != "stable" and self.psi > self.chance_psi


class PopulationDrift(Result):
    score: PopulationShift
    features: list[PopulationShift] = Field(description="Most shifted first.")

    def warnings(self) -> list[Notice]:
        notices = []
        if self.score.has_moved:
            message = f"The scores are {self.score.verdict}: {_described(self.score)}."
            notices.append(Notice(code="score_shift", message=message))
        if moved := [f"{s.name!r} ({_described(s)})" for s in self.features if s.has_moved]:
            message = f"Features have shifted since training: {'; '.join(moved[:10])}."
            notices.append(Notice(code="feature_shift", message=message))
        return notices


def _described(shift: PopulationShift) -> str:
    empty = ", ".join(f"[{label}]" for label in shift.empty_bins[:3])
    smoothing = f", with half a row counted for the empty side of {empty}" if empty else ""
    return f"PSI {shift.psi:.2f}{smoothing}"


def drift(scores: Scores, bands: ScoreBands, weights: Floats) -> PopulationDrift:
    """With no shift, PSI is about χ² · (1/n + 1/m) on bins − 1 degrees of freedom."""
    scale = weights @ weights / weights.sum() ** 2 + 1 / sum(bands.counts)

    def shift(
        name: str, labels: Sequence[str], reference: Sequence[float], codes: np.ndarray
    ) -> PopulationShift:
        current = np.bincount(codes, weights, len(labels))
        found = population_stability(reference, current)
        bins = [
            BinShares(label=label, reference=before / sum(reference), current=now / current.sum())
            for label, before, now in zip(labels, reference, current, strict=True)
            if before or now
        ]
        empty = [labels[index] for index in found.empty_bins]
        return PopulationShift(
            name=name,
            psi=found.psi,
            verdict=found.verdict,
            chance_psi=scale * chdtri(max(len(bins) - 1, 1), _FALSE_ALARMS),
            bins=bins,
            empty_bins=empty,
        )

    features = [
        shift(
            feature.name,
            [*(bin.label for bin in feature.bins), UNSEEN],
            [*(bin.goods + bin.bads for bin in feature.bins), 0],
            codes,
        )
        for feature, codes in zip(scores.card.features, scores.codes, strict=True)
    ]
    codes = bands.binning.encode(Column("points", scores.points))
    return PopulationDrift(
        score=shift("points", bands.binning.labels(), bands.counts, codes),
        features=sorted(features, key=lambda feature: -feature.psi),
    )
