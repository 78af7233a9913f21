"""Whether a dynamic model can be trusted to run free."""

from __future__ import annotations

import numpy as np

from neuroevo_plugins.auto.candidate import Candidate

# In standard deviations of the output. An integrator may drift far, but not this far.
ESCAPED = 300.0
# Inputs in use may well be somewhat larger than those in training.
OVERDRIVE = 1.25
_LONGEST_TRIAL = 20_000


def stays_bounded(candidate: Candidate) -> bool:
    """Run through the training inputs as they are, then larger, then backwards."""
    data, model = candidate.arena.data, candidate.model
    if not model.dynamic:
        return True
    signals = data.signals[candidate.arena.rows[0] - model.max_lag :][:_LONGEST_TRIAL]
    values = signals[~np.isnan(signals).any(axis=1)] * data.scaling.scale + data.scaling.centre
    inputs, outputs = np.split(values, [data.n_inputs], axis=1)
    centre, output_centre = np.split(data.scaling.centre, [data.n_inputs])
    trial = np.vstack([inputs, centre + OVERDRIVE * (inputs - centre), inputs[::-1]])
    if len(outputs) < model.max_lag:
        return True
    run = model.simulate(trial, outputs[: model.max_lag])
    return bool((np.abs(run - output_centre) < ESCAPED * data.output_scales).all())
