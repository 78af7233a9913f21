"""A patch of the product of a matrix with itself, summed in as many registers as there are."""

from __future__ import annotations

import itertools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from neuroevo.network.kernels.vector_type import (
    address_of,
    align_stack,
    call_llvm,
    primitive,
    shuffle,
)
from neuroevo.network.kernels.vectors import DOUBLES, REGISTERS

# Each row of a patch takes a register for each sum and one for its operand. One more is left for
# the other operand.
PATCH_COLUMNS = 4
PATCH_ROWS = (REGISTERS - 1) // (PATCH_COLUMNS + 1)


def _totals(builder: Any, vectors: list[Any]) -> Any:
    """One vector of the sums of these vectors' lanes. Folding them together shares the work."""
    count = len(vectors)
    while vectors[0].type.count * len(vectors) > count:
        folded = []
        for a, b in itertools.zip_longest(vectors[::2], vectors[1::2]):
            size = a.type.count * (1 if b is None else 2)
            evens, odds = (shuffle(builder, a, list(range(k, size, 2)), b) for k in (0, 1))
            folded.append(builder.fadd(evens, odds))
        vectors = folded
    return vectors[0]


@primitive
def add_patch(typing: Any, product: Any, corner: Any, matrix: Any, end: Any) -> Any:
    """Add to `product` its patch of `matrix @ matrix.T` from the `corner` (i, j) on.

    The matrix is of float64. Only its columns before the `end`, whole registers, take part.
    """
    register, places = ir.VectorType(ir.DoubleType(), DOUBLES), types.UniTuple(types.intp, 2)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def pointer(kind: Any, array: Any, row: Any, down: int, column: Any, count: int) -> Any:
            index = cgutils.pack_array(builder, [builder.add(row, row.type(down)), column])
            address = address_of(context, builder, kind, array, places, index, count)
            return builder.bitcast(address, ir.VectorType(ir.DoubleType(), count).as_pointer())

        def operand(row: Any, down: int, column: Any) -> Any:
            return builder.load(pointer(matrix, values[2], row, down, column, DOUBLES), align=1)

        align_stack(builder)
        i, j = cgutils.unpack_tuple(builder, values[1])
        sums = [
            [cgutils.alloca_once_value(builder, register(None)) for _ in range(PATCH_COLUMNS)]
            for _ in range(PATCH_ROWS)
        ]
        with cgutils.for_range_slice(builder, i.type(0), values[3], i.type(DOUBLES)) as (k, _):
            lefts = [operand(i, row, k) for row in range(PATCH_ROWS)]
            for column in range(PATCH_COLUMNS):
                right = operand(j, column, k)
                for left, own in zip(lefts, sums, strict=True):
                    total = call_llvm(builder, "fmuladd", left, right, builder.load(own[column]))
                    builder.store(total, own[column])
        for row, own in enumerate(sums):
            target = pointer(product, values[0], i, row, j, PATCH_COLUMNS)
            totals = _totals(builder, [builder.load(each) for each in own])
            builder.store(builder.fadd(builder.load(target, align=1), totals), target, align=1)

    return types.void(product, places, matrix, types.intp), emit
