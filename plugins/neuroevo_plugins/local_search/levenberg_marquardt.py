"""Levenberg-Marquardt as a local search, with Nielsen's rule for the damping."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from scipy.linalg import lapack

from neuroevo import (
    Bools,
    Floats,
    LocalSearch,
    NormalEquations,
    Population,
    Search,
    check_range,
    jacobian_evaluations,
    register,
    require,
)

# A row has converged when this many ever more damped steps in a row fail.
ATTEMPTS = 8
# Rows step together, which shares the kernels' lanes and threads, while their matrices fit in this.
MATRIX_VALUES = 8_000_000


def damped_step(equations: NormalEquations, damping: float) -> Floats:
    """The step that minimises the damped model, or zeros if rounding leaves it no minimum."""
    matrix = equations.curvature.copy()
    matrix.ravel()[:: len(matrix) + 1] += damping
    _, step, failure = lapack.dposv(matrix.T, -equations.slope, lower=True, overwrite_a=True)
    return np.zeros(len(matrix)) if failure else step


@register("levenberg_marquardt")
@dataclass
class LevenbergMarquardt(LocalSearch):
    """Damped Gauss-Newton steps on the live weights."""

    needs: ClassVar[tuple[str, ...]] = ("jacobian",)

    steps: int = 5
    damping: float = 1e-2  # of the first step, relative to the mean curvature
    # A row stops once a step lowers its loss by less than this share.
    tolerance: float = 1e-9
    # A row that comes back unchanged goes on with the damping that it had reached.
    reached: dict[bytes, float] = field(init=False, repr=False, default_factory=dict)

    def __post_init__(self) -> None:
        check_range("steps", self.steps, 1)
        require(self.damping > 0, f"damping must be positive, not {self.damping}.")
        check_range("tolerance", self.tolerance, 0, 1)

    def improve(self, offspring: Population, search: Search) -> Population:
        weights = search.repair(offspring.weights).copy()
        damping = [self.reached.get(row.tobytes(), math.nan) for row in weights]
        sizes = search.objective.live(offspring.mask).sum(axis=1).tolist()
        batch = max(1, MATRIX_VALUES // max(sizes) ** 2)
        for first in range(0, len(weights), batch):
            rows = list(range(first, min(first + batch, len(weights))))
            for _ in range(self.steps):
                # One more evaluation a row is kept back for the search to score the result.
                cost = sum(jacobian_evaluations(sizes[row]) + 1 for row in rows)
                if not rows or not search.affords(cost + len(weights)):
                    break
                rows = self._step(rows, weights, damping, offspring.mask, search)
        self.reached = {row.tobytes(): value for row, value in zip(weights, damping, strict=True)}
        return offspring.with_weights(weights)

    def _step(
        self,
        rows: list[int],
        weights: Floats,
        damping: list[float],
        masks: Bools,
        search: Search,
    ) -> list[int]:
        """Move these rows of `weights` once, in place. Returns those that may gain from more."""
        found = search.objective.normal_equations(weights.take(rows, 0), masks.take(rows, 0))
        waiting = {}
        for row, equations in zip(rows, found, strict=True):
            typical = float(equations.curvature.trace()) / len(equations.live)
            if math.isfinite(typical + equations.loss):
                waiting[row] = equations
                if math.isnan(damping[row]):
                    damping[row] = self.damping * typical
                else:
                    damping[row] = min(max(damping[row], 1e-18 * typical), typical)
        gaining = []
        for attempt in range(ATTEMPTS):
            if not waiting or not search.affords(len(waiting) + len(weights)):
                break
            rows = list(waiting)
            steps = [damped_step(waiting[row], damping[row]) for row in rows]
            trials = weights.take(rows, 0)
            for trial, row, step in zip(trials, rows, steps, strict=True):
                trial[waiting[row].live] += step
            trials = search.repair(trials)
            losses = search.objective.loss(trials, masks.take(rows, 0))
            for row, step, trial, loss in zip(rows, steps, trials, losses.tolist(), strict=True):
                equations = waiting[row]
                gain = equations.loss - loss
                expected = float(damping[row] * step.dot(step) - step.dot(equations.slope))
                if gain > 0 and expected > 0:
                    weights[row] = trial
                    damping[row] *= max(1 / 3, 1 - (2 * min(1.0, gain / expected) - 1) ** 3)
                    del waiting[row]
                    if gain > self.tolerance * loss:
                        gaining.append(row)
                else:
                    damping[row] *= 2 ** (attempt + 1)
        return sorted(gaining)
