"""The product of a block of a Jacobian with itself.

Most of a second-order fit is spent here. A BLAS falls back on narrow registers for a processor
that it does not know, and has to repack every block; this reads the block where it lies.
"""

from __future__ import annotations

from neuroevo.network.kernels.compiler import inlined, kernel
from neuroevo.network.kernels.vectors import (
    NARROW,
    REGISTER_BYTES,
    Array,
    Vector,
    lane_sum,
    load,
    zeros,
)

Three = tuple[Vector, Vector, Vector]

# Four rows meet three at a time: twelve sums and their operands just fit sixteen registers.
# So a block and its product need this many spare rows.
SPARE_ROWS = 3


@inlined
def _plus(sums: Three, left: Vector, right: Three) -> Three:
    return sums[0] + left * right[0], sums[1] + left * right[1], sums[2] + left * right[2]


@inlined
def _add_to(gram: Array, i: int, j: int, sums: Three) -> None:
    gram[i, j] += lane_sum(sums[0])
    gram[i, j + 1] += lane_sum(sums[1])
    gram[i, j + 2] += lane_sum(sums[2])


@kernel
def add_gram(block: Array, size: int, gram: Array, finish: bool) -> None:
    """Add `block[:size] @ block[:size].T` to the lower triangle of `gram`.

    With `finish`, then copy that triangle to the upper one.
    """
    zero = zeros(block, NARROW)
    for i in range(0, size, 4):
        for j in range(0, min(i + 4, size), 3):
            first = second = third = fourth = (zero, zero, zero)
            for k in range(0, block.shape[1], REGISTER_BYTES // 8):
                right = (
                    load(zero, block, (j, k)),
                    load(zero, block, (j + 1, k)),
                    load(zero, block, (j + 2, k)),
                )
                first = _plus(first, load(zero, block, (i, k)), right)
                second = _plus(second, load(zero, block, (i + 1, k)), right)
                third = _plus(third, load(zero, block, (i + 2, k)), right)
                fourth = _plus(fourth, load(zero, block, (i + 3, k)), right)
            _add_to(gram, i, j, first)
            _add_to(gram, i + 1, j, second)
            _add_to(gram, i + 2, j, third)
            _add_to(gram, i + 3, j, fourth)
    if finish:
        for i in range(size):
            for j in range(i):
                gram[j, i] = gram[i, j]
