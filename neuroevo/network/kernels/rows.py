"""Kernels whose lanes are rows of data: loss, prediction, gradient and Jacobian.

Rows come in `tiles` (tiles x columns x lanes). A tile's columns are the features, the targets
and last the root of the row's weight, which is 0 for padding.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from neuroevo.network.kernels.compiler import inlined, kernel, piece
from neuroevo.network.kernels.units import (
    N_CODES,
    SLOPE,
    TRACED,
    UNTRACED,
    VALUE,
    add_logarithms,
    bias_slopes,
    compact_networks,
    first_feature,
    forward,
    is_switched_on,
    merge_linear_units,
    new_scratch,
    switches_a_unit,
    unit_in,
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
    item,
    keep_rolled,
    lane_sum,
    load,
    put,
    spread,
    store,
    zeros,
)
from neuroevo.network.layout import BIAS_SLOTS, PRODUCT, WAVELET

# Every network of a population passes over this much data before the next is fetched.
_BLOCK_BYTES = 24 * 1024


@inlined
def row_weights(zero: Vector, tile: Array) -> Vector:
    """What each row's error is multiplied by."""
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
def fill_tiles(x: Array, y: Array, roots: Array, tiles: Array) -> None:
    """Lay inputs and targets, each columns x rows, into tiles of zeros.

    `roots` are those of the rows' weights, or empty if all are 1.
    """
    n_lanes = tiles.shape[2]
    for index in range(len(tiles)):
        tile, first = tiles[index], index * n_lanes
        count = min(n_lanes, x.shape[1] - first)
        for i in range(len(x)):
            for lane in range(count):
                put(tile, (i, lane), item(x, (i, first + lane)))
        for output in range(len(y)):
            for lane in range(count):
                put(
                    tile,
                    (target_column(tile, len(y), output), lane),
                    item(y, (output, first + lane)),
                )
        for lane in range(count):
            put(tile, (len(tile) - 1, lane), item(roots, (first + lane,)) if len(roots) else 1.0)


@kernel
def fill_logarithms(tiles: Array, product_slopes: Array) -> None:
    """Complete the features for product units."""
    for index in range(len(tiles)):
        add_logarithms(zeros(tiles, WIDE), tiles[index], product_slopes)


@inlined
def _block_errors(
    weights: Array,
    plan: Array,
    n_inputs: int,
    tiles: Array,
    y: Array,
    trace: Array,
    allowance: float,
) -> Any:
    """The squared errors, or infinity as soon as they exceed the allowance."""
    zero = total = zeros(tiles, WIDE)
    for index in range(len(tiles)):
        tile = tiles[index]
        forward(zero, weights, plan, n_inputs, tile, y, trace, UNTRACED)
        for output in range(len(y)):
            keep_rolled()
            miss = error(zero, tile, y, output)
            total += miss * miss
        if allowance < np.inf and lane_sum(total) > allowance:
            return np.inf
    return lane_sum(total)


@kernel
def squared_errors(
    weights: Array,
    mask: Array,
    codes: Array,
    n_inputs: int,
    n_outputs: int,
    tiles: Array,
    ceilings: Array,
    count: float,
    totals: Array,
) -> None:
    """Add each network's sum of squared errors to `totals`.

    If there are `ceilings`, a network is given up, at infinity, once its total passes `count` times
    its own.
    """
    compact, plans = compact_networks(weights, mask, codes, n_inputs, n_outputs, tiles.dtype)
    merge_linear_units(compact, plans, n_inputs, n_outputs)
    y, trace = new_scratch(len(codes), n_outputs, tiles.shape[2], tiles.dtype)
    sums = np.zeros(len(weights))
    block = max(4, _BLOCK_BYTES // tiles.strides[0])
    for first in range(0, len(tiles), block):
        some = tiles[first : first + block]
        for row in range(len(weights)):
            spent = totals[row] + sums[row]
            allowance = ceilings[row] * count - spent if len(ceilings) else np.inf
            if spent != np.inf:
                sums[row] += _block_errors(
                    compact[row], plans[row], n_inputs, some, y, trace, allowance
                )
    for row in range(len(weights)):
        totals[row] += sums[row]


@kernel
def outputs(
    weights: Array, mask: Array, codes: Array, n_inputs: int, n_outputs: int, tiles: Array, y: Array
) -> None:
    """Write one network's outputs to `y` (tiles x outputs x lanes)."""
    compact, plans = compact_networks(weights, mask, codes, n_inputs, n_outputs, tiles.dtype)
    zero, trace = (
        zeros(tiles, WIDE),
        new_scratch(len(codes), n_outputs, tiles.shape[2], tiles.dtype)[1],
    )
    for index in range(len(tiles)):
        forward(zero, compact[0], plans[0], n_inputs, tiles[index], y[index], trace, UNTRACED)


@inlined
def _add_unit_gradient(
    zero: Vector,
    weights: Array,
    code: int,
    slot: int,
    n_inputs: int,
    y: Array,
    trace: Array,
    sums: Array,
) -> None:
    """Add the terms of a unit's gains and biases, and leave its blame in its `SLOPE` row."""
    biases = unit_start(slot, n_inputs, len(y)) + n_inputs
    value, blame = load(zero, trace, (slot, VALUE)), zero
    for output in range(len(y)):
        keep_rolled()
        miss = load(zero, y, (output,))
        accumulate(sums, (biases + BIAS_SLOTS + output,), miss, value)
        blame += miss * spread(zero, weights, (biases + BIAS_SLOTS + output,))
    first_bias, second_bias = bias_slopes(zero, code, trace, slot)
    accumulate(sums, (biases,), blame, first_bias)
    if code == WAVELET:
        accumulate(sums, (biases + 1,), blame, second_bias)
    store(trace, (slot, SLOPE), blame * load(zero, trace, (slot, SLOPE)))


@inlined
def _add_input_gradients(
    zero: Vector, plan: Array, n_inputs: int, n_outputs: int, tile: Array, trace: Array, sums: Array
) -> None:
    """Two units at a time share the loads of the inputs. An odd one gets a blameless twin."""
    for logarithms in range(2):
        a, end = (plan[PRODUCT], plan[N_CODES]) if logarithms else (0, plan[PRODUCT])
        while a < end:
            b = min(a + 1, end - 1)
            at_a, at_b = unit_start(a, n_inputs, n_outputs), unit_start(b, n_inputs, n_outputs)
            blame_a = load(zero, trace, (a, SLOPE))
            blame_b = zero if a == b else load(zero, trace, (b, SLOPE))
            for i in range(n_inputs):
                keep_rolled()
                value = load(zero, tile, (logarithms * n_inputs + i,))
                accumulate(sums, (at_a + i,), blame_a, value)
                accumulate(sums, (at_b + i,), blame_b, value)
            a += 2


@inlined
def _add_gradient(
    weights: Array, plan: Array, n_inputs: int, tiles: Array, y: Array, trace: Array, sums: Array
) -> None:
    """Add half the gradient to `sums` (compact weights x narrow lanes), then the loss."""
    zero, n_outputs = zeros(tiles, WIDE), len(y)
    for index in range(len(tiles)):
        tile = tiles[index]
        forward(zero, weights, plan, n_inputs, tile, y, trace, TRACED)
        for output in range(n_outputs):
            keep_rolled()
            miss = error(zero, tile, y, output)
            store(y, (output,), miss * row_weights(zero, tile))
            accumulate(sums, (output,), miss, row_weights(zero, tile))
            accumulate(sums, (len(weights),), miss, miss)
        for code in range(N_CODES):
            for slot in range(plan[code], plan[code + 1]):
                _add_unit_gradient(zero, weights, code, slot, n_inputs, y, trace, sums)
        _add_input_gradients(zero, plan, n_inputs, n_outputs, tile, trace, sums)


@inlined
def _emptied(narrow: Vector, sums: Array, index: int) -> Any:
    """The total of a row of `sums`, which is left at zero."""
    total = lane_sum(load(narrow, sums, (index,)))
    store(sums, (index,), narrow)
    return total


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
    """Fill each row of `totals`, which is zeros, with the squared errors' gradient and sum."""
    compact, plans = compact_networks(weights, mask, codes, n_inputs, n_outputs, tiles.dtype)
    n_weights = weights.shape[1]
    y, trace = new_scratch(len(codes), n_outputs, tiles.shape[2], tiles.dtype)
    sums = aligned_zeros((n_weights + 1, REGISTER_BYTES // tiles.itemsize), tiles.dtype)
    narrow = zeros(tiles, NARROW)
    for row in range(len(weights)):
        _add_gradient(compact[row], plans[row], n_inputs, tiles, y, trace, sums)
        totals[row, n_weights] = _emptied(narrow, sums, n_weights)
        for output in range(n_outputs):
            totals[row, output] = 2 * _emptied(narrow, sums, output)
        for slot in range(plans[row, N_CODES]):
            unit, at = unit_in(plans[row], slot), unit_start(slot, n_inputs, n_outputs)
            start, stride = unit_start(unit, n_inputs, n_outputs), switches_a_unit(mask[row], codes)
            for i in range(n_inputs + BIAS_SLOTS + n_outputs):
                half = _emptied(narrow, sums, at + i)
                if is_switched_on(mask[row], unit * stride, stride, n_inputs, i):
                    put(totals, (row, start + i), 2 * half)


@inlined
def _put(block: Array, columns: Array, weight: int, at: int, vector: Vector) -> None:
    column = item(columns, (weight,))
    if column >= 0:
        store(block, (column, at), vector)


@piece
def column_gains(
    weights: Array, plan: Array, n_inputs: int, n_outputs: int, columns: Array, width: int
) -> Array:
    """Outputs x columns. A weight reaches the outputs through one number, its unit's value or 1.

    So each output's derivative is the weight's factor from `tile_factors` times this constant.
    """
    gains: Array = aligned_zeros((n_outputs, width), np.float64)
    n_inner = n_inputs + BIAS_SLOTS
    for output in range(n_outputs):
        if columns[output] >= 0:
            gains[output, columns[output]] = 1.0
        for slot in range(plan[N_CODES]):
            start = unit_start(unit_in(plan, slot), n_inputs, n_outputs)
            gain = item(weights, (unit_start(slot, n_inputs, n_outputs) + n_inner + output,))
            for i in range(n_inner + 1):
                keep_rolled()
                column = item(columns, (start + i + output * (i == n_inner),))
                if column >= 0:
                    put(gains, (output, column), gain if i < n_inner else 1.0)
    return gains


@inlined
def tile_factors(
    weights: Array,
    plan: Array,
    codes: Array,
    n_inputs: int,
    columns: Array,
    n_live: int,
    tile: Array,
    y: Array,
    trace: Array,
    block: Array,
    at: int,
) -> None:
    """Write to `block[:, at:]` the part of each live weight's derivatives that varies by row.

    `columns` gives each weight's place in `block`, or -1. Each output's errors follow, so that one
    product of `block` with itself leads to J'J, J'r and r'r.
    """
    zero, n_outputs = zeros(tile, WIDE), len(y)
    forward(zero, weights, plan, n_inputs, tile, y, trace, TRACED)
    present = row_weights(zero, tile)
    for output in range(n_outputs):
        keep_rolled()
        store(block, (n_live + output, at), error(zero, tile, y, output))
        _put(block, columns, output, at, present)
    for slot in range(plan[N_CODES]):
        unit = unit_in(plan, slot)
        start, feature = unit_start(unit, n_inputs, n_outputs), first_feature(plan, slot, n_inputs)
        slope = load(zero, trace, (slot, SLOPE)) * present
        for i in range(n_inputs):
            keep_rolled()
            _put(block, columns, start + i, at, slope * load(zero, tile, (feature + i,)))
        first_bias, second_bias = bias_slopes(zero, item(codes, (unit,)), trace, slot)
        _put(block, columns, start + n_inputs, at, present * first_bias)
        _put(block, columns, start + n_inputs + 1, at, present * second_bias)
        value = load(zero, trace, (slot, VALUE)) * present
        for output in range(n_outputs):
            keep_rolled()
            _put(block, columns, start + n_inputs + BIAS_SLOTS + output, at, value)
