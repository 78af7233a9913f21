"""Gradient descent as a local search."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from neuroevo import (
    GRADIENT_EVALUATIONS,
    Bools,
    Floats,
    LocalSearch,
    Population,
    Search,
    check_range,
    register,
    require,
)

# Long steps pay only if the loss may rise for a while: up to this many times its lowest.
HIGHEST_RISE = 3.0


def next_rates(rates: Floats, moves: Floats, turns: Floats, accepted: Bools) -> Floats:
    """Rates that match the curvature along the last moves (Barzilai and Borwein, 1988).

    `turns` is how each move changed the gradient. Of their two rates, the short one serves
    where they disagree by half, and after a step that failed.
    """
    along = np.einsum("ij,ij->i", moves, turns)
    long = np.einsum("ij,ij->i", moves, moves) / along
    short = along / np.einsum("ij,ij->i", turns, turns)
    convex = short > 0
    onwards = np.where(convex, np.where(2 * short < long, short, long), 2 * rates)
    return np.where(accepted, onwards, np.fmin(np.where(convex, short, np.inf), rates / 2))


@register("backprop")
@dataclass
class Backprop(LocalSearch):
    """Full-batch gradient steps whose rate follows the curvature. Returns the best point met."""

    needs: ClassVar[tuple[str, ...]] = ("gradient",)

    rate: float = 0.55  # eta: the first rate, and the highest that a later call starts from
    steps: int = 10
    rates: Floats = field(init=False, repr=False, default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        require(0 < self.rate < np.inf, f"rate must be positive, not {self.rate}.")
        check_range("steps", self.steps, 1)

    def improve(self, offspring: Population, search: Search) -> Population:
        size, objective = len(offspring), search.objective
        # One more evaluation a row is kept back for the search to score the result.
        step_cost = size * (GRADIENT_EVALUATIONS + 1)
        if not search.affords(step_cost + size * GRADIENT_EVALUATIONS):
            return offspring
        rates = np.full(size, self.rate)
        if len(self.rates) == size:
            rates = np.clip(self.rates, self.rate * 1e-9, self.rate)
        best = weights = search.repair(offspring.weights)
        first_loss, gradient = objective.gradient(weights, offspring.mask)
        lowest = first_loss
        for _ in range(self.steps):
            if not search.affords(step_cost):
                break
            with np.errstate(all="ignore"):  # a step that overflows is refused
                trial = search.repair(weights - rates[:, None] * gradient)
                loss, trial_gradient = objective.gradient(trial, offspring.mask)
                accepted = loss < np.minimum(first_loss, HIGHEST_RISE * lowest)
                rates = next_rates(rates, trial - weights, trial_gradient - gradient, accepted)
            weights = np.where(accepted[:, None], trial, weights)
            gradient = np.where(accepted[:, None], trial_gradient, gradient)
            best = np.where((loss < lowest)[:, None], trial, best)
            lowest = np.fmin(loss, lowest)
        self.rates = rates
        return offspring.with_weights(best)
