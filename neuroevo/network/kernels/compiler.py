"""How kernels are compiled."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import cast

import numba
import numpy as np

from neuroevo.common.compiler import Function, cached

_HERE = Path(__file__).parent
# numba notices a change only in a function's own file, and kernels call across these.
_SOURCES = [*sorted(_HERE.glob("*.py")), _HERE.parent / "layout.py"]
_SOURCES_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))

# numba compiles a callee once more for each bare constant that it may be passed. This hides one.
variable = cast(Callable[[int], int], np.intp)


def kernel(function: Function) -> Function:
    """Like `compiled`, for a function that uses any part of this package."""
    return cached(function, _SOURCES_DIGEST)


def piece(function: Function, **options: bool) -> Function:
    """Compile a function that only kernels call."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def inlined(function: Function) -> Function:
    """A piece that is pasted into its callers. It cannot allocate, and so counts no references."""
    return piece(function, forceinline=True, _nrt=False)
