"""A candidate's error plus its prior, as an objective for the recipe's operators."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from neuroevo import Bools, Box, Floats, NetworkObjective, NormalEquations, Objective
from neuroevo_plugins.auto.candidate import Candidate


class Posterior(Objective):
    """Operators see each weight in units of a natural step, so one damping or rate suits all."""

    offers = NetworkObjective.offers - {"mask"}  # connections are left to the pruning

    def __init__(
        self,
        errors: NetworkObjective,
        candidate: Candidate,
        at_start: NormalEquations,
        on_jacobian: Callable[[], None],
    ) -> None:
        """`at_start` is the error's Gauss-Newton model at the candidate, which is known already."""
        self.errors, self.on_jacobian, self.counter = errors, on_jacobian, errors.counter
        self.free, self.trainable = candidate.free, candidate.trainable
        self.start, self.at_start = candidate.weights, at_start
        self.scale = np.ones(candidate.layout.n_weights)
        parts, path = candidate.layout.split(self.scale), candidate.layout.n_outputs
        # A power of two, so that scaling there and back changes no bit.
        step = 2.0 ** round(math.log2(candidate.arena.output_step))
        parts.bias[...] = parts.inputs[:path] = parts.gains[path:] = step
        box = errors.box
        self.box = Box(box.lower / self.scale, box.upper / self.scale, box.binding)
        self.steps = self.scale[self.free]
        self.products = self.steps[:, None] * self.steps
        self.decay = candidate.uncertainty * candidate.precision() * self.products

    def loss(self, weights: Floats, mask: Bools) -> Floats:
        return self.errors.loss(self.solution(weights, mask), mask) + self._penalty(weights)[0]

    def gradient(self, weights: Floats, mask: Bools) -> tuple[Floats, Floats]:
        loss, gradient = self.errors.gradient(self.solution(weights, mask), mask)
        gradient, (penalty, pull) = gradient * self.scale * self.trainable, self._penalty(weights)
        gradient[:, self.free] += 2 * pull
        return loss + penalty, gradient

    def normal_equations(self, weights: Floats, mask: Bools) -> list[NormalEquations]:
        networks, found = self.solution(weights, mask), [self.at_start]
        if networks.tobytes() != self.start.tobytes():
            found = self.errors.normal_equations(networks, mask, self.trainable)
            for _ in found:
                self.on_jacobian()
        (penalties, pulls), equations = self._penalty(weights), []
        for row, own in enumerate(found):
            curvature = own.curvature * self.products
            curvature += self.decay
            loss, slope = own.loss + penalties.item(row), own.slope * self.steps + pulls[row]
            equations.append(NormalEquations(loss, self.free, curvature, slope))
        return equations

    def live(self, mask: Bools) -> Bools:
        return self.errors.live(mask) & self.trainable

    def solution(self, weights: Floats, mask: Bools) -> Floats:
        return np.where(self.trainable, weights * self.scale, self.start)

    def _penalty(self, weights: Floats) -> tuple[Floats, Floats]:
        """What the prior adds to each row's loss, and half its gradient."""
        free = weights.take(self.free, 1)
        pull = free.dot(self.decay)
        return np.vecdot(free, pull), pull
