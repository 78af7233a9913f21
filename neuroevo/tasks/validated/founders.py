"""The first individuals of a search, and random ones."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.network.terms import Regressor
from neuroevo.search.population import Population
from neuroevo.tasks.design import Design
from neuroevo.tasks.linear_fits import StateSpaceStarts, one_step_fit
from neuroevo.tasks.regressors import default_regressors, hidden_regressors
from neuroevo.tasks.validated.genome import Genome

if TYPE_CHECKING:
    from neuroevo.tasks.validated.objective import ValidatedError

ORDERS = (1, 2, 3, 4, 6, 8)
# The share of random individuals that have states, and of those that start from a linear fit.
STATES_SHARE, FITTED_SHARE = 0.6, 0.55
# An output that changes by less than this share of its spread in a step may be an integral.
_SLIGHT_CHANGE = 0.1


class Founders:
    """Makes individuals of an objective's genome."""

    def __init__(self, objective: ValidatedError) -> None:
        self.objective = objective
        self.genome: Genome = objective.genome
        data, asked = objective.data, objective.network.states
        self.orders = [asked] if asked else [n for n in ORDERS if n <= self.genome.layout.n_states]
        self.lag_sets = [] if asked else self.genome.lag_sets
        changes = np.nan_to_num(np.diff(data.targets, axis=0)).std(axis=0)
        self.may_integrate = bool(data.dynamics and (changes < _SLIGHT_CHANGE).all())
        self.most_drawn = np.clip(np.sqrt(objective.n_values) / 3, 2, 24)  # units
        driving = default_regressors(data, with_states=True) if self.orders else ()
        self.starts = StateSpaceStarts(data, tuple(r for r in driving if r in self.genome.places))

    def linear(self) -> list[Population]:
        """The mean, then a linear model on each set of lags and of each order."""
        found = [self.genome.blank(), *map(self.on_lags, self.lag_sets)]
        if self.may_integrate:
            found += [self.on_lags(lags, integrates=True) for lags in self.lag_sets[:4]]
        found += [self.with_states(self.starts.fitted(order)) for order in self.orders]
        if self.objective.folds.longest == 1 or self.objective.task.settings.horizon:
            return found
        # Under a slow disturbance, a short horizon gives the better estimate of a free run too.
        return found + [each.with_traits(horizon=1) for each in found[1:]]

    def random(self, rng: np.random.Generator) -> Population:
        """Random lags or states, with random units that have no gain yet."""
        objective, fewest = self.objective, 0
        if self.orders and (not self.lag_sets or rng.random() < STATES_SHARE):
            order = int(rng.choice(self.orders[:5]))
            fewest = int(rng.random() > FITTED_SHARE)
            matrix = self.starts.random(order, rng) if fewest else self.starts.fitted(order)
            individual = self.with_states(matrix)
            individual = objective.with_scaled_states(individual, np.arange(order))
        elif self.lag_sets:
            lags = self.lag_sets[rng.integers(len(self.lag_sets))]
            individual = self.on_lags(lags, self.may_integrate and rng.random() < 0.5)
        else:
            return self.genome.blank()
        most = objective.room(individual)
        if not objective.network.exact:
            drawn = int(np.exp(rng.uniform(0, np.log(self.most_drawn + 2)))) - 1
            most = min(most, max(drawn, 2 * fewest))
        grown = objective.with_units(individual, most, rng) if most else individual
        return grown.with_traits(lineage=rng.random())

    def on_lags(self, lags: tuple[Regressor, ...], integrates: bool = False) -> Population:
        """The linear path, fitted one step ahead. It may give the outputs' changes instead."""
        genome, individual = self.genome, self.genome.blank()
        layout, data, inputs = genome.layout, genome.data, genome.reading(lags)
        own, switches = layout.split(individual.weights[0]), layout.switches(individual.mask[0])
        basis = genome.basis[inputs]
        read = np.flatnonzero(basis.any(axis=0))
        design = Design(data, tuple(genome.regressors[i] for i in read), basis[:, read])
        coefficients = one_step_fit(design, self.objective.folds.fitted)[0]
        path, carries = slice(data.n_outputs), slice(layout.n_outputs, genome.n_linear)
        own.inputs[path, inputs], own.bias[path] = coefficients[:-1].T, coefficients[-1]
        switches.units[path] = switches.connections[path, inputs] = True
        if integrates:
            switches.units[carries] = True
            switches.connections[path] &= ~switches.connections[carries].any(axis=0)
        return individual

    def with_states(self, matrix: Floats) -> Population:
        """The linear path of one of `StateSpaceStarts`' models."""
        genome, individual = self.genome, self.genome.blank()
        layout, path = genome.layout, slice(len(matrix))
        hidden = hidden_regressors(genome.data, len(matrix) - genome.data.n_outputs)
        inputs = [genome.places[each] for each in self.starts.driving + hidden]
        own, switches = layout.split(individual.weights[0]), layout.switches(individual.mask[0])
        own.inputs[path, inputs], own.bias[path] = matrix[:, :-1], matrix[:, -1]
        switches.units[path] = switches.connections[path, inputs] = True
        return individual
