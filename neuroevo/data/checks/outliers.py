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
    resolution,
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


def off_course(column: Floats, local: bool) -> Bools:
    """Suspects: values far from all the others or, if `local`, from their neighbours in time."""
    known = np.isfinite(column)
    if known.sum() < LEAST_ROWS:
        return np.zeros(len(column), np.bool_)
    values = column[known]
    low, middle, high = np.quantile(values, [0.2, 0.5, 0.8])
    distance = np.abs(values - middle)
    far = distance > tail_limit(distance, max(_SMALLEST, 2 * (high - low)))
    if local:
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


def input_outliers(
    u: Floats, y: Floats, delays: Sequence[int] | None, local: bool = False
) -> Bools:
    """Suspects of standardised inputs that no output answers. A table has no `delays`."""
    dynamic = delays is not None
    suspects = np.zeros(u.shape, np.bool_)
    calm = u.copy()
    for i, column in enumerate(u.T):
        suspects[:, i] = off_course(column, local)
        calm[:, i] = (
            bridged(column, suspects[:, i]) if dynamic else np.where(suspects[:, i], 0, column)
        )
    if not suspects.any():
        return suspects
    lags = [range(d, d + _ORDER + 1) for d in delays] if delays else [range(1)] * u.shape[1]
    drive = np.hstack([delayed(calm[:, [i]], each) for i, each in enumerate(lags)])
    judged = y
    if dynamic:
        # A logger's fault may hit all signals at once. Then only the next rows show an answer.
        hit = np.column_stack([off_course(c, True) & suspects.any(axis=1) for c in y.T])
        judged = np.where(hit, np.nan, y)
        y = np.column_stack([bridged(*each) for each in zip(y.T, hit.T, strict=True)])
    past = delayed(y, range(1, _ORDER + 1) if dynamic else ())
    x = with_constant(drive if dynamic else np.nan_to_num(drive), past)
    rows = thinned(complete(x, judged))
    for i in np.flatnonzero(suspects.any(axis=0)):
        own = suspects[:, i]
        if len(rows) < 3 * x.shape[1] or own.mean() > _LARGEST_SHARE:
            own[:] = False
            continue
        jumps = np.nan_to_num(delayed(u[:, [i]] - calm[:, [i]], lags[i])[rows])
        first = sum(map(len, lags[:i]))
        run = own.sum() / (own & ~np.roll(own, 1)).sum() if dynamic else 1
        own &= _unanswered(x[rows], y[rows], slice(first, first + len(lags[i])), jumps, run)
    return suspects


def _unanswered(x: Floats, y: Floats, own: slice, jumps: Floats, run: float) -> bool:
    """Whether the outputs should have answered the jumps of the regressors `own`, and did not.

    The jumps last for `run` rows on average, and the rows of one are not separate evidence.
    """

    def misfit(errors: Floats) -> Floats:
        return np.asarray(np.square(errors).sum(axis=0))

    if not (touched := jumps.any(axis=1)).any():
        return False
    coefficients = solve(x, y)
    errors = y - x @ coefficients
    noise = misfit(errors) / len(y) + 1e-8
    logged = x.copy()
    logged[:, own] += jumps
    is_harmful = misfit(residuals(logged, y)) - misfit(errors) > 30 * noise
    is_absent = misfit(errors[touched]) < 0.25 * misfit(jumps @ coefficients[own])
    # A plant that saturates answers the sign of a pulse more than its size.
    left = residuals(np.hstack([x, jumps > 0, jumps < 0]), y)
    scatter = run * np.maximum(noise, misfit(left[touched]) / touched.sum())
    is_answered = misfit(errors) - misfit(left) > (20 + 6 * jumps.shape[1]) * scatter
    return bool((is_harmful & is_absent).any() and not is_answered.any())


def series_outliers(u: Floats, y: Floats, delays: Sequence[int]) -> Bools:
    """Standardised outputs that leave the course of a robust model, and return at once."""
    found = np.zeros(y.shape, np.bool_)
    aligned = np.hstack([u[:, :0], *(delayed(u[:, [i]], [d]) for i, d in enumerate(delays))])
    room = min(len(y) // 8, _MOST_REGRESSORS) // max(1, u.shape[1])
    recent = delayed(aligned, range(_ORDER + 1))
    drive = with_constant(recent, delayed(bends(aligned, 4), range(min(3, (room - 5) // 4))))
    moves = np.abs(recent - delayed(recent, [1])).reshape(len(y), _ORDER + 1, -1).max(axis=1)
    moves = np.nan_to_num(moves)
    # Right after an input's largest moves, the model is too rough to tell a small fault.
    stirred = (moves > 0.999 * np.quantile(moves, 0.96, axis=0)).any(axis=1)
    position = np.arange(len(y))
    since = position - np.maximum.accumulate(np.where(stirred, position, 0))
    pulsed = (np.abs(recent) > 3).any(axis=1)  # and after a real pulse, to tell any
    for j, column in enumerate(y.T):
        suspects = _departures(column, drive, stirred) & ~pulsed
        rows = np.flatnonzero(suspects)
        starts = rows[np.diff(rows, prepend=-2 * _ORDER) > _ORDER]
        level = held(np.where(suspects, np.nan, column)[:, None])
        causes = np.nan_to_num(
            np.hstack([moves, recent[:, : 2 * u.shape[1]], level, since[:, None]])
        )
        if suspects.mean() < _LARGEST_SHARE and not _has_cause(starts, causes):
            found[:, j] = suspects
    return found


def _departures(column: Floats, drive: Floats, stirred: Bools) -> Bools:
    past = delayed(column[:, None], lags := range(_ORDER, 0, -1))
    judged = complete(past, drive, column[:, None])
    suspects = doubted = off_course(column, local=True)
    limit = math.inf
    for _ in range(3):  # a model that has learnt from cleaner rows sees smaller faults
        rows = thinned(judged & ~(delayed(1.0 * doubted[:, None], lags) > 0).any(axis=1))
        if len(rows) < max(LEAST_ROWS, 3 * (_ORDER + drive.shape[1])):
            break
        x, y = np.hstack([past[rows], drive[rows]]), column[rows]
        weights = robust_weights(x, y, ~doubted[rows])
        memory, gains = np.split(solve(x * weights[:, None], y * weights), [_ORDER])
        forced = held(drive @ gains[:, None])[:, 0]
        surprise = np.abs(column - forced - past @ memory)
        floor, reach = _floor(y), np.abs(y).max(where=weights > 0.5, initial=1)
        limit = tail_limit(surprise[rows], floor)
        large = surprise > max(floor, 6 * float(np.median(surprise[rows])))
        if not (large | doubted).any():
            break
        doubted = large | (suspects & (np.abs(column) > 2 * reach))
    if limit == math.inf:
        return np.zeros(len(column), np.bool_)
    # The first rows of a stretch have no past, so only a gross fault shows in them.
    gross = suspects & (np.abs(column) > 3 * reach)
    for _ in range(2):
        found = gross & ~judged
        course = held(np.where(found, np.nan, column)[:, None])[:, 0]
        open_to_doubt = judged & (~stirred | (surprise > 0.5))
        due, done = (surprise > limit) & open_to_doubt, _ORDER
        for start in range(_ORDER, len(column)):
            if start >= done and due[start]:
                done = start + _burst(course, forced, memory, start, limit)
                found[start:done] = True
                due[done : done + _ORDER] |= judged[done : done + _ORDER] & (done > start)
        # With these mended, every row can be judged. Do they still stand apart from the rest?
        sizes = np.abs(column - forced - delayed(course[:, None], lags) @ memory)[judged]
        before, limit = limit, tail_limit(sizes, floor)
        if limit < 1.5 * before:
            break
    # A model that is often surprised by good rows can only be believed about gross faults.
    sizes, left = np.abs(column - course), sizes[~found[judged]]
    n_events = (found & ~np.roll(found, 1)).sum()
    if (left > max(floor, 8 * float(np.median(left)))).sum() > 3 + n_events / 2 + found.sum() / 10:
        found &= gross | (suspects & (sizes > max(0.25, 3 * np.quantile(left, 0.998))))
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
    count = len(run) - _ORDER
    # A sensor fails and recovers with a jump. Where the model is at fault, the signal goes on.
    if count > 2:
        before, onset = np.abs(np.diff(course[start - 2 : start + 1]))
        back = abs(course[start + count] - course[start + count - 1])
        if min(onset, back) < max(limit / 2, 2 * before) or back < last / 2:
            return 0
    course[start : start + count] = run[_ORDER:]
    return count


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
        far = off_course(column, local=False)
        rows = rows[~far[rows]]
        weights = robust_weights(x[rows], column[rows])
        weighted = x[rows] * weights[:, None]
        fitted = x @ solve(weighted, column[rows] * weights)
        # The fit is less sure of a row whose inputs are unusual, and bends to one that it has seen.
        doubt = np.abs(np.einsum("ij,ij->i", x @ inverse_gram(weighted), x))
        kept = np.ones(len(y))
        kept[rows] = np.maximum(1 - doubt[rows] * weights**2, 1e-6)
        errors = np.abs(column - fitted) / kept / np.sqrt(1 + doubt / kept)
        judged = np.isfinite(column) & (known | far)
        if not judged.any():
            continue
        suspects = judged & (errors > tail_limit(errors[judged], _floor(column[rows])))
        causes = np.column_stack([u, np.abs(u), fitted])
        if not _has_cause(np.flatnonzero(suspects), causes):
            found[:, j] = suspects
    return found


def _has_cause(rows: Ints, causes: Floats) -> bool:
    """Faults strike at random. Do these rows keep to one part of some column of `causes`?"""
    for cause in causes.T if len(rows) else ():
        ordered = np.sort(cause)
        at_least = 1 - np.searchsorted(ordered, cause[rows], side="left") / len(cause)
        at_most = np.searchsorted(ordered, cause[rows], side="right") / len(cause)
        distance = np.abs(cause - np.median(cause[rows]))
        near = np.searchsorted(np.sort(distance), np.sort(distance[rows]), side="right")
        for shares in (at_least, at_most, near[1:] / len(cause)):
            # Fisher's sum of log p, against Chernoff's bound on it.
            mean = float(-np.log(shares).mean()) if len(shares) else 0.0
            evidence = len(shares) * (mean - 1 - math.log(mean)) if mean > 1.6 else 0.0
            if evidence > math.log(20 * causes.shape[1]):
                return True
    return False


def _floor(values: Floats) -> float:
    """No smaller departure counts: a share of the range, or a few steps of a coarse sensor."""
    return max(_SMALLEST, 3.5 * resolution(values))
