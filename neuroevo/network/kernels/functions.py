"""exp, tanh, sin, cos and log of vectors, each within a few units of the type's resolution.

Each reduces its argument to a short interval and applies a series whose coefficients have a
closed form. Where two values follow `by_precision`, they are for float32 and float64.
"""

from __future__ import annotations

import math
from math import factorial

import numpy as np

from neuroevo.network.kernels.compiler import inlined
from neuroevo.network.kernels.vectors import (
    Vector,
    any_lane,
    by_precision,
    fused,
    held,
    magnitude,
    or_bits,
    polynomial,
    shift_bits,
    where,
    wrapped_angle,
    xor_bits,
)


def _pade_halves(order: int, stretch: float) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """E and O of exp(stretch r) = (E(r^2) + r O(r^2)) / (E(r^2) - r O(r^2))."""
    terms = [
        factorial(2 * order - k) / (factorial(k) * factorial(order - k)) * stretch**k
        for k in range(order + 1)
    ]
    terms = [term / terms[-1] for term in terms]  # a leading 1 saves a multiplication
    return tuple(terms[0::2][::-1]), tuple(terms[1::2][::-1])


def _taylor(first_power: int, count: int) -> tuple[float, ...]:
    """The series of sin (1) or cos (0), in the square of the argument."""
    return tuple((-1) ** k / factorial(first_power + 2 * k) for k in range(count))[::-1]


def _single_pieces(value: float) -> tuple[float, float]:
    high = float(np.float32(value))
    return high, value - high


_EXP_SINGLE, _EXP_DOUBLE = _pade_halves(3, 1.0), _pade_halves(6, 1.0)
_TANH_SINGLE, _TANH_DOUBLE = _pade_halves(3, math.log(2)), _pade_halves(6, math.log(2))
_SIN_SINGLE, _SIN_DOUBLE = _taylor(1, 6), _taylor(1, 11)
_COS_SINGLE, _COS_DOUBLE = _taylor(0, 7), _taylor(0, 11)
# log((1 + s) / (1 - s)) = s * series(s^2)
_LOG_SINGLE, _LOG_DOUBLE = (tuple(2 / (2 * k + 1) for k in range(n))[::-1] for n in (5, 11))

# Constants in two pieces: the nearest float, and what that leaves out.
_LN2 = math.log(2)
_LN2_SINGLE, _LN2_DOUBLE = _single_pieces(_LN2), (_LN2, 2.3190468138462996e-17)
_PI_SINGLE, _PI_DOUBLE = _single_pieces(math.pi), (math.pi, math.sin(math.pi))
# exp(2x) = 2^(TANH_PRESCALE x)
TANH_PRESCALE = 2 / _LN2


@inlined
def clip(x: Vector, lowest: float, highest: float) -> Vector:
    """NaN stays NaN."""
    x = where(x < lowest, lowest, x)
    return where(x > highest, highest, x)


@inlined
def _nearest_power(x: Vector) -> tuple[Vector, Vector]:
    """The whole number n nearest to x, and 2^(n - 1)."""
    # Adding this rounds to a whole number and leaves the exponent of 2^(n - 1) in the low bits.
    rounder = held(x, by_precision(x, 1.5 * 2**23 + 126, 1.5 * 2**52 + 1022))
    shifted = x + rounder
    return shifted - rounder, shift_bits(shifted, by_precision(x, 23, 52))


@inlined
def exp(x: Vector) -> Vector:
    """Overflows to infinity, and gives zero for what would be below about 1e-37 or 1e-307."""
    x = clip(x, by_precision(x, -87.5, -708.5), by_precision(x, 89.0, 710.0))
    n, half_power = _nearest_power(x * (1 / _LN2))
    high, low = by_precision(x, _LN2_SINGLE, _LN2_DOUBLE)
    r = fused(n, -low, fused(n, -high, x))
    evens, odds = by_precision(x, _EXP_SINGLE, _EXP_DOUBLE)
    even, odd = polynomial(r * r, evens), r * polynomial(r * r, odds)
    return (2.0 + 4.0 * odd / (even - odd)) * half_power


@inlined
def prescaled_tanh(t: Vector) -> Vector:
    """tanh(t / TANH_PRESCALE). The caller folds that factor into its weights, at no cost a row.

    It is (2^t - 1) / (2^t + 1), arranged to need one division and not to cancel at 0.
    """
    limit = by_precision(t, 29.0, 58.0)
    t = clip(t, held(t, -limit), held(t, limit))
    n, half_power = _nearest_power(t)
    r = t - n
    evens, odds = by_precision(t, _TANH_SINGLE, _TANH_DOUBLE)
    even, odd = polynomial(r * r, evens), r * polynomial(r * r, odds)
    excess, both = half_power - held(t, 0.5), even + odd
    return fused(excess, both, odd) / fused(excess, both, even)


@inlined
def sin_cos(x: Vector) -> tuple[Vector, Vector]:
    """Both at once, as they share the reduction."""
    huge = magnitude(x) > by_precision(x, 1e6, 1e14)
    if any_lane(huge):
        # Two pieces of pi no longer suffice, so the maths library reduces these, slowly.
        x = where(huge, wrapped_angle(x), x)
    rounder = by_precision(x, 1.5 * 2**23, 1.5 * 2**52)
    shifted = x * (1 / math.pi) + rounder
    n = shifted - rounder
    high, low = by_precision(x, _PI_SINGLE, _PI_DOUBLE)
    r = fused(n, -low, fused(n, -high, x))
    sign = shift_bits(shifted, by_precision(x, 31, 63))  # set where n is odd
    sine = r * polynomial(r * r, by_precision(x, _SIN_SINGLE, _SIN_DOUBLE))
    cosine = polynomial(r * r, by_precision(x, _COS_SINGLE, _COS_DOUBLE))
    return xor_bits(sine, sign), xor_bits(cosine, sign)


@inlined
def log(x: Vector) -> Vector:
    """For positive numbers that are not subnormal. Infinity and NaN give NaN."""
    digits = by_precision(x, 23, 52)
    integer = by_precision(x, 2.0**23, 2.0**52)
    exponent = or_bits(shift_bits(x, -digits), integer) - (integer + by_precision(x, 127, 1023))
    above = by_precision(x, 9, 12)
    mantissa = or_bits(shift_bits(shift_bits(x, above), -above), 1.0)
    large = mantissa > math.sqrt(2.0)
    mantissa = where(large, mantissa * 0.5, mantissa)
    exponent = where(large, exponent + 1.0, exponent)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    series = polynomial(s * s, by_precision(x, _LOG_SINGLE, _LOG_DOUBLE))
    return exponent * _LN2 + s * series + (x - x)
