"""A progress bar for terminals and notebooks."""

import sys
import time
from typing import Self

_WIDTH = 30
_QUIET_SECONDS = 0.5


def is_watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


class Bar:
    """It shows only once the work has taken a while."""

    def __init__(self, label: str, *, shown: bool) -> None:
        self._label, self._shown = label, shown
        self._started, self._is_drawn = time.monotonic(), False

    def __enter__(self) -> Self:
        return self

    def update(self, done: int, total: int) -> None:
        seconds = time.monotonic() - self._started
        if self._shown and seconds >= _QUIET_SECONDS:
            bar = "#" * (_WIDTH * done // max(total, 1))
            line = f"{self._label} [{bar:<{_WIDTH}}] {done:,}/{total:,}, {seconds:.0f} s"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
            self._is_drawn = True

    def __exit__(self, *_error: object) -> None:
        if self._is_drawn:
            print(file=sys.stderr)
