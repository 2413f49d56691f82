"""The one way to compile a hot loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, fastmath: bool | set[str] = False) -> F:
    """Compile on first call, and cache the machine code on disk."""
    import numba

    # Without the GIL a long call cannot starve the job's heartbeat.
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fastmath)
    return cast(F, compiled(function))


def simd_kernel(function: F) -> F:
    """As `kernel`, but free to reorder sums and products so that their loops vectorise."""
    return kernel(function, {"reassoc", "contract", "nsz"})
