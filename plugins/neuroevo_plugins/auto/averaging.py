"""The mean of several static networks, which is itself a network."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from neuroevo import Floats
from neuroevo_plugins.auto.candidate import Candidate
from neuroevo_plugins.auto.trainer import Trainer, T

MOST_MEMBERS = int(T("MEMBERS", 6))
# Each further member must lower the validation RMSE by this share.
WORTH_A_MEMBER = T("WORTH", 0.005)


def average(trainer: Trainer, ranked: list[Candidate]) -> Candidate | None:
    """Add members to the first while validation favours it. None if it favours none."""
    errors = [_validation_errors(trainer, candidate) for candidate in ranked]
    members, mse = [0], float(np.mean(errors[0] ** 2))
    alone = mse
    while len(members) < min(MOST_MEMBERS, len(ranked)):
        total = sum(errors[member] for member in members)
        others = set(range(len(ranked))) - set(members)
        trials = {i: float(np.mean((total + errors[i]) ** 2)) / (len(members) + 1) ** 2 for i in others}
        best = min(trials, key=trials.__getitem__)
        if not trials[best] < mse * (1 - WORTH_A_MEMBER) ** 2:
            break
        members.append(best)
        mse = trials[best]
    if len(members) == 1:
        return None
    score = ranked[0].score + np.log(mse / alone) / 2
    return replace(_mean([ranked[member] for member in members]), validation_mse=mse, score=score)


def _validation_errors(trainer: Trainer, candidate: Candidate) -> Floats:
    """Each row's error without its fold, to first order, as `Trainer.validate` sums them."""
    arena, nudge = candidate.arena, 1e-5
    fitted = trainer.errors(candidate, arena.design)
    errors = fitted.copy()
    for (design, positions), shift in zip(arena.fold_designs(0), candidate.fold_shifts, strict=True):
        weights = candidate.weights.copy()
        weights[candidate.free] += nudge * shift
        nudged = trainer.errors(replace(candidate, weights=weights), design)
        errors[positions] += (nudged - fitted[positions]) / nudge
    return errors


def _mean(members: list[Candidate]) -> Candidate:
    """One linear path, the mean of theirs, and all their nonlinear units."""
    mean = Candidate.linear(members[0].arena)
    path, shared = mean.layout.n_outputs, mean.layout.n_weights
    paths = np.mean([member.weights[:shared] for member in members], axis=0)
    masks = [np.any([member.mask[: len(mean.mask)] for member in members], axis=0)]
    first_switch, mean = len(mean.mask), replace(mean, weights=paths)
    for member in members:
        weights = member.weights.copy()
        member.layout.split(weights).gains[...] /= len(members)
        mean = mean.with_units(member.layout.activations[path:], weights[shared:])
        masks.append(member.mask[first_switch:])
    return replace(mean, mask=np.concatenate(masks))
