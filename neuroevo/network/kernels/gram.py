"""The product of a Jacobian with itself, formed block by block.

Most of a second-order fit is spent here. A BLAS falls back on narrow registers for a processor
that it does not know, and has to repack every block; this reads the block where it lies.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from neuroevo.network.kernels.compiler import inlined, kernel
from neuroevo.network.kernels.patch import PATCH_COLUMNS, PATCH_ROWS, add_patch
from neuroevo.network.kernels.rows import tile_jacobian
from neuroevo.network.kernels.through_time import new_history, propagate
from neuroevo.network.kernels.units import compact_networks
from neuroevo.network.kernels.vectors import DOUBLES, Array, aligned_zeros

# Patches overhang, so a block and its product need this many spare rows.
_SPARE_ROWS = max(PATCH_ROWS, PATCH_COLUMNS) - 1


def product_shape(n_live: int) -> tuple[int, int]:
    """Of the array that `fill_gram` works in."""
    return (n_live + 1 + _SPARE_ROWS,) * 2


@inlined
def _add_gram(block: Array, size: int, end: int, gram: Array) -> None:
    """Add the product of `block[:size, :end]` with itself to the lower triangle of `gram`."""
    for i in range(0, size, PATCH_ROWS):
        for j in range(0, min(i + PATCH_ROWS, size), PATCH_COLUMNS):
            add_patch(gram, (i, j), block, end)


@kernel
def fill_gram(
    weights: Array,
    mask: Array,
    codes: Array,
    n_inputs: int,
    n_outputs: int,
    live: Array,
    tiles: Array,
    wiring: Any,
    steps: Any,
    block_values: int,
    gram: Array,
) -> None:
    """Write the lower triangle of one network's [J r]'[J r] to `gram`, of `product_shape`.

    `wiring` and `steps` are those of the free run that `tiles` record, or else None.
    """
    compact, plans = compact_networks(weights, mask, codes, n_inputs, n_outputs, tiles.dtype)
    network, plan, size, n_lanes = (
        compact[0],
        plans[0],
        len(gram) - _SPARE_ROWS,
        tiles.shape[2],
    )
    columns, column = np.empty(len(live), np.int64), 0
    for i in range(len(live)):
        columns[i], column = column if live[i] else -1, column + live[i]
    for i in range(len(gram)):
        for j in range(min(i + 2 * _SPARE_ROWS, len(gram))):
            gram[i, j] = 0.0
    most = max(256 // n_lanes, block_values // (size * n_outputs * n_lanes))
    n_blocks = -(-len(tiles) // most)
    count = -(-len(tiles) // n_blocks)
    # A spare register's width keeps the block's rows out of each other's cache set.
    padded = aligned_zeros((size + DOUBLES, n_outputs, count * n_lanes + DOUBLES), np.float64)
    traces = aligned_zeros((count, len(codes), 3, n_lanes), np.float64)
    y, block = aligned_zeros((n_outputs, n_lanes), np.float64), padded[:size]
    n_measured, width, flat = n_outputs, padded.shape[2], padded.reshape(len(padded), -1)
    if wiring is not None:
        history, n_measured = new_history(wiring, n_outputs, size - 1), wiring.measured.shape[1]
    for first in range(0, len(tiles), count):
        some = tiles[first : first + count]
        if len(some) < count:
            padded.fill(0.0)
        for i in range(len(some)):
            at = i * n_lanes
            tile_jacobian(network, plan, codes, n_inputs, columns, some[i], y, traces[i], block, at)
        if wiring is not None:
            step = first * n_lanes
            propagate(
                network,
                plan,
                codes,
                n_inputs,
                wiring,
                steps,
                step,
                history,
                some,
                padded,
                size,
                traces,
            )
        _add_gram(flat, size, n_measured * width, gram)  # states have no errors


@kernel
def join_parts(parts: Array, scale: float, gram: Array) -> None:
    """Write the scaled sum of what `fill_gram` gave for each part to both triangles of `gram`."""
    for i in range(len(gram)):
        for j in range(i + 1):
            gram[i, j] = parts[0, i, j]
        for part in range(1, len(parts)):
            for j in range(i + 1):
                gram[i, j] += parts[part, i, j]
        for j in range(i + 1):
            gram[j, i] = gram[i, j] = gram[i, j] * scale
