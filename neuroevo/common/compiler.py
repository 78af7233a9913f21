"""Compiling functions with numba, and caching them on disk."""

from __future__ import annotations

import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile a function with numba at its first call, free of the GIL and cached on disk."""
    # numba's cache would miss a change in a compiled function that this one imports.
    used: list[Any] = [function.__globals__.get(name) for name in function.__code__.co_names]
    callees = [each.py_func for each in used if is_jitted(each)]
    imported = [each for each in callees if each.__module__ != function.__module__]
    sources = (
        each.__qualname__.encode() + Path(inspect.getfile(each)).read_bytes() for each in imported
    )
    return cached(function, zlib.crc32(b"".join(sources)))


def cached(function: Function, digest: int) -> Function:
    """`digest` stands for the sources, in other files, that the function depends on."""
    function.__qualname__ += f"_{digest:08x}"
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return cast(Function, numba.njit(**options)(function))
