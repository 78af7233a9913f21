"""Compiling functions with numba, and caching them on disk."""

from __future__ import annotations

import contextlib
import hashlib
import inspect
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, serialize
from numba.extending import is_jitted

from neuroevo.common.files import write_atomically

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
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    # If no folder is writable, each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """numba's cache, with a file for each signature and processor, and no index.

    numba numbers its files in an index that it writes without a lock. Two processes can claim one
    number, and a later one then runs code that was made for another processor or signature.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._source = repr((numba.__version__, self._impl.locator.get_source_stamp())).encode()

    def _place(self, signature: Any, codegen: Any) -> tuple[Path, bytes]:
        """An entry's file, and all that its code depends on."""
        *target, (bytecode, closure) = self._index_key(signature, codegen)
        key = repr((*target, closure)).encode()  # without the code, so an edit replaces its entry
        name = f"{self._impl.filename_base}.{hashlib.sha256(key).hexdigest()[:16]}.nbc"
        return Path(self.cache_path, name), key + bytecode.encode() + self._source

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled function, or None if its entry is missing, stale or damaged."""
        context.refresh()
        file, key = self._place(signature, context.codegen())
        with contextlib.suppress(OSError):
            seal, _, code = file.read_bytes().partition(b"\n")
            if seal == _seal(key, code):
                return self._impl.rebuild(context, pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        """Store a compiled function, if the disk takes it."""
        if self._impl.check_cachable(result):
            file, key = self._place(signature, result.codegen)
            code = serialize.dumps(self._impl.reduce(result))
            with contextlib.suppress(OSError):
                file.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(file, _seal(key, code) + b"\n" + code)


def _seal(key: bytes, code: bytes) -> bytes:
    return hashlib.sha256(key + code).hexdigest().encode()
