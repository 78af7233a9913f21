"""An output is wrong where nothing drives it off its course, and the plant does not remember."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.data.checks.signals import (
    LEAST_ROWS,
    bends,
    complete,
    delayed,
    held,
    robust_weights,
    solve,
    tail_limit,
    thinned,
    with_constant,
)
from neuroevo.data.checks.suspects import (
    LARGEST_SHARE,
    MOST_REGRESSORS,
    ORDER,
    has_cause,
    off_course,
    smallest_departure,
)

_LONGEST_BURST = 30  # but for a value that stays the same


def series_outliers(u: Floats, y: Floats, delays: Sequence[int]) -> Bools:
    """Standardised outputs that leave the course of a robust model, and return at once."""
    found = np.zeros(y.shape, np.bool_)
    aligned = np.hstack([u[:, :0], *(delayed(u[:, [i]], [d]) for i, d in enumerate(delays))])
    room = min(len(y) // 8, MOST_REGRESSORS) // max(1, u.shape[1])
    recent = delayed(aligned, range(ORDER + 1))
    drive = with_constant(recent, delayed(bends(aligned, 4), range(min(3, (room - 5) // 4))))
    moves = np.abs(recent - delayed(recent, [1])).reshape(len(y), ORDER + 1, -1).max(axis=1)
    moves = np.nan_to_num(moves)
    # Right after an input's largest moves, the model is too rough to tell a small fault.
    stirred = (moves > 0.999 * np.quantile(moves, 0.96, axis=0)).any(axis=1)
    position = np.arange(len(y))
    since = position - np.maximum.accumulate(np.where(stirred, position, 0))
    pulsed = (np.abs(recent) > 3).any(axis=1)  # and after a real pulse, to tell any
    for j, column in enumerate(y.T):
        suspects = _departures(column, drive, stirred) & ~pulsed
        rows = np.flatnonzero(suspects)
        starts = rows[np.diff(rows, prepend=-2 * ORDER) > ORDER]
        level = held(np.where(suspects, np.nan, column)[:, None])
        causes = np.nan_to_num(
            np.hstack([moves, recent[:, : 2 * u.shape[1]], level, since[:, None]])
        )
        if suspects.mean() < LARGEST_SHARE and not has_cause(starts, causes):
            found[:, j] = suspects
    return found


def _departures(column: Floats, drive: Floats, stirred: Bools) -> Bools:
    past = delayed(column[:, None], lags := range(ORDER, 0, -1))
    judged = complete(past, drive, column[:, None])
    suspects = doubted = off_course(column, local=True)
    limit = math.inf
    for _ in range(3):  # a model that has learnt from cleaner rows sees smaller faults
        rows = thinned(judged & ~(delayed(1.0 * doubted[:, None], lags) > 0).any(axis=1))
        if len(rows) < max(LEAST_ROWS, 3 * (ORDER + drive.shape[1])):
            break
        x, y = np.hstack([past[rows], drive[rows]]), column[rows]
        weights = robust_weights(x, y, ~doubted[rows])
        memory, gains = np.split(solve(x * weights[:, None], y * weights), [ORDER])
        forced = held(drive @ gains[:, None])[:, 0]
        surprise = np.abs(column - forced - past @ memory)
        floor, reach = smallest_departure(y), np.abs(y).max(where=weights > 0.5, initial=1)
        limit = tail_limit(surprise[rows], floor)
        large = surprise > max(floor, 6 * float(np.median(surprise[rows])))
        if not (large | doubted).any():
            break
        doubted = large | (suspects & (np.abs(column) > 2 * reach))
    if limit == math.inf:
        return np.zeros(len(column), np.bool_)
    # The first rows of a stretch have no past, and the last cannot come back. Only a gross fault
    # shows in them.
    inner = judged & np.append(np.isfinite(column[1:]), False)
    gross = suspects & (np.abs(column) > 3 * reach)
    for _ in range(2):
        found = gross & ~inner
        course = held(np.where(found, np.nan, column)[:, None])[:, 0]
        open_to_doubt = judged & ~found & (~stirred | (surprise > 0.5))
        due, done = (surprise > limit) & open_to_doubt, ORDER
        for start in range(ORDER, len(column)):
            if start >= done and due[start]:
                done = start + _burst(course, forced, memory, start, limit)
                found[start:done] = True
                due[done : done + ORDER] |= judged[done : done + ORDER] & (done > start)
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
    return np.asarray(found & np.isfinite(column))


def _burst(course: Floats, forced: Floats, memory: Floats, start: int, limit: float) -> int:
    """How many samples from `start` are wrong. The model's take their place in `course`."""
    run, last, end = course[start - ORDER : start].tolist(), 0.0, start + _LONGEST_BURST
    factors = memory.tolist()
    for row in range(start, len(course)):
        expected = forced[row] + sum(a * b for a, b in zip(factors, run[-ORDER:], strict=True))
        off = abs(course[row] - expected)
        if row == start and off <= limit:
            return 0
        if off < last / 3:
            # Had the departure been real, the plant would have come back as its memory says.
            if_real = abs(course[row] - forced[row] - memory @ course[row - ORDER : row])
            if off < max(if_real, limit / 3):
                break
        end += course[row] == course[row - 1]
        if off < limit / 2 or row >= end or abs(expected) > 1e6:
            return 0
        run.append(expected)
        last = off
    else:
        if len(run) > ORDER + 1 or last < 1:  # the record ends before it could come back
            return 0
    count = len(run) - ORDER
    # A sensor fails and recovers with a jump. Where the model is at fault, the signal goes on.
    if count > 2:
        before, onset = np.abs(np.diff(course[start - 2 : start + 1]))
        back = abs(course[start + count] - course[start + count - 1])
        if min(onset, back) < max(limit / 2, 2 * before) or back < last / 2:
            return 0
    course[start : start + count] = run[ORDER:]
    return count
