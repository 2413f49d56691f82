"""What routes and jobs need from the process that they run in."""

from collections.abc import Callable
from dataclasses import dataclass

from app.infra.database import Database
from app.infra.settings import Settings


@dataclass(frozen=True)
class Services:
    settings: Settings
    database: Database
    wake: Callable[[int], None]
    """Wake this many workers. Call it after the commit that made a job ready; it never fails."""
