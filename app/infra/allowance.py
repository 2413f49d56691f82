"""How much memory the work in hand may take before it has to be done elsewhere.

Code that is about to load something of unbounded size says so with `need`. Outside a request,
and once a request has stored something, nothing is refused: it could not be done over.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from math import inf

# Bytes of memory for each byte of a JSON body, of a stored result and of a column, at their worst.
PER_BODY_BYTE, PER_RESULT_BYTE, PER_COLUMN_BYTE = 40, 16, 8


class TooLarge(Exception):
    """Raised by `need`, for whoever set the allowance."""


@dataclass
class _Allowance:
    left: float
    may_wait: bool


_current: ContextVar[_Allowance | None] = ContextVar("allowance", default=None)


def need(n_bytes: float) -> None:
    if allowance := _current.get():
        allowance.left -= n_bytes
        if allowance.left < 0:
            raise TooLarge


def need_to_wait() -> None:
    """For the database, which work on the event loop must never do."""
    if (allowance := _current.get()) and not allowance.may_wait:
        raise TooLarge


def left() -> float:
    return allowance.left if (allowance := _current.get()) else inf


def is_set() -> bool:
    return _current.get() is not None


def lift() -> None:
    if allowance := _current.get():
        allowance.left = inf


@contextlib.contextmanager
def of(n_bytes: float, *, may_wait: bool = True) -> Iterator[None]:
    """Leave the block as soon as it needs more."""
    token = _current.set(_Allowance(n_bytes, may_wait))
    try:
        with contextlib.suppress(TooLarge):
            yield
    finally:
        _current.reset(token)


def at_most(n_bytes: float) -> contextlib.AbstractContextManager[None]:
    """As `of`, unless there is an allowance already, which then decides."""
    return contextlib.nullcontext() if is_set() else of(n_bytes)
