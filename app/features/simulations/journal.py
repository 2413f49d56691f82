"""The points that a run has asked for and the outputs that it has received, which outlive it.

Points are committed before any is evaluated, and are never generated twice. Calls are numbered
from 0 through all stages.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import sqlalchemy as sa

from app.jobs import blobs
from app.jobs.tables import blobs as blob_table
from app.risk.sampling.results import StageNotes
from app.risk.sampling.stages import Stage
from app.risk.types import Bools, Floats, Ints

STAGES, OUTPUTS = "stage/", "outputs/"
_ARRAYS = ("latent", "weights", "groups", "predicted")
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


def _contents(connection: sa.Connection, job_id: str, prefix: str) -> list[bytes]:
    query = sa.select(blob_table.c.content).order_by(blob_table.c.name)
    own = (blob_table.c.job_id == job_id) & blob_table.c.name.startswith(prefix)
    return list(connection.scalars(query.where(own)))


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
        records = np.frombuffer(b"".join(_contents(connection, job_id, OUTPUTS)), _RECORD)
        calls, first = np.unique(records["call"], return_index=True)
        journal.receive(calls, records["output"][first])
        for arrays in map(blobs.to_arrays, _contents(connection, job_id, STAGES)):
            notes = StageNotes.model_validate_json(arrays["notes"].tobytes())
            journal.stages.append(Stage(**{name: arrays[name] for name in _ARRAYS}, notes=notes))
            journal.points.append(arrays["points"])
        return journal

    def receive(self, calls: Ints, outputs: Floats) -> None:
        self.outputs[calls], self.received[calls] = outputs, True

    @property
    def failed(self) -> Bools:
        return self.received & ~np.isfinite(self.outputs)
