"""A mutation of a network's hidden states."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from neuroevo import (
    Edit,
    Mutation,
    NetworkObjective,
    Objective,
    Population,
    Recipe,
    Search,
    check_range,
    register,
)
from neuroevo_plugins.structure.networks import networks_of


@register("restate")
@dataclass
class Restate(Mutation):
    """Add a state, as a slow or quick filter of what the network reads, or drop one."""

    needs: ClassVar[tuple[str, ...]] = ("mask",)

    share: float = 0.25  # the chance that an individual is changed

    def __post_init__(self) -> None:
        check_range("share", self.share, 0, 1)

    def why_idle(self, objective: Objective, recipe: Recipe) -> str | None:
        assert isinstance(objective, NetworkObjective)
        if not objective.layout.n_states or objective.network.states:
            return "these networks have no states, or a fixed number of them"
        return None

    def mutate(self, offspring: Population, search: Search) -> Population:
        objective = networks_of(search)
        if not objective.layout.n_states or objective.network.states:
            return offspring  # there are none, or the user fixed their number
        return search.each(offspring, partial(_restated, objective), self.share)


def _restated(
    objective: NetworkObjective, individual: Population, rng: np.random.Generator
) -> Population:
    layout, edit = objective.layout, Edit(objective, individual)
    inputs, values, outputs = objective.visit(individual)
    present, first = (
        outputs[layout.n_measured :] - layout.n_measured,
        layout.n_inputs - layout.n_states,
    )
    absent = np.setdiff1d(np.arange(layout.n_states), present)
    if len(present) and (not len(absent) or rng.random() < 0.3):
        state = rng.choice(present)
        if first + state in inputs:
            edit.disconnect(first + state, inputs, values)
        return edit.done()
    if not len(inputs):
        return individual
    state = absent[0]
    unit, column, pole = layout.n_measured + state, first + state, 1 - np.exp(rng.uniform(-4.5, 0))
    readers = edit.working & (edit.connections.sum(axis=1) > 1)
    readers[outputs] = True
    edit.connections[:, column] = edit.connections[unit] = edit.feeds[
        objective.n_linear :, unit
    ] = False
    edit.connect(column, readers)
    # The output's own innovation comes along, so that a warm-up can set the state.
    signals = np.array([each.signal for each in objective.regressors]) - objective.data.n_inputs
    is_innovation = (signals >= layout.n_measured) & (signals < 2 * layout.n_measured)
    innovations = np.flatnonzero(is_innovation & (np.diff(signals, prepend=-1) > 0))
    edit.on[unit] = edit.connections[unit, [*inputs, column]] = True
    edit.weights.bias[unit] = edit.weights.inputs[unit] = 0.0
    edit.weights.inputs[unit, inputs] = (
        rng.normal(0, 1 - pole, len(inputs)) * ~is_innovation[inputs]
    )
    edit.weights.inputs[unit, column] = pole
    for innovation in innovations:
        edit.connect(innovation, np.append(outputs, unit))
    # Units that feed other states, or that read only measured signals, may feed this one too.
    feeders = objective.n_linear + np.flatnonzero(edit.on[objective.n_linear :])
    feeders = feeders[rng.random(len(feeders)) < 0.5]
    edit.feeds[feeders, unit], edit.weights.gains[feeders, unit] = True, 0.0
    return objective.with_scaled_states(edit.done(), np.array([state]))
