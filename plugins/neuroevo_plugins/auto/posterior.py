"""A candidate's error plus its prior, as an objective for the recipe's operators."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from neuroevo import Bools, Box, Floats, NetworkObjective, NormalEquations, Objective
from neuroevo_plugins.auto.candidate import Candidate


class Posterior(Objective):
    """Operators see each weight in units of a natural step, so one damping or rate suits all."""

    offers = NetworkObjective.offers - {"mask"}  # connections are left to the pruning

    def __init__(
        self, errors: NetworkObjective, candidate: Candidate, on_jacobian: Callable[[], None]
    ) -> None:
        self.errors, self.on_jacobian, self.counter = errors, on_jacobian, errors.counter
        self.free, self.trainable = candidate.free, candidate.trainable
        self.start = candidate.weights
        self.scale = np.ones(candidate.layout.n_weights)
        parts, path = candidate.layout.split(self.scale), candidate.layout.n_outputs
        # A power of two, so that scaling there and back changes no bit.
        step = 2.0 ** np.round(np.log2(candidate.arena.output_step))
        parts.bias[...] = parts.inputs[:path] = parts.gains[path:] = step
        box = errors.box
        self.box = Box(box.lower / self.scale, box.upper / self.scale, box.binding)
        self.products = np.outer(self.scale[self.free], self.scale[self.free])
        self.decay = candidate.uncertainty * candidate.precision() * self.products

    def loss(self, weights: Floats, mask: Bools) -> Floats:
        return self.errors.loss(self.solution(weights, mask), mask) + self._penalty(weights)[0]

    def gradient(self, weights: Floats, mask: Bools) -> tuple[Floats, Floats]:
        loss, gradient = self.errors.gradient(self.solution(weights, mask), mask)
        gradient, (penalty, pull) = gradient * self.scale * self.trainable, self._penalty(weights)
        gradient[:, self.free] += 2 * pull
        return loss + penalty, gradient

    def normal_equations(self, weights: Floats, mask: Bools) -> list[NormalEquations]:
        found = self.errors.normal_equations(self.solution(weights, mask), mask, self.trainable)
        equations = []
        for own, penalty, pull in zip(found, *self._penalty(weights), strict=True):
            self.on_jacobian()
            curvature = own.curvature * self.products + self.decay
            slope = own.slope * self.scale[self.free] + pull
            equations.append(NormalEquations(own.loss + penalty, self.free, curvature, slope))
        return equations

    def live(self, mask: Bools) -> Bools:
        return self.errors.live(mask) & self.trainable

    def solution(self, weights: Floats, mask: Bools) -> Floats:
        return np.where(self.trainable, weights * self.scale, self.start)

    def _penalty(self, weights: Floats) -> tuple[Floats, Floats]:
        """What the prior adds to each row's loss, and half its gradient."""
        free = weights[:, self.free]
        pull = free @ self.decay
        return (free * pull).sum(axis=1), pull
