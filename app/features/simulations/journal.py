"""The points that a run has asked for and the outputs that it has received, which outlive it.

Points are committed before any is evaluated, and are never generated twice. Calls are numbered
from 0 through all stages.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import sqlalchemy as sa

from app.jobs import blobs
from app.risk.core import Bools, Floats, Ints
from app.risk.sampling import Stage, StageNotes

# The answers to batches, `batches.ANSWERED`, are among the outputs.
STAGES, OUTPUTS = "stage/", "outputs/"
_ARRAYS = ("latent", "weights", "groups", "predicted", "repeats")
_RECORD = np.dtype([("call", "<i8"), ("output", "<f8")])


def stage_blob(number: int, stage: Stage, points: Floats) -> tuple[str, bytes]:
    notes = np.frombuffer(stage.notes.model_dump_json().encode(), np.uint8)
    arrays = {name: getattr(stage, name) for name in _ARRAYS}
    return f"{STAGES}{number}", blobs.from_arrays(points=points, notes=notes, **arrays)


def outputs_blob(calls: Ints, outputs: Floats) -> bytes:
    """A failed evaluation is kept as NaN."""
    records = np.empty(len(calls), _RECORD)
    records["call"], records["output"] = calls, np.where(np.isfinite(outputs), outputs, np.nan)
    return records.tobytes()


@dataclass
class Journal:
    stages: list[Stage]
    points: list[Floats]
    outputs: Floats
    received: Bools

    @classmethod
    def load(cls, connection: sa.Connection, job_id: str, budget: int) -> Self:
        journal = cls([], [], np.full(budget, np.nan), np.zeros(budget, dtype=bool))
        # Outputs first, so that a run in progress cannot show any without its point.
        records = np.frombuffer(b"".join(blobs.starting_with(connection, job_id, OUTPUTS)), _RECORD)
        calls, first = np.unique(records["call"], return_index=True)
        journal.receive(calls, records["output"][first])
        for arrays in map(blobs.to_arrays, blobs.starting_with(connection, job_id, STAGES)):
            notes = StageNotes.model_validate_json(arrays["notes"].tobytes())
            stored = {name: arrays[name] for name in _ARRAYS if name in arrays}
            journal.stages.append(Stage(**stored, notes=notes))
            journal.points.append(arrays["points"])
        return journal

    def receive(self, calls: Ints, outputs: Floats) -> None:
        self.outputs[calls], self.received[calls] = outputs, True

    @property
    def failed(self) -> Bools:
        return self.received & ~np.isfinite(self.outputs)
