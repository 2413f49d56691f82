"""Every error of every round as a dataset, by way of the disk so that memory stays flat."""

from pathlib import Path

import numpy as np
import polars as pl

from app.datasets import store as datasets
from app.risk.assessment.trial import Round
from app.risk.types import Ints

_ERRORS_PER_FILE = 250_000


class ErrorFiles:
    def __init__(self, folder: str, positions: Ints) -> None:
        self._folder = Path(folder)
        self._positions = positions.astype(np.int32)
        self._files: list[Path] = []
        self._waiting: list[Round] = []
        self._n_waiting = 0

    def add(self, played: Round) -> None:
        if self._n_waiting >= _ERRORS_PER_FILE:
            self._flush()
        self._waiting.append(played)
        self._n_waiting += played.errors.size

    def pack(self, model: int) -> datasets.Packed:
        if self._waiting:
            self._flush()
        table = pl.scan_ipc(self._files, glob=False).select("round", "row", error=str(model))
        return datasets.pack(table, name="Held-out errors of an assessment")

    def _flush(self) -> None:
        indices = np.array([each.index for each in self._waiting], dtype=np.int32)
        errors = np.concatenate([each.errors for each in self._waiting], axis=1)
        columns = {
            "round": indices.repeat([len(each.test) for each in self._waiting]),
            "row": self._positions[np.concatenate([each.test for each in self._waiting])],
            **{str(model): own for model, own in enumerate(errors)},
        }
        self._files.append(self._folder / f"{len(self._files)}.arrow")
        pl.DataFrame(columns).write_ipc(self._files[-1])
        self._waiting, self._n_waiting = [], 0
