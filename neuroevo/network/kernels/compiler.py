"""How kernels are compiled and cached."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_HERE = Path(__file__).parent
# numba notices a change only in a function's own file, and kernels call across these.
_SOURCES = [*sorted(_HERE.glob("*.py")), _HERE.parent / "layout.py"]
_SOURCES_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def compiled(function: Function) -> Function:
    """Compile a function with numba at its first call, free of the GIL and cached on disk."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Like `compiled`, for a function that uses others of this package."""
    function.__qualname__ += f"_{_SOURCES_DIGEST:08x}"
    return compiled(function)


def piece(function: Function, **options: bool) -> Function:
    """Compile a function that only kernels call."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def inlined(function: Function) -> Function:
    """A piece that is pasted into its callers. It cannot allocate, and so counts no references."""
    return piece(function, forceinline=True, _nrt=False)
