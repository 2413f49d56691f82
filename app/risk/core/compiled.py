"""The one way to compile a hot loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first call, and cache the machine code on disk.

    Never with `fastmath`. Each caller holds its own copy of a kernel, optimised once more, and
    the copy that was loaded first serves them all; so copies must agree to the last digit.
    """
    import numba

    from app.risk.core.kernel_cache import KernelCache

    # Without the GIL a long call cannot starve the job's heartbeat.
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    compiled._cache = KernelCache(function)  # type: ignore[no-untyped-call]
    return cast(F, compiled)
