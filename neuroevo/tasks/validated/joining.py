"""Several models as one: their mean, or each for outputs of its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.network.layout import Layout
from neuroevo.network.model import Model
from neuroevo.network.terms import Regressor


def join_models(models: Sequence[Model], shares: Sequence[Floats], like: Model) -> Model:
    """A model of the signals of `like`, whose outputs are sums of shares of these models' outputs.

    Each of `shares` is its model's outputs x the new outputs. The models keep their own states and
    units, and read the new outputs and innovations in place of their own, which steadies a mean.
    """
    n_inputs, n_outputs = len(like.input_names), len(like.output_names)
    reads, feeds, n_states = [], [], sum(model.n_states for model in models)
    first_state = 0
    for model, share in zip(models, shares, strict=True):
        outputs, states = share.argmax(axis=1), first_state + np.arange(model.n_states)
        channels = np.concatenate([outputs, n_outputs + outputs, 2 * n_outputs + states])
        signals = [*range(n_inputs), *(n_inputs + channels).tolist()]
        reads.append([Regressor(signals[signal], lag) for signal, lag in model.regressors])
        feed = np.zeros((model.layout.n_outputs, n_outputs + n_states))
        feed[: len(share), :n_outputs] = share
        feed[len(share) + np.arange(model.n_states), n_outputs + states] = 1.0
        feeds.append(feed)
        first_state += model.n_states
    regressors = sorted({regressor for own in reads for regressor in own})

    # All linear units add up to one for each output and state.
    bias, path = np.zeros(n_outputs + n_states), np.zeros((n_outputs + n_states, len(regressors)))
    activations, units = ["linear"] * len(path), []
    for model, own, feed in zip(models, reads, feeds, strict=True):
        theirs = model.layout.split(model.weights * model.layout.live(model.mask))
        inputs, gains = np.zeros((model.layout.n_units, len(regressors))), theirs.gains @ feed
        inputs[:, [regressors.index(each) for each in own]] = theirs.inputs
        is_linear = np.array([name == "linear" for name in model.layout.activations], np.bool_)
        bias += theirs.bias @ feed + theirs.biases[is_linear, 0] @ gains[is_linear]
        path += gains[is_linear].T @ inputs[is_linear]
        activations += [name for name in model.layout.activations if name != "linear"]
        units.append(np.hstack([inputs, theirs.biases, gains])[~is_linear])
    layout = Layout(len(regressors), len(path), tuple(activations), 1, n_states, True)
    weights = np.append(
        bias, np.vstack([np.hstack([path, np.zeros((len(path), 2)), np.eye(len(path))]), *units])
    )
    parts = layout.split(weights)
    mask = np.column_stack([np.ones(layout.n_units, np.bool_), parts.inputs != 0, parts.gains != 0])
    mask[: len(path), 0] = path.any(axis=1)
    return replace(
        like,
        regressors=tuple(regressors),
        layout=layout,
        weights=weights,
        mask=mask.ravel(),
        n_nodes=len(activations) - len(path),
        warmup=max(model.warmup for model in models),
    ).pruned()
