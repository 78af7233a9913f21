"""How kernels are compiled and cached."""

from __future__ import annotations

import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

_HERE = Path(__file__).parent
# numba notices a change only in a function's own file, and kernels call across these.
_SOURCES = [*sorted(_HERE.glob("*.py")), _HERE.parent / "layout.py"]
_SOURCES_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def compiled(function: Function) -> Function:
    """Compile a function with numba at its first call, free of the GIL and cached on disk."""
    # numba's cache would miss a change in a compiled function that this one imports.
    used: list[Any] = [function.__globals__.get(name) for name in function.__code__.co_names]
    callees = [each.py_func for each in used if is_jitted(each)]
    imported = [each for each in callees if each.__module__ != function.__module__]
    sources = (
        each.__qualname__.encode() + Path(inspect.getfile(each)).read_bytes() for each in imported
    )
    return _cached(function, zlib.crc32(b"".join(sources)))


def kernel(function: Function) -> Function:
    """Like `compiled`, for a function that uses any part of this package."""
    return _cached(function, _SOURCES_DIGEST)


def _cached(function: Function, digest: int) -> Function:
    function.__qualname__ += f"_{digest:08x}"
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return cast(Function, numba.njit(**options)(function))


def piece(function: Function, **options: bool) -> Function:
    """Compile a function that only kernels call."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def inlined(function: Function) -> Function:
    """A piece that is pasted into its callers. It cannot allocate, and so counts no references."""
    return piece(function, forceinline=True, _nrt=False)
