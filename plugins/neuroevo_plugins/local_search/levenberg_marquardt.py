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

# An individual has converged when this many ever more damped steps fail in turn.
ATTEMPTS = 8
MOST_INHERITED = 1e-2  # damping
# Individuals step together, sharing lanes and threads, while their matrices fit in this.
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
    # An individual stops once a step lowers its loss by less than this share.
    tolerance: float = 1e-9
    # Whether an individual hands its last damping on, as a trait, through any change. An
    # ill-conditioned loss needs a damping that a few steps from the first one cannot reach.
    inherits: bool = False
    # An individual that comes back unchanged goes on with the damping that it had reached.
    reached: dict[bytes, float] = field(init=False, repr=False, default_factory=dict)

    def __post_init__(self) -> None:
        check_range("steps", self.steps, 1)
        require(self.damping > 0, f"damping must be positive, not {self.damping}.")
        check_range("tolerance", self.tolerance, 0, 1)

    def improve(self, offspring: Population, search: Search) -> Population:
        weights = search.repair(offspring.weights).copy()
        damping = [self.reached.get(own.tobytes(), math.nan) for own in weights]
        # Relative to the mean curvature. Each step notes its own here.
        shares = np.full(len(weights), self.damping)
        if self.inherits:
            inherited = np.minimum(2 * offspring.traits["damping"], MOST_INHERITED)
            shares = np.where(np.isnan(inherited), shares, inherited)
        sizes = search.objective.live(offspring.mask).sum(axis=1).tolist()
        batch = max(1, MATRIX_VALUES // max(sizes) ** 2)
        for first in range(0, len(weights), batch):
            places = list(range(first, min(first + batch, len(weights))))
            for _ in range(self.steps):
                # One more evaluation each is kept back for the search to score the result.
                cost = sum(jacobian_evaluations(sizes[place]) + 1 for place in places)
                if not places or not search.affords(cost + len(weights)):
                    break
                places = self._step(places, weights, damping, shares, offspring.mask, search)
        self.reached = {own.tobytes(): value for own, value in zip(weights, damping, strict=True)}
        improved = offspring.with_weights(weights)
        return improved.with_traits(damping=shares) if self.inherits else improved

    def _step(
        self,
        places: list[int],
        weights: Floats,
        damping: list[float],
        shares: Floats,
        masks: Bools,
        search: Search,
    ) -> list[int]:
        """Move these individuals once, in place. Returns those that may gain from more."""
        found = search.objective.normal_equations(weights.take(places, 0), masks.take(places, 0))
        waiting, typicals = {}, {}
        for place, equations in zip(places, found, strict=True):
            typical = float(equations.curvature.trace()) / len(equations.live)
            if math.isfinite(typical + equations.loss):
                waiting[place], typicals[place] = equations, typical
                if math.isnan(damping[place]):
                    damping[place] = shares.item(place) * typical
                else:
                    damping[place] = min(max(damping[place], 1e-18 * typical), typical)
        gaining = []
        for attempt in range(ATTEMPTS):
            if not waiting or not search.affords(len(waiting) + len(weights)):
                break
            places = list(waiting)
            steps = [damped_step(waiting[place], damping[place]) for place in places]
            trials = weights.take(places, 0)
            for trial, place, step in zip(trials, places, steps, strict=True):
                trial[waiting[place].live] += step
            trials = search.repair(trials)
            losses = search.objective.loss(trials, masks.take(places, 0))
            for place, step, trial, loss in zip(
                places, steps, trials, losses.tolist(), strict=True
            ):
                equations = waiting[place]
                gain = equations.loss - loss
                expected = float(damping[place] * step.dot(step) - step.dot(equations.slope))
                if gain > 0 and expected > 0:
                    weights[place] = trial
                    damping[place] *= max(1 / 3, 1 - (2 * min(1.0, gain / expected) - 1) ** 3)
                    shares[place] = damping[place] / typicals[place]
                    del waiting[place]
                    if gain > self.tolerance * loss:
                        gaining.append(place)
                else:
                    damping[place] *= 2 ** (attempt + 1)
        return sorted(gaining)
