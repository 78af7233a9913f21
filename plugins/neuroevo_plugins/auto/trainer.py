"""Training a candidate with the recipe's operators, and judging it without test rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from neuroevo import (
    Bools,
    Design,
    Floats,
    NetworkObjective,
    NetworkTask,
    NormalEquations,
    Population,
    Run,
    Steps,
    jacobian_evaluations,
)
from neuroevo_plugins.auto.algebra import Curvature
from neuroevo_plugins.auto.candidate import (
    FLAT,
    FLAT_VARIANCE,
    INPUTS,
    Candidate,
    expected_variances,
)
from neuroevo_plugins.auto.posterior import Posterior

import os
T = lambda k, d: float(os.environ.get(k, d))
# Errors below this share of an output's spread count as none.
EXACT = 1e-8
# Training ends when a round lowers the loss by less than this share.
SETTLED = T("SETTLED", 0.01)
# A group's expected variance counts as this many weights beside those observed.
TRUST, INPUT_TRUST = T("TRUST", 1.0), T("ITRUST", 0.2)
# The validation below is optimistic, as each fold has steered the fit. This much of a candidate's
# effective parameters over its independent errors is added to its score.
FREEDOM_CHARGE = T("CHARGE", 0.5)
FEWEST_INDEPENDENT = 40


class BudgetSpentError(Exception):
    """The run's budget ended in the middle of a stage."""


@dataclass
class Trainer:
    """Keeps count of the work done, in a unit that is about a second of one core."""

    run: Run
    task: NetworkTask
    work: float = 0.0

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

    def train(self, candidate: Candidate, design: Design, rounds: int) -> Candidate:
        """Take turns at a generation of the recipe and at setting the prior by the evidence."""
        slots, size = self.run.recipe.new_slots(), len(candidate.free)
        independent = self._independent_errors(candidate, design)

        def count_jacobian() -> None:
            self.work += jacobian_work(candidate, design, size)

        for _ in range(rounds):
            candidate = self._with_evidence(candidate, design, independent)
            posterior = Posterior(self._objective(candidate, design, 1), candidate, count_jacobian)
            start = Population.unscored((candidate.weights / posterior.scale)[None], candidate.mask[None])
            search = self.run.search(posterior, start, slots)
            before = search.error
            search.step()
            weights = posterior.solution(search.best.weights[0], search.best.mask[0])
            candidate = replace(candidate, weights=weights, mask=search.best.mask[0])
            if not EXACT**2 < search.error < (1 - SETTLED) * before:
                break
        return candidate

    def climb(self, candidate: Candidate, rounds: int, first: int, last: int) -> Candidate:
        """Train on ever longer horizons, each of which starts the next near a good minimum."""
        for design in candidate.arena.ladder[first:last]:
            candidate = self.train(candidate, design, 2)
        return replace(self.train(candidate, candidate.arena.ladder[last], rounds), rung=last)

    def validate(self, candidate: Candidate) -> Candidate:
        """Cross-validate, with one Gauss-Newton step standing in for each refit."""
        arena, free = candidate.arena, candidate.free
        top = len(arena.ladder) - 1
        judged = self._fold_equations(candidate, top)
        trained = judged if candidate.rung == top else self._fold_equations(candidate, candidate.rung)
        curvature = np.sum([fold.curvature for fold in trained], axis=0)
        decay, losses, shifts = candidate.decay[free], [], []
        leave = T("LEAVE", 0.9)
        for own, fold in zip(trained, judged, strict=True):
            # At a minimum the whole slope is zero, so the other folds' is minus this one's.
            shift = Curvature(curvature - leave * own.curvature, decay).solve(leave * own.slope)
            losses.append(max(0.0, fold.loss + 2 * fold.slope @ shift + shift @ fold.curvature @ shift))
            shifts.append(shift)
        freedom = float(np.sum(1 - decay * Curvature(curvature, decay).inverse_diagonal()))
        independent = self._independent_errors(candidate, arena.design)
        fitted = np.array([fold.loss for fold in judged]) + EXACT**2 / 100
        mse = float(sum(losses))
        typical = fitted.sum() * np.exp(np.mean(np.log((np.array(losses) + EXACT**2 / 100) / fitted)))
        score = math.log(max(typical, EXACT**2)) / 2 + FREEDOM_CHARGE * freedom / independent
        self.dbg = dict(train=fitted.sum(), cv=mse, gamma=freedom, neff=independent, n=len(arena.rows.rows), P=len(free), ft=fitted, fc=losses, U=candidate.n_nonlinear, acts=''.join(a[0] for a in candidate.layout.activations), D=len(arena.regressors), rung=top-candidate.rung)
        return replace(candidate, validation_mse=mse, score=score, fold_shifts=shifts)

    def _fold_equations(self, candidate: Candidate, rung: int) -> list[NormalEquations]:
        """Each fold's share of the equations of one error."""
        folds = []
        for design, positions in candidate.arena.fold_designs(rung):
            loss, live, curvature, slope = self.equations(candidate, design)
            share = len(positions) / len(candidate.arena.rows.rows)
            folds.append(NormalEquations(loss * share, live, curvature * share, slope * share))
        return folds

    def _objective(self, candidate: Candidate, design: Design, cost: int) -> NetworkObjective:
        if not self.run.meter.affords(cost):
            raise BudgetSpentError
        return self.task.objective(candidate.layout, design)

    def _independent_errors(self, candidate: Candidate, design: Design) -> float:
        """The errors of a series are correlated, so they say less than their number suggests."""
        count = len(candidate.arena.rows.rows) * candidate.layout.n_outputs
        if candidate.arena.data.dynamics is None:
            return count
        errors = self.errors(candidate, design)
        spectrum = np.abs(fft.rfft(errors, fft.next_fast_len(2 * len(errors), real=True), axis=0))
        covariance = fft.irfft((spectrum**2).sum(axis=1))[: 1 + len(errors) // 10]
        memory = 2 * np.sum((covariance / covariance[0]) ** 2) - 1 if covariance[0] > 0 else 1.0
        return max(count / float(memory) * T("NEFF", 1), min(count, FEWEST_INDEPENDENT))

    def _with_evidence(self, candidate: Candidate, design: Design, independent: float) -> Candidate:
        """MacKay's re-estimation of the noise and of each group's prior variance."""
        mse, free, curvature, _ = self.equations(candidate, design)
        groups, variances = candidate.groups[free], candidate.variances
        decay = (candidate.uncertainty or mse / independent) / variances[groups]
        # How far the data, and not the prior, determines each weight.
        determined = np.clip(1 - decay * Curvature(curvature, decay).inverse_diagonal(), 0, 1)
        uncertainty = max(mse, EXACT**2) / max(independent - determined.sum(), independent / 5)
        counts = np.bincount(groups, determined, len(variances))
        squares = np.bincount(groups, candidate.weights[free] ** 2, len(variances))
        expected, trust = expected_variances(candidate.arena), np.full(len(variances), TRUST)
        # Each feature's variance is drawn towards that of all features.
        pooled = squares[INPUTS:].sum() + TRUST * expected[-1]
        expected[INPUTS:], trust[INPUTS:] = pooled / (counts[INPUTS:].sum() + TRUST), INPUT_TRUST
        estimated = (squares + trust * expected) / (counts + trust)
        estimated[FLAT] = FLAT_VARIANCE
        # A unit that has no gain yet says nothing about its weights.
        gains = candidate.layout.split(candidate.weights).gains
        variances = estimated if gains.any(axis=1).all() else variances
        return replace(candidate, variances=variances, uncertainty=uncertainty)


def jacobian_work(candidate: Candidate, design: Design, size: int) -> float:
    """What a Jacobian over `size` weights and the step from it cost. No clock is read, so a seed
    always gives the same model.
    """
    layout = candidate.layout
    per_row = layout.n_outputs * size * (size + 40) * 2e-11 + layout.n_weights * 3e-10
    n_rows = len(design.rows)
    if isinstance(design.rows, Steps):
        n_rows = len(design.rows.rows)
        per_row += 6e-8 + layout.n_weights * 6e-10 + layout.n_outputs * size * layout.n_inputs * 5e-11
    return 1.5e-4 + n_rows * per_row + size**2 * 5e-9 + size**3 * 1e-11
