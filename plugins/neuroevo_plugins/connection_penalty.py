"""A fitness that charges for every live weight, and remembers the best network of each size."""

import math
from typing import Any, NamedTuple

import numpy as np

from neuroevo import Bools, Floats, Ints, Layout, NetworkObjective, NetworkTask, NormalEquations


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
    """mse * rows^(caution * size / rows) + penalty * size, where size counts the live weights.

    The error is that of the standardised outputs, so neither term depends on their units. The
    factor is the Bayesian information criterion's, and keeps weights from fitting noise.
    """

    def __init__(
        self,
        task: NetworkTask,
        layout: Layout,
        penalty: float,
        caution: float,
        best_by_size: BestBySize,
    ) -> None:
        super().__init__(task, layout, task.design)
        self.penalty, self.best_by_size = penalty, best_by_size
        values = len(task.data.complete_rows(task.design.regressors)) * layout.n_outputs
        self._rate = caution * np.log(values) / values

    def loss(self, weights: Floats, mask: Bools) -> Floats:
        errors, sizes = super().loss(weights, mask), self._sizes(mask)
        self.best_by_size.offer(self.layout, weights, mask, sizes, errors)
        return errors * self._factors(sizes) + self.penalty * sizes

    def gradient(self, weights: Floats, mask: Bools) -> tuple[Floats, Floats]:
        (errors, gradients), sizes = super().gradient(weights, mask), self._sizes(mask)
        factors = self._factors(sizes)
        return errors * factors + self.penalty * sizes, gradients * factors[:, None]

    def normal_equations(self, weights: Floats, mask: Bools) -> list[NormalEquations]:
        scaled = []
        for mse, live, curvature, slope in super().normal_equations(weights, mask):
            factor = float(self._factors(len(live)))
            loss = mse * factor + self.penalty * len(live)
            scaled.append(NormalEquations(loss, live, curvature * factor, slope * factor))
        return scaled

    def error(self, fitness: float, mask: Bools) -> float:
        size = self._sizes(mask)
        mse = max(0.0, fitness - self.penalty * size) / self._factors(size)
        return super().error(float(mse), mask)

    def _sizes(self, mask: Bools) -> Ints:
        sizes: Ints = self.live(mask).sum(axis=-1)
        return sizes

    def _factors(self, sizes: Ints | int) -> Any:
        # The cap keeps the fitness finite for a network with far more weights than rows.
        return np.exp(np.minimum(self._rate * sizes, 100.0))
