"""A target is wrong where it lies far from a robust fit, and no input says why."""

from __future__ import annotations

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.data.checks.signals import (
    LEAST_ROWS,
    bends,
    complete,
    inverse_gram,
    robust_weights,
    solve,
    tail_limit,
    thinned,
    with_constant,
)
from neuroevo.data.checks.suspects import (
    MOST_REGRESSORS,
    has_cause,
    off_course,
    smallest_departure,
)


def table_outliers(u: Floats, y: Floats) -> Bools:
    """Standardised targets that lie far from a flexible, robust fit to the inputs."""
    found = np.zeros(y.shape, np.bool_)
    room = min(len(y) // 6, MOST_REGRESSORS)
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
        suspects = judged & (errors > tail_limit(errors[judged], smallest_departure(column[rows])))
        causes = np.column_stack([u, np.abs(u), fitted])
        is_peak = _in_company(u, column - fitted, suspects)
        if not is_peak and not has_cause(np.flatnonzero(suspects), causes):
            found[:, j] = suspects
    return found


def _in_company(u: Floats, errors: Floats, suspects: Bools) -> bool:
    """Whether the suspects' nearest rows err the same way far more than chance has it: a peak."""
    rows = np.flatnonzero(suspects)[:200]
    if len(rows) < 3 or not u.size:
        return False
    # Only the two inputs in which the suspects lie closest together count.
    spread = np.std(u, axis=0) + 1e-9
    closest = np.argsort(np.std(u[rows], axis=0) / spread + (spread < 1e-6))[:2]
    places = (u / spread)[:, closest]
    alike = 0.0
    for row in rows:
        distance = np.square(places - places[row]).sum(axis=1)
        distance[row] = np.inf
        near = distance == distance.min()  # many rows, if the inputs are labels or levels
        alike += float(np.mean(suspects[near] & (errors[near] * errors[row] > 0)))
    # A chance pair of neighbours counts twice, and would otherwise make a peak of a few outliers.
    return bool((alike - 1) / len(rows) > 0.3 + suspects.mean())
