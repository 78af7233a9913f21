"""The one layout in which every structure fits: each lag, state and unit has its place and switch.

Its units are the linear path, one for each output and state; then for each output a carry, which
makes it an exact integrator; then places for the nonlinear units of each activation.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.common.limits import MAX_WEIGHTS
from neuroevo.network.layout import BIAS_SLOTS, Layout, Part
from neuroevo.network.terms import Regressor, lagged
from neuroevo.search.population import Population
from neuroevo.tasks.design import Design
from neuroevo.tasks.network_settings import NetworkSettings
from neuroevo.tasks.regressors import (
    MOST_OUTPUT_LAGS,
    allowed_regressors,
    hidden_regressors,
    lag_sets,
)
from neuroevo.tasks.training_data import TrainingData
from neuroevo.tasks.validated.folds import Folds

MOST_STATES = 8  # unless the user asks for more
# The activations share about this many places, and a wide table reads at most so many columns.
_PLACES, _MOST_COLUMNS = 96, 400
# Whitening stops at differences this much smaller than the signal.
_RIDGE = 1e-6
_DESIGNS_KEPT = 256


class Genome:
    """`regressors` are the layout's inputs, and `basis` says what it really sees of them."""

    def __init__(
        self, data: TrainingData, network: NetworkSettings, folds: Folds, runs_free: bool
    ) -> None:
        self.data, self.warmup = data, folds.warmup
        self._designs: dict[bytes, Design] = {}
        measured = allowed_regressors(data, min(data.warmup, folds.warmup))
        self.lag_sets = lag_sets(data, measured, folds.fitted)
        if len(measured) > _MOST_COLUMNS and not data.dynamics:
            measured = _most_correlated(data, measured, folds.fitted, self.lag_sets[0])
            self.lag_sets[-1] = measured
        # Lags that the user fixed are all the memory that the model may have.
        is_open = data.dynamics is not None and None in data.dynamics.output_lags
        n_states = MOST_STATES * is_open if network.states is None else network.states
        self.regressors = measured
        if n_states:
            self.regressors += hidden_regressors(
                data, n_states, 1 if runs_free else min(2, self.warmup)
            )
        self.places = {regressor: place for place, regressor in enumerate(self.regressors)}
        self.basis = np.eye(len(self.regressors))
        # Product units and a bound on the weights both refer to the lags themselves.
        if "product" not in network.activations and network.bound == np.inf:
            for output in range(data.n_outputs):
                self._whiten(data.n_inputs + output, folds.fitted)

        n_outputs = data.n_outputs + n_states
        self.n_linear = n_outputs + data.n_outputs * (data.dynamics is not None)
        room = MAX_WEIGHTS // (len(self.regressors) + BIAS_SLOTS + n_outputs) - self.n_linear - 1
        each = (
            network.nodes
            if network.exact
            else min(network.nodes, _PLACES // len(network.activations))
        )
        each = max(1, min(each, room // len(network.activations)))
        units = ("linear",) * self.n_linear + network.activations * each
        self.layout = layout = Layout(len(self.regressors), n_outputs, units, 1, n_states, True)

        self.weights, self.mask = np.zeros(layout.n_weights), np.zeros(layout.n_switches, np.bool_)
        self.trainable = np.ones(layout.n_weights, np.bool_)
        own, switches = layout.split(self.weights), layout.switches(self.mask)
        trainable, path = layout.split(self.trainable), slice(n_outputs)
        own.gains[path] = switches.gains[path] = np.eye(n_outputs)
        trainable.biases[: self.n_linear] = trainable.gains[: self.n_linear] = False
        for output, carry in enumerate(range(n_outputs, self.n_linear)):
            trainable.inputs[carry] = False
            if (last := self.places.get(Regressor(data.n_inputs + output, 1))) is not None:
                own.inputs[carry, last] = own.gains[carry, output] = 1.0
                switches.connections[carry, last] = switches.gains[carry, output] = True

    def blank(self) -> Population:
        """The training mean: an individual with nothing switched on. Its arrays are new."""
        return Population.unscored(self.weights[None].copy(), self.mask[None].copy())

    def design(self, part: Part) -> Design:
        """What a part of the layout is fed."""
        key, designs = part.inputs.tobytes(), self._designs
        if len(designs) > _DESIGNS_KEPT:
            self._designs = {}
        return designs.get(key) or designs.setdefault(key, self._design(part))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_designs": {}}

    def _design(self, part: Part) -> Design:
        n_states, first = part.layout.n_states, self.data.n_inputs + 2 * self.data.n_outputs
        basis = self.basis[part.inputs]
        read = np.flatnonzero(basis.any(axis=0))
        lags = [self.regressors[place] for place in read[: len(read) - n_states].tolist()]
        regressors = (*lags, *(Regressor(first + state, 1) for state in range(n_states)))
        return Design(self.data, regressors, basis[:, read], self.warmup)

    def reading(self, regressors: tuple[Regressor, ...]) -> Ints:
        """The inputs of the layout through which a network reads these regressors."""
        places = [self.places[each] for each in regressors if each in self.places]
        needed: Bools = np.asarray(self.basis[places].any(axis=0))
        return needed.nonzero()[0]

    def _whiten(self, signal: int, rows: Ints) -> None:
        """The first lag stays, and each later one becomes what its difference adds to the others.

        Lags of a finely sampled signal are nearly equal, and what matters, such as a velocity, is
        in their small differences.
        """
        lags = tuple(each for each in self.regressors if each.signal == signal)[:MOST_OUTPUT_LAGS]
        if len(lags) < 2:
            return
        difference = np.diff(np.eye(len(lags)), axis=0)
        columns = lagged(self.data.signals, lags, rows) @ difference.T
        columns = np.nan_to_num(columns) / np.sqrt(len(columns))
        upper = np.linalg.qr(np.vstack([columns, _RIDGE * np.eye(len(lags) - 1)]), mode="r")
        first = self.places[lags[0]]
        whitener: Floats = np.tril(np.linalg.inv(upper).T) @ difference
        self.basis[first + 1 : first + len(lags), first : first + len(lags)] = whitener


def _most_correlated(
    data: TrainingData, columns: tuple[Regressor, ...], rows: Ints, kept: tuple[Regressor, ...]
) -> tuple[Regressor, ...]:
    strength = np.abs(data.targets[rows].T @ np.nan_to_num(lagged(data.signals, columns, rows)))
    strongest = {columns[i] for i in np.argsort(-strength.max(axis=0))[:_MOST_COLUMNS]}
    return tuple(sorted(strongest | set(kept if len(kept) < len(columns) else ())))
