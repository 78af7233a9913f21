"""A candidate's error plus its prior, as an objective for the recipe's operators."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from neuroevo import Bools, Box, Floats, NetworkObjective, NormalEquations, Objective
from neuroevo_plugins.auto.candidate import Candidate, output_step


class Posterior(Objective):
    """Operators see each weight in units of a natural step, so one damping or rate suits all."""

    offers = NetworkObjective.offers

    def __init__(
        self, errors: NetworkObjective, candidate: Candidate, on_jacobian: Callable[[], None]
    ) -> None:
        self.errors, self.on_jacobian, self.counter = errors, on_jacobian, errors.counter
        self.decay, self.trainable = candidate.decay, candidate.trainable
        self.scale = np.ones(candidate.layout.n_weights)
        parts, path = candidate.layout.split(self.scale), candidate.layout.n_outputs
        # A power of two, so that scaling there and back changes no bit.
        step = 2.0 ** np.round(np.log2(output_step(candidate.arena)))
        parts.bias[...] = parts.inputs[:path] = parts.gains[path:] = step
        box = errors.box
        self.box = Box(box.lower / self.scale, box.upper / self.scale, box.binding)

    def loss(self, weights: Floats, mask: Bools) -> Floats:
        weights = weights * self.scale
        return self.errors.loss(weights, mask) + self._penalty(weights)

    def gradient(self, weights: Floats, mask: Bools) -> tuple[Floats, Floats]:
        weights = weights * self.scale
        loss, gradient = self.errors.gradient(weights, mask)
        gradient = (gradient + 2 * self.decay * weights) * self.scale * self.trainable
        return loss + self._penalty(weights), gradient

    def normal_equations(self, weights: Floats, mask: Bools) -> list[NormalEquations]:
        weights = weights * self.scale
        found = self.errors.normal_equations(weights, mask, self.trainable)
        equations = []
        for row, penalty, (loss, live, curvature, slope) in zip(
            weights, self._penalty(weights), found, strict=True
        ):
            self.on_jacobian()
            scale, decay = self.scale[live], self.decay[live]
            curvature = curvature * np.outer(scale, scale)
            curvature.ravel()[:: len(live) + 1] += decay * scale**2
            slope = (slope + decay * row[live]) * scale
            equations.append(NormalEquations(loss + penalty, live, curvature, slope))
        return equations

    def live(self, mask: Bools) -> Bools:
        return self.errors.live(mask) & self.trainable

    def solution(self, weights: Floats, mask: Bools) -> Floats:
        return weights * self.scale

    def _penalty(self, weights: Floats) -> Floats:
        penalty: Floats = np.einsum("ij,ij,j->i", weights, weights, self.decay)
        return penalty
