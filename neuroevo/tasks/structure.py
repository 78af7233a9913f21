"""What operators on lags, states, units and connections can ask of any network's objective."""

from __future__ import annotations

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.network.layout import ACTIVATIONS, Layout
from neuroevo.network.model import Model
from neuroevo.network.terms import Regressor
from neuroevo.search.objective import NormalEquations, Objective
from neuroevo.search.population import Population
from neuroevo.tasks.network_settings import NetworkSettings
from neuroevo.tasks.training_data import TrainingData

# The range of a new unit's spread over the data, from nearly linear to a sharp step.
GENTLEST, SHARPEST = 0.4, 4.0
# An activation is drawn as if the network had so many more units of it.
TURNING_START, STEADY_START = 0.15, 0.5
SWITCHES, SWITCH_SHARPNESS = 0.08, 20  # their share, and how much sharper
ALONE = 0.2  # the share of new units that feed one output or state alone
_SAMPLED_ROWS = 200


class Visit(NamedTuple):
    """What one individual reads as it runs through the training rows."""

    inputs: Ints  # those of the layout that it reads
    values: Floats  # rows x those inputs
    outputs: Ints  # the outputs and states of the layout that it has


class NetworkObjective(Objective):
    """An objective whose individuals are networks of one layout.

    The first `n_linear` units are the linear path. In it, unit i feeds only output or state i.
    """

    offers = frozenset({"gradient", "jacobian", "mask"})
    data: TrainingData
    network: NetworkSettings
    layout: Layout
    regressors: tuple[Regressor, ...]  # one for each input of the layout
    n_linear = 0

    @abstractmethod
    def solution(self, weights: Floats, mask: Bools) -> Model:
        """One individual as a model that stands alone."""

    @abstractmethod
    def visit(self, individual: Population) -> Visit:
        """Run a population of one. That takes no loss, and so no evaluation."""

    @abstractmethod
    def equations(self, individual: Population, among: Bools | None = None) -> NormalEquations:
        """The Gauss-Newton model of the loss that a local search on one individual minimises.

        `among` narrows the weights that it covers.
        """

    def room(self, individual: Population) -> int:
        """How many more units a population of one may switch on."""
        return int((~self.layout.switches(individual.mask[0]).units[self.n_linear :]).sum())

    def with_units(
        self, individual: Population, count: int, rng: np.random.Generator, aligned: float = 1 / 3
    ) -> Population:
        """A population of one with up to `count` more units, each with its knee at a visited point.

        Their gains are zero, so its outputs stay the same. A unit looks along a working one with
        the chance `aligned`, and otherwise along one input or in a random direction.
        """
        layout, (inputs, values, outputs) = self.layout, self.visit(individual)
        weights, mask = individual.weights.copy(), individual.mask.copy()
        own, (on, connections, feeds) = layout.split(weights[0]), layout.switches(mask[0])
        # An innovation is zero in a free run, so a unit would learn next to nothing of it.
        first = self.data.n_inputs + self.data.n_outputs
        signals = np.array([self.regressors[i].signal for i in inputs], np.int64)
        usable = (signals < first) | (signals >= first + self.data.n_outputs)
        sample = values[rng.integers(len(values), size=_SAMPLED_ROWS)][:, usable]
        inputs, free = inputs[usable], self.n_linear + np.flatnonzero(~on[self.n_linear :])
        if not (len(inputs) and len(free) and np.abs(sample).max() < 1e6):
            return individual
        # A network tends to the activations that it has. Those that turn back fit more closely
        # and extrapolate worse, so they come seldom at first.
        codes, n_codes = layout.codes[free], len(ACTIVATIONS)
        has = np.bincount(layout.codes[self.n_linear :][on[self.n_linear :]], minlength=n_codes)
        head_start = np.where(layout.turns_back[free], TURNING_START, STEADY_START)
        chances = (has[codes] + head_start) / np.bincount(codes)[codes]
        # Places are few, so the unlikely ones must not be drawn merely to fill the count.
        keys = rng.exponential(size=len(free)) / chances
        count = min(count, len(free))
        new = free[keys.argsort()[:count]]
        count, size, working = len(new), len(inputs), np.flatnonzero(on)

        kinds = rng.random(count)
        linked = rng.random((count, size)) < self.network.density
        linked[kinds > 1 - (1 - aligned) / 2] = False
        linked[np.arange(count), rng.integers(size, size=count)] = True
        spreads = np.maximum(sample.std(axis=0), 0.05)
        directions = rng.standard_normal((count, size)) * linked / spreads
        sharpness = np.exp(rng.uniform(np.log(GENTLEST), np.log(SHARPEST), count))
        sharpness *= self.network.spread
        measured = outputs < layout.n_measured
        patterns = np.array(
            [measured, ~measured if not measured.all() else measured, measured | True]
        )
        fed = patterns[rng.integers(3, size=count)]
        alone = np.flatnonzero(rng.random(count) < ALONE)
        fed[alone] = np.arange(len(outputs)) == rng.integers(len(outputs), size=(len(alone), 1))
        if len(working):
            models = rng.choice(working, count)
            theirs = connections[models[:, None], inputs]
            along = own.inputs[models[:, None], inputs] * theirs
            copies = (kinds < aligned) & along.any(axis=1)
            directions[copies], linked[copies] = along[copies], theirs[copies]
            # A sharp unit's neighbours may be as sharp, and sharper, and feed what it feeds.
            kin = copies & (models >= self.n_linear)
            scaled = (sample @ along.T).std(axis=0) * np.exp(rng.uniform(-1.0, 1.0, count))
            sharpness = np.where(kin & (scaled > GENTLEST), scaled, sharpness)
            fed[kin] = feeds[models[kin, None], outputs]
        # Friction and relays switch sharply where one signal, such as a speed, changes its sign.
        is_switch = (kinds > 1 - SWITCHES) & ~layout.turns_back[new]
        sharpness[is_switch] *= SWITCH_SHARPNESS
        sums = sample @ directions.T
        stretch = sharpness / np.maximum(sums.std(axis=0), 1e-3)

        own.inputs[new] = own.gains[new] = 0.0
        own.inputs[new[:, None], inputs] = directions * stretch[:, None]
        knees = sums[rng.integers(len(sums), size=count), range(count)] * ~is_switch
        own.biases[new] = -(knees * stretch)[:, None]
        own.biases[new, 1] += 2 * rng.standard_normal(count)  # makes a wavelet even or odd
        on[new], connections[new] = True, False
        connections[new[:, None], inputs] = linked
        if layout.gain_switches:
            feeds[new] = False
            feeds[new[:, None], outputs] = fed
        return individual.with_weights(weights).with_mask(mask)

    def with_scaled_states(self, individual: Population, states: Ints) -> Population:
        """The same network, in which these states, counted from 0, have a spread of 1."""
        layout, (inputs, values, _) = self.layout, self.visit(individual)
        weights = individual.weights.copy()
        own = layout.split(weights[0])
        for state in states:
            column, output = layout.n_inputs - layout.n_states + state, layout.n_measured + state
            with np.errstate(over="ignore", invalid="ignore"):
                spread = np.sqrt(np.sum(values[:, inputs == column] ** 2) / len(values))
            if 1e-9 < spread < 1e9:
                own.inputs[:, column] *= spread
                own.gains[self.n_linear :, output] /= spread
                own.inputs[output] /= spread
                own.bias[output] /= spread
        return individual.with_weights(weights)
