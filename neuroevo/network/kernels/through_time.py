"""Derivatives of a free run, from the tiles that `simulate` recorded.

Once the run is known, each step is an ordinary row, so the row kernels give its direct
derivatives. What remains is a linear recurrence through the fed-back inputs.
"""

from __future__ import annotations

import numpy as np

from neuroevo.network.kernels.compiler import inlined, kernel
from neuroevo.network.kernels.free_run import Steps, Wiring, history_length
from neuroevo.network.kernels.rows import masked_networks, target_column, tile_jacobian
from neuroevo.network.kernels.units import OFF, SLOPE, forward, product_base, unit_start
from neuroevo.network.kernels.vectors import (
    WIDE,
    Array,
    aligned_zeros,
    load,
    spread,
    store,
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
def _propagate(
    direct: Array,
    slopes: Array,
    lane: int,
    step: int,
    age: int,
    history: Array,
    block: Array,
    at: int,
) -> None:
    """One step's total derivatives, into `history` and `block[at:]`. `age` lags are simulated."""
    zero, wrap, n_outputs = zeros(block, WIDE), len(history) - 1, len(slopes)
    n_live, n_lanes = len(direct) - 1, slopes.shape[3]
    for output in range(n_outputs):
        now = history[step & wrap, output]
        for i in range(np.uint64(n_live)):
            now[i] = direct[i, output, lane]
        for i in range(0, n_live, n_lanes):
            total = load(zero, now, (i,))
            for lag in range(age, 0, -1):
                for other in range(n_outputs):
                    past = load(zero, history, ((step - lag) & wrap, other, i))
                    total += past * spread(zero, slopes, (output, lag, other, lane))
            store(now, (i,), total)
            store(block, (at + output, i), total)
        block[at + output, n_live] = direct[n_live, output, lane]


@kernel
def jacobian(
    weights: Array,
    mask: Array,
    codes: Array,
    n_inputs: int,
    n_outputs: int,
    wiring: Wiring,
    steps: Steps,
    tiles: Array,
    first_tile: int,
    last_tile: int,
    columns: Array,
    history: Array,
    block: Array,
) -> int:
    """Write the scored steps of some tiles to `block`, and return how many rows that took.

    A row is one output's derivatives by the live weights, and then its error. `history`
    (lags x outputs x padded live weights) carries the recurrence from one call to the next.
    """
    masked, on = masked_networks(weights, mask, codes, n_inputs, n_outputs, tiles.dtype)
    n_lanes, longest = tiles.shape[2], wiring.longest_lag
    y = aligned_zeros((n_outputs, n_lanes), tiles.dtype)
    trace = aligned_zeros((len(codes), 3, n_lanes), tiles.dtype)
    slopes = aligned_zeros((n_outputs, longest + 1, n_outputs, n_lanes), tiles.dtype)
    # It is read across its rows, and the spare cache line keeps them out of each other's set.
    direct = aligned_zeros((columns.max() + 2, n_outputs, n_lanes + 8), tiles.dtype)
    age = 0
    while age < longest and not steps.restarts[first_tile * n_lanes - age]:
        age += 1
    filled = 0
    for index in range(first_tile, last_tile):
        tile_jacobian(masked[0], on[0], n_inputs, columns, tiles[index], y, trace, direct, 0)
        _lag_slopes(masked[0], on[0], n_inputs, wiring, tiles[index], trace, slopes)
        for lane in range(min(n_lanes, len(steps.rows) - index * n_lanes)):
            step = index * n_lanes + lane
            if steps.restarts[step]:
                age = 0
            _propagate(direct, slopes, lane, step, age, history, block, filled)
            age = min(age + 1, longest)
            if steps.scored[step]:
                filled += n_outputs
    return filled
