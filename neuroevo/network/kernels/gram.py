"""The product of a Jacobian with itself, formed block by block.

Most of a second-order fit is spent here. A BLAS falls back on narrow registers for a processor
that it does not know, and has to repack every block; this reads the block where it lies.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from neuroevo.network.kernels.compiler import inlined, kernel, variable
from neuroevo.network.kernels.patch import PATCH_COLUMNS, PATCH_ROWS, add_patch
from neuroevo.network.kernels.rows import column_gains, tile_factors
from neuroevo.network.kernels.through_time import new_feedback, new_sensitivities, propagate
from neuroevo.network.kernels.turns import await_python, leave_python
from neuroevo.network.kernels.units import compact_networks, new_scratch
from neuroevo.network.kernels.vectors import (
    DOUBLES,
    NARROW,
    Array,
    aligned_zeros,
    item,
    keep_rolled,
    load,
    put,
    store,
    zeros,
)

# Patches and registers overhang, so a block and its product need this many spare rows.
_SPARE_ROWS = max(PATCH_ROWS, PATCH_COLUMNS, DOUBLES) - 1
# Over fewer rows of data, summing a patch's lanes would take too much of its time.
_SHORTEST_BLOCK = 256


def product_shape(n_live: int) -> tuple[int, int]:
    """Of the array that `fill_gram` works in."""
    return (n_live + 1 + _SPARE_ROWS,) * 2


@inlined
def _add_gram(block: Array, size: int, end: int, gram: Array) -> None:
    """Add the product of `block[:size, :end]` with itself to the lower triangle of `gram`."""
    for i in range(size if end % DOUBLES else 0):  # patches read whole registers
        store(block, (i, end), zeros(block, NARROW))
    for i in range(0, size, PATCH_ROWS):
        for j in range(0, min(i + PATCH_ROWS, size), PATCH_COLUMNS):
            add_patch(gram, (i, j), block, end)


@inlined
def _apply_gains(product: Array, gains: Array, n_live: int, gram: Array) -> None:
    """From the product of independent rows' factors and errors to [J r]'[J r], maybe in place."""
    zero, squared_error = zeros(gram, NARROW), 0.0
    for output in range(len(gains)):
        squared_error += item(product, (n_live + output, n_live + output))
    for i in range(n_live):
        slope = 0.0
        for output in range(len(gains)):
            keep_rolled()
            slope += item(gains, (output, i)) * item(product, (n_live + output, i))
        put(gram, (n_live, i), slope)
        for j in range(0, i + 1, DOUBLES):
            shared = zero
            for output in range(len(gains)):
                keep_rolled()
                shared += load(zero, gains, (output, j)) * item(gains, (output, i))
            store(gram, (i, j), shared * load(zero, product, (i, j)))
    put(gram, (n_live, n_live), squared_error)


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
    in_python: Array,
) -> None:
    """Write the lower triangle of one network's [J r]'[J r] to `gram`, of `product_shape`.

    `wiring` and `steps` are those of the free run that `tiles` record, or else None.
    """
    leave_python(in_python)
    compact, plans = compact_networks(weights, mask, codes, n_inputs, n_outputs, tiles.dtype)
    network, plan, n_lanes = compact[0], plans[0], tiles.shape[2]
    columns, n_live = np.empty(len(live), np.int64), variable(0)
    for i in range(len(live)):
        columns[i], n_live = n_live if live[i] else -1, n_live + live[i]
    whole_vectors = -(-(n_live + n_outputs) // n_lanes) * n_lanes
    gains = column_gains(network, plan, n_inputs, n_outputs, columns, whole_vectors)
    size, a_tile, product = n_live + 1, n_lanes, gram
    if wiring is not None:
        feedback = new_feedback(network, plan, codes, n_outputs, wiring, tiles)
        sensitivities, a_tile = new_sensitivities(wiring, gains), n_lanes * wiring.measured.shape[1]
    elif n_outputs > 1:
        size = n_live + n_outputs
        product = np.empty((size + _SPARE_ROWS, size + _SPARE_ROWS), np.float64)
    for i in range(len(product)):
        for j in range(min(i + 2 * _SPARE_ROWS, len(product))):
            put(product, (i, j), 0.0)
    n_blocks = -(-len(tiles) * a_tile // max(_SHORTEST_BLOCK, block_values // size))
    length = -(-len(tiles) // n_blocks) * a_tile
    # A spare register's width keeps the block's rows out of each other's cache set.
    block = aligned_zeros((size + DOUBLES, length + DOUBLES), np.float64)
    y, trace = new_scratch(len(codes), n_outputs, n_lanes, tiles.dtype)
    shape, at = (network, plan, codes, n_inputs, columns, n_live), variable(0)
    for index in range(len(tiles)):
        tile = tiles[index]
        if wiring is None:
            tile_factors(*shape, tile, y, trace, block, at)
            at += n_lanes
        else:
            tile_factors(*shape, tile, y, trace, sensitivities.factors, variable(0))
            run = feedback, sensitivities, plan, wiring, steps
            at = propagate(*run, index * n_lanes, tile, trace, n_live, block, at)
        if at + a_tile > length or index == len(tiles) - 1:
            _add_gram(block, size, at, product)
            at = variable(0)
    if wiring is None:
        _apply_gains(product, gains, n_live, gram)
    await_python(in_python)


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
