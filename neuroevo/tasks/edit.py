"""Changing the structure of one network."""

from __future__ import annotations

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.search.population import Population
from neuroevo.tasks.structure import NetworkObjective


class Edit:
    """A copy of one individual's weights and switches, to change in place."""

    def __init__(self, objective: NetworkObjective, individual: Population) -> None:
        self.objective = objective  # whose layout the individual has
        self._individual, layout = individual, objective.layout
        self._weights, self._mask = individual.weights.copy(), individual.mask.copy()
        self.weights = layout.split(self._weights[0])  # `bias`, `inputs`, `biases` and `gains`
        switches = layout.switches(self._mask[0])
        self.on = switches.units  # a switch for each unit
        self.connections = switches.connections  # units x inputs
        self.feeds = switches.gains  # units x outputs; read-only without `layout.gain_switches`
        # A carry adds an output's last value to it as it is, and takes part in no edit.
        self.carries = slice(min(layout.n_outputs, objective.n_linear), objective.n_linear)

    @property
    def working(self) -> Bools:
        """The units that are on, but for the carries."""
        working = self.on.copy()
        working[self.carries] = False
        return working

    @property
    def units(self) -> Ints:
        """The places of the units that are on, but for those of the linear path."""
        return self.objective.n_linear + np.flatnonzero(self.on[self.objective.n_linear :])

    def duplicate(self, unit: int | np.integer) -> int | None:
        """Copy a unit, gains and all, to a free place, which is returned. None if there is none."""
        objective, layout = self.objective, self.objective.layout
        is_free = ~self.on & (layout.codes == layout.codes[unit])
        is_free[: objective.n_linear] = False
        if not (is_free.any() and objective.room(self.done())):
            return None
        place, own = int(is_free.argmax()), self.weights
        for genes in (own.inputs, own.biases, own.gains, self.on, self.connections):
            genes[place] = genes[unit]
        if layout.gain_switches:
            self.feeds[place] = self.feeds[unit]
        return place

    def connect(self, column: int | np.integer, units: Bools | Ints) -> None:
        """Let units read an input, with no effect until they are trained."""
        fresh = np.zeros(len(self.on), np.bool_)
        fresh[units] = True
        fresh &= ~self.connections[:, column]
        self.connections[fresh, column], self.weights.inputs[fresh, column] = True, 0.0

    def disconnect(self, column: int, inputs: Ints, values: Floats) -> None:
        """Cut an input from every unit. What the unit's other `inputs` say of it stands in for it.

        `values` are those of the inputs, which include the one that goes.
        """
        values = np.nan_to_num(values[:: len(values) // 300 + 1]).clip(-1e6, 1e6)
        values = np.column_stack([values, np.ones(len(values))])
        moments, lost = values.T @ values, int(np.flatnonzero(inputs == column)[0])
        moments += np.diag(1e-6 * moments.diagonal() + 1e-12)
        for unit in np.flatnonzero(self.working & self.connections[:, column]):
            self.connections[unit, column] = False
            kept = np.append(np.flatnonzero(self.connections[unit, inputs]), len(inputs))
            shares = np.linalg.solve(moments[kept[:, None], kept], moments[kept, lost])
            shares *= self.weights.inputs[unit, column]
            self.weights.inputs[unit, inputs[kept[:-1]]] += shares[:-1]
            self.weights.biases[unit] += shares[-1]
            if unit >= self.objective.n_linear and len(kept) == 1:
                self.on[unit] = False

    def done(self) -> Population:
        """The changed individual."""
        return self._individual.with_weights(self._weights).with_mask(self._mask)
