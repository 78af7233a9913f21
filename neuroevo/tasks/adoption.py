"""A fitted model as an individual of another search, whose data and layout may differ."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from neuroevo.common.arrays import Floats, Ints
from neuroevo.network.layout import LINEAR, PRODUCT, PRODUCT_FLOOR, Weights
from neuroevo.network.model import Model
from neuroevo.network.terms import Regressor
from neuroevo.search.population import Population

if TYPE_CHECKING:
    from neuroevo.tasks.structure import NetworkObjective

# A weight this much smaller than its unit's others is what rounding left of a zero.
_ROUNDING = 1e-9


def adopted(
    model: Model, objective: NetworkObjective, blank: Population, basis: Floats | None = None
) -> Population:
    """`blank`, an individual with no unit on, turned into a network that predicts as the model.

    Signals are matched by name. The lags, states and weakest units for which the layout has no
    place are left out, and training has to make up for them. The layout sees `basis @ regressors`.
    """
    layout, theirs = objective.layout, _translated(model, objective)
    unmixed = np.eye(layout.n_inputs) if basis is None else np.linalg.inv(basis)
    weights, mask = blank.weights.copy(), blank.mask.copy()
    own, (on, connections, feeds) = layout.split(weights[0]), layout.switches(mask[0])
    own.bias[...], codes, inputs = theirs.bias, model.layout.codes, theirs.inputs @ unmixed
    wanted = np.asarray(theirs.gains.any(axis=1))
    if objective.n_linear:
        path, merged = slice(layout.n_outputs), wanted & (codes == LINEAR)
        own.inputs[path] = theirs.gains[merged].T @ inputs[merged]
        own.bias[...] += theirs.biases[merged, 0] @ theirs.gains[merged]
        own.biases[path], own.gains[path] = 0.0, np.eye(layout.n_outputs)
        connections[path], feeds[path] = _used(own.inputs[path]), np.eye(layout.n_outputs)
        on[path], wanted = connections[path].any(axis=1), wanted & ~merged
        for output, carry in enumerate(range(layout.n_outputs, objective.n_linear)):
            last = connections[carry]
            if last.any() and abs(own.inputs[output, last] - 1) < _ROUNDING:  # an integrator
                on[carry], connections[output, last] = True, False
    room, is_free = objective.room(blank), np.arange(layout.n_units) >= objective.n_linear
    for unit in np.argsort(-np.abs(theirs.gains).sum(axis=1), kind="stable"):
        places = np.flatnonzero(is_free & (layout.codes == codes[unit]))
        if wanted[unit] and room and len(places):
            place, room = places[0], room - 1
            is_free[place], on[place], connections[place] = False, True, _used(inputs[unit])
            own.inputs[place], own.biases[place] = inputs[unit], theirs.biases[unit]
            own.gains[place] = theirs.gains[unit]
            if layout.gain_switches:
                feeds[place] = theirs.gains[unit] != 0
    return Population.unscored(weights, mask)


def _used(weights: Floats) -> np.ndarray:
    return np.asarray(np.abs(weights) > _ROUNDING * np.abs(weights).sum(axis=-1, keepdims=True))


def _translated(model: Model, objective: NetworkObjective) -> Weights:
    """The model's units on the objective's regressors and outputs, in the new data's scaling."""
    data, layout, old = objective.data, objective.layout, model.scaling
    signals, n_signals = _signals(model, objective), len(old.centre)
    # The old standardised signals are stretch * new + shift. Innovations only stretch.
    stretch, shift = np.ones(len(signals)), np.zeros(len(signals))
    known = np.flatnonzero(signals[:n_signals] >= 0)
    stretch[known] = data.scaling.scale[signals[known]] / old.scale[known]
    shift[known] = (data.scaling.centre[signals[known]] - old.centre[known]) / old.scale[known]
    stretch[n_signals : model.first_state] = stretch[len(model.input_names) : n_signals]

    theirs = model.layout.split(model.weights * model.layout.live(model.mask))
    read = np.array([each.signal for each in model.regressors], np.int64)
    places = {regressor: place for place, regressor in enumerate(objective.regressors)}
    columns = np.array(
        [places.get(Regressor(signals[s], lag), -1) for s, lag in model.regressors], np.int64
    )
    inputs, gains = theirs.inputs * stretch[read], theirs.gains.copy()
    biases = theirs.biases + (theirs.inputs @ shift[read])[:, None]
    if (products := model.layout.codes == PRODUCT).any() and layout.has_products:
        # Each factor keeps its value and slope at the new mean. From one origin, that is exact.
        factors = np.maximum(1 + model.product_slopes * shift[read], PRODUCT_FLOOR)
        slopes = data.scaling.slopes_for(layout, objective.regressors)[columns]
        gains[products] *= np.exp(theirs.inputs[products] @ np.log(factors))[:, None]
        inputs[products] *= model.product_slopes / factors / slopes

    fed = np.r_[len(model.input_names) : n_signals, model.first_state : len(signals)]
    is_state = fed >= n_signals
    outputs = signals[fed] - data.n_inputs - is_state * data.n_outputs
    reads = columns[:, None] == np.arange(layout.n_inputs)
    feeds = (outputs[:, None] == np.arange(layout.n_outputs)) / stretch[fed, None]
    return Weights((theirs.bias - shift[fed]) @ feeds, inputs @ reads, biases, gains @ feeds)


def _signals(model: Model, objective: NetworkObjective) -> Ints:
    """The objective's number for each signal of the model, or -1 where it has no such signal."""
    data, layout = objective.data, model.layout
    inputs = [data.input_names.index(name) for name in model.input_names]
    places = np.array([[*data.output_names, name].index(name) for name in model.output_names])
    is_kept = places < data.n_outputs
    outputs = np.where(is_kept, data.n_inputs + places, -1)
    innovations = np.where(is_kept, outputs + data.n_outputs, -1)
    # Only the states that reach the objective's outputs take up its places.
    mask, states = model.mask.copy(), np.full(layout.n_states, -1)
    if layout.gain_switches:
        layout.switches(mask).gains[:, np.flatnonzero(~is_kept)] = False
    needed = layout.working_part(mask).outputs[layout.n_measured :] - layout.n_measured
    needed = needed[: objective.layout.n_states]
    states[needed] = data.n_inputs + 2 * data.n_outputs + np.arange(len(needed))
    return np.concatenate([inputs, outputs, innovations, states]).astype(np.int64)
