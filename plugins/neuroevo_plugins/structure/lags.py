"""A mutation of what a network reads: its lags, or the columns of a table."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from neuroevo import (
    Edit,
    Mutation,
    NetworkObjective,
    Population,
    Regressor,
    Search,
    check_range,
    register,
)
from neuroevo_plugins.structure.networks import networks_of


@register("relag")
@dataclass
class Relag(Mutation):
    """Add or drop a lag or a column, shift an input's delay, or make an output an integrator."""

    needs: ClassVar[tuple[str, ...]] = ("mask",)

    share: float = 0.3  # the chance that an individual is changed

    def __post_init__(self) -> None:
        check_range("share", self.share, 0, 1)

    def mutate(self, offspring: Population, search: Search) -> Population:
        return search.each(offspring, partial(_relagged, networks_of(search)), self.share)


def _relagged(
    objective: NetworkObjective, individual: Population, rng: np.random.Generator
) -> Population:
    edit, data, regressors = Edit(objective, individual), objective.data, objective.regressors
    read = np.asarray(edit.connections[edit.working].any(axis=0))
    is_lag = np.arange(len(regressors)) < len(regressors) - objective.layout.n_states
    move = rng.choice(4, p=[0.5, 0.3, 0.15, 0.05])
    if move == 1 and (read & is_lag).sum() > 1:
        inputs, values, _ = objective.visit(individual)
        if len(lags := inputs[(read & is_lag)[inputs]]):
            edit.disconnect(rng.choice(lags), inputs, values)
    elif move == 2 and data.dynamics and data.n_inputs:
        signal, step = rng.integers(data.n_inputs), rng.choice([-1, 1])
        own = [place for place, each in enumerate(regressors) if each.signal == signal]
        if own and not read[own[-1 if step > 0 else 0]]:
            for genes in (edit.connections, edit.weights.inputs):
                genes[:, own] = np.roll(genes[:, own], step, axis=1)
    elif move == 3 and data.dynamics and objective.n_linear > objective.layout.n_outputs:
        output = int(rng.integers(data.n_outputs))
        _toggle_carry(edit, output, Regressor(data.n_inputs + output, 1))
    elif (~read & is_lag).any():
        # Mostly a lag next to one that is read already, or the first of its signal.
        signals, lags = np.array(regressors).T
        beside = np.convolve(read, [1, 1, 1], "same") > 0 if len(read) > 2 else ~read
        chances = (~read & is_lag) * np.where(beside | (np.diff(signals, prepend=-1) > 0), 1, 0.1)
        column = rng.choice(len(chances), p=chances / chances.sum())
        edit.on[: min(data.n_outputs, objective.n_linear)] = True
        readers = edit.working & (edit.connections.sum(axis=1) > 1) & (rng.random() < 0.7)
        readers[: edit.carries.start] = edit.on[: edit.carries.start]
        edit.connect(column, readers)
    return edit.done()


def _toggle_carry(edit: Edit, output: int, last: Regressor) -> None:
    """With its carry on, an output's last value is added to it and read by nothing else."""
    carry = edit.carries.start + output
    if last not in edit.objective.regressors:
        return
    column = edit.objective.regressors.index(last)
    if edit.on[carry]:
        edit.on[carry] = False
        edit.connect(column, np.array([output]))
        edit.weights.inputs[output, column] += 1
    elif edit.connections[output, column] and edit.weights.inputs[output, column] > 0.9:
        edit.connections[edit.working, column] = False
        edit.on[carry] = True
