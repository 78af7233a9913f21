"""One pass of a network over a vector of lanes, which every kernel builds on.

The lanes are rows of data under one network (`weights` is 1-D) or those of a free run
(`weights` is weights x lanes). `x` is features x lanes: the inputs, then, if the network has a
product unit, their logarithms. `trace` is slots x 3 x lanes.

A kernel's weights hold only the units that are on, in slots that are sorted by activation, so each
activation runs in a short loop of its own. The network's `plan` says that the code c has the slots
`plan[c]` to `plan[c + 1]`, and `unit_in` gives a slot's unit. A unit's input weights and first bias
are held multiplied by its `prescale`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from neuroevo.network.kernels.compiler import inlined, piece
from neuroevo.network.kernels.functions import (
    TANH_PRESCALE,
    clip,
    exp,
    log,
    prescaled_tanh,
    sin_cos,
)
from neuroevo.network.kernels.vectors import (
    Array,
    Vector,
    aligned_zeros,
    item,
    keep_rolled,
    load,
    magnitude,
    put,
    spread,
    square_root,
    store,
    where,
)
from neuroevo.network.layout import (
    ACTIVATIONS,
    BIAS_SLOTS,
    HINGE,
    HINGE_ROUNDING,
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
# NumPy's, since numba would compile `forward` once for each of Python's.
TRACED, UNTRACED = np.True_, np.False_


@inlined
def unit_start(unit: int, n_inputs: int, n_outputs: int) -> int:
    """Where a unit's weights begin."""
    return n_outputs + unit * (n_inputs + BIAS_SLOTS + n_outputs)


@inlined
def unit_in(plan: Array, slot: int) -> int:
    """The number that the layout gives to the unit in a slot."""
    unit: int = item(plan, (PLAN_HEAD + slot,))
    return unit


@inlined
def first_feature(plan: Array, slot: int, n_inputs: int) -> int:
    """The first row of `x` that the unit in a slot reads. Product units come last."""
    return n_inputs if slot >= item(plan, (PRODUCT,)) else 0


@inlined
def prescale(code: int) -> float:
    """The factor on w.x + b that an activation expects."""
    return TANH_PRESCALE if code == TANH else TANH_PRESCALE / 2 if code == SIGMOID else 1.0


@inlined
def switches_a_unit(mask: Array, codes: Array) -> int:
    """More than one for the unit and one an input, if the gains have switches too."""
    return len(mask) // max(1, len(codes))


@inlined
def is_switched_on(mask: Array, switch: int, stride: int, n_inputs: int, weight: int) -> Any:
    """For a unit's weight of that number. `switch` is the unit's own."""
    if weight < n_inputs:
        return item(mask, (switch + 1 + weight,))
    place = 1 + weight - BIAS_SLOTS
    return place <= n_inputs or place >= stride or item(mask, (switch + place,))


@inlined
def _compact(
    weights: Array,
    mask: Array,
    codes: Array,
    n_inputs: int,
    n_outputs: int,
    own: Array,
    plan: Array,
) -> None:
    slot = present = 0
    stride = switches_a_unit(mask, codes)
    for unit in range(len(codes)):
        keep_rolled()
        present |= 1 << item(codes, (unit,))
    for output in range(n_outputs):
        keep_rolled()
        put(own, (output,), item(weights, (output,)))
    for code in range(N_CODES):
        plan[code], factor = slot, prescale(code)
        for unit in range(len(codes) if present >> code & 1 else 0):
            switch = unit * stride
            if item(codes, (unit,)) != code or not item(mask, (switch,)):
                continue
            source, at = (
                unit_start(unit, n_inputs, n_outputs),
                unit_start(slot, n_inputs, n_outputs),
            )
            for i in range(n_inputs):
                keep_rolled()
                weight = item(weights, (source + i,)) * factor
                put(own, (at + i,), weight if item(mask, (switch + 1 + i,)) else 0.0)
            bias = item(weights, (source + n_inputs,)) * factor
            put(own, (at + n_inputs,), 0.0 if code == PRODUCT else bias)
            for i in range(n_inputs + 1, n_inputs + BIAS_SLOTS + n_outputs):
                keep_rolled()
                is_on = is_switched_on(mask, switch, stride, n_inputs, i)
                put(own, (at + i,), item(weights, (source + i,)) if is_on else 0.0)
            put(plan, (PLAN_HEAD + slot,), unit)
            slot += 1
    plan[N_CODES] = slot


@piece
def compact_networks(
    weights: Array, mask: Array, codes: Array, n_inputs: int, n_outputs: int, dtype: Any
) -> tuple[Array, Array]:
    """Each row's weights as a kernel holds them, with the mask applied, and its plan."""
    compact = np.empty(weights.shape, dtype)
    plans = np.empty((len(weights), PLAN_HEAD + len(codes)), np.int64)
    for row in range(len(weights)):
        _compact(weights[row], mask[row], codes, n_inputs, n_outputs, compact[row], plans[row])
    return compact, plans


@piece
def merge_linear_units(compact: Array, plans: Array, n_inputs: int, n_outputs: int) -> None:
    """Sum each network's linear units into one an output, for a kernel that needs no derivative."""
    gains, merged = n_inputs + BIAS_SLOTS, np.empty((n_outputs, n_inputs + BIAS_SLOTS + n_outputs))
    for row in range(len(compact)):
        weights, end = compact[row], plans[row, LINEAR + 1]
        if end <= n_outputs:
            continue
        plans[row, LINEAR] = end - n_outputs
        for output in range(n_outputs):
            for i in range(merged.shape[1]):
                merged[output, i] = i == gains + output
            for slot in range(end):
                at = unit_start(slot, n_inputs, n_outputs)
                for i in range(n_inputs + 1):
                    keep_rolled()
                    merged[output, i] += item(weights, (at + gains + output,)) * item(
                        weights, (at + i,)
                    )
        for output in range(n_outputs):
            at = unit_start(end - n_outputs + output, n_inputs, n_outputs)
            for i in range(merged.shape[1]):
                keep_rolled()
                put(weights, (at + i,), merged[output, i])


@piece
def new_scratch(n_units: int, n_outputs: int, n_lanes: int, dtype: Any) -> tuple[Array, Array]:
    """`y` and `trace` for `forward`."""
    return aligned_zeros((n_outputs, n_lanes), dtype), aligned_zeros((n_units, 3, n_lanes), dtype)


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
    """A unit's value and two slopes at z, w.x + b prescaled. `bias_gap` is the wavelet's a - b."""
    if code == TANH:
        value = prescaled_tanh(z)
        return value, 1.0 - value * value, zero
    if code == LINEAR:
        return z, zero + 1.0, zero
    if code == SIGMOID:
        value = prescaled_tanh(z) * 0.5 + 0.5
        return value, value - value * value, zero
    if code == SINUSOID:
        sine, cosine = sin_cos(z)
        return sine, cosine, zero
    if code == WAVELET:
        bell = exp(z * z * -0.5)
        value = (z + bias_gap) * bell
        return value, bell - z * value, bell
    if code == HINGE:
        root = square_root(z * z + HINGE_ROUNDING)
        value = (z + root) * 0.5
        return value, value / root, zero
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
    """z of the unit in a slot, or zero past the last."""
    if slot == item(plan, (N_CODES,)):
        return zero
    start, i = unit_start(slot, n_inputs, n_outputs), 0
    feature = first_feature(plan, slot, n_inputs)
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
    n_outputs: int,
    x: Array,
    trace: Array,
    traced: Any,
) -> tuple[Vector, Vector]:
    """Add the units of one code to the first output's `total`.

    Each unit's `z` is formed a turn early, so that it overlaps the activation before it.
    """
    slot, end = item(plan, (code,)), item(plan, (code + 1,))
    while slot < end:
        keep_rolled()
        next_z = _weighted_sum(zero, weights, plan, slot + 1, n_inputs, n_outputs, x)
        biases = unit_start(slot, n_inputs, n_outputs) + n_inputs
        bias_gap = _weight(zero, weights, biases + 1) - _weight(zero, weights, biases)
        value, slope, second_slope = activate(code, z, bias_gap, zero)
        total += _weight(zero, weights, biases + BIAS_SLOTS) * value
        if traced or n_outputs > 1:
            store(trace, (slot, VALUE), value)
        if traced:
            store(trace, (slot, SLOPE), slope)
            if code == WAVELET:
                store(trace, (slot, SECOND_SLOPE), second_slope)
        z, slot = next_z, slot + 1
    return z, total


@inlined
def forward(
    zero: Vector,
    weights: Array,
    plan: Array,
    n_inputs: int,
    x: Array,
    y: Array,
    trace: Array,
    traced: Any,
) -> Vector:
    """Write the outputs to `y` (outputs x lanes). Unless `traced`, `trace` is only scratch.

    Returns the first output, which is summed in registers.
    """
    z = _weighted_sum(zero, weights, plan, item(plan, (0,)), n_inputs, len(y), x)
    network = (zero, weights, plan, n_inputs, len(y), x, trace, traced)
    # Written out, so that LLVM keeps one activation in each loop. A bare constant would make
    # numba compile `_add_units` for each.
    z, total = _add_units(np.intp(LINEAR), z, _weight(zero, weights, 0), *network)
    z, total = _add_units(np.intp(TANH), z, total, *network)
    if item(plan, (SIGMOID,)) < item(plan, (N_CODES,)):
        z, total = _add_units(np.intp(SIGMOID), z, total, *network)
        z, total = _add_units(np.intp(SINUSOID), z, total, *network)
        z, total = _add_units(np.intp(WAVELET), z, total, *network)
        z, total = _add_units(np.intp(HINGE), z, total, *network)
        z, total = _add_units(np.intp(PRODUCT), z, total, *network)
    store(y, (0,), total)
    for output in range(1, len(y)):
        keep_rolled()
        other = _weight(zero, weights, output)
        for slot in range(item(plan, (0,)), item(plan, (N_CODES,))):
            keep_rolled()
            gain = unit_start(slot, n_inputs, len(y)) + n_inputs + BIAS_SLOTS + output
            other += _weight(zero, weights, gain) * load(zero, trace, (slot, VALUE))
        store(y, (output,), other)
    return total


@inlined
def bias_slopes(zero: Vector, code: int, trace: Array, slot: int) -> tuple[Vector, Vector]:
    """A unit's slope in each of its two biases."""
    slope = load(zero, trace, (slot, SLOPE))
    if code == WAVELET:
        second = load(zero, trace, (slot, SECOND_SLOPE))
        return slope - second, second
    return (zero if code == PRODUCT else slope), zero
