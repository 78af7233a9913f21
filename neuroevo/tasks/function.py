"""A user's function of a point within bounds, as something to minimise."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.analysis.summary import about_point
from neuroevo.common.arrays import Bools, Floats
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.limits import MAX_WEIGHTS, check_limit
from neuroevo.search.objective import Box, Counter, Objective
from neuroevo.search.population import Population
from neuroevo.search.strategy import Outcome
from neuroevo.search.task import Task
from neuroevo.tasks.constraints import Constraints
from neuroevo.tasks.function_calls import Calls

# Operators add multiples of the range to a point, which must not overflow.
LARGEST_BOUND = 1e300
# Losses from here on stand for infeasible points, and rise with the violation. So every selection
# prefers any feasible point, and of two infeasible ones the nearer (Deb, 2000).
INFEASIBLE = 1e290


class FunctionTask(Task, Objective):
    """`function` takes one point, or if `batched` rows of points, and gives a value for each.

    `identity` is text that changes whenever the function does, such as a hash of its source.
    Reports count values that differ by less than `precision` as tied. The keyword arguments are
    those of `minimize`.
    """

    def __init__(
        self,
        function: Callable[[Floats], Any],
        bounds: Any,
        batched: bool = False,
        identity: str = "",
        precision: float = 0.0,
        *,
        x0: Any = None,
        args: Any = (),
        integrality: Any = None,
        constraints: Any = (),
        workers: Any = 1,
    ) -> None:
        self.function, self.identity = function, identity
        self._calls = Calls(function, args, batched, workers)
        self._bounds = bounds = _box(bounds)
        self.integers = _integers(integrality, len(bounds.lower))  # which variables are whole
        self.box = _with_whole_numbers(bounds, self.integers)
        self._x0 = (
            None if x0 is None else np.clip(_guess(x0, bounds), self.box.lower, self.box.upper)
        )
        self._constraints = Constraints(
            () if constraints is None else constraints, len(bounds.lower)
        )
        self._rounds = bool(self.integers.any())
        self._precision, self.counter = precision, Counter()
        self.calls = 0  # the evaluations that reached the function: those of feasible points
        self._least_violation = np.inf

    @property
    def constrained(self) -> bool:
        """Whether some points within the bounds may be infeasible."""
        return bool(self._constraints)

    @property
    def failure(self) -> str:
        if self.calls or not self._constraints:
            return super().failure
        return (
            f"No point met the constraints: the nearest missed by {self._least_violation:.3g}. "
            "Check them, raise the budget, or give a feasible x0."
        )

    @property
    def precision(self) -> float:
        return self._precision

    @property
    def judged_by(self) -> str:
        return "best_value"

    def score(self, outcome: Outcome, error: float) -> dict[str, Any]:
        return {"best_value": error, "x": outcome.solution.tolist()}

    def describe(self, result: Mapping[str, Any]) -> list[str]:
        return about_point(result)

    def draw(self, folder: Path) -> list[Path]:
        from neuroevo.analysis.figures import draw_figures  # matplotlib loads slowly

        return draw_figures(folder, None)

    def signature(self, code_hash: Callable[..., str]) -> list[Any]:
        return [code_hash(self.function)]  # it may call code that its identity does not cover

    def fingerprint(self) -> str:
        """A hash of the function's identity and the bounds, as a dataset has one of its numbers."""
        parts = (self.identity.encode(), self.box.lower.tobytes(), self.box.upper.tobytes())
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def fresh(self) -> FunctionTask:
        task = copy.copy(self)
        task.counter, task.calls = Counter(), 0
        return task

    def close(self) -> None:
        """End the processes of `workers`, which otherwise end when they have long been idle."""
        self._calls.close()

    def objective(self) -> Objective:
        return self

    def loss(self, weights: Floats, mask: Bools) -> Floats:
        self.counter.evaluations += len(weights)
        points = self._points(weights)
        if not self._constraints:
            self.calls += len(points)
            return self._calls(points)
        violations = np.array([self._constraints.violation(point) for point in points])
        self._least_violation = min(self._least_violation, violations.min())
        losses: Floats = INFEASIBLE * (1 + np.log1p(violations))
        if (feasible := violations == 0).any():
            self.calls += int(feasible.sum())
            values = self._calls(points[feasible])
            losses[feasible] = np.where(values < INFEASIBLE, values, np.inf)
        return losses

    def error(self, fitness: float, mask: Bools) -> float:
        return np.inf if fitness >= INFEASIBLE and self._constraints else fitness

    def sample(self, size: int, rng: np.random.Generator) -> Population:
        population = super().sample(size, rng)
        if self._x0 is not None and not self.counter.evaluations:  # a restart must not return to it
            population.weights[0] = self._x0
        return population

    def solution(self, weights: Floats, mask: Bools) -> Floats:
        point: Floats = self._points(weights[None])[0].copy()
        return point

    def _points(self, weights: Floats) -> Floats:
        """What individuals stand for: whole where they must be, and on the equalities."""
        if self._rounds:
            weights = np.where(self.integers, weights.round() + 0.0, weights)  # no negative zero
        if self._constraints:
            project, movable = self._constraints.projected, ~self.integers
            return np.array([project(point, self._bounds, movable) for point in weights])
        return weights


def _integers(integrality: Any, count: int) -> Bools:
    flags = np.array(False if integrality is None else integrality, dtype=object)
    require(
        flags.shape in ((), (1,), (count,)) and all(flag in (0, 1) for flag in flags.flat),
        f"integrality must hold true or false for each of the {count} variables, or one for all.",
    )
    return np.full(count, flags.astype(np.bool_))


def _with_whole_numbers(box: Box, integers: Bools) -> Box:
    """Bounds within which rounding gives each whole number an equal share."""
    lowest, highest = np.ceil(box.lower), np.floor(box.upper)
    require(
        (lowest <= highest)[integers].all(),
        "An integer variable has no whole number within its bounds. Widen them.",
    )
    lower = np.where(integers, np.nextafter(lowest - 0.5, lowest), box.lower)
    upper = np.where(integers, np.nextafter(highest + 0.5, highest), box.upper)
    return Box(lower, upper, binding=True)


def _guess(x0: Any, box: Box) -> Floats:
    form = f"x0 must hold a number for each of the {len(box.lower)} variables, within its bounds."
    try:
        point = np.array(x0, np.float64, ndmin=1)
    except (TypeError, ValueError) as error:
        raise NeuroevoError(form) from error
    fits = point.shape == box.lower.shape and ((box.lower <= point) & (point <= box.upper)).all()
    require(fits, form)
    return point


def _box(bounds: Any) -> Box:
    if hasattr(bounds, "lb"):  # SciPy's Bounds
        bounds = np.column_stack([bounds.lb, bounds.ub])
    form = "bounds must hold one (lowest, highest) pair of numbers for each variable."
    try:
        pairs = np.array(bounds, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise NeuroevoError(form) from error
    require(pairs.ndim == 2 and pairs.shape[1] == 2 and len(pairs), form)
    check_limit("variables", len(pairs), MAX_WEIGHTS, "Use fewer.")
    require(
        (np.abs(pairs) <= LARGEST_BOUND).all() and (pairs[:, 0] <= pairs[:, 1]).all(),
        f"Each pair of bounds must be finite (within {LARGEST_BOUND:g}), with the lowest first.",
    )
    return Box(pairs[:, 0].copy(), pairs[:, 1].copy(), binding=True)
