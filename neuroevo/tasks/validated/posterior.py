"""One network's error plus its prior, as the loss that a local search minimises."""

from __future__ import annotations

import numpy as np

from neuroevo.common.arrays import Bools, Floats
from neuroevo.search.objective import Box, NormalEquations, Objective
from neuroevo.search.population import Population
from neuroevo.tasks.validated.phenotype import Phenotype


class Posterior(Objective):
    """Its variables are the free weights, each in a natural step, so one damping suits all."""

    offers = frozenset({"gradient", "jacobian"})

    def __init__(
        self, network: Phenotype, horizon: int, decay: Floats, at_start: NormalEquations, box: Box
    ) -> None:
        """`at_start` is the error's Gauss-Newton model at the network's weights."""
        self.network, self.horizon, self.counter = network, horizon, network.counter
        diagonal = at_start.curvature.diagonal() + decay.diagonal()
        # Halfway between Levenberg's damping and Marquardt's. They are powers of two, so that
        # scaling there and back changes no bit.
        self.steps = np.exp2(np.round(np.log2(diagonal + 1e-300) * -0.25))
        self._products = self.steps[:, None] * self.steps
        self.decay = decay * self._products
        self.box = Box(box.lower / self.steps, box.upper / self.steps, box.binding)
        point = network.weights[:, network.free] / self.steps
        loss = at_start.loss + np.vecdot(point, point.dot(self.decay))
        self.start = Population(point, np.ones((1, 0), np.bool_), loss)
        self._at_start, self._all = at_start, np.arange(len(decay))
        self._losses: dict[bytes, Floats] = {}

    def loss(self, weights: Floats, mask: Bools) -> Floats:
        # The search scores the point at which a local search has just arrived.
        if (key := weights.tobytes()) not in self._losses:
            losses = self._losses[key] = np.vecdot(weights, weights.dot(self.decay))
            for place, network in enumerate(self.solution(weights, mask)):
                losses[place] += self.network.mse(self.horizon, network[None])
        return self._losses[key]

    def gradient(self, weights: Floats, mask: Bools) -> tuple[Floats, Floats]:
        errors, gradients = self.network.gradients(self.horizon, self.solution(weights, mask))
        pulls = weights.dot(self.decay)
        return errors + np.vecdot(weights, pulls), gradients * self.steps + 2 * pulls

    def normal_equations(self, weights: Floats, mask: Bools) -> list[NormalEquations]:
        equations = []
        for point in weights:
            own = self._at_start
            if point.tobytes() != self.start.weights.tobytes():
                own = self.network.equations(self.horizon, self.solution(point[None], mask))
            curvature, pull = own.curvature * self._products, point.dot(self.decay)
            curvature += self.decay
            loss, slope = own.loss + float(point @ pull), own.slope * self.steps + pull
            equations.append(NormalEquations(loss, self._all, curvature, slope))
        return equations

    def solution(self, weights: Floats, mask: Bools) -> Floats:
        """All the network's weights, for each of these points."""
        networks = self.network.weights.repeat(len(weights), axis=0)
        for network, point in zip(networks, weights, strict=True):
            network.put(self.network.free, point * self.steps)
        return networks
