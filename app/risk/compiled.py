"""The one way to compile a hot loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Without the GIL a long call cannot starve the job's heartbeat.
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}


def kernel(function: F) -> F:
    """Compile on first call, and cache the machine code on disk."""
    return cast(F, numba.njit(**_OPTIONS)(function))


def simd_kernel(function: F) -> F:
    """As `kernel`, but free to reorder sums and products so that their loops vectorise."""
    return cast(F, numba.njit(fastmath={"reassoc", "contract", "nsz"}, **_OPTIONS)(function))
