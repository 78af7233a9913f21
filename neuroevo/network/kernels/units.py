"""One pass of a network over a vector of lanes, which every kernel builds on.

The lanes are rows of data under one network (`weights` is 1-D) or networks at one instant
(`weights` is weights x lanes). `x` is features x lanes: the inputs, then, if the network has a
product unit, their logarithms. `trace` is units x 3 x lanes.

A network's `plan` lists the units that are on, by activation: those with the code c are
`plan[plan[c] : plan[c + 1]]`. So each activation runs in a short loop of its own, and a
unit that is off is never met.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from neuroevo.network.kernels.compiler import inlined, piece
from neuroevo.network.kernels.functions import clip, exp, log, sin_cos, tanh
from neuroevo.network.kernels.vectors import (
    Array,
    Vector,
    item,
    keep_rolled,
    load,
    magnitude,
    spread,
    store,
    where,
)
from neuroevo.network.layout import (
    ACTIVATIONS,
    BIAS_SLOTS,
    LINEAR,
    PRODUCT,
    PRODUCT_CEILING,
    PRODUCT_FLOOR,
    PRODUCT_LIMIT,
    SIGMOID,
    SINUSOID,
    TANH,
    WAVELET,
)

N_CODES = len(ACTIVATIONS)
PLAN_HEAD = N_CODES + 1
# A sum of this many terms is formed in two halves, which need not wait for each other.
_LONG_SUM = 8
# The rows of a unit's trace: its value, and its slope in w.x and in the wavelet's second bias.
VALUE, SLOPE, SECOND_SLOPE = range(3)


@inlined
def unit_start(unit: int, n_inputs: int, n_outputs: int) -> int:
    """Where a unit's weights begin."""
    return n_outputs + unit * (n_inputs + BIAS_SLOTS + n_outputs)


@inlined
def first_feature(plan: Array, slot: int, n_inputs: int) -> int:
    """The first row of `x` that the unit in a slot reads. Product units come last."""
    return n_inputs if slot >= item(plan, (PRODUCT,)) else 0


@piece
def masked_networks(
    weights: Array, mask: Array, codes: Array, n_inputs: int, n_outputs: int, dtype: Any
) -> tuple[Array, Array]:
    """Each row's weights in the kernel's precision with the mask applied, and its plan."""
    masked = np.empty(weights.shape, dtype)
    plans = np.empty((len(weights), PLAN_HEAD + len(codes)), np.int64)
    for row in range(len(weights)):
        for i in range(weights.shape[1]):
            masked[row, i] = weights[row, i]
        for unit in range(len(codes)):
            switch, start = unit * (1 + n_inputs), unit_start(unit, n_inputs, n_outputs)
            for i in range(n_inputs):
                if not item(mask, (row, switch + 1 + i)):
                    masked[row, start + i] = 0.0
            if not item(mask, (row, switch)):  # it may be on in another lane
                for i in range(start, unit_start(unit + 1, n_inputs, n_outputs)):
                    masked[row, i] = 0.0
            if codes[unit] == PRODUCT:  # which has no bias
                masked[row, start + n_inputs] = 0.0
        write_plan(mask, row, row + 1, codes, n_inputs, plans[row])
    return masked, plans


@inlined
def write_plan(mask: Array, first: int, end: int, codes: Array, n_inputs: int, plan: Array) -> None:
    """The plan of the units that are on in any of `mask[first:end]`."""
    slot, present = PLAN_HEAD, 0
    for unit in range(len(codes)):
        present |= 1 << codes[unit]
    for code in range(N_CODES):
        plan[code] = slot
        if not present >> code & 1:
            continue
        for unit in range(len(codes)):
            if codes[unit] != code:
                continue
            for row in range(first, end):
                if item(mask, (row, unit * (1 + n_inputs))):
                    plan[slot] = unit
                    slot += 1
                    break
    plan[N_CODES] = slot


@inlined
def product_base(x: Vector, slope: Vector) -> Vector:
    """An input as the positive number that product units raise to a power."""
    return clip(x * slope + 1.0, PRODUCT_FLOOR, PRODUCT_CEILING)


@inlined
def add_logarithms(zero: Vector, x: Array, product_slopes: Array) -> None:
    """Fill the rows of `x` that product units read. `product_slopes` is empty without them."""
    n_inputs = len(product_slopes)
    for i in range(n_inputs):
        base = product_base(load(zero, x, (i,)), spread(zero, product_slopes, (i,)))
        store(x, (n_inputs + i,), log(base))


@inlined
def activate(code: int, z: Vector, bias_gap: Vector, zero: Vector) -> tuple[Vector, Vector, Vector]:
    """A unit's value and two slopes at z = w.x + b. `bias_gap` is the wavelet's a - b."""
    if code == TANH:
        value = tanh(z)
        return value, 1.0 - value * value, zero
    if code == LINEAR:
        return z, zero + 1.0, zero
    if code == SIGMOID:
        value = tanh(z * 0.5) * 0.5 + 0.5
        return value, value - value * value, zero
    if code == SINUSOID:
        sine, cosine = sin_cos(z)
        return sine, cosine, zero
    if code == WAVELET:
        bell = exp(z * z * -0.5)
        value = (z + bias_gap) * bell
        return value, bell - z * value, bell
    value = exp(clip(z, -PRODUCT_LIMIT, PRODUCT_LIMIT))
    return value, where(magnitude(z) > PRODUCT_LIMIT, 0.0, value), zero


@inlined
def _weight(zero: Vector, weights: Array, index: int) -> Vector:
    if weights.ndim == 1:
        return spread(zero, weights, (index,))
    return load(zero, weights, (index,))


@inlined
def _weighted_sum(
    zero: Vector, weights: Array, plan: Array, slot: int, n_inputs: int, n_outputs: int, x: Array
) -> Vector:
    """w.x + b of the unit in a slot of the plan, or zero past its end."""
    if slot == item(plan, (N_CODES,)):
        return zero
    start = unit_start(item(plan, (slot,)), n_inputs, n_outputs)
    feature, i = first_feature(plan, slot, n_inputs), 0
    z = _weight(zero, weights, start + n_inputs)
    if n_inputs >= _LONG_SUM:
        other = zero
        while i + 1 < n_inputs:
            keep_rolled()
            z += _weight(zero, weights, start + i) * load(zero, x, (feature + i,))
            other += _weight(zero, weights, start + i + 1) * load(zero, x, (feature + i + 1,))
            i += 2
        z += other
    while i < n_inputs:
        keep_rolled()
        z += _weight(zero, weights, start + i) * load(zero, x, (feature + i,))
        i += 1
    return z


@inlined
def _add_units(
    code: Any,
    z: Vector,
    total: Vector,
    zero: Vector,
    weights: Array,
    plan: Array,
    n_inputs: int,
    x: Array,
    y: Array,
    trace: Any,
) -> tuple[Vector, Vector]:
    """Add the units of one code to the first output's `total`, and to the other outputs in `y`.

    Each unit's sum `z` is formed a turn early, so that it overlaps the activation before it.
    """
    slot, end = item(plan, (code,)), item(plan, (code + 1,))
    while slot < end:
        keep_rolled()
        unit = item(plan, (slot,))
        slot += 1
        next_z = _weighted_sum(zero, weights, plan, slot, n_inputs, len(y), x)
        biases = unit_start(unit, n_inputs, len(y)) + n_inputs
        bias_gap = _weight(zero, weights, biases + 1) - _weight(zero, weights, biases)
        value, slope, second_slope = activate(code, z, bias_gap, zero)
        if trace is not None:
            store(trace, (unit, VALUE), value)
            store(trace, (unit, SLOPE), slope)
            if code == WAVELET:
                store(trace, (unit, SECOND_SLOPE), second_slope)
        total += _weight(zero, weights, biases + BIAS_SLOTS) * value
        for output in range(1, len(y)):
            keep_rolled()
            term = _weight(zero, weights, biases + BIAS_SLOTS + output) * value
            store(y, (output,), load(zero, y, (output,)) + term)
        z = next_z
    return z, total


@inlined
def forward(
    zero: Vector, weights: Array, plan: Array, n_inputs: int, x: Array, y: Array, trace: Any
) -> Vector:
    """Write the outputs to `y` (outputs x lanes), and fill `trace` unless it is None.

    Returns the first output, which is summed in registers.
    """
    for output in range(1, len(y)):
        keep_rolled()
        store(y, (output,), _weight(zero, weights, output))
    z = _weighted_sum(zero, weights, plan, item(plan, (0,)), n_inputs, len(y), x)
    total, network = _weight(zero, weights, 0), (zero, weights, plan, n_inputs, x, y, trace)
    # Written out, so that LLVM keeps one activation in each loop. A bare constant would make
    # numba compile `_add_units` six times.
    z, total = _add_units(np.intp(LINEAR), z, total, *network)
    z, total = _add_units(np.intp(TANH), z, total, *network)
    z, total = _add_units(np.intp(SIGMOID), z, total, *network)
    z, total = _add_units(np.intp(SINUSOID), z, total, *network)
    z, total = _add_units(np.intp(WAVELET), z, total, *network)
    z, total = _add_units(np.intp(PRODUCT), z, total, *network)
    store(y, (0,), total)
    return total


@inlined
def bias_slopes(zero: Vector, code: int, trace: Array, unit: int) -> tuple[Vector, Vector]:
    """A unit's slope in each of its two bias slots."""
    slope = load(zero, trace, (unit, SLOPE))
    if code == WAVELET:
        second = load(zero, trace, (unit, SECOND_SLOPE))
        return slope - second, second
    return (zero if code == PRODUCT else slope), zero
