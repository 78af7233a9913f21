"""The small linear algebra that the checks share. SciPy's would slow every start."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints

# A check learns from at most this many rows, and on fewer than the least it says nothing.
MOST_ROWS, LEAST_ROWS = 20_000, 40


def standardised(columns: Floats) -> Floats:
    """Each column about its median, in units of its middle 90%, which outliers do not stretch."""
    result = np.full(columns.shape, np.nan, order="F")
    for source, target in zip(columns.T, result.T, strict=True):
        if len(known := source[np.isfinite(source)]):
            lowest, low, middle, high, highest = np.quantile(known, [0, 0.05, 0.5, 0.95, 1])
            # A signal that rests but for rare pulses has no middle.
            unit = high - low if high - low > 1e-6 * (highest - lowest) else highest - lowest
            target[:] = np.where(np.isfinite(source), (source - middle) / (unit or 1.0), np.nan)
    return result


def held(columns: Floats) -> Floats:
    """The columns with each gap filled by the value before it, or else by the first one."""
    known = np.isfinite(columns)
    latest = np.where(known, np.arange(len(columns))[:, None], known.argmax(axis=0))
    return np.nan_to_num(np.take_along_axis(columns, np.maximum.accumulate(latest), axis=0))


def delayed(columns: Floats, lags: Iterable[int]) -> Floats:
    """All the columns at the first lag, then at the second, and so on. NaN precedes the record."""
    lags, (n_rows, width) = list(lags), columns.shape
    result = np.full((n_rows, width * len(lags)), np.nan, order="F")
    for place, lag in enumerate(lags):
        result[lag:, place * width : (place + 1) * width] = columns[: max(0, n_rows - lag)]
    return result


def smoothed(columns: Floats, time_constants: Sequence[float]) -> Floats:
    """The columns through a first-order lag of each time constant, from rest at their start."""
    filled, parts = held(columns), [columns[:, :0]]
    for time_constant in time_constants:
        pole = math.exp(-1 / time_constant)
        part, reach = (1 - pole) * (filled - filled[0]), 1
        while reach < min(len(part), 30 * time_constant):  # each pass doubles the terms summed
            part[reach:] += pole**reach * part[:-reach]
            reach *= 2
        parts.append(part + filled[0])
    return np.hstack(parts)


def bends(columns: Floats, count: int) -> Floats:
    """Bounded curves of standardised columns, with which a linear fit follows a nonlinearity."""
    return np.hstack([np.tanh(count * (columns - at)) for at in np.linspace(-0.4, 0.4, count)])


def with_constant(*parts: Floats) -> Floats:
    """Regressors side by side, and a column of ones after them."""
    return np.hstack([*parts, np.ones((len(parts[0]), 1))])


def complete(*parts: Floats) -> Bools:
    """The rows in which all the parts are known."""
    return np.asarray(np.isfinite(sum(part.sum(axis=1) for part in parts)))


def thinned(rows: Bools) -> Ints:
    """The numbers of the chosen rows, or of an even sample of them."""
    numbers = np.flatnonzero(rows)
    if len(numbers) <= MOST_ROWS:
        return numbers
    return np.sort(np.random.default_rng(0).choice(numbers, MOST_ROWS, replace=False))


def inverse_gram(x: Floats) -> Floats:
    """The inverse of x'x, with just enough ridge for regressors that repeat one another."""
    gram = x.T @ x
    gram[np.diag_indices_from(gram)] += 1e-10 * gram.diagonal() + 1e-12
    return np.linalg.inv(gram)


def solve(x: Floats, y: Floats) -> Floats:
    """Least-squares coefficients."""
    inverse = inverse_gram(x)
    first = inverse @ (x.T @ y)
    return first + inverse @ (x.T @ (y - x @ first))  # wins back the digits that x'x lost


def residuals(x: Floats, y: Floats) -> Floats:
    """What least squares leaves of y."""
    return y - x @ solve(x, y)


def robust_weights(x: Floats, y: Floats, passes: int = 5) -> Floats:
    """A factor for each row, with which least squares all but ignores the rows far from its fit."""
    weights = np.ones(len(y))
    for _ in range(passes):
        errors = np.abs(y - x @ solve(x * weights[:, None], y * weights))
        weights = 1 / np.hypot(1, errors / (4 * np.median(errors) + 1e-4))
    return weights


def tail_limit(sizes: Floats, floor: float) -> float:
    """The size past which a value does not belong to the distribution of the others.

    A power law through the largest ordinary values says how far their tail reaches. For normal
    noise that is about eight deviations, and for a heavy tail it lies beyond every value.
    """
    ordered = np.sort(sizes)
    limit = max(floor, 8 * float(ordered[len(ordered) // 2]))
    while True:
        ordinary = ordered[: np.searchsorted(ordered, limit, side="right")]
        tail = np.maximum(ordinary[-max(15, len(ordinary) // 20) :], floor / 8)
        exponent = float(np.log(tail[1:] / tail[0]).mean())
        reach = float(tail[0]) * (100 * min(len(tail), 50)) ** exponent
        if not reach > limit:
            return limit
        limit = reach
