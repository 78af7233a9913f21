"""SciPy's constraints on a point: how far it breaks them, and the way onto the equalities."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.search.objective import Box

# No point meets an equality to the last bit. This is a share of its value, or absolute below 1.
EQUALITY_TOLERANCE = 1e-10
NEWTON_STEPS = 12


@dataclass(frozen=True)
class _Constraint:
    """`lower <= function(x) <= upper`."""

    function: Callable[[Floats], Any]
    lower: Floats
    upper: Floats

    def values(self, point: Floats) -> Floats:
        found = np.asarray(self.function(point.copy()))
        if found.dtype.kind not in "biuf" or self.lower.size not in (1, found.size):
            raise NeuroevoError(
                f"A constraint gave {found.size} values of type {found.dtype} for "
                f"{self.lower.size} pairs of limits. It must give a real number for each."
            )
        return found.astype(np.float64).ravel()

    def misses(self, point: Floats) -> Floats:
        """How far each equality is off, in units of its tolerance."""
        values = self.values(point)
        equal = np.broadcast_to(self.lower == self.upper, values.shape)
        goals = np.broadcast_to(self.lower, values.shape)[equal]
        misses: Floats = (values[equal] - goals) / _slack(goals)
        return misses


class Constraints:
    """One of SciPy's `NonlinearConstraint`, `LinearConstraint` and `Bounds`, or several."""

    def __init__(self, given: Any, n_variables: int) -> None:
        several = given if isinstance(given, list | tuple) else [given]
        self._all = [_constraint(each, n_variables) for each in several]
        self._equalities = [each for each in self._all if (each.lower == each.upper).any()]
        slacks = [np.where(c.lower == c.upper, _slack(c.lower), 0) for c in self._all]
        self._limits = [(c.lower - s, c.upper + s) for c, s in zip(self._all, slacks, strict=True)]

    def __bool__(self) -> bool:
        return bool(self._all)

    def violation(self, point: Floats) -> float:
        """The sum of the distances to the limits that a point breaks. NaN breaks any."""
        total = 0.0
        for constraint, (lower, upper) in zip(self._all, self._limits, strict=True):
            values = constraint.values(point)
            broken = ~((lower <= values) & (values <= upper))
            if broken.any():
                total += np.abs(values[broken] - np.clip(values, lower, upper)[broken]).sum()
        return np.inf if np.isnan(total) else float(total)

    def projected(self, point: Floats, box: Box, movable: Bools) -> Floats:
        """A point nearby that meets the equalities, if Newton's method finds one in the bounds."""
        units, movable = box.upper - box.lower, movable & (box.upper > box.lower)
        for _ in range(NEWTON_STEPS if self._equalities else 0):
            misses = self._misses(point)
            if not (movable.any() and 1 < np.abs(misses).max() < np.inf):
                break
            steps = 1e-7 * np.where(point - box.lower > units / 2, -units, units)
            shifted = np.array([self._misses(point + shift) for shift in np.diag(steps)[movable]])
            if not np.isfinite(shifted).all():
                break
            moved = point.copy()
            moved[movable] -= steps[movable] * np.linalg.lstsq((shifted - misses).T, misses)[0]
            point = np.clip(moved, box.lower, box.upper)
            movable = movable & (point == moved)  # one that has met its bound stays there
        return point

    def _misses(self, point: Floats) -> Floats:
        return np.concatenate([each.misses(point) for each in self._equalities])


def _slack(goals: Floats) -> Floats:
    slack: Floats = EQUALITY_TOLERANCE * np.maximum(1, np.abs(goals))
    return slack


def _constraint(given: Any, n_variables: int) -> _Constraint:
    from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint  # slow to import

    require(
        isinstance(given, Bounds | LinearConstraint | NonlinearConstraint),
        f"A constraint cannot be a {type(given).__name__}. Use NonlinearConstraint, "
        "LinearConstraint or Bounds from scipy.optimize, or a list of them.",
    )
    if isinstance(given, LinearConstraint):
        require(
            given.A.shape[1] == n_variables,
            f"A LinearConstraint has {given.A.shape[1]} columns for {n_variables} variables. "
            "Give it one for each.",
        )
        function = given.A.dot
    else:
        function = given.fun if isinstance(given, NonlinearConstraint) else np.asarray
    lower, upper = (np.array(limit, np.float64).ravel() for limit in (given.lb, given.ub))
    require(
        (lower.size == upper.size or 1 in (lower.size, upper.size))
        and ((lower <= upper) & (lower < np.inf) & (upper > -np.inf)).all(),
        "A constraint's limits allow no value. Give a pair for each, with the lowest first.",
    )
    return _Constraint(function, *np.broadcast_arrays(lower, upper))
