"""Kernels whose lanes are rows of data: loss, prediction, gradient and Jacobian.

Rows come in `tiles` (tiles x columns x lanes). A tile's columns are the features, the targets
and last a weight, which is 1 for a row and 0 for padding.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from neuroevo.network.kernels.compiler import inlined, kernel, piece
from neuroevo.network.kernels.units import (
    OFF,
    SLOPE,
    VALUE,
    add_logarithms,
    apply_mask,
    bias_slopes,
    first_feature,
    forward,
    unit_start,
)
from neuroevo.network.kernels.vectors import (
    NARROW,
    REGISTER_BYTES,
    WIDE,
    Array,
    Vector,
    accumulate,
    aligned_zeros,
    lane_sum,
    load,
    spread,
    store,
    zeros,
)
from neuroevo.network.layout import BIAS_SLOTS, WAVELET

# Every network of a population passes over this much data before the next is fetched.
_BLOCK_BYTES = 24 * 1024


@piece
def masked_networks(
    weights: Array, mask: Array, codes: Array, n_inputs: int, n_outputs: int, dtype: Any
) -> tuple[Array, Array]:
    """Each row's weights in the kernel's precision with the mask applied, and its units' codes."""
    masked = np.zeros(weights.shape, dtype)
    on = np.full((len(weights), len(codes)), OFF)
    for row in range(len(weights)):
        apply_mask(weights[row], mask[row], codes, n_inputs, n_outputs, masked[row], on[row])
    return masked, on


@inlined
def row_weights(zero: Vector, tile: Array) -> Vector:
    """1 in the lanes that hold a row."""
    return load(zero, tile, (len(tile) - 1,))


@inlined
def target_column(tile: Array, n_outputs: int, output: int) -> int:
    """Where a tile keeps an output's target."""
    return len(tile) - 1 - n_outputs + output


@inlined
def error(zero: Vector, tile: Array, y: Array, output: int) -> Vector:
    """Output less target, and zero in the padding."""
    target = load(zero, tile, (target_column(tile, len(y), output),))
    return (load(zero, y, (output,)) - target) * row_weights(zero, tile)


@kernel
def fill_logarithms(tiles: Array, product_slopes: Array) -> None:
    """Complete the features for product units."""
    for index in range(len(tiles)):
        add_logarithms(zeros(tiles, WIDE), tiles[index], product_slopes)


@inlined
def _block_errors(weights: Array, on: Array, n_inputs: int, tiles: Array, y: Array) -> Any:
    zero = total = zeros(tiles, WIDE)
    for index in range(len(tiles)):
        tile = tiles[index]
        forward(zero, weights, on, n_inputs, tile, y, None)
        for output in range(len(y)):
            miss = error(zero, tile, y, output)
            total += miss * miss
    return lane_sum(total)


@kernel
def squared_errors(
    weights: Array,
    mask: Array,
    codes: Array,
    n_inputs: int,
    n_outputs: int,
    tiles: Array,
    totals: Array,
) -> None:
    """Add each network's sum of squared errors to `totals`."""
    masked, on = masked_networks(weights, mask, codes, n_inputs, n_outputs, tiles.dtype)
    y = aligned_zeros((n_outputs, tiles.shape[2]), tiles.dtype)
    block = max(4, _BLOCK_BYTES // tiles.strides[0])
    for first in range(0, len(tiles), block):
        for row in range(len(weights)):
            totals[row] += _block_errors(
                masked[row], on[row], n_inputs, tiles[first : first + block], y
            )


@kernel
def outputs(
    weights: Array, mask: Array, codes: Array, n_inputs: int, n_outputs: int, tiles: Array, y: Array
) -> None:
    """Write one network's outputs to `y` (tiles x outputs x lanes)."""
    masked, on = masked_networks(weights, mask, codes, n_inputs, n_outputs, tiles.dtype)
    for index in range(len(tiles)):
        forward(zeros(tiles, WIDE), masked[0], on[0], n_inputs, tiles[index], y[index], None)


@inlined
def _add_gradient(
    weights: Array, on: Array, n_inputs: int, tiles: Array, y: Array, trace: Array, sums: Array
) -> None:
    """Add half the gradient to `sums` (weights x narrow lanes), and the loss to its last row."""
    zero, n_outputs = zeros(tiles, WIDE), len(y)
    for index in range(len(tiles)):
        tile = tiles[index]
        forward(zero, weights, on, n_inputs, tile, y, trace)
        for output in range(n_outputs):
            miss = error(zero, tile, y, output)
            store(y, (output,), miss)
            accumulate(sums, (output,), miss, zero + 1.0)
            accumulate(sums, (len(weights),), miss, miss)
        for unit in range(len(on)):
            code = on[unit]
            if code == OFF:
                continue
            start, feature = unit_start(unit, n_inputs, n_outputs), first_feature(code, n_inputs)
            gains = start + n_inputs + BIAS_SLOTS
            value, blame = load(zero, trace, (unit, VALUE)), zero
            for output in range(n_outputs):
                miss = load(zero, y, (output,))
                accumulate(sums, (gains + output,), miss, value)
                blame += miss * spread(zero, weights, (gains + output,))
            first_bias, second_bias = bias_slopes(zero, code, trace, unit)
            accumulate(sums, (start + n_inputs,), blame, first_bias)
            if code == WAVELET:
                accumulate(sums, (start + n_inputs + 1,), blame, second_bias)
            blame *= load(zero, trace, (unit, SLOPE))
            for i in range(n_inputs):
                accumulate(sums, (start + i,), blame, load(zero, tile, (feature + i,)))


@kernel
def gradients(
    weights: Array,
    mask: Array,
    codes: Array,
    n_inputs: int,
    n_outputs: int,
    tiles: Array,
    totals: Array,
) -> None:
    """Fill `totals` (individuals x weights + 1): the squared errors' gradient, then their sum."""
    masked, on = masked_networks(weights, mask, codes, n_inputs, n_outputs, tiles.dtype)
    n_weights, n_lanes = weights.shape[1], tiles.shape[2]
    y = aligned_zeros((n_outputs, n_lanes), tiles.dtype)
    trace = aligned_zeros((len(codes), 3, n_lanes), tiles.dtype)
    sums = aligned_zeros((n_weights + 1, REGISTER_BYTES // tiles.itemsize), tiles.dtype)
    narrow = zeros(tiles, NARROW)
    for row in range(len(weights)):
        _add_gradient(masked[row], on[row], n_inputs, tiles, y, trace, sums)
        for i in range(n_weights + 1):
            totals[row, i] = lane_sum(load(narrow, sums, (i,))) * (2 if i < n_weights else 1)
            store(sums, (i,), narrow)
        for unit in range(len(codes)):
            for i in range(n_inputs):
                if not mask[row, unit * (1 + n_inputs) + 1 + i]:
                    totals[row, unit_start(unit, n_inputs, n_outputs) + i] = 0.0


@inlined
def _put(block: Array, column: int, output: int, at: int, vector: Vector) -> None:
    if column >= 0:
        store(block, (column, output, at), vector)


@inlined
def _tile_jacobian(
    weights: Array,
    on: Array,
    n_inputs: int,
    columns: Array,
    tile: Array,
    y: Array,
    trace: Array,
    block: Array,
    at: int,
) -> None:
    """Write one tile's derivatives to `block[:, :, at:]` (live weights + 1 x outputs x rows).

    `columns` gives each weight's place in `block`, or -1. The errors come last, so that one
    product of `block` with itself gives J'J, J'r and r'r.
    """
    zero, n_outputs = zeros(tile, WIDE), len(y)
    forward(zero, weights, on, n_inputs, tile, y, trace)
    present = row_weights(zero, tile)
    for output in range(n_outputs):
        store(block, (len(block) - 1, output, at), error(zero, tile, y, output))
        for other in range(n_outputs):
            _put(block, columns[other], output, at, present if other == output else zero)
        for unit in range(len(on)):
            code = on[unit]
            if code == OFF:
                continue
            start, feature = unit_start(unit, n_inputs, n_outputs), first_feature(code, n_inputs)
            gains = start + n_inputs + BIAS_SLOTS
            value = load(zero, trace, (unit, VALUE)) * present
            for other in range(n_outputs):
                _put(block, columns[gains + other], output, at, value if other == output else zero)
            gain = spread(zero, weights, (gains + output,)) * present
            first_bias, second_bias = bias_slopes(zero, code, trace, unit)
            _put(block, columns[start + n_inputs], output, at, gain * first_bias)
            _put(block, columns[start + n_inputs + 1], output, at, gain * second_bias)
            gain *= load(zero, trace, (unit, SLOPE))
            for i in range(n_inputs):
                _put(block, columns[start + i], output, at, gain * load(zero, tile, (feature + i,)))


@kernel
def jacobian(
    weights: Array,
    mask: Array,
    codes: Array,
    n_inputs: int,
    n_outputs: int,
    tiles: Array,
    columns: Array,
    block: Array,
    traces: Array,
) -> None:
    """Fill `block`, as `_tile_jacobian` describes, and each tile's trace, for one network."""
    masked, on = masked_networks(weights, mask, codes, n_inputs, n_outputs, tiles.dtype)
    n_lanes = tiles.shape[2]
    y = aligned_zeros((n_outputs, n_lanes), tiles.dtype)
    for index in range(len(tiles)):
        tile, trace = tiles[index], traces[index]
        _tile_jacobian(masked[0], on[0], n_inputs, columns, tile, y, trace, block, index * n_lanes)
