"""How long work says that it is still going, and gets stopped."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, done: int | None = None, total: int | None = None) -> None:
        """Call it often, with whichever count has changed. It raises to stop the work."""


def unwatched(done: int | None = None, total: int | None = None) -> None:
    """The progress of work that nobody will stop."""
