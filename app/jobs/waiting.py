"""Let callers wait for jobs without holding a thread or a connection each."""

import asyncio
import contextlib
import re
from collections import defaultdict

import sqlalchemy as sa
from fastapi.concurrency import run_in_threadpool

from app.infra.database import UNAVAILABLE, Database
from app.jobs.rows import ACTIVE
from app.jobs.tables import jobs

MOST_SECONDS = 60
_FIRST_POLL_SECONDS, _LAST_POLL_SECONDS = 0.003, 0.04


def seconds_to_wait(prefer: str | None, default: float) -> float:
    """Read an RFC 7240 `Prefer` header."""
    if wait := re.search(r'\bwait\s*=\s*"?([0-9]+(\.[0-9]+)?)', prefer or "", re.IGNORECASE):
        return min(float(wait[1]), MOST_SECONDS)
    return 0 if "respond-async" in (prefer or "").lower() else default


class Watcher:
    """One query at a time looks after every waiting caller."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[str, set[asyncio.Event]] = defaultdict(set)
        self._pause = _FIRST_POLL_SECONDS
        self._polling: asyncio.Task[None] | None = None

    async def wait(self, job_id: str, seconds: float) -> None:
        """Return once the job needs no worker any more, or the time is up."""
        self._waiting[job_id].add(settled := asyncio.Event())
        self._pause = _FIRST_POLL_SECONDS
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(settled.wait(), seconds)
        finally:
            self._waiting[job_id].discard(settled)
            if not self._waiting[job_id]:
                del self._waiting[job_id]

    async def _poll(self) -> None:
        while self._waiting:
            await asyncio.sleep(self._pause)
            self._pause = min(1.1 * self._pause, _LAST_POLL_SECONDS)
            # A caller who comes during the query may know of a newer state than it finds.
            waiting = {job_id: list(events) for job_id, events in self._waiting.items()}
            with contextlib.suppress(*UNAVAILABLE):
                for job_id in await run_in_threadpool(self._settled, set(waiting)):
                    for settled in waiting[job_id]:
                        settled.set()

    def _settled(self, ids: set[str]) -> set[str]:
        active = sa.select(jobs.c.id).where(jobs.c.id.in_(ids), jobs.c.status.in_(ACTIVE))
        with self._database.read() as connection:
            return ids - set(connection.scalars(active))
