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
    compiled,
    register,
    require,
)

# Long steps pay only if the loss may rise for a while: up to this many times its lowest.
HIGHEST_RISE = 3.0


@compiled
def next_rate(rate: float, moved: float, along: float, turned: float, accepted: bool) -> float:
    """The rate that matches the curvature along the last move (Barzilai and Borwein, 1988).

    With s the move and y how it changed the gradient, the three sums are s.s, s.y and y.y. Of the
    two rates, the short one serves where they disagree by half, and after a step that failed.
    """
    long, short = moved / along, along / turned
    if not short > 0:
        return 2 * rate if accepted else rate / 2
    if not accepted:
        return min(short, rate / 2)
    return short if 2 * short < long else long


@compiled
def _advance(
    trials: Floats,
    losses: Floats,
    slopes: Floats,
    first_losses: Floats,
    weights: Floats,
    gradients: Floats,
    rates: Floats,
    best: Floats,
    lowest: Floats,
) -> None:
    """Judge each individual's trial by its loss and gradient, and update the last five in place."""
    for place in range(len(trials)):
        accepted = (
            losses[place] < first_losses[place] and losses[place] < HIGHEST_RISE * lowest[place]
        )
        moved = along = turned = 0.0
        for i in range(trials.shape[1]):
            move, turn = (
                trials[place, i] - weights[place, i],
                slopes[place, i] - gradients[place, i],
            )
            moved, along, turned = moved + move * move, along + move * turn, turned + turn * turn
            if accepted:
                weights[place, i], gradients[place, i] = trials[place, i], slopes[place, i]
        rates[place] = next_rate(rates[place], moved, along, turned, accepted)
        if losses[place] < lowest[place]:
            lowest[place] = losses[place]
            for i in range(trials.shape[1]):
                best[place, i] = trials[place, i]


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
        # One more evaluation each is kept back for the search to score the result.
        step_cost = size * (GRADIENT_EVALUATIONS + 1)
        if not search.affords(step_cost + size * GRADIENT_EVALUATIONS):
            return offspring
        rates = np.full(size, float(self.rate))
        if len(self.rates) == size:
            rates = np.clip(self.rates, self.rate * 1e-9, self.rate)
        weights = search.repair(offspring.weights).copy()
        first_losses, gradients = objective.gradient(weights, offspring.mask)
        best, gradients, lowest = weights.copy(), gradients.copy(), first_losses.copy()
        with np.errstate(all="ignore"):  # a step that overflows is refused
            for _ in range(self.steps):
                if not search.affords(step_cost):
                    break
                trials = search.repair(weights - rates[:, None] * gradients)
                found = objective.gradient(trials, offspring.mask)
                _advance(trials, *found, first_losses, weights, gradients, rates, best, lowest)
        self.rates = rates
        return offspring.with_weights(best)
