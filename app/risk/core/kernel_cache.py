"""Machine code on disk, named by all that went into it.

Numba's own cache looks only at a kernel's file, so after an upgrade it would run the old code of
kernels, and the old values of constants, that come from other files.
"""

import hashlib
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache


class KernelCache(FunctionCache):
    """A file for each signature and processor. No index is shared, so processes cannot race."""

    def _load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            code = self._cache_file._load_data(
                ".".join(self._name_of(sig, target_context.codegen()))
            )
        except FileNotFoundError:
            return None
        return self._impl.rebuild(target_context, code)

    def _save_overload(self, sig: Any, data: Any) -> None:
        if not self._impl.check_cachable(data):
            return
        name = kernel, version, *_ = self._name_of(sig, data.codegen)
        self._impl.locator.ensure_cache_path()
        for file in Path(self._cache_path).glob(f"{kernel}.*.nbc"):
            if version not in file.name:
                file.unlink(missing_ok=True)
        self._cache_file._save_data(".".join(name), self._impl.reduce(data))

    def _name_of(self, sig: Any, codegen: Any) -> tuple[str, str, str, str]:
        function = self._py_func
        tools = sys.version_info[:2], numba.__version__, np.__version__
        types = [(str(each), getattr(each, "fields", None)) for each in sig]
        return (
            f"{function.__module__}-{function.__name__}",
            _digest(tools, *_ingredients(function, set())),
            _digest(types, codegen.magic_tuple()),
            "nbc",
        )


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def _ingredients(value: Any, seen: set[FunctionType]) -> Iterator[object]:
    """What the compiler would freeze: code, and every kernel and constant that it names."""
    if hasattr(value, "__wrapped__"):
        yield getattr(value, "targetoptions", None)
        value = inspect.unwrap(value)
    if isinstance(value, FunctionType):
        yield value.__module__, value.__qualname__
        if value not in seen:
            seen.add(value)
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            named = _named(value.__globals__, list(_names(value.__code__)))
            yield from _ingredients((value.__code__, value.__defaults__, *cells, *named), seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames
        yield from _ingredients(value.co_consts, seen)
    elif isinstance(value, tuple):
        yield len(value), getattr(value, "_fields", None)
        for item in value:
            yield from _ingredients(item, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif isinstance(value, type):
        yield value, getattr(value, "_fields", None), getattr(value, "__members__", None)
    else:
        yield value


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _named(scope: dict[str, Any], names: list[str]) -> Iterator[Any]:
    """The values of these names, here and in this package's modules that are among them."""
    package = scope["__name__"].partition(".")[0]
    for value in (scope[name] for name in names if name in scope):
        yield value
        if isinstance(value, ModuleType) and value.__name__.startswith(f"{package}."):
            yield from _named(vars(value), [name for name in names if scope.get(name) is not value])
