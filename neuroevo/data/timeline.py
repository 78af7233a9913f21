"""Putting the rows of a series in the order in which they were measured, each time once."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from neuroevo.common.arrays import Floats, Ints
from neuroevo.common.errors import require
from neuroevo.data.clock import DAY, Clock
from neuroevo.data.dataset import Record

_HOUR = 3600.0


@dataclass(frozen=True, eq=False)
class Timeline:
    """The rows to use, in order."""

    clock: Clock
    name: str  # of the record
    rows: Ints
    steps: Floats  # between them: positive, and infinite where the clock starts again
    twins: Ints  # for every row, which of `rows` has its time, or -1
    done: Counter[str]  # phrases, with {} for their counts


def put_in_order(clock: Clock, record: Record) -> Timeline:
    """Reverse or sort the rows, and keep the last of those that share a time."""
    times, name = clock.times, record.name or "The record"
    rows: Ints = np.flatnonzero(~np.isnan(times))
    done = Counter({"left out {:,} row(s) with no time": len(times) - len(rows)})
    steps = np.diff(times[rows])
    require(
        steps.any(),
        f"{name} has no two times in {clock.name}. If that is the time between samples, name no "
        f"time column, and set problem.sample_time={np.nan_to_num(times[:1]).sum():g}.",
    )
    if np.sum(steps < 0) > np.sum(steps > 0):
        rows, steps = rows[::-1], -steps[::-1]
        done["reversed the rows"] = 1
    source = np.arange(len(times))  # the row that each is a copy of
    if (steps <= 0).any():
        first = _first_copies(np.column_stack([times, record.inputs, record.outputs])[rows])
        if _is_coarse(steps, first[1:] == first[:-1]):
            steps = _spread(steps)
            done["spread the rows that share a time evenly"] = 1
        else:
            source[rows], count = rows[first], len(rows)
            rows, steps = _repair(clock, rows[source[rows] == rows], done)
            done["dropped {:,} row(s) that repeat a time"] = count - 1 - int(np.sum(steps > 0))
    twins = np.full(len(times), -1)
    twins[rows] = np.append(0, np.cumsum(steps > 0))
    is_last = np.append(steps > 0, True)
    return Timeline(clock, name, rows[is_last], steps[steps > 0], twins[source], +done)


def _first_copies(values: Floats) -> Ints:
    """For each row, the first one that equals it."""
    import pandas as pd

    hashes = pd.util.hash_pandas_object(pd.DataFrame(values), index=False).to_numpy()
    _, first, kind = np.unique(hashes, return_index=True, return_inverse=True)
    return first[kind]


def _is_coarse(steps: Floats, is_copy: np.ndarray) -> bool:
    """Whether times repeat regularly over other values, as seconds do at ten rows a second."""
    repeats = np.flatnonzero(steps == 0)
    if len(repeats) < max(10, len(steps) / 20) or is_copy[repeats].mean() > 0.95:
        return False
    return bool(np.ptp(np.quantile(np.diff(repeats), [0.05, 0.95], method="nearest")) <= 1)


def _spread(steps: Floats) -> Floats:
    """Equal steps for rows whose clock ticks more slowly than they come. Its gaps stay gaps."""
    ticks = np.flatnonzero(steps)
    tick, counts = np.median(np.abs(steps[ticks])), np.diff(ticks)
    usual = counts[np.abs(counts - np.median(counts)) <= 1] if len(counts) else [len(steps) / 2]
    spread = tick / np.mean(usual) + np.where(steps > 1.5 * tick, steps - tick, 0)
    return np.where(steps < 0, np.inf, spread)


def _repair(clock: Clock, rows: Ints, done: Counter[str]) -> tuple[Ints, Floats]:
    """Sort, unless that would shuffle two runs of the clock into each other."""

    def usual(steps: Floats) -> float:
        return float(np.median(np.abs(steps[steps != 0])))

    def breaks(order: Ints) -> int:
        steps = np.diff(clock.times[order])
        return int(np.sum(np.abs(steps / usual(steps) - 1) > 0.5))

    by_time = rows[np.argsort(clock.times[rows], kind="stable")]
    if (by_time != rows).any() and breaks(by_time) <= breaks(rows):
        rows, done["sorted the rows"] = by_time, 1
        del done["reversed the rows"]
    times = clock.times[rows]
    steps = np.diff(times)
    if clock.is_dated:  # summer time ends at night
        step = usual(steps)
        is_set_back = (steps <= 0) & (np.abs(steps + _HOUR - step) <= step / 2)
        is_set_back &= (times[1:] + _HOUR) % DAY <= 5 * _HOUR
        steps[is_set_back] += _HOUR
        done["joined {:,} hour(s) that a change of the clocks repeats"] = int(is_set_back.sum())
    done["split the rows at {:,} place(s) where the clock starts again"] = int((steps < 0).sum())
    return rows, np.where(steps < 0, np.inf, steps)
