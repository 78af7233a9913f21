"""Simulation: a network fed with its own outputs.

Time is serial, so the lanes are networks. When there are too few, each is split into a sum of
smaller networks, one a lane.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from neuroevo.network.kernels.compiler import inlined, kernel
from neuroevo.network.kernels.units import OFF, add_logarithms, apply_mask, forward, unit_start
from neuroevo.network.kernels.vectors import (
    REGISTER_BYTES,
    Array,
    Vector,
    aligned_zeros,
    lane_sum,
    load,
    spread,
    store,
    zeros,
)
from neuroevo.network.layout import ACTIVATIONS

# Errors are summed in the kernel's precision for this many steps, and then in float64.
_STEPS_A_SUM = 256
_N_CODES = len(ACTIVATIONS)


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
    sources, taps, wrap = wiring.sources, wiring.taps, len(history) - 1
    for i in range(len(sources)):
        store(x, (i,), spread(zero, wiring.signals, (row - sources[i, 1], sources[i, 0])))
    for i in range(len(wiring.first_tap) - 1):
        total = zero
        for tap in range(wiring.first_tap[i], wiring.first_tap[i + 1]):
            past = load(zero, history, ((step - taps[tap, 1]) & wrap, taps[tap, 0]))
            total += past * spread(zero, wiring.tap_gains, (tap,))
        store(x, (len(sources) + i,), total)
    add_logarithms(zero, x, wiring.product_slopes)


@inlined
def _record(wiring: Wiring, row: int, step: int, x: Array, tiles: Array) -> None:
    """Keep the first lane's step as a row of data, on which the row kernels then work."""
    index, lane = divmod(step, tiles.shape[2])
    for i in range(len(x)):
        tiles[index, i, lane] = x[i, 0]
    for output in range(wiring.measured.shape[1]):
        tiles[index, len(x) + output, lane] = (
            wiring.measured[row, output] - wiring.fixed[row, output]
        )
    tiles[index, -1, lane] = 1.0


@inlined
def _run_lanes(
    zero: Vector,
    weights: Array,
    on: Array,
    n_inputs: int,
    wiring: Wiring,
    steps: Steps,
    split: bool,
    x: Array,
    y: Array,
    history: Array,
    totals: Array,
    trajectory: Array,
    tiles: Array,
) -> None:
    wrap = len(history) - 1
    for first in range(0, len(steps.rows), _STEPS_A_SUM):
        total = zero
        for step in range(first, min(first + _STEPS_A_SUM, len(steps.rows))):
            row = steps.rows[step]
            if steps.restarts[step]:
                for lag in range(1, wiring.longest_lag + 1):
                    for output in range(len(y)):
                        past = spread(zero, wiring.measured, (row - lag, output))
                        store(history, ((step - lag) & wrap, output), past)
            _gather(zero, wiring, row, step, history, x)
            forward(zero, weights, on, n_inputs, x, y, None)
            for output in range(len(y)):
                value = load(zero, y, (output,))
                if split:
                    value = (zero + wiring.fixed[row, output]) + lane_sum(value)
                else:
                    value += spread(zero, wiring.fixed, (row, output))
                store(history, (step & wrap, output), value)
                if steps.scored[step]:
                    miss = value - spread(zero, wiring.measured, (row, output))
                    total += miss * miss
                if len(trajectory):
                    trajectory[step, output] = history[step & wrap, output, 0]
            if len(tiles):
                _record(wiring, row, step, x, tiles)
        store(y, (0,), total)
        for lane in range(len(totals)):
            totals[lane] += y[0, lane]


@inlined
def _split(
    weights: Array, on: Array, n_inputs: int, n_outputs: int, shares: Array, codes: Array
) -> int:
    """Deal the units of the network in the first lane of `weights` out to the lanes of `shares`.

    Returns how many units the shares have, whose activations it writes to `codes`.
    """
    n_units, n_lanes = 0, shares.shape[1]
    for output in range(n_outputs):
        shares[output, 0] = weights[output, 0]
    for code in range(_N_CODES):
        lane = n_lanes
        for unit in range(len(on)):
            if on[unit] != code:
                continue
            if lane == n_lanes:
                codes[n_units] = code
                n_units, lane = n_units + 1, 0
            source = unit_start(unit, n_inputs, n_outputs)
            target = unit_start(n_units - 1, n_inputs, n_outputs)
            for i in range(unit_start(unit + 1, n_inputs, n_outputs) - source):
                shares[target + i, lane] = weights[source + i, 0]
            lane += 1
    return n_units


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
    split: bool,
    totals: Array,
    trajectory: Array,
    tiles: Array,
) -> None:
    """Add each network's sum of squared errors to `totals`; one that diverges gets infinity.

    With `split`, networks run one at a time, each over all lanes. For a single network,
    `trajectory` (steps x outputs) and `tiles` are filled unless empty.
    """
    dtype = wiring.measured.dtype
    n_lanes = len(width) * REGISTER_BYTES // wiring.measured.itemsize
    x = aligned_zeros((n_inputs + len(wiring.product_slopes), n_lanes), dtype)
    y = aligned_zeros((n_outputs, n_lanes), dtype)
    history = aligned_zeros((history_length(wiring), n_outputs, n_lanes), dtype)
    at_once = 1 if split else n_lanes
    for first in range(0, len(weights), at_once):
        last = min(first + at_once, len(weights))
        masked = aligned_zeros((weights.shape[1], n_lanes), dtype)
        on = np.full(len(codes), OFF)
        for row in range(first, last):
            apply_mask(
                weights[row], mask[row], codes, n_inputs, n_outputs, masked[:, row - first], on
            )
        if split:
            shares, kinds = aligned_zeros(masked.shape, dtype), np.full(len(codes), OFF)
            masked, on = shares, kinds[: _split(masked, on, n_inputs, n_outputs, shares, kinds)]
        zero = zeros(y, width)
        _run_lanes(
            zero,
            masked,
            on,
            n_inputs,
            wiring,
            steps,
            split,
            x,
            y,
            history,
            totals[first:last],
            trajectory,
            tiles,
        )
    for row in range(len(totals)):
        if np.isnan(totals[row]):
            totals[row] = np.inf
