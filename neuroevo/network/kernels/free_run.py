"""Simulation: a network fed with its own outputs.

Time is serial, so the lanes are networks, or one network on several strands: stretches that each
begin with a restart. To fill the lanes, or to keep the weights in the cache, each network may be
split into a sum of smaller ones, its shares, which get a lane each.
"""

from __future__ import annotations

import numpy as np

from neuroevo.network.kernels.compiler import inlined, kernel
from neuroevo.network.kernels.turns import await_python, leave_python
from neuroevo.network.kernels.units import (
    N_CODES,
    PLAN_HEAD,
    UNTRACED,
    compact_networks,
    forward,
    new_scratch,
    unit_start,
)
from neuroevo.network.kernels.vectors import (
    REGISTER_BYTES,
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
    where,
    zeros,
)
from neuroevo.network.kernels.wiring import (
    Steps,
    Wiring,
    feed,
    history_length,
    read_rows,
    record,
    restart,
)
from neuroevo.network.layout import BIAS_SLOTS

# Errors are summed in the kernel's precision for this many steps, and then in float64.
_STEPS_A_SUM = 256
_SCORED, _OBSERVED = range(2)


@kernel
def measure_stretches(restarts: Array) -> tuple[int, int]:
    """How many stretches the restarts begin, and the steps of the longest."""
    count = longest = length = 0
    for begins in restarts:
        count, length = count + begins, 1 if begins else length + 1
        longest = max(longest, length)
    return count, longest


@inlined
def _next_strands(restarts: Array, starts: Array) -> int:
    """Make `starts` the bounds of the stretches that follow those in it. Returns the longest."""
    step, longest = starts[-1], 0
    for strand in range(len(starts) - 1):
        starts[strand], step = step, min(step + 1, len(restarts))
        while step < len(restarts) and not item(restarts, (step,)):
            step += 1
        longest = max(longest, step - starts[strand])
    starts[-1] = step
    return longest


@inlined
def _place_lanes(steps: Steps, starts: Array, turn: int, rows: Array, flags: Array) -> None:
    """A strand that has ended stays on its last row, unscored. `flags` is 2 x lanes."""
    for lane in range(len(rows)):
        keep_rolled()
        strand = lane & (len(starts) - 2)
        step, end = item(starts, (strand,)) + turn, item(starts, (strand + 1,))
        at = min(step, end - 1)
        put(rows, (lane,), item(steps.rows, (at,)))
        put(flags, (_SCORED, lane), item(steps.scored, (at,)) if step < end else 0.0)
        if len(steps.observed):
            put(flags, (_OBSERVED, lane), item(steps.observed, (at,)))


@inlined
def _flag(zero: Vector, flags: Array, which: int, rows: Array) -> Vector:
    return spread(zero, flags, (which, 0)) if len(rows) == 1 else load(zero, flags, (which,))


@inlined
def _add_errors(total: Vector, n_strands: int, y: Array, totals: Array) -> None:
    store(y, (0,), total)
    for row in range(len(totals)):
        for strand in range(n_strands):
            keep_rolled()
            totals[row] += item(y, (0, row * n_strands + strand))


@inlined
def _run_lanes(
    zero: Vector,
    weights: Array,
    plan: Array,
    wiring: Wiring,
    steps: Steps,
    at_once: int,
    scratch: tuple[Array, ...],
    totals: Array,
    trajectory: Array,
    tiles: Array,
) -> None:
    x, y, trace, history, starts, rows, flags = scratch
    n_inputs, wrap = len(x) - len(wiring.product_slopes), len(history) - 1
    total, unsummed, starts[-1], n_measured = zero, 0, 0, wiring.measured.shape[1]
    while starts[-1] < len(steps.rows):
        for turn in range(_next_strands(steps.restarts, starts)):
            _place_lanes(steps, starts, turn, rows, flags)
            if turn == 0:
                restart(zero, wiring, rows, history)
            feed(zero, wiring, rows, turn, history, x)
            value = forward(zero, weights, plan, n_inputs, x, y, trace, UNTRACED)
            root, now = _flag(zero, flags, _SCORED, rows), turn & wrap
            for output in range(n_measured):
                keep_rolled()
                if output:
                    value = load(zero, y, (output,))
                value = sum_shares(value, at_once) + read_rows(zero, wiring.fixed, rows, 0, output)
                store(y, (output,), value)
                measured = read_rows(zero, wiring.measured, rows, 0, output)
                if len(steps.observed):
                    observed = _flag(zero, flags, _OBSERVED, rows) > 0.0
                    store(history, (now, output), where(observed, measured, value))
                    innovation = where(observed, measured - value, 0.0)
                    store(history, (now, n_measured + output), innovation)
                else:
                    store(history, (now, output), value)
                    store(history, (now, n_measured + output), zero)
                miss = (value - measured) * root
                total = where(root > 0.0, total + miss * miss, total)
            for state in range(n_measured, len(y)):
                keep_rolled()
                value = sum_shares(load(zero, y, (state,)), at_once)
                store(y, (state,), value)
                store(history, (now, n_measured + state), value)
            for strand in range(len(starts) - 1 if len(trajectory) or len(tiles) else 0):
                keep_rolled()
                step, after = item(starts, (strand,)) + turn, strand + 1
                if step >= item(starts, (after,)):
                    continue
                for output in range(trajectory.shape[1]):
                    keep_rolled()
                    put(trajectory, (step, output), item(y, (output, strand)))
                if len(tiles):
                    record(wiring, item(rows, (strand,)), step, x, strand, tiles)
            if (unsummed := unsummed + 1) == _STEPS_A_SUM:
                _add_errors(total, len(starts) - 1, y, totals)
                total, unsummed = zero, 0
    _add_errors(total, len(starts) - 1, y, totals)


@inlined
def _deal(
    weights: Array,
    plans: Array,
    n_inputs: int,
    n_outputs: int,
    at_once: int,
    n_strands: int,
    lanes: Array,
    plan: Array,
) -> None:
    """Deal each network's units out to its shares in `lanes`, and write the shares' `plan`."""
    n_shares, unit_size = lanes.shape[1] // at_once, n_inputs + BIAS_SLOTS + n_outputs
    for lane in range(len(weights) * n_strands):
        for output in range(n_outputs):
            keep_rolled()
            lanes[output, lane] = weights[lane // n_strands, output]
    plan[0] = 0
    for code in range(N_CODES):
        plan[code + 1] = plan[code]
        for lane in range(len(weights) * n_strands):
            row, share, slot = lane // n_strands, 0, plan[code]
            for own in range(plans[row, code], plans[row, code + 1]):
                source = unit_start(own, n_inputs, n_outputs)
                target = unit_start(slot, n_inputs, n_outputs)
                for i in range(unit_size):
                    keep_rolled()
                    weight = item(weights, (row, source + i))
                    put(lanes, (target + i, share * at_once + lane), weight)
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
    stranded: bool,
    totals: Array,
    trajectory: Array,
    tiles: Array,
    in_python: Array,
) -> None:
    """Add each network's sum of squared errors to `totals`; one that diverges gets infinity.

    A vector holds `at_once` networks, a power of two, or if `stranded` a single network on that
    many strands of a narrow vector. For a single network, `trajectory` (steps x outputs) and
    `tiles` are filled unless empty.
    """
    leave_python(in_python)
    compact, plans = compact_networks(weights, mask, codes, n_inputs, n_outputs, tiles.dtype)
    n_lanes = len(width) * REGISTER_BYTES // tiles.itemsize
    n_strands = at_once if stranded else 1
    y, trace = new_scratch(len(codes), n_outputs, n_lanes, tiles.dtype)
    scratch = (
        aligned_zeros((n_inputs + len(wiring.product_slopes), n_lanes), tiles.dtype),
        y,
        trace,
        aligned_zeros((history_length(wiring), len(wiring.reach), n_lanes), tiles.dtype),
        np.empty(n_strands + 1, np.int64),
        np.empty(n_lanes if n_strands > 1 else 1, np.int64),
        aligned_zeros((2, n_lanes), tiles.dtype),
    )
    plan = np.empty(PLAN_HEAD, np.int64)
    for first in range(0, len(weights), at_once):
        end = first + at_once
        lanes = aligned_zeros((weights.shape[1], n_lanes), tiles.dtype)
        _deal(
            compact[first:end],
            plans[first:end],
            n_inputs,
            n_outputs,
            at_once,
            n_strands,
            lanes,
            plan,
        )
        zero, own = zeros(lanes, width), totals[first:end]
        _run_lanes(zero, lanes, plan, wiring, steps, at_once, scratch, own, trajectory, tiles)
    for row in range(len(totals)):
        if np.isnan(totals[row]):
            totals[row] = np.inf
    await_python(in_python)
