"""What a running analysis can do besides compute."""

import contextlib
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

import sqlalchemy as sa

from app.datasets import store as datasets
from app.jobs import blobs, ledger
from app.jobs.rows import JobRow, part_name, steps_of
from app.resources.project import Project

T = TypeVar("T")

TURN_SECONDS = 1
_TURN_PER_START = 5
_PIECE = re.compile(r"\d+-\d+")

Flush = Callable[[], None]


class Stopped(BaseException):
    """The job was cancelled, deleted or handed to another worker."""


@dataclass
class Suspended(BaseException):
    """The run gives up its worker until `parts` have finished or, with none, input arrives."""

    parts: Sequence[range]


class GivingWay(BaseException):
    """The run gives up its worker until its next turn."""


class JobContext:
    """One run of a job.

    A run may start again from the top: after a crash, after its parts have finished and after
    input has arrived. It finds what earlier runs saved with `load`. Writes are held back and then
    committed together with the run's outcome, and only if this run still holds the job.
    """

    def __init__(self, project: Project, job_id: str, row: JobRow | None = None) -> None:
        self.project = project
        self.database = project.database
        self.id = job_id
        self.done: int = row.done if row else 0
        self.total: int = row.total if row else 1
        self.stopped = False
        self.others_wait = False
        self.is_on_spare = False
        self.may_be_dropped = True
        self.n_steps: int | None = None
        self.run_part_here: Callable[[range], bytes] | None = None
        self._started = time.monotonic()
        self._row = row
        self._unsaved: dict[str, tuple[bytes, bool]] = {}
        self._datasets: list[datasets.Packed] = []
        self._writes: list[Callable[[sa.Connection], Any]] = []

    def progress(self, done: int | None = None, total: int | None = None) -> None:
        """Report progress, which is cheap. A cancelled job stops here."""
        self.done = self.done if done is None else done
        self.total = self.total if total is None else total
        if self.stopped:
            raise Stopped

    def save(self, name: str, content: bytes, *, keep: bool = False) -> None:
        """Store bytes until the job ends or, with `keep`, until it is deleted."""
        self._unsaved[name] = (content, keep)

    def load(self, name: str) -> bytes | None:
        if name in self._unsaved:
            return self._unsaved[name][0]
        with self.database.read() as connection:
            return blobs.load(connection, self.id, name)

    def on_commit(self, write: Callable[[sa.Connection], Any]) -> None:
        """Add a write of the feature's own to the transaction that stores the outcome."""
        self._writes.append(write)

    def add_dataset(self, packed: datasets.Packed) -> str:
        """Store a table that lives as long as this job, and return its id."""
        self._datasets.append(packed)
        return packed.description.id

    def checkpoint(self) -> None:
        """Make what was saved so far survive a crash."""
        if self._row is not None:
            with self.transaction() as (connection, flush):
                if not ledger.update_held(connection, self._row, **self.reported()):
                    raise Stopped
                flush()
            self.restart()

    def fan_out(self, parts: Sequence[range]) -> Iterator[tuple[range, bytes]]:
        """Have `run_part` do all these steps, and give its outputs in order, each with its steps.

        A part may come back in several pieces, if it had to give way. A step is a unit of progress.
        """
        if run_here := self.run_part_here:
            return ((part, run_here(part)) for part in parts)
        with self.database.read() as connection:
            names = blobs.names(connection, self.id)
        finished = {steps.start: steps for steps in map(steps_of, filter(_PIECE.fullmatch, names))}
        pieces, missing = [], []
        for rest in parts:
            while rest and (piece := finished.get(rest.start)):
                pieces.append(piece)
                rest = rest[len(piece) :]
            missing += [rest] if rest else []
        if missing:
            raise Suspended(missing)
        return ((piece, self.load(part_name(piece)) or b"") for piece in pieces)

    def within_turn(self, steps: Iterable[T]) -> Iterator[T]:
        """A part's steps, up to the one with which its turn ends; the rest become another part."""
        # So that starting again never takes most of the time.
        seconds = max(TURN_SECONDS, _TURN_PER_START * self.age)
        for count, step in enumerate(steps, 1):
            self.n_steps = count
            self.progress()
            yield step
            if self.turn_is_over(seconds):
                return

    @property
    def age(self) -> float:
        """Of this run, in seconds."""
        return time.monotonic() - self._started

    def turn_is_over(self, seconds: float) -> bool:
        return self.others_wait and self.age > seconds

    def give_way(self) -> NoReturn:
        """Commit what was saved, and start again from the top on a later turn."""
        raise GivingWay

    def require_seat(self, *, may_be_dropped: bool = True) -> None:
        """Before a step that cannot be interrupted, or is too dear to lose: leave the spare."""
        if self.is_on_spare:
            self.give_way()
        self.may_be_dropped = may_be_dropped

    def await_input(self) -> NoReturn:
        """Free the worker until a route calls `ledger.resume`."""
        raise Suspended(())

    def reported(self) -> dict[str, int]:
        return {"done": self.done, "total": self.total}

    def restart(self) -> None:
        self._unsaved.clear()
        self._datasets.clear()
        self._writes.clear()

    @contextlib.contextmanager
    def transaction(self, *, ending: bool = False) -> Iterator[tuple[sa.Connection, Flush]]:
        """A transaction, and a function that adds this run's writes to it.

        What is long is written ahead, so that other writers need not wait for it.
        """
        with contextlib.ExitStack() as ahead:
            contents = {
                name: (ahead.enter_context(blobs.staged(self.database, content)), keep)
                for name, (content, keep) in self._unsaved.items()
                if keep or not ending
            }
            for packed in self._datasets:
                ahead.enter_context(datasets.staged(self.database, packed))

            def flush() -> None:
                for name, (content, keep) in contents.items():
                    blobs.save(connection, self.id, name, content, keep=keep)
                for packed in self._datasets:
                    datasets.insert(connection, self.project, packed, self.id)
                for write in self._writes:
                    write(connection)

            with self.database.write() as connection:
                yield connection, flush
