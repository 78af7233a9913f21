"""A network under construction: a linear path, then nonlinear units, under a Gaussian prior."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from neuroevo import Bools, Floats, Ints, Layout, Model
from neuroevo_plugins.auto.arena import Arena

# Weights of one group share a prior variance. The groups from INPUTS on are one a feature.
FLAT, LINEAR, BIASES, GAINS, INPUTS = range(5)
FLAT_VARIANCE = 1e4


@dataclass(frozen=True, eq=False)
class Candidate:
    """The first units, one an output, are the linear path."""

    arena: Arena
    layout: Layout
    weights: Floats
    mask: Bools
    variances: Floats  # of each group's prior
    # The variance of the errors over the number of independent ones: the prior's weight in the loss.
    uncertainty: float = 0.0
    rung: int = 0  # of the arena's ladder: the error that it was last trained on
    # These three are known once the candidate is validated.
    validation_mse: float = math.inf
    score: float = math.inf  # the logarithm of the validation RMSE, plus a charge for freedom
    fold_shifts: list[Floats] = field(default_factory=list)  # how weights move without each fold

    @classmethod
    def linear(cls, arena: Arena) -> Candidate:
        """The linear path alone, fitted one step ahead."""
        n_outputs = arena.data.n_outputs
        layout = Layout(len(arena.regressors), n_outputs, ("linear",) * n_outputs)
        weights, (coefficients, _) = np.zeros(layout.n_weights), arena.linear_fit
        parts = layout.split(weights)
        parts.inputs[...], parts.bias[...] = coefficients[:-1].T, coefficients[-1]
        parts.gains[...] = np.eye(n_outputs)
        mask = np.ones(layout.n_switches, dtype=np.bool_)
        return cls(arena, layout, weights, mask, expected_variances(arena))

    @property
    def n_nonlinear(self) -> int:
        return self.layout.n_units - self.layout.n_outputs

    @cached_property
    def groups(self) -> Ints:
        """The prior group of each weight."""
        groups, path = np.full(self.layout.n_weights, FLAT), self.layout.n_outputs
        parts = self.layout.split(groups)
        # Shrinking the linear path of a dynamic model would move its poles.
        parts.inputs[:path] = FLAT if self.arena.data.dynamics else LINEAR
        parts.inputs[path:] = INPUTS + np.arange(self.layout.n_inputs)
        parts.biases[path:], parts.gains[path:] = BIASES, GAINS
        return groups

    @cached_property
    def trainable(self) -> Bools:
        """All but the linear path's biases and gains, which would only repeat other weights."""
        trainable = np.ones(self.layout.n_weights, dtype=np.bool_)
        parts, path = self.layout.split(trainable), self.layout.n_outputs
        parts.biases[:path] = parts.gains[:path] = False
        return trainable

    @cached_property
    def free(self) -> Ints:
        """The weights that training moves."""
        return np.flatnonzero(self.layout.live(self.mask) & self.trainable)

    @cached_property
    def decay(self) -> Floats:
        """What each weight's square adds to the loss."""
        return self.trainable * self.uncertainty / self.variances[self.groups]

    @cached_property
    def model(self) -> Model:
        return self.arena.data.model(self.arena.design, self.layout, self.weights, self.mask)

    def with_units(self, activations: tuple[str, ...], weights: Floats) -> Candidate:
        """With more units, fully connected. `weights` has a row for each."""
        layout = self.layout.grown(activations)
        switches = np.ones(layout.n_switches - len(self.mask), dtype=np.bool_)
        weights, mask = np.append(self.weights, weights), np.append(self.mask, switches)
        return replace(self, layout=layout, weights=weights, mask=mask)


def output_step(arena: Arena) -> float:
    """About how much the nonlinear units have to add to an output in one step."""
    return max(1e-9, float(np.sqrt(np.mean(arena.linear_fit[1] ** 2))))


def expected_variances(arena: Arena) -> Floats:
    """Each group's prior variance before the data has spoken."""
    n_features = len(arena.regressors)
    own = [FLAT_VARIANCE, 1.0, 1.0, output_step(arena) ** 2]
    return np.array(own + [1 / math.sqrt(max(1, n_features))] * n_features)
