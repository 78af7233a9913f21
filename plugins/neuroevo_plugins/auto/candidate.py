"""A network under construction: a linear path, then nonlinear units, under a prior."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neuroevo import Bools, Design, Floats, Ints, Layout, Model
from neuroevo_plugins.auto.arena import Arena
from neuroevo_plugins.auto.prior import Prior


@dataclass(frozen=True, eq=False)
class Candidate:
    """The first units, one an output, are the linear path."""

    arena: Arena
    layout: Layout
    weights: Floats
    mask: Bools
    prior: Prior
    # The errors' variance over the number of independent ones: the prior's weight in the loss.
    uncertainty: float = 0.0
    # Above 1, less of the error is taken for noise, so the prior holds the weights less.
    boldness: float = 1.0

    @classmethod
    def constant(cls, arena: Arena) -> Candidate:
        """The training mean: a linear path that is switched off."""
        n_outputs = arena.data.n_outputs
        layout = Layout(len(arena.regressors), n_outputs, ("linear",) * n_outputs)
        weights, mask = np.zeros(layout.n_weights), np.zeros(layout.n_switches, dtype=np.bool_)
        layout.split(weights).gains[...] = np.eye(n_outputs)
        return cls(arena, layout, weights, mask, Prior.of(arena))

    @classmethod
    def linear(cls, arena: Arena) -> Candidate:
        """The linear path alone, fitted one step ahead."""
        empty, (coefficients, _) = cls.constant(arena), arena.linear_fit
        parts = empty.layout.split(empty.weights)
        parts.inputs[...], parts.bias[...] = coefficients[:-1].T, coefficients[-1]
        return replace(empty, mask=~empty.mask)

    @property
    def n_nonlinear(self) -> int:
        return self.layout.n_units - self.layout.n_outputs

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

    @property
    def model(self) -> Model:
        return self.arena.data.model(self.arena.view, self.layout, self.weights, self.mask)

    def precision(self) -> Floats:
        """The prior's, over the free weights."""
        return self.prior.precision(self.layout).take(self.free, 0).take(self.free, 1)

    def on_plain_lags(self) -> Candidate:
        """The same network reading the lags themselves, where a connection is one lag."""
        basis = self.arena.view.basis
        if basis is None:
            return self
        weights = self.weights * self.layout.live(self.mask)
        inputs = self.layout.split(weights).inputs
        inputs[...] = inputs @ basis
        arena = replace(self.arena, view=Design(self.arena.regressors, self.arena.rows))
        return replace(self, arena=arena, weights=weights, prior=self.prior.in_basis(basis))

    def with_units(self, activations: tuple[str, ...], weights: Floats) -> Candidate:
        """With more units, fully connected. `weights` has a row for each."""
        layout = self.layout.grown(activations)
        switches = np.ones(layout.n_switches - len(self.mask), dtype=np.bool_)
        weights, mask = np.append(self.weights, weights), np.append(self.mask, switches)
        return replace(self, layout=layout, weights=weights, mask=mask)
