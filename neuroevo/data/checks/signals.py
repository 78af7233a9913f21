"""The small linear algebra that the checks share. SciPy's would slow every start."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints

# A check learns from at most this many rows, and on fewer than the least it says nothing.
MOST_ROWS, LEAST_ROWS = 20_000, 40
_NORMAL_EXPONENT = 0.16  # of the largest twentieth of normal noise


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


def resolution(values: Floats) -> float:
    """The smallest step between two values, which is infinite for a constant."""
    return float(np.diff(np.unique(values)).min(initial=np.inf))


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


def liveliest(u: Floats, y: Floats, most: int) -> tuple[Floats, Floats]:
    """At most this many rows in a row, from where the inputs move most."""
    if len(y) <= most:
        return u, y
    moved = np.cumsum(np.nan_to_num(np.abs(np.diff(u, axis=0, prepend=u[:1]))).sum(axis=1) ** 0.5)
    start = int(np.argmax(moved[most:] - moved[:-most]))
    return u[start : start + most], y[start : start + most]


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


def robust_weights(x: Floats, y: Floats, start: Bools | None = None, passes: int = 4) -> Floats:
    """A factor for each row, with which least squares all but ignores the rows far from its fit."""
    weights = np.ones(len(y)) if start is None else start + 1e-6
    for _ in range(passes):
        errors = np.abs(y - x @ solve(x * weights[:, None], y * weights))
        weights = 1 / np.hypot(1, errors / (4 * np.median(errors) + 1e-4))
    return weights


def tail_limit(sizes: Floats, floor: float) -> float:
    """The size past which a value does not belong with the others; infinite if all do.

    In a tail that falls like a power or faster, the log of the ratio between the k-th largest
    value and the next is about `exponent / k` (Renyi). Outliers lie past a far wider gap than
    that, and a heavy tail, whose exponent is large, has none.
    """
    floor = max(floor, 7 * float(np.median(sizes)))
    logs = np.log(np.maximum(np.sort(sizes)[::-1], floor / 7))
    count = min(int((logs > math.log(floor)).sum()), len(logs) - 25)
    if count < 1:
        return math.inf
    beyond = np.arange(1, count + 1)
    # A few stragglers may lie in the gap below many outliers.
    below = np.minimum(beyond + beyond // 8, len(logs) - 20)
    end = np.minimum(below + np.maximum(20, (len(logs) - below) // 20), len(logs) - 1)
    sums = np.append(0, logs.cumsum())
    exponent = np.maximum((sums[end] - sums[below]) / (end - below) - logs[end], _NORMAL_EXPONENT)
    gap = logs[beyond - 1] - logs[below]
    is_wide = beyond * gap / exponent > 8 + 2 * np.log(beyond) + 2 * (below - beyond)
    if not (wide := np.flatnonzero(is_wide & (gap > 0.3))).size:
        return math.inf
    return max(floor, math.exp(logs[wide[-1]] - gap[wide[-1]] / 2))
