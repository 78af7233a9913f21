"""Cells that the other signals contradict.

Size alone makes no outlier. An input is wrong if it leaves its course and no output answers. An
output is wrong if nothing drives it off its course, and the plant keeps no memory of it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.data.checks.signals import (
    LEAST_ROWS,
    bends,
    complete,
    delayed,
    held,
    inverse_gram,
    residuals,
    robust_weights,
    solve,
    tail_limit,
    thinned,
    with_constant,
)

_ORDER = 4  # of the model that says what a series should do
_LONGEST_BURST = 30  # but for a value that stays the same
_LARGEST_SHARE = 0.3  # more than this are a way of running, and no faults
_SMALLEST = 0.01  # of the signal's range
_MOST_REGRESSORS = 120


def off_course(column: Floats, dynamic: bool) -> Bools:
    """Suspects: values far from all the others or, in a series, from their neighbours."""
    known = np.isfinite(column)
    if known.sum() < LEAST_ROWS:
        return np.zeros(len(column), np.bool_)
    values = column[known]
    low, middle, high = np.quantile(values, [0.2, 0.5, 0.8])
    distance = np.abs(values - middle)
    far = distance > tail_limit(distance, max(_SMALLEST, 2 * (high - low)))
    if dynamic:
        near = held(np.where(far, np.nan, values)[:, None])[:, 0]
        windows = sliding_window_view(np.pad(near, 2, "reflect"), 5)
        step = np.quantile(np.abs(np.diff(near)), 0.6)
        far |= np.abs(near - np.sort(windows, axis=1)[:, 2]) > max(5 * step, _floor(values))
    known[known] = far
    return known


def bridged(column: Floats, gaps: Bools) -> Floats:
    """The column with straight lines across these rows."""
    known, result = np.isfinite(column) & ~gaps, column.copy()
    if known.any():
        result[gaps] = np.interp(np.flatnonzero(gaps), np.flatnonzero(known), column[known])
    return result


def input_outliers(u: Floats, y: Floats, delays: Sequence[int] | None) -> Bools:
    """Suspects of standardised inputs that no output answers. A table has no `delays`."""
    dynamic = delays is not None
    suspects = np.zeros(u.shape, np.bool_)
    calm = u.copy()
    for i, column in enumerate(u.T):
        suspects[:, i] = off_course(column, dynamic)
        calm[:, i] = (
            bridged(column, suspects[:, i]) if dynamic else np.where(suspects[:, i], 0, column)
        )
    if not suspects.any():
        return suspects
    lags = [range(d, d + _ORDER + 1) for d in delays] if delays else [range(1)] * u.shape[1]
    parts = [delayed(calm[:, [i]], each) for i, each in enumerate(lags)]
    past = delayed(y, range(1, _ORDER + 1) if dynamic else ())
    x = with_constant(np.nan_to_num(np.hstack(parts)) if not dynamic else np.hstack(parts), past)
    usable = complete(x, y)
    for i in np.flatnonzero(suspects.any(axis=0)):
        jumps = (u[:, [i]] - calm[:, [i]]) * suspects[:, [i]]
        # A plant that saturates answers the sign of a pulse more than its size.
        shapes = np.hstack([np.maximum(np.sign(jumps), 0), np.minimum(np.sign(jumps), 0)])
        pulses = delayed(shapes, lags[i])
        rows = thinned(usable & complete(pulses))
        is_wrong = len(rows) > 3 * x.shape[1] and suspects[:, i].mean() < _LARGEST_SHARE
        if is_wrong:
            first = sum(map(len, lags[:i]))
            own = slice(first, first + len(lags[i]))
            is_wrong = _unanswered(
                x[rows], y[rows], own, delayed(jumps, lags[i])[rows], pulses[rows]
            )
        suspects[:, i] &= is_wrong
    return suspects


def _unanswered(x: Floats, y: Floats, own: slice, jumps: Floats, pulses: Floats) -> bool:
    """Whether the outputs should have answered the jumps of the regressors `own`, and did not."""
    coefficients = solve(x, y)
    errors = y - x @ coefficients
    noise = np.mean(errors**2, axis=0) + 1e-8
    touched = pulses.any(axis=1)
    expected = jumps[touched] @ coefficients[own]
    left = residuals(np.hstack([x, pulses]), y)
    answer = (np.sum(errors**2, axis=0) - np.sum(left**2, axis=0)) / noise
    logged = x.copy()
    logged[:, own] += jumps
    harm = np.sum(residuals(logged, y) ** 2 - errors**2, axis=0) / noise
    is_absent = np.sum(errors[touched] ** 2, axis=0) < 0.25 * np.sum(expected**2, axis=0)
    return bool((is_absent & (harm > 30)).any() and (answer < 20 + 3 * pulses.shape[1]).all())


def series_outliers(u: Floats, y: Floats, delays: Sequence[int]) -> Bools:
    """Standardised outputs that leave the course of a robust model, and return at once."""
    found = np.zeros(y.shape, np.bool_)
    aligned = np.hstack([u[:, :0], *(delayed(u[:, [i]], [d]) for i, d in enumerate(delays))])
    room = min(len(y) // 8, _MOST_REGRESSORS) // max(1, u.shape[1])
    recent = delayed(aligned, range(_ORDER + 1))
    drive = with_constant(recent, delayed(bends(aligned, 4), range(min(3, (room - 5) // 4))))
    moves = np.abs(recent - delayed(recent, [1])).reshape(len(y), _ORDER + 1, -1).max(axis=1)
    for j, column in enumerate(y.T):
        suspects = off_course(column, dynamic=True)
        for _ in range(3):  # a model that has learnt from cleaner rows sees smaller faults
            before, suspects = suspects, _departures(column, drive, suspects)
            if not suspects.any() or (suspects == before).all():
                break
        starts = np.flatnonzero(suspects & ~np.roll(suspects, 1))
        if suspects.mean() < _LARGEST_SHARE and not _has_cause(starts, np.nan_to_num(moves)):
            found[:, j] = suspects
    return found


def _departures(column: Floats, drive: Floats, suspects: Bools) -> Bools:
    lags = range(_ORDER, 0, -1)
    found = np.zeros(len(column), np.bool_)
    trusted = delayed(np.where(suspects, np.nan, column)[:, None], lags)
    rows = thinned(complete(trusted, drive, column[:, None]))
    if len(rows) < max(LEAST_ROWS, 3 * (_ORDER + drive.shape[1])):
        return found
    x, y = np.hstack([trusted[rows], drive[rows]]), column[rows]
    weights = robust_weights(x, y, passes=8 if suspects.any() else 3)
    coefficients = solve(x * weights[:, None], y * weights)
    limit = tail_limit(np.abs(y - x @ coefficients), _floor(y))
    memory, forced = coefficients[:_ORDER], held(drive) @ coefficients[_ORDER:]
    surprise = column - forced - delayed(column[:, None], lags) @ memory
    # The first rows of a stretch have no past, so only their neighbours can speak against them.
    course = held(np.where(suspects, np.nan, column)[:, None])[:, 0]
    unjudged = np.isnan(surprise + drive.sum(axis=1))
    found = (
        unjudged
        & suspects
        & (np.abs(column - course) > 2 * np.abs(y).max(where=weights > 0.5, initial=1))
    )
    course = np.where(found | np.isnan(column), course, column)
    due = (np.abs(surprise) > limit) & ~unjudged
    done = _ORDER
    for start in range(_ORDER, len(column)) if due.any() else ():
        if start < done or not due[start]:
            continue
        if length := _burst(course, forced, memory, start, limit):
            done = start + length
            found[start:done] = True
            due[done : done + _ORDER] = ~unjudged[done : done + _ORDER]
    return found & np.isfinite(column)


def _burst(course: Floats, forced: Floats, memory: Floats, start: int, limit: float) -> int:
    """How many samples from `start` are wrong. The model's take their place in `course`."""
    run, last, end = course[start - _ORDER : start].tolist(), 0.0, start + _LONGEST_BURST
    factors = memory.tolist()
    for row in range(start, len(course)):
        expected = forced[row] + sum(a * b for a, b in zip(factors, run[-_ORDER:], strict=True))
        off = abs(course[row] - expected)
        if row == start and off <= limit:
            return 0
        if off < last / 3:
            # Had the departure been real, the plant would have come back as its memory says.
            if_real = abs(course[row] - forced[row] - memory @ course[row - _ORDER : row])
            if off < max(if_real, limit / 3):
                break
        end += course[row] == course[row - 1]
        if off < limit / 2 or row >= end or abs(expected) > 1e6:
            return 0
        run.append(expected)
        last = off
    else:
        if len(run) > _ORDER + 1 or last < 1:  # the record ends before it could come back
            return 0
    course[start : start + len(run) - _ORDER] = run[_ORDER:]
    return len(run) - _ORDER


def table_outliers(u: Floats, y: Floats) -> Bools:
    """Standardised targets that lie far from a flexible, robust fit to the inputs."""
    found = np.zeros(y.shape, np.bool_)
    room = min(len(y) // 6, _MOST_REGRESSORS)
    known, u = complete(u), np.nan_to_num(u)
    first, second = np.triu_indices(u.shape[1] if u.shape[1] ** 2 < room else 0, 1)
    curves = bends(u, max(1, min(8, (room - len(first)) // max(1, u.shape[1]) - 1)))
    x = with_constant(u, curves, u[:, first] * u[:, second])
    if x.shape[1] > max(2 * room, 1):
        x = with_constant(u[:, :0] if u.shape[1] > room else u)
    for j, column in enumerate(y.T):
        rows = thinned(np.isfinite(column) & (known | (known.mean() < 0.5)))
        if len(rows) < LEAST_ROWS:
            continue
        far = off_course(column, dynamic=False)
        rows = rows[~far[rows]]
        weights = robust_weights(x[rows], column[rows])
        weighted = x[rows] * weights[:, None]
        fitted = x @ solve(weighted, column[rows] * weights)
        # The fit is less sure of a row whose inputs are unusual, and bends to one that it has seen.
        doubt = np.abs(np.einsum("ij,ij->i", x @ inverse_gram(weighted), x))
        kept = np.ones(len(y))
        kept[rows] = np.maximum(1 - doubt[rows] * weights**2, 1e-6)
        errors = np.abs(column - fitted) / kept / np.sqrt(1 + doubt / kept)
        limit = tail_limit(errors[rows], _floor(column[rows]))
        suspects = (errors > limit) & (known | far)
        causes = np.column_stack([u, np.abs(u), fitted])
        if not _has_cause(np.flatnonzero(suspects), causes):
            found[:, j] = suspects
    return found


def _has_cause(rows: Ints, causes: Floats) -> bool:
    """Faults strike at random. Do these rows keep to one end of some column of `causes`?"""
    for cause in causes.T if len(rows) else ():
        ordered = np.sort(cause)
        at_least = 1 - np.searchsorted(ordered, cause[rows], side="left") / len(cause)
        at_most = np.searchsorted(ordered, cause[rows], side="right") / len(cause)
        for shares in (at_least, at_most):
            # Fisher's sum of log p, against Chernoff's bound on it.
            mean = float(-np.log(shares).mean())
            if mean > 1.8 and len(rows) * (mean - 1 - math.log(mean)) > math.log(
                20 * causes.shape[1]
            ):
                return True
    return False


def _floor(values: Floats) -> float:
    """No smaller departure counts: a share of the range, or a few steps of a coarse sensor."""
    steps = np.diff(np.unique(values))
    return max(_SMALLEST, 3.5 * float(steps.min())) if len(steps) else math.inf
