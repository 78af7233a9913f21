"""A fitness that charges for every live weight, and remembers the best network of each size."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from neuroevo import Bools, Floats, Ints, Layout, NetworkObjective, NetworkTask, NormalEquations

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
        rows = task.data.complete_rows(task.design.regressors)
        unexplained = task.data.linear_fit(task.design, rows)[1]
        price = share * max(float(unexplained.mean()), LEAST_UNEXPLAINED)
        return cls(price, caution, len(rows) * len(unexplained))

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


class Network(NamedTuple):
    """One candidate, at whichever stage of growth."""

    layout: Layout
    weights: Floats
    mask: Bools


class BestBySize:
    """The most accurate network met so far with each number of live weights."""

    def __init__(self) -> None:
        self._errors: dict[int, float] = {}
        self._networks: dict[int, Network] = {}

    def offer(
        self, layout: Layout, weights: Floats, mask: Bools, sizes: Ints, errors: Floats
    ) -> None:
        """Keep those rows that are the best of their size."""
        for row, (size, error) in enumerate(zip(sizes.tolist(), errors.tolist(), strict=True)):
            if error < self._errors.get(size, math.inf):
                self._networks[size] = Network(layout, weights[row].copy(), mask[row].copy())
                self._errors[size] = error

    def front(self) -> list[tuple[float, Network]]:
        """Each network that beats all smaller ones, with its error, smallest first."""
        front: list[tuple[float, Network]] = []
        for size, error in sorted(self._errors.items()):
            if not front or error < front[-1][0]:
                front.append((error, self._networks[size]))
        return front


class PenalisedObjective(NetworkObjective):
    """A network's error under a `Penalty`. Each network that it scores goes to `best_by_size`."""

    def __init__(
        self, task: NetworkTask, layout: Layout, penalty: Penalty, best_by_size: BestBySize
    ) -> None:
        super().__init__(task, layout, task.design)
        self.penalty, self.best_by_size = penalty, best_by_size

    def loss(self, weights: Floats, mask: Bools) -> Floats:
        errors, sizes = super().loss(weights, mask), self._sizes(mask)
        self.best_by_size.offer(self.layout, weights, mask, sizes, errors)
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

    def _sizes(self, mask: Bools) -> Ints:
        sizes: Ints = self.live(mask).sum(axis=-1)
        return sizes
