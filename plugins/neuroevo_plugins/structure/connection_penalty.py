"""A fitness that charges for every live weight, and remembers the best network of each size."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from neuroevo import Bools, Floats, Front, Ints, Model, NetworkTask, NormalEquations, TrainingError

# Where a linear model is exact, weights must still cost more than rounding can gain.
LEAST_UNEXPLAINED = 1e-12


@dataclass(frozen=True)
class Penalty:
    """fitness = (mse + price * size) * factor(size), where size counts the live weights."""

    price: float
    caution: float
    values: int  # that are fitted: rows x outputs

    @classmethod
    def of(cls, task: NetworkTask, share: float, caution: float) -> Self:
        """Price a weight at a share of the error that the best linear model leaves.

        A share of the variance would price out every weight but one on a finely sampled series,
        where the last output explains nearly all of it.
        """
        unexplained, values = TrainingError(task).linear_error()
        return cls(share * max(unexplained, LEAST_UNEXPLAINED), caution, values)

    def factors(self, sizes: Ints) -> Floats:
        """The Bayesian information criterion's, but steeper as the weights near the values."""
        crowding = sizes / np.maximum(self.values - sizes, 1)
        exponents = self.caution * math.log(self.values) * crowding
        factors: Floats = np.exp(np.minimum(exponents, 100.0))  # finite, however large the network
        return factors

    def fitness(self, errors: Floats, sizes: Ints) -> Floats:
        """From the mean squared errors of the standardised outputs."""
        with np.errstate(over="ignore"):  # a network that diverged
            return (errors + self.price * sizes) * self.factors(sizes)


class PenalisedObjective(TrainingError):
    """A network's error under a `Penalty`. Each network that it scores is offered to `front`."""

    def __init__(
        self, task: NetworkTask, nodes: int, penalty: Penalty, front: Front[Callable[[], Model]]
    ) -> None:
        super().__init__(task, nodes)
        self.penalty, self.front = penalty, front

    def loss(self, weights: Floats, mask: Bools) -> Floats:
        errors, sizes = super().loss(weights, mask), self._sizes(mask)
        for place, (size, error) in enumerate(zip(sizes.tolist(), errors.tolist(), strict=True)):
            self.front.offer(size, error, partial(self._maker, weights[place], mask[place]))
        return self.penalty.fitness(errors, sizes)

    def gradient(self, weights: Floats, mask: Bools) -> tuple[Floats, Floats]:
        (errors, gradients), sizes = super().gradient(weights, mask), self._sizes(mask)
        with np.errstate(over="ignore"):
            gradients = gradients * self.penalty.factors(sizes)[:, None]
        return self.penalty.fitness(errors, sizes), gradients

    def normal_equations(
        self, weights: Floats, mask: Bools, among: Bools | None = None
    ) -> list[NormalEquations]:
        plain, sizes = super().normal_equations(weights, mask, among), self._sizes(mask)
        losses = self.penalty.fitness(np.array([each.loss for each in plain]), sizes).tolist()
        with np.errstate(over="ignore"):
            return [
                NormalEquations(loss, each.live, each.curvature * factor, each.slope * factor)
                for each, loss, factor in zip(
                    plain, losses, self.penalty.factors(sizes), strict=True
                )
            ]

    def error(self, fitness: float, mask: Bools) -> float:
        size = self._sizes(mask)
        mse = float(fitness / self.penalty.factors(size) - self.penalty.price * size)
        return super().error(max(0.0, mse), mask)

    def _maker(self, weights: Floats, mask: Bools) -> Callable[[], Model]:
        return partial(self.design.model, self.layout, weights.copy(), mask.copy())

    def _sizes(self, mask: Bools) -> Ints:
        sizes: Ints = self.live(mask).sum(axis=-1)
        return sizes
