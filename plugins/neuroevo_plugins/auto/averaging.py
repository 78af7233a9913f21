"""The mean of several networks, which is itself a network."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from neuroevo import Design
from neuroevo_plugins.auto.candidate import Candidate


def average(members: list[Candidate]) -> Candidate:
    """One linear path, the mean of theirs, and all their nonlinear units, on all their lags.

    In free run the members then share one fed-back output, which steadies them.
    """
    arena = members[0].arena
    regressors = tuple(sorted({each for member in members for each in member.arena.regressors}))
    arena = replace(arena, view=Design(regressors, arena.rows))
    path = arena.data.n_outputs
    mean = Candidate.constant(arena)
    for member in (member.on_plain_lags() for member in members):
        columns = [regressors.index(each) for each in member.arena.regressors]
        theirs = member.layout.split(member.weights * member.layout.live(member.mask))
        first, activations = mean.layout.n_units, member.layout.activations[path:]
        mean = mean.with_units(activations, np.zeros((len(activations), mean.layout.unit_size)))
        parts = mean.layout.split(mean.weights)
        parts.bias[...] += theirs.bias / len(members)
        parts.inputs[:path, columns] += theirs.inputs[:path] / len(members)
        parts.inputs[first:, columns] = theirs.inputs[path:]
        parts.biases[first:] = theirs.biases[path:]
        parts.gains[first:] = theirs.gains[path:] / len(members)
    mask = np.ones(mean.layout.n_switches, dtype=np.bool_)
    mean.layout.switches(mask).connections[...] = mean.layout.split(mean.weights).inputs != 0
    return replace(mean, mask=mask)
