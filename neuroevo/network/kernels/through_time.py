"""Derivatives of a free run, from the tiles that `simulate` recorded.

Once the run is known, each step is an ordinary row, so the row kernels give its direct
derivatives. What remains is a linear recurrence through the fed-back inputs.
"""

from __future__ import annotations

import numpy as np

from neuroevo.network.kernels.compiler import inlined, kernel, piece
from neuroevo.network.kernels.rows import target_column
from neuroevo.network.kernels.units import (
    N_CODES,
    SLOPE,
    TRACED,
    compact_networks,
    forward,
    new_scratch,
    prescale,
    product_base,
    unit_in,
    unit_start,
)
from neuroevo.network.kernels.vectors import (
    DOUBLES,
    NARROW,
    WIDE,
    Array,
    aligned_zeros,
    item,
    keep_rolled,
    load,
    spread,
    store,
    transpose,
    where,
    zeros,
)
from neuroevo.network.kernels.wiring import Steps, Wiring, history_length
from neuroevo.network.layout import BIAS_SLOTS, PRODUCT, PRODUCT_FLOOR


@inlined
def _lag_slopes(
    weights: Array,
    plan: Array,
    codes: Array,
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
            for slot in range(plan[N_CODES]):
                keep_rolled()
                start = unit_start(slot, n_inputs, n_outputs)
                slope = load(zero, trace, (slot, SLOPE))
                if slot >= plan[PRODUCT]:
                    rise = spread(zero, wiring.product_slopes, (i,))
                    base = product_base(load(zero, tile, (i,)), rise)
                    slope = where(base > PRODUCT_FLOOR, slope * rise / base, 0.0)
                gain = item(weights, (start + n_inputs + BIAS_SLOTS + output,))
                weight = item(weights, (start + i,)) / prescale(item(codes, (unit_in(plan, slot),)))
                total += slope * (weight * gain)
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
    compact, plans = compact_networks(weights, mask, codes, n_inputs, n_outputs, tiles.dtype)
    n_lanes, longest, wrap = tiles.shape[2], wiring.longest_lag, history_length(wiring) - 1
    y, trace = new_scratch(len(codes), n_outputs, n_lanes, tiles.dtype)
    slopes = aligned_zeros((n_outputs, longest + 1, n_outputs, n_lanes), tiles.dtype)
    owed = np.zeros((wrap + 1, n_outputs))
    for index in range(len(tiles) - 1, -1, -1):
        tile = tiles[index]
        forward(zeros(tiles, WIDE), compact[0], plans[0], n_inputs, tile, y, trace, TRACED)
        _lag_slopes(compact[0], plans[0], codes, n_inputs, wiring, tile, trace, slopes)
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
            keep_rolled()
            total = load(zero, history, (output, step & wrap, i))
            for other in range(n_outputs):
                keep_rolled()
                for lag in range(age, 0, -1):
                    keep_rolled()
                    past = load(zero, history, (other, (step - lag) & wrap, i))
                    total += past * spread(zero, slopes, (output, lag, other, lane))
            store(history, (output, step & wrap, i), total)


@inlined
def _exchange(block: Array, size: int, at: int, history: Array, place: int, back: bool) -> None:
    """Copy `DOUBLES` steps from `block[:size, :, at:]` to `history[:, place:]`, or back."""
    for output in range(len(history)):
        for i in range(0, size, DOUBLES):
            keep_rolled()
            if back:
                transpose(history[output], (place, i), block, (i, output, at))
            else:
                transpose(block, (i, output, at), history[output], (place, i))


@piece
def new_history(wiring: Wiring, n_columns: int) -> Array:
    """Outputs x a ring of steps x columns, which carries `propagate` from block to block."""
    n_lanes, ring = len(WIDE) * DOUBLES, DOUBLES
    while ring < DOUBLES + wiring.longest_lag:
        ring *= 2
    # Whole vectors, and one register more to keep the steps out of each other's cache set.
    padded = -(-n_columns // n_lanes) * n_lanes + DOUBLES
    history: Array = aligned_zeros((wiring.measured.shape[1], ring, padded), np.float64)
    return history


@piece
def propagate(
    weights: Array,
    plan: Array,
    codes: Array,
    n_inputs: int,
    wiring: Wiring,
    steps: Steps,
    first_step: int,
    history: Array,
    tiles: Array,
    block: Array,
    size: int,
    traces: Array,
) -> None:
    """Turn the direct derivatives that `tile_jacobian` left in `block[:size]` into total ones.

    Steps that are not scored become zero.
    """
    n_outputs = len(history)
    slopes = aligned_zeros(
        (n_outputs, wiring.longest_lag + 1, n_outputs, tiles.shape[2]), tiles.dtype
    )
    errors = np.empty((n_outputs, DOUBLES))
    restart = first_step
    while first_step - restart < wiring.longest_lag and not steps.restarts[restart]:
        restart -= 1
    zero, n_lanes = zeros(tiles, NARROW), len(WIDE) * DOUBLES
    for at in range(0, min(len(tiles) * n_lanes, len(steps.rows) - first_step), DOUBLES):
        index, start = at // n_lanes, first_step + at
        if at % n_lanes == 0:
            _lag_slopes(weights, plan, codes, n_inputs, wiring, tiles[index], traces[index], slopes)
        end, place = min(start + DOUBLES, len(steps.rows)), start & (history.shape[1] - 1)
        for output in range(n_outputs):  # the errors take no part in it
            store(errors, (output,), load(zero, block, (size - 1, output, at)))
        _exchange(block, size - 1, at, history, place, False)
        for step in range(start, end):
            if item(steps.restarts, (step,)):
                restart = step
            age = min(step - restart, wiring.longest_lag)
            _carry(slopes, (step - first_step) % n_lanes, step, age, history)
        _exchange(block, size - 1, at, history, place, True)
        for output in range(n_outputs):
            store(block, (size - 1, output, at), load(zero, errors, (output,)))
        for step in range(start, end):
            if not item(steps.scored, (step,)):
                for output in range(n_outputs):
                    for i in range(size):
                        block[i, output, step - first_step] = 0.0
