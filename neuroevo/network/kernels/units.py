"""One pass of a network over a vector of lanes, which every kernel builds on.

The lanes are rows of data under one network (`weights` is 1-D) or networks at one instant
(`weights` is weights x lanes). `x` is features x lanes: the inputs, then, if the network has a
product unit, their logarithms. `trace` is units x 3 x lanes.
"""

from __future__ import annotations

from typing import Any

from neuroevo.network.kernels.compiler import inlined
from neuroevo.network.kernels.functions import clip, exp, log, sin_cos, tanh
from neuroevo.network.kernels.vectors import Array, Vector, load, magnitude, spread, store, where
from neuroevo.network.layout import (
    BIAS_SLOTS,
    LINEAR,
    PRODUCT,
    PRODUCT_FLOOR,
    PRODUCT_LIMIT,
    SIGMOID,
    SINUSOID,
    TANH,
    WAVELET,
)

# A unit's code in `codes` when it is switched off.
OFF = -1
# The rows of a unit's trace: its value, and its slope in w.x and in the wavelet's second bias.
VALUE, SLOPE, SECOND_SLOPE = range(3)


@inlined
def unit_start(unit: int, n_inputs: int, n_outputs: int) -> int:
    """Where a unit's weights begin."""
    return n_outputs + unit * (n_inputs + BIAS_SLOTS + n_outputs)


@inlined
def first_feature(code: int, n_inputs: int) -> int:
    """The first row of `x` that a unit reads."""
    return n_inputs if code == PRODUCT else 0


@inlined
def apply_mask(
    weights: Array,
    mask: Array,
    codes: Array,
    n_inputs: int,
    n_outputs: int,
    masked: Array,
    on: Array,
) -> None:
    """Copy the weights that the mask lets through, and the codes of the units that are on.

    The rest of `masked` and `on` is left as it is: zero and `OFF`.
    """
    for output in range(n_outputs):
        masked[output] = weights[output]
    for unit in range(len(codes)):
        switch = unit * (1 + n_inputs)
        if mask[switch]:
            on[unit] = codes[unit]
            start = unit_start(unit, n_inputs, n_outputs)
            for i in range(n_inputs):
                masked[start + i] = weights[start + i] if mask[switch + 1 + i] else 0.0
            for i in range(start + n_inputs, unit_start(unit + 1, n_inputs, n_outputs)):
                masked[i] = weights[i]


@inlined
def product_base(x: Vector, slope: Vector) -> Vector:
    """An input as the positive number that product units raise to a power."""
    return clip(x * slope + 1.0, PRODUCT_FLOOR, 1e30)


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
def forward(
    zero: Vector, weights: Array, on: Array, n_inputs: int, x: Array, y: Array, trace: Any
) -> None:
    """Write the outputs to `y` (outputs x lanes), and fill `trace` unless it is None."""
    n_outputs = len(y)
    first = _weight(zero, weights, 0)  # the first output is summed in registers
    for output in range(1, n_outputs):
        store(y, (output,), _weight(zero, weights, output))
    for unit in range(len(on)):
        code = on[unit]
        if code == OFF:
            continue
        start, feature = unit_start(unit, n_inputs, n_outputs), first_feature(code, n_inputs)
        bias = _weight(zero, weights, start + n_inputs)
        z = zero if code == PRODUCT else bias
        for i in range(n_inputs):
            z += _weight(zero, weights, start + i) * load(zero, x, (feature + i,))
        bias_gap = _weight(zero, weights, start + n_inputs + 1) - bias
        value, slope, second_slope = activate(code, z, bias_gap, zero)
        if trace is not None:
            store(trace, (unit, VALUE), value)
            store(trace, (unit, SLOPE), slope)
            if code == WAVELET:
                store(trace, (unit, SECOND_SLOPE), second_slope)
        gains = start + n_inputs + BIAS_SLOTS
        first += _weight(zero, weights, gains) * value
        for output in range(1, n_outputs):
            term = _weight(zero, weights, gains + output) * value
            store(y, (output,), load(zero, y, (output,)) + term)
    store(y, (0,), first)


@inlined
def bias_slopes(zero: Vector, code: int, trace: Array, unit: int) -> tuple[Vector, Vector]:
    """A unit's slope in each of its two bias slots."""
    slope = load(zero, trace, (unit, SLOPE))
    if code == WAVELET:
        second = load(zero, trace, (unit, SECOND_SLOPE))
        return slope - second, second
    return (zero if code == PRODUCT else slope), zero
