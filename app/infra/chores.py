"""Periodic upkeep. Every API process runs every chore, so each is safe to run concurrently."""

import logging
import random
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from app.infra.database import UNAVAILABLE
from app.infra.services import Services

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Chore:
    run: Callable[[Services], None]
    every_seconds: float


def _repeat(chore: Chore, services: Services, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            chore.run(services)
        except UNAVAILABLE:
            log.warning("the database is unavailable to a chore")
        except Exception:
            log.exception("a chore failed and will be tried again")
        # Jitter spreads out the copies of a chore.
        stop.wait(chore.every_seconds * random.uniform(0.75, 1.25))


@contextmanager
def doing_chores(chores: Sequence[Chore], services: Services) -> Iterator[None]:
    stop = threading.Event()
    for chore in chores:
        threading.Thread(target=_repeat, args=(chore, services, stop), daemon=True).start()
    try:
        yield
    finally:
        stop.set()
