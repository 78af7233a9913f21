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
    put,
    spread,
    store,
    transpose,
    where,
    zeros,
)
from neuroevo.network.kernels.wiring import Steps, Wiring, history_length
from neuroevo.network.layout import BIAS_SLOTS, PRODUCT, PRODUCT_FLOOR


@piece
def new_slopes(wiring: Wiring, n_outputs: int, tiles: Array) -> tuple[Array, Array]:
    """`slopes` and `observed` for `_lag_slopes`."""
    return (
        aligned_zeros((n_outputs, len(wiring.links), tiles.shape[2]), tiles.dtype),
        aligned_zeros((1, wiring.longest_lag + tiles.shape[2]), tiles.dtype),
    )


@inlined
def _lag_slopes(
    weights: Array,
    plan: Array,
    codes: Array,
    n_inputs: int,
    wiring: Wiring,
    steps: Steps,
    first_step: int,
    tile: Array,
    trace: Array,
    slopes: Array,
    observed: Array,
) -> None:
    """Fill `slopes` (outputs x links x lanes): d output(k) / d linked output(k - lag).

    An observed step passes an output on through its innovation, and any other as it is.
    """
    zero, n_outputs, n_measured = zeros(tile, WIDE), len(slopes), wiring.measured.shape[1]
    for i in range(observed.shape[1] if len(steps.observed) else 0):
        step = min(max(first_step - wiring.longest_lag + i, 0), len(steps.observed) - 1)
        put(observed, (0, i), item(steps.observed, (step,)))
    for output in range(n_outputs):
        for link in range(slopes.shape[1]):
            store(slopes, (output, link), zero)
        for fed_back in range(len(wiring.first_tap) - 1):
            i = len(wiring.sources) + fed_back
            total = zero
            for slot in range(plan[N_CODES]):
                keep_rolled()
                start = unit_start(slot, n_inputs, n_outputs)
                gain = item(weights, (start + n_inputs + BIAS_SLOTS + output,))
                if gain == 0:
                    continue
                slope = load(zero, trace, (slot, SLOPE))
                if slot >= plan[PRODUCT]:
                    rise = spread(zero, wiring.product_slopes, (i,))
                    base = product_base(load(zero, tile, (i,)), rise)
                    slope = where(base > PRODUCT_FLOOR, slope * rise / base, 0.0)
                weight = item(weights, (start + i,)) / prescale(item(codes, (unit_in(plan, slot),)))
                total += slope * (weight * gain)
            for tap in range(wiring.first_tap[fed_back], wiring.first_tap[fed_back + 1]):
                channel, place = wiring.taps[tap, 0], (output, wiring.taps[tap, 2])
                seen = load(zero, observed, (0, wiring.longest_lag - wiring.taps[tap, 1])) > 0.0
                passed = total
                if channel < n_measured:
                    passed = where(seen, 0.0, total)
                elif channel < 2 * n_measured:
                    passed = where(seen, zero - total, 0.0)
                store(slopes, place, load(zero, slopes, place) + passed * wiring.tap_gains[tap])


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
    n_lanes, wrap = tiles.shape[2], history_length(wiring) - 1
    y, trace = new_scratch(len(codes), n_outputs, n_lanes, tiles.dtype)
    slopes, observed = new_slopes(wiring, n_outputs, tiles)
    network = (compact[0], plans[0], codes, n_inputs, wiring, steps)
    owed = np.zeros((wrap + 1, n_outputs))
    for index in range(len(tiles) - 1, -1, -1):
        tile = tiles[index]
        forward(zeros(tiles, WIDE), compact[0], plans[0], n_inputs, tile, y, trace, TRACED)
        _lag_slopes(*network, index * n_lanes, tile, trace, slopes, observed)
        for lane in range(min(n_lanes, len(steps.rows) - index * n_lanes) - 1, -1, -1):
            step = index * n_lanes + lane
            for output in range(n_outputs):
                column = target_column(tile, n_outputs, output)
                blame = owed[step & wrap, output]
                owed[step & wrap, output] = 0.0
                if steps.scored[step] > 0 and output < wiring.measured.shape[1]:
                    blame += (y[output, lane] - tile[column, lane]) * steps.scored[step] ** 2
                tile[column, lane] = y[output, lane] - blame
                for link in range(len(wiring.links)):
                    place = ((step - wiring.links[link, 1]) & wrap, wiring.links[link, 0])
                    owed[place] += blame * slopes[output, link, lane]
            if steps.restarts[step]:
                owed[:] = 0.0


@inlined
def _carry(links: Array, slopes: Array, lane: int, step: int, age: int, history: Array) -> None:
    """Add what a step inherits from the `age` simulated steps before it."""
    zero, wrap, n_outputs = zeros(history, WIDE), history.shape[1] - 1, len(slopes)
    for i in range(0, history.shape[2] - slopes.shape[2] + 1, slopes.shape[2]):
        # Two outputs at a time share the loads of the past. An odd one is its own twin.
        for a in range(0, n_outputs, 2):
            keep_rolled()
            b = min(a + 1, n_outputs - 1)
            total_a = load(zero, history, (a, step & wrap, i))
            total_b = load(zero, history, (b, step & wrap, i))
            for link in range(len(links)):
                keep_rolled()
                lag = item(links, (link, 1))
                if lag <= age:
                    past = load(zero, history, (item(links, (link, 0)), (step - lag) & wrap, i))
                    total_a += past * spread(zero, slopes, (a, link, lane))
                    total_b += past * spread(zero, slopes, (b, link, lane))
            store(history, (a, step & wrap, i), total_a)
            store(history, (b, step & wrap, i), total_b)


@piece
def new_history(wiring: Wiring, n_outputs: int, n_columns: int) -> Array:
    """Outputs x a ring of steps x columns, which carries `propagate` from block to block."""
    n_lanes, ring = len(WIDE) * DOUBLES, DOUBLES
    while ring < DOUBLES + wiring.longest_lag:
        ring *= 2
    # Whole vectors, and one register more to keep the steps out of each other's cache set.
    padded = -(-n_columns // n_lanes) * n_lanes + DOUBLES
    history: Array = aligned_zeros((n_outputs, ring, padded), np.float64)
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

    Only the measured outputs get them, each step's multiplied by the root of its weight.
    """
    slopes, observed = new_slopes(wiring, len(history), tiles)
    network, roots = (weights, plan, codes, n_inputs, wiring, steps), np.empty(DOUBLES)
    restart = first_step
    while first_step - restart < wiring.longest_lag and not steps.restarts[restart]:
        restart -= 1
    zero, n_lanes = zeros(tiles, NARROW), len(WIDE) * DOUBLES
    for at in range(0, min(len(tiles) * n_lanes, len(steps.rows) - first_step), DOUBLES):
        index, start = at // n_lanes, first_step + at
        if at % n_lanes == 0:
            _lag_slopes(*network, start, tiles[index], traces[index], slopes, observed)
        end, place = min(start + DOUBLES, len(steps.rows)), start & (history.shape[1] - 1)
        for output in range(len(history)):
            for i in range(0, size - 1, DOUBLES):
                keep_rolled()
                transpose(block, (i, output, at), history[output], (place, i))
        plain = True
        for step in range(start, start + DOUBLES):
            if step < end:
                restart = step if item(steps.restarts, (step,)) else restart
                lane = (step - first_step) % n_lanes
                _carry(wiring.links, slopes, lane, step, step - restart, history)
            roots[step - start] = item(steps.scored, (step,)) if step < end else 0.0
            plain &= roots[step - start] == 1
        root = load(zero, roots, (0,))
        for output in range(wiring.measured.shape[1]):
            errors = load(zero, block, (size - 1, output, at))  # they take no part in it
            for i in range(0, size - 1, DOUBLES):
                keep_rolled()
                transpose(history[output], (place, i), block, (i, output, at))
            store(block, (size - 1, output, at), errors)
            for i in range(0 if plain else size):
                keep_rolled()
                weighted = load(zero, block, (i, output, at)) * root
                store(block, (i, output, at), where(root > 0.0, weighted, 0.0))
