"""Taking turns at the interpreter, for threads that call many short kernels.

A thread that has to wait for the GIL goes to sleep, and waking it takes as long as a small kernel.
NumPy also drops the GIL in many brief calls, each of which would wake it in vain. So a kernel that
has finished spins for a moment, until no other thread of its job is in Python. This is only a hint
to the schedule, and no result depends on it. `in_python` is that of `threads.in_python`.
"""

from __future__ import annotations

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from neuroevo.network.kernels.compiler import inlined
from neuroevo.network.kernels.vectors import Array

_SPINS = 30_000  # about half a millisecond, so that a busy machine loses little


@intrinsic  # type: ignore[untyped-decorator]
def _add(_: Any, counter: Any, change: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", address, arguments[1], "monotonic")

    return types.int64(counter, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _read(_: Any, counter: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = context.make_array(counter)(context, builder, arguments[0]).data
        # A bare loop would slow the other thread where the two share a core.
        if binding.get_process_triple().startswith("x86"):
            kind = ir.FunctionType(ir.VoidType(), [])
            builder.call(get_or_insert_function(builder.module, kind, "llvm.x86.sse2.pause"), [])
        return builder.load_atomic(address, "monotonic", 8)

    return types.int64(counter), generate


@inlined
def leave_python(in_python: Array) -> None:
    if len(in_python):
        _add(in_python, -1)


@inlined
def await_python(in_python: Array) -> None:
    if len(in_python):
        for _ in range(_SPINS):
            if _read(in_python) <= 0:
                break
        _add(in_python, 1)
