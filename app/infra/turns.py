"""A number of places that projects share fairly."""

import asyncio
import contextlib
from collections import Counter, deque
from collections.abc import AsyncIterator


class Turns:
    """A free place goes to the project that holds fewest, and of those to the one next in line.

    Waiting costs no thread.
    """

    def __init__(self, places: int, per_project: int) -> None:
        self._free, self._per_project = places, per_project
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    @property
    def is_full(self) -> bool:
        return not self._free

    def has(self, project: str) -> bool:
        """Whether it holds a place or waits for one."""
        return self._held[project] > 0 or project in self._waiting

    @contextlib.asynccontextmanager
    async def taken(self, project: str) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(project, deque()).append(turn)
        self._hand_out()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._free += 1
                self._held[project] -= 1
                self._hand_out()

    def _hand_out(self) -> None:
        while self._free and self._waiting:
            project = min(self._waiting, key=self._held.__getitem__)
            if self._held[project] >= self._per_project:
                return
            line = self._waiting.pop(project)
            if not (turn := line.popleft()).cancelled():
                self._free -= 1
                self._held[project] += 1
                turn.set_result(None)
            if line:
                self._waiting[project] = line
