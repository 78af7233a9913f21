"""Switching off the connections that the data does not call for (optimal brain surgeon)."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from neuroevo_plugins.auto.algebra import Curvature
from neuroevo_plugins.auto.candidate import INPUTS, Candidate
from neuroevo_plugins.auto.trainer import Trainer


def on_plain_lags(candidate: Candidate) -> Candidate:
    """The same network reading the lags themselves, where a connection is one lag."""
    basis = candidate.arena.basis
    if basis is None:
        return candidate
    weights, variances = candidate.weights.copy(), candidate.variances.copy()
    inputs = candidate.layout.split(weights).inputs
    inputs[...] = inputs @ basis
    variances[INPUTS:] = variances[INPUTS:] @ basis**2
    arena = replace(candidate.arena, basis=None)
    return replace(candidate, arena=arena, weights=weights, variances=variances)


def prune(trainer: Trainer, candidate: Candidate, threshold: float) -> Candidate | None:
    """Remove, one by one, connections whose squared weight is under `threshold` times its
    variance, moving the other weights to make up for each. None if there is no such connection.
    """
    layout, weights, mask = candidate.layout, candidate.weights.copy(), candidate.mask.copy()
    _, free, curvature, _ = trainer.equations(candidate, candidate.arena.design)
    inverse = Curvature(curvature, candidate.decay[free]).solve(np.eye(len(free)))
    switch_of = np.full(layout.n_weights, -1)
    layout.split(switch_of).inputs[...] = layout.switches(np.arange(len(mask))).connections
    switches, values = switch_of[free], weights[free]
    removable = switches >= 0
    # The surgeon's quadratic model holds only so far, so one pass takes at most half.
    for _ in range(-(-removable.sum() // 2)):
        saliency = np.where(removable, values**2 / np.abs(inverse.diagonal()).clip(1e-300), np.inf)
        weakest = int(saliency.argmin())
        if not saliency[weakest] < threshold * candidate.uncertainty:
            break
        column = inverse[weakest] / inverse[weakest, weakest]
        values -= column * values[weakest]
        inverse -= np.outer(column, inverse[weakest])
        removable[weakest] = mask[switches[weakest]] = False
    trainer.work += (candidate.mask != mask).sum() * len(free) ** 2 * 2e-9
    if (mask == candidate.mask).all():
        return None
    weights[free] = values
    return replace(candidate, weights=weights * layout.live(mask), mask=mask)
