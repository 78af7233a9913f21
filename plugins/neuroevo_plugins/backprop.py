"""Gradient descent as a local search."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from neuroevo import (
    GRADIENT_EVALUATIONS,
    Floats,
    LocalSearch,
    Population,
    Search,
    check_range,
    register,
    require,
)

# A row's rate changes by these factors after a step that lowers its loss, and one that does not.
GROWTH, SHRINKAGE = 1.2, 0.5


@register("backprop")
@dataclass
class Backprop(LocalSearch):
    """Full-batch gradient steps with momentum; one that raises the loss is undone and halved."""

    needs: ClassVar[tuple[str, ...]] = ("gradient",)

    rate: float = 0.55  # eta: the first rate, and the highest that a later call starts from
    steps: int = 10
    momentum: float = 0.8
    rates: Floats = field(init=False, repr=False, default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        require(self.rate > 0, f"rate must be positive, not {self.rate}.")
        check_range("steps", self.steps, 1)
        check_range("momentum", self.momentum, 0, 0.999)

    def improve(self, offspring: Population, search: Search) -> Population:
        size, objective = len(offspring), search.objective
        # One more evaluation a row is kept back for the search to score the result.
        step_cost = size * (GRADIENT_EVALUATIONS + 1)
        if not search.affords(step_cost + size * GRADIENT_EVALUATIONS):
            return offspring
        rates = np.full(size, self.rate)
        if len(self.rates) == size:
            rates = np.clip(2 * self.rates, self.rate * 1e-9, self.rate)
        weights = search.repair(offspring.weights)
        loss, gradient = objective.gradient(weights, offspring.mask)
        move = np.zeros_like(weights)
        for _ in range(self.steps):
            if not search.affords(step_cost):
                break
            with np.errstate(over="ignore", invalid="ignore"):  # such a step is then refused
                move = self.momentum * move - rates[:, None] * gradient
                trial = search.repair(weights + move)
            trial_loss, trial_gradient = objective.gradient(trial, offspring.mask)
            lower = trial_loss < loss
            loss, rates = (
                np.where(lower, trial_loss, loss),
                rates * np.where(lower, GROWTH, SHRINKAGE),
            )
            weights = np.where(lower[:, None], trial, weights)
            gradient = np.where(lower[:, None], trial_gradient, gradient)
            move[~lower] = 0.0
        self.rates = rates
        return offspring.with_weights(weights)
