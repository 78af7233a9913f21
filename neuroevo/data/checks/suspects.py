"""Values that may be outliers. Size alone makes none: the other signals have to contradict it."""

from __future__ import annotations

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.data.checks.signals import (
    LEAST_ROWS,
    held,
    resolution,
    tail_limit,
)

ORDER = 4  # of the model that says what a series should do
LARGEST_SHARE = 0.3  # more than this are a way of running, and no faults
_SMALLEST = 0.01  # of the signal's range
MOST_REGRESSORS = 120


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
        far |= np.abs(near - np.sort(windows, axis=1)[:, 2]) > max(
            5 * step, smallest_departure(values)
        )
    known[known] = far
    return known


def bridged(column: Floats, gaps: Bools) -> Floats:
    """The column with straight lines across these rows."""
    known, result = np.isfinite(column) & ~gaps, column.copy()
    if known.any():
        result[gaps] = np.interp(np.flatnonzero(gaps), np.flatnonzero(known), column[known])
    return result


def has_cause(rows: Ints, causes: Floats) -> bool:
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


def smallest_departure(values: Floats) -> float:
    """No smaller departure counts: a share of the range, or a few steps of a coarse sensor."""
    return max(_SMALLEST, 3.5 * resolution(values))
