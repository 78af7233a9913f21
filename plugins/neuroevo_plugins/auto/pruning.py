"""Switching off the connections that the data does not call for (optimal brain surgeon)."""

from __future__ import annotations

import contextlib
from dataclasses import replace

import numpy as np

from neuroevo_plugins.auto.algebra import solve
from neuroevo_plugins.auto.candidate import Candidate
from neuroevo_plugins.auto.stability import stays_bounded
from neuroevo_plugins.auto.trainer import EXACT, BudgetSpentError, Trainer
from neuroevo_plugins.auto.work import cutting_work

# A connection goes if its squared weight is under this many times its variance (Akaike's rule).
THRESHOLD = 2.0
# However many go, the MSE may rise by no more than this share.
MOST_LOSS = 0.015
PASSES = 3


def pruned(trainer: Trainer, candidate: Candidate) -> Candidate:
    """The candidate with fewer connections, retrained, or as it is if each one matters."""
    best, trial = candidate, candidate.on_plain_lags()
    design = trial.arena.ladder[-1]
    limit = (1 + MOST_LOSS) * trainer.mse(trial, design) + EXACT**2
    with contextlib.suppress(np.linalg.LinAlgError, BudgetSpentError):
        for _ in range(PASSES):
            if trainer.tired or not (smaller := _cut(trainer, trial)):
                break
            trial = trainer.train(_without_idle_units(trainer, smaller), design, 1)
            if not (trainer.mse(trial, design) <= limit and stays_bounded(trial)):
                break
            best = trial
    return best


def _without_idle_units(trainer: Trainer, candidate: Candidate) -> Candidate:
    """A nonlinear unit that has lost all its connections adds a constant, which the bias takes."""
    layout, arena = candidate.layout, candidate.arena
    smaller = replace(candidate, weights=candidate.weights.copy(), mask=candidate.mask.copy())
    on, connections, _ = layout.switches(smaller.mask)
    on[layout.n_outputs :] &= connections[layout.n_outputs :].any(axis=1)
    one_row = arena.design(arena.rows[:1], 1)
    lost = trainer.errors(candidate, one_row) - trainer.errors(smaller, one_row)
    layout.split(smaller.weights).bias[...] += lost[0]
    return smaller


def _cut(trainer: Trainer, candidate: Candidate) -> Candidate | None:
    """Remove weak connections one by one, moving the other weights to make up for each."""
    layout, weights, mask = candidate.layout, candidate.weights.copy(), candidate.mask.copy()
    mse, free, curvature, _ = trainer.equations(candidate, candidate.arena.ladder[-1])
    inverse = solve(curvature + candidate.uncertainty * candidate.precision(), np.eye(len(free)))
    switch_of = np.full(layout.n_weights, -1)
    by_unit = np.arange(len(mask)).reshape(layout.n_units, -1)  # a unit's own switch is first
    layout.split(switch_of).inputs[...] = by_unit[:, 1:]
    switches, values = switch_of[free], weights[free]
    removable, spare = switches >= 0, MOST_LOSS / 2 * mse + EXACT**2 / 2
    # The surgeon's quadratic model holds only so far, so one pass takes at most half.
    for _ in range(-(-removable.sum() // 2)):
        saliency = np.where(removable, values**2 / np.abs(inverse.diagonal()).clip(1e-300), np.inf)
        weakest = int(saliency.argmin())
        if not saliency[weakest] < min(THRESHOLD * candidate.uncertainty, spare):
            break
        spare -= saliency[weakest]
        column = inverse[weakest] / inverse[weakest, weakest]
        values -= column * values[weakest]
        inverse -= np.outer(column, inverse[weakest])
        removable[weakest] = mask[switches[weakest]] = False
    trainer.work += cutting_work(int((candidate.mask != mask).sum()), len(free))
    if (mask == candidate.mask).all():
        return None
    weights[free] = values
    return replace(candidate, weights=weights * layout.live(mask), mask=mask)
