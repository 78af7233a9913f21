"""SciPy's quasi-Newton methods on finite differences: a local search that needs no gradient."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neuroevo import (
    Floats,
    FunctionTask,
    LocalSearch,
    Population,
    Search,
    check_range,
    register,
)

# SLSQP's line search needs no differences, but its own time grows with the cube of the weights.
MOST_FOR_SLSQP = 100
# The length of the first gradient, in ranges. BFGS corrects a curvature that is too low in one
# line search, and one that is too high only over many steps.
FIRST_GRADIENT = 3000.0
# The bounds on a finite difference, as shares of a weight's range.
SHORTEST, LONGEST = 1e-11, 1e-5
BATCH = 256  # differences scored in one call
PATIENCE = 5  # steps


@register("quasi_newton")
@dataclass
class QuasiNewton(LocalSearch):
    """SciPy's SLSQP on finite differences, each of which costs an evaluation."""

    # An individual that comes back unchanged goes on where it was, until its steps have tripled.
    steps: int = 10
    # It stops once five steps together move no weight by this share of its range.
    tolerance: float = 1e-7
    descents: dict[bytes, "_Descent"] = field(init=False, repr=False, default_factory=dict)

    def __post_init__(self) -> None:
        check_range("steps", self.steps, 1, 1_000_000)
        check_range("tolerance", self.tolerance, 0, 1)

    def improve(self, offspring: Population, search: Search) -> Population:
        offspring = search.score(offspring)
        earlier, self.descents, results = self.descents, {}, []
        for place in range(len(offspring)):
            start = offspring.take([place])
            descent = earlier.pop(_identity(start), None) or _Descent(start, search, self.tolerance)
            best = descent.advance(max(self.steps, 2 * descent.steps), search)
            self.descents[_identity(best)] = descent
            results.append(best.with_traits(**start.traits))
        return Population.concatenate(results)


def _identity(individual: Population) -> bytes:
    return individual.weights.tobytes() + individual.mask.tobytes() + individual.fitness.tobytes()


class _Ended(Exception):
    """Leaves SciPy's loop from within."""


class _Descent:
    """From one individual, in units of each weight's range, so that the user's do not matter."""

    def __init__(self, start: Population, search: Search, tolerance: float) -> None:
        objective, box = search.objective, search.objective.box
        free = objective.live(start.mask[0]) & (box.upper > box.lower)
        if isinstance(objective, FunctionTask):
            free &= ~objective.integers
        self.best, self.tolerance, self.free = start, tolerance, free.nonzero()[0]
        self.origin, self.units = start.weights[0, free], (box.upper - box.lower)[free]
        self.lower = (box.lower[free] - self.origin) / self.units
        self.upper = (box.upper[free] - self.origin) / self.units
        # A range that is narrow and far from zero is resolved more coarsely.
        self.finest = np.maximum(SHORTEST, 64 * np.spacing(np.abs(self.origin)) / self.units)
        self.first_loss = start.fitness.item()
        self.latest: tuple[Floats, float] = np.zeros(len(self.free)), self.first_loss
        self.path: list[Floats] = []
        self.steepness = 0.0  # the length of the first gradient
        self.steps = 0
        self.ended = not (len(self.free) and math.isfinite(self.first_loss))
        # SciPy's loop cannot be paused or saved. Given these answers again, it is where it was.
        self.answers: list[Any] = []

    def advance(self, steps: int, search: Search) -> Population:
        """The best individual after that many more steps."""
        from scipy import optimize  # slow to import, and most runs do without it

        if self.ended or not search.affords(len(self.free)):
            return self.best
        known, last = self.answers[::-1], self.steps + steps

        def asked(question: Callable[[Floats, Search], Any], point: Floats) -> Any:
            if known:
                return known.pop()
            if question == self._gradient and self.steps == last:
                self.ended = False
                raise _Ended
            self.answers.append(question(point, search))
            return self.answers[-1]

        self.ended = True
        with contextlib.suppress(_Ended):
            here = np.zeros(len(self.free))
            first = asked(self._gradient, here)  # which sets the scale of all losses
            bounds = optimize.Bounds(self.lower, self.upper)
            optimize.minimize(
                lambda point: asked(self._scaled_loss, point),
                here,
                jac=lambda point: asked(self._gradient, point) if point.any() else first,
                method="SLSQP" if len(here) <= MOST_FOR_SLSQP else "L-BFGS-B",
                bounds=bounds if search.objective.box.binding else None,
                options={"maxiter": last + 2, "ftol": 1e-30},
            )
        return self.best

    def _loss(self, point: Floats, search: Search) -> float:
        if (point != self.latest[0]).any():
            self.latest = point.copy(), self._losses(point[None], search).item()
        return self.latest[1]

    def _scaled_loss(self, point: Floats, search: Search) -> float:
        return (self._loss(point, search) - self.first_loss) / self.steepness * FIRST_GRADIENT

    def _gradient(self, point: Floats, search: Search) -> Floats:
        path, loss = self.path, self._loss(point, search)
        path.append(point.copy())
        moved = np.abs(point - path[-1 - PATIENCE]).max() if len(path) > PATIENCE else np.inf
        del path[:-PATIENCE]
        if not math.isfinite(loss) or moved < self.tolerance:
            raise _Ended
        # The step that balances the rounding of the loss against the curvature.
        length = 1.5e-8 * math.sqrt(abs(loss) / self.steepness if self.steepness else 1)
        steps = np.maximum(min(length, LONGEST), self.finest)
        steps = np.where(point + steps > self.upper, -steps, steps)
        losses = np.empty(len(point))
        for first in range(0, len(point), BATCH):
            shifts = np.eye(min(BATCH, len(point) - first), len(point), first) * steps
            losses[first : first + BATCH] = self._losses(point + shifts, search)
        with np.errstate(all="ignore"):
            slopes = (losses - loss) / steps
            self.steepness = self.steepness or math.hypot(*slopes.tolist())
            gradient: Floats = slopes / self.steepness * FIRST_GRADIENT
        if not np.abs(gradient).max() < 1e30 or self.steepness == math.inf:
            raise _Ended  # on a plateau, or at a cliff such as the edge of the feasible region
        self.steps += 1
        return gradient

    def _losses(self, points: Floats, search: Search) -> Floats:
        ended = search.meter.stop_reason(search.error) or not search.affords(len(points))
        if ended or not np.isfinite(points).all():
            raise _Ended
        copies = self.best.take(np.zeros(len(points), np.int64))  # whose arrays nobody shares
        copies.weights[:, self.free] = self.origin + self.units * points
        copies.weights, copies.fitness[:] = search.repair(copies.weights), np.nan
        scored = search.score(copies)
        leader = scored.fitness.argmin(0, keepdims=True)
        if scored.fitness[leader].item() < self.best.fitness.item():
            self.best = scored.take(leader)
        return scored.fitness
