"""Simulation: a network fed with its own outputs.

Time is serial, so the lanes are networks. To fill the lanes, or to keep the weights in the
cache, each may be split into a sum of smaller networks, its shares, which get a lane each.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from neuroevo.network.kernels.compiler import inlined, kernel
from neuroevo.network.kernels.units import (
    N_CODES,
    PLAN_HEAD,
    UNTRACED,
    add_logarithms,
    forward,
    new_scratch,
    packed_networks,
    unit_start,
)
from neuroevo.network.kernels.vectors import (
    REGISTER_BYTES,
    WIDE,
    Array,
    Vector,
    aligned_zeros,
    item,
    keep_rolled,
    load,
    put,
    spread,
    store,
    sum_shares,
    zeros,
)
from neuroevo.network.layout import BIAS_SLOTS

# Errors are summed in the kernel's precision for this many steps, and then in float64.
_STEPS_A_SUM = 256


class Wiring(NamedTuple):
    """How a network's inputs arise in a free run: first the measured ones, then the fed back."""

    signals: Array  # rows x columns, which the measured inputs are read from
    sources: Array  # measured inputs x 2: column, lag
    # Fed-back input i is the sum of gain * output(k - lag) over taps first_tap[i]:first_tap[i + 1].
    first_tap: Array
    taps: Array  # taps x 2: output, lag
    tap_gains: Array
    longest_lag: int  # among the taps
    measured: Array  # rows x outputs: the targets, and the history that a restart takes
    fixed: Array  # rows x outputs, added to the network's outputs
    product_slopes: Array  # inputs, or empty for a network without product units


class Steps(NamedTuple):
    """The rows that a free run visits, in order. A row may be visited more than once."""

    rows: Array
    restarts: Array  # whether the step takes measured outputs as its history
    scored: Array  # whether its error counts


@inlined
def history_length(wiring: Wiring) -> int:
    """A power of two above the longest lag, so that a bit mask wraps an index."""
    length = 1
    while length <= wiring.longest_lag:
        length *= 2
    return length


@inlined
def _gather(zero: Vector, wiring: Wiring, row: int, step: int, history: Array, x: Array) -> None:
    sources = wiring.sources
    for i in range(len(sources)):
        keep_rolled()
        place = row - item(sources, (i, 1)), item(sources, (i, 0))
        store(x, (i,), spread(zero, wiring.signals, place))
    taps, wrap, tap = wiring.taps, len(history) - 1, 0
    for i in range(len(wiring.first_tap) - 1):
        total = zero
        while tap < item(wiring.first_tap, (i + 1,)):
            keep_rolled()
            past = load(zero, history, ((step - item(taps, (tap, 1))) & wrap, item(taps, (tap, 0))))
            total += past * spread(zero, wiring.tap_gains, (tap,))
            tap += 1
        store(x, (len(sources) + i,), total)
    add_logarithms(zero, x, wiring.product_slopes)


@inlined
def _record(wiring: Wiring, row: int, step: int, x: Array, tiles: Array) -> None:
    """Keep the first lane's step as a row of data, on which the row kernels then work."""
    n_lanes = len(WIDE) * REGISTER_BYTES // tiles.itemsize
    tile, lane = tiles[step // n_lanes], step % n_lanes
    for i in range(len(x)):
        keep_rolled()
        tile[i, lane] = x[i, 0]
    for output in range(wiring.measured.shape[1]):
        keep_rolled()
        target = item(wiring.measured, (row, output)) - item(wiring.fixed, (row, output))
        tile[len(x) + output, lane] = target
    tile[-1, lane] = 1.0


@inlined
def _restart(zero: Vector, wiring: Wiring, row: int, step: int, history: Array) -> None:
    for lag in range(1, wiring.longest_lag + 1):
        for output in range(history.shape[1]):
            past = spread(zero, wiring.measured, (row - lag, output))
            store(history, ((step - lag) & (len(history) - 1), output), past)


@inlined
def _run_lanes(
    zero: Vector,
    weights: Array,
    plan: Array,
    wiring: Wiring,
    steps: Steps,
    at_once: int,
    scratch: tuple[Array, Array, Array, Array],
    totals: Array,
    trajectory: Array,
    tiles: Array,
) -> None:
    x, y, trace, history = scratch
    n_inputs, wrap = len(x) - len(wiring.product_slopes), len(history) - 1
    for first in range(0, len(steps.rows), _STEPS_A_SUM):
        total = zero
        for step in range(first, min(first + _STEPS_A_SUM, len(steps.rows))):
            row = item(steps.rows, (step,))
            if item(steps.restarts, (step,)):
                _restart(zero, wiring, row, step, history)
            _gather(zero, wiring, row, step, history, x)
            value = forward(zero, weights, plan, n_inputs, x, y, trace, UNTRACED)
            for output in range(len(y)):
                keep_rolled()
                if output:
                    value = load(zero, y, (output,))
                value = sum_shares(value, at_once) + spread(zero, wiring.fixed, (row, output))
                store(history, (step & wrap, output), value)
                if item(steps.scored, (step,)):
                    miss = value - spread(zero, wiring.measured, (row, output))
                    total += miss * miss
                if len(trajectory):
                    trajectory[step, output] = item(history, (step & wrap, output))
            if len(tiles):
                _record(wiring, row, step, x, tiles)
        store(y, (0,), total)
        for lane in range(len(totals)):
            totals[lane] += y[0, lane]


@inlined
def _deal(
    weights: Array,
    plans: Array,
    n_inputs: int,
    n_outputs: int,
    room: int,
    lanes: Array,
    plan: Array,
) -> None:
    """Deal each network's units out to its shares in `lanes`, and write the shares' `plan`."""
    n_shares, unit_size = lanes.shape[1] // room, n_inputs + BIAS_SLOTS + n_outputs
    for row in range(len(weights)):
        for output in range(n_outputs):
            keep_rolled()
            lanes[output, row] = weights[row, output]
    plan[0] = 0
    for code in range(N_CODES):
        plan[code + 1] = plan[code]
        for row in range(len(weights)):
            share, slot = 0, plan[code]
            for own in range(plans[row, code], plans[row, code + 1]):
                source, target = (
                    unit_start(own, n_inputs, n_outputs),
                    unit_start(slot, n_inputs, n_outputs),
                )
                for i in range(unit_size):
                    keep_rolled()
                    put(lanes, (target + i, share * room + row), item(weights, (row, source + i)))
                plan[code + 1] = max(plan[code + 1], slot + 1)
                share, slot = (share + 1, slot) if share + 1 < n_shares else (0, slot + 1)


@kernel
def simulate(
    weights: Array,
    mask: Array,
    codes: Array,
    n_inputs: int,
    n_outputs: int,
    wiring: Wiring,
    steps: Steps,
    width: tuple[int, ...],
    at_once: int,
    totals: Array,
    trajectory: Array,
    tiles: Array,
) -> None:
    """Add each network's sum of squared errors to `totals`; one that diverges gets infinity.

    A vector holds `at_once` networks, a power of two. For a single network, `trajectory`
    (steps x outputs) and `tiles` are filled unless empty.
    """
    packed, plans = packed_networks(weights, mask, codes, n_inputs, n_outputs, tiles.dtype)
    n_lanes = len(width) * REGISTER_BYTES // tiles.itemsize
    scratch = (
        aligned_zeros((n_inputs + len(wiring.product_slopes), n_lanes), tiles.dtype),
        *new_scratch(len(codes), n_outputs, n_lanes, tiles.dtype),
        aligned_zeros((history_length(wiring), n_outputs, n_lanes), tiles.dtype),
    )
    plan = np.empty(PLAN_HEAD, np.int64)
    for first in range(0, len(weights), at_once):
        end = first + at_once
        lanes = aligned_zeros((weights.shape[1], n_lanes), tiles.dtype)
        _deal(packed[first:end], plans[first:end], n_inputs, n_outputs, at_once, lanes, plan)
        zero, own = zeros(lanes, width), totals[first:end]
        _run_lanes(zero, lanes, plan, wiring, steps, at_once, scratch, own, trajectory, tiles)
    for row in range(len(totals)):
        if np.isnan(totals[row]):
            totals[row] = np.inf
