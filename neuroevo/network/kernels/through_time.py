"""Derivatives of a free run, from the tiles that `simulate` recorded.

Once the run is known, each step is an ordinary row, so the row kernels give its direct
derivatives. What remains is a linear recurrence through the fed-back inputs.
"""

from __future__ import annotations

import numpy as np

from neuroevo.network.kernels.compiler import inlined, kernel
from neuroevo.network.kernels.free_run import Steps, Wiring, history_length
from neuroevo.network.kernels.rows import masked_networks, target_column
from neuroevo.network.kernels.units import OFF, SLOPE, forward, product_base, unit_start
from neuroevo.network.kernels.vectors import (
    REGISTER_BYTES,
    WIDE,
    Array,
    aligned_zeros,
    load,
    spread,
    store,
    transpose,
    where,
    zeros,
)
from neuroevo.network.layout import BIAS_SLOTS, PRODUCT, PRODUCT_FLOOR


@inlined
def _lag_slopes(
    weights: Array,
    on: Array,
    n_inputs: int,
    wiring: Wiring,
    tile: Array,
    trace: Array,
    slopes: Array,
) -> None:
    """Fill `slopes` (outputs x lags x outputs x lanes): d output(k) / d other(k - lag)."""
    zero, n_outputs = zeros(tile, WIDE), len(slopes)
    for output in range(n_outputs):
        for lag in range(slopes.shape[1]):
            for other in range(n_outputs):
                store(slopes, (output, lag, other), zero)
        for fed_back in range(len(wiring.first_tap) - 1):
            i = len(wiring.sources) + fed_back
            total = zero
            for unit in range(len(on)):
                if on[unit] == OFF:
                    continue
                start = unit_start(unit, n_inputs, n_outputs)
                slope = load(zero, trace, (unit, SLOPE)) * weights[start + i]
                if on[unit] == PRODUCT:
                    stretch = spread(zero, wiring.product_slopes, (i,))
                    base = product_base(load(zero, tile, (i,)), stretch)
                    slope = where(base > PRODUCT_FLOOR, slope * stretch / base, 0.0)
                total += slope * weights[start + n_inputs + BIAS_SLOTS + output]
            for tap in range(wiring.first_tap[fed_back], wiring.first_tap[fed_back + 1]):
                place = (output, wiring.taps[tap, 1], wiring.taps[tap, 0])
                store(slopes, place, load(zero, slopes, place) + total * wiring.tap_gains[tap])


@kernel
def retarget(
    weights: Array,
    mask: Array,
    codes: Array,
    n_inputs: int,
    n_outputs: int,
    wiring: Wiring,
    steps: Steps,
    tiles: Array,
) -> None:
    """Change the tiles' targets so that their row gradient is the gradient of the free run.

    Going back in time, each step's error takes on the blame for the later errors that it feeds.
    """
    masked, on = masked_networks(weights, mask, codes, n_inputs, n_outputs, tiles.dtype)
    n_lanes, longest, wrap = tiles.shape[2], wiring.longest_lag, history_length(wiring) - 1
    y = aligned_zeros((n_outputs, n_lanes), tiles.dtype)
    trace = aligned_zeros((len(codes), 3, n_lanes), tiles.dtype)
    slopes = aligned_zeros((n_outputs, longest + 1, n_outputs, n_lanes), tiles.dtype)
    owed = np.zeros((wrap + 1, n_outputs))
    for index in range(len(tiles) - 1, -1, -1):
        tile = tiles[index]
        forward(zeros(tiles, WIDE), masked[0], on[0], n_inputs, tile, y, trace)
        _lag_slopes(masked[0], on[0], n_inputs, wiring, tile, trace, slopes)
        for lane in range(min(n_lanes, len(steps.rows) - index * n_lanes) - 1, -1, -1):
            step = index * n_lanes + lane
            for output in range(n_outputs):
                column = target_column(tile, n_outputs, output)
                blame = owed[step & wrap, output]
                owed[step & wrap, output] = 0.0
                if steps.scored[step]:
                    blame += y[output, lane] - tile[column, lane]
                tile[column, lane] = y[output, lane] - blame
                for lag in range(1, longest + 1):
                    for other in range(n_outputs):
                        owed[(step - lag) & wrap, other] += blame * slopes[output, lag, other, lane]
            if steps.restarts[step]:
                owed[:] = 0.0


@inlined
def _carry(slopes: Array, lane: int, step: int, age: int, history: Array) -> None:
    """Add what a step inherits from the `age` simulated steps before it."""
    zero, wrap, n_outputs = zeros(history, WIDE), history.shape[1] - 1, len(slopes)
    for output in range(n_outputs):
        for i in range(0, history.shape[2] - slopes.shape[3] + 1, slopes.shape[3]):
            total = load(zero, history, (output, step & wrap, i))
            for other in range(n_outputs):
                for lag in range(age, 0, -1):
                    past = load(zero, history, (other, (step - lag) & wrap, i))
                    total += past * spread(zero, slopes, (output, lag, other, lane))
            store(history, (output, step & wrap, i), total)


@inlined
def _exchange(block: Array, size: int, at: int, history: Array, back: bool) -> None:
    """Copy a tile's steps from `block[:size, at:]` to the first rows of `history`, or back."""
    side = REGISTER_BYTES // 8
    for i in range(0, size, side):
        for lane in range(0, len(WIDE) * side, side):
            if back:
                transpose(history, (lane, i), block, (i, at + lane))
            else:
                transpose(block, (i, at + lane), history, (lane, i))


@kernel
def propagate(
    weights: Array,
    mask: Array,
    codes: Array,
    n_inputs: int,
    n_outputs: int,
    wiring: Wiring,
    steps: Steps,
    first_step: int,
    history: Array,
    tiles: Array,
    block: Array,
    size: int,
    traces: Array,
) -> None:
    """Turn the direct derivatives that `rows.jacobian` left in `block[:size]` into total ones.

    Steps that are not scored become zero. `history` (outputs x a ring of steps x padded size)
    carries the recurrence from one call to the next.
    """
    masked, on = masked_networks(weights, mask, codes, n_inputs, n_outputs, tiles.dtype)
    n_lanes, longest, zero = tiles.shape[2], wiring.longest_lag, zeros(tiles, WIDE)
    slopes = aligned_zeros((n_outputs, longest + 1, n_outputs, n_lanes), tiles.dtype)
    restart = first_step
    while first_step - restart < longest and not steps.restarts[restart]:
        restart -= 1
    for index in range(len(tiles)):
        _lag_slopes(masked[0], on[0], n_inputs, wiring, tiles[index], traces[index], slopes)
        at = index * n_lanes
        start = first_step + at
        n_steps, place = min(n_lanes, len(steps.rows) - start), start % history.shape[1]
        for output in range(n_outputs):
            _exchange(block[:, output], size, at, history[output, place:], False)
        for lane in range(n_steps):
            if steps.restarts[start + lane]:
                restart = start + lane
            _carry(slopes, lane, start + lane, min(start + lane - restart, longest), history)
        for output in range(n_outputs):
            errors = load(zero, block, (size - 1, output, at))  # they take no part in it
            _exchange(block[:, output], size, at, history[output, place:], True)
            store(block, (size - 1, output, at), errors)
            for lane in range(n_steps):
                if not steps.scored[start + lane]:
                    for i in range(size):
                        block[i, output, at + lane] = 0.0
