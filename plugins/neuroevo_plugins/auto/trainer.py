"""Training a candidate with the recipe's operators, under a prior that the evidence sets."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from neuroevo import (
    Bools,
    Design,
    Floats,
    NetworkObjective,
    NetworkTask,
    NormalEquations,
    Population,
    Run,
    jacobian_evaluations,
)
from neuroevo_plugins.auto.algebra import solve
from neuroevo_plugins.auto.candidate import Candidate
from neuroevo_plugins.auto.posterior import Posterior
from neuroevo_plugins.auto.work import jacobian_work

# Errors below this share of an output's spread count as none.
EXACT = 1e-8
# Training ends when a round lowers the loss by less than this share.
SETTLED = 0.01
FEWEST_INDEPENDENT = 40


class BudgetSpentError(Exception):
    """The run's budget ended in the middle of a stage."""


@dataclass
class Trainer:
    """Keeps count of the work done."""

    run: Run
    task: NetworkTask
    limit: float  # past this much work, training does only what it must
    most_weights: int
    work: float = 0.0

    @property
    def tired(self) -> bool:
        return self.work > self.limit

    def equations(
        self, candidate: Candidate, design: Design, among: Bools | None = None
    ) -> NormalEquations:
        """Of the error alone, over the trainable weights or those given."""
        among = candidate.trainable if among is None else among
        size = int((candidate.layout.live(candidate.mask) & among).sum())
        objective = self._objective(candidate, design, jacobian_evaluations(size))
        self.work += jacobian_work(candidate, design, size)
        return objective.normal_equations(candidate.weights[None], candidate.mask[None], among)[0]

    def errors(self, candidate: Candidate, design: Design) -> Floats:
        """Scored rows x outputs."""
        return self._objective(candidate, design, 1).errors(candidate.weights, candidate.mask)

    def mse(self, candidate: Candidate, design: Design) -> float:
        """Infinity for a run that diverges."""
        objective = self._objective(candidate, design, 1)
        mse = float(objective.loss(candidate.weights[None], candidate.mask[None])[0])
        return mse if math.isfinite(mse) else math.inf

    def train(self, candidate: Candidate, design: Design, rounds: int) -> Candidate:
        """Take turns at a generation of the recipe and at setting the prior by the evidence."""
        slots, size = self.run.recipe.new_slots(), len(candidate.free)
        independent = candidate.boldness * self._independent_errors(candidate, design)

        def count_jacobian() -> None:
            self.work += jacobian_work(candidate, design, size)

        for _ in range(rounds):
            equations = self.equations(candidate, design)
            candidate = _with_evidence(candidate, equations, independent)
            errors = self._objective(candidate, design, 1)
            posterior = Posterior(errors, candidate, equations, count_jacobian)
            scaled = candidate.weights / posterior.scale
            start = Population.unscored(scaled[None], candidate.mask[None])
            search = self.run.search(posterior, start, slots)
            before = search.error
            search.step()
            weights = posterior.solution(search.best.weights[0], search.best.mask[0])
            candidate = replace(candidate, weights=weights)
            if self.tired or not EXACT**2 < search.error < (1 - SETTLED) * before:
                break
        return candidate

    def climb(self, candidate: Candidate, designs: list[Design], rounds: int) -> Candidate:
        """Train on ever longer horizons, each of which starts the next near a good minimum."""
        for design in designs[:-1]:
            candidate = self.train(candidate, design, 2)
        return self.train(candidate, designs[-1], rounds)

    def _objective(self, candidate: Candidate, design: Design, cost: int) -> NetworkObjective:
        if not self.run.meter.affords(cost):
            raise BudgetSpentError
        return self.task.objective(candidate.layout, design)

    def _independent_errors(self, candidate: Candidate, design: Design) -> float:
        count = len(candidate.arena.rows) * candidate.layout.n_outputs
        if candidate.arena.data.dynamics is None:
            return count
        # Halved, because a fit leaves its own errors whiter than those on new data.
        independent = independent_count(self.errors(candidate, design)) / 2
        return max(independent, min(count, FEWEST_INDEPENDENT))


def _with_evidence(
    candidate: Candidate, equations: NormalEquations, independent: float
) -> Candidate:
    """MacKay's re-estimation of the noise and of the prior."""
    mse, free, curvature, _ = equations
    noise = max(mse, EXACT**2)
    decay = (candidate.uncertainty or noise / independent) * candidate.precision()
    layout, prior = candidate.layout, candidate.prior
    resolution = np.zeros((layout.n_weights, layout.n_weights))
    resolution[free[:, None], free] = np.eye(len(free)) - solve(curvature + decay, decay)
    freedom = max(independent - resolution.trace(), independent / 5)
    # A unit that has no gain yet says nothing about its weights.
    on = layout.switches(candidate.mask).units
    if layout.split(candidate.weights).gains[on].any(axis=1).all():
        prior = prior.estimated(layout, candidate.weights * layout.live(candidate.mask), resolution)
    return replace(candidate, prior=prior, uncertainty=noise / freedom)


def independent_count(errors: Floats) -> float:
    """The errors of a series are correlated, so they say less than their number suggests."""
    padded = 1 << (len(errors) * 11 // 10).bit_length()
    spectrum = np.abs(np.fft.rfft(errors, padded, axis=0))
    covariance = np.fft.irfft((spectrum**2).sum(axis=1))[: 1 + len(errors) // 10]
    memory = 2 * np.sum((covariance / covariance[0]) ** 2) - 1 if covariance[0] > 0 else 1.0
    return errors.size / float(memory)
