"""A Gaussian prior on a network's weights, whose variances are set by the evidence (MacKay)."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from neuroevo import Floats, Ints, Layout
from neuroevo_plugins.auto.arena import Arena

# Weights of one group share a variance. The nonlinear units' input weights share a covariance.
FLAT, LINEAR, BIASES, GAINS, INPUTS = range(5)
FLAT_VARIANCE = 1e4
# An expected variance counts as this many weights beside those observed.
TRUST, FEATURE_TRUST, DIRECTION_TRUST = 1.0, 0.3, 0.05


@dataclass(frozen=True, eq=False)
class Prior:
    """The first units of a layout, one an output, are the linear path."""

    expected: Floats  # each group's variance before the data has spoken
    variances: Floats  # of each group before INPUTS
    covariance: Floats  # features x features
    n_shrunk: int  # the linear path's weights from this feature on are flat
    # Whether units are drawn to common directions, and not only to common features.
    aligned: bool = False

    @classmethod
    def of(cls, arena: Arena) -> Prior:
        """Shrinking the linear path's fed-back outputs would move its poles, so they are flat."""
        n_features, step = len(arena.regressors), arena.output_step
        n_measured = sum(each.signal < arena.data.n_inputs for each in arena.regressors)
        linear = np.sum(arena.linear_fit[0][:n_measured] ** 2) / max(1, n_measured) + step**2
        inputs = 1 / math.sqrt(max(1, n_features))
        expected = np.array([FLAT_VARIANCE, linear, 1.0, step**2, inputs])
        return cls(expected, expected[:INPUTS], inputs * np.eye(n_features), n_measured)

    def precision(self, layout: Layout) -> Floats:
        """The inverse covariance of all weights."""
        precision = np.diag(np.append(1 / self.variances, 0.0)[_groups(layout, self.n_shrunk)])
        units = _input_positions(layout)
        precision[units[:, :, None], units[:, None, :]] = self._input_precision
        return precision

    def estimated(self, layout: Layout, weights: Floats, resolution: Floats) -> Prior:
        """`resolution`, weights x weights, says how far the data, not the prior, sets each."""
        groups = _groups(layout, self.n_shrunk)
        counts = np.bincount(groups, resolution.diagonal().clip(0, 1), INPUTS + 1)
        squares = np.bincount(groups, weights**2, INPUTS + 1)
        variances = (squares + TRUST * self.expected) / (counts + TRUST)
        variances[FLAT] = FLAT_VARIANCE

        units = _input_positions(layout)
        inputs, resolved = weights[units], resolution[units[:, :, None], units[:, None, :]].sum(0)
        axes = np.linalg.eigh(inputs.T @ inputs)[1] if self.aligned else np.eye(layout.n_inputs)
        trust = DIRECTION_TRUST if self.aligned else FEATURE_TRUST
        # The variance along each axis is drawn towards that of all axes.
        along = np.sum((inputs @ axes) ** 2, axis=0) + trust * variances[INPUTS]
        along /= np.sum(axes * (resolved @ axes), axis=0).clip(0, len(units)) + trust
        return replace(self, variances=variances[:INPUTS], covariance=axes * along @ axes.T)

    def with_room_for(self, inputs: Floats, n_units: int) -> Prior:
        """Wide enough not to flatten new units with these input weights before they are trained."""
        spread = inputs.T @ inputs / n_units
        spread = spread if self.aligned else np.diag(spread.diagonal())
        return replace(self, covariance=self.covariance + spread)

    def in_basis(self, basis: Floats) -> Prior:
        """For the weights `inputs @ basis`."""
        covariance = np.diag((basis.T @ self.covariance @ basis).diagonal())
        return replace(self, covariance=covariance, n_shrunk=0, aligned=False)

    @functools.cached_property
    def _input_precision(self) -> Floats:
        return np.linalg.inv(self.covariance)


@functools.lru_cache(16)
def _groups(layout: Layout, n_shrunk: int) -> Ints:
    groups, path = np.full(layout.n_weights, FLAT), layout.n_outputs
    parts = layout.split(groups)
    parts.inputs[:path, :n_shrunk] = LINEAR
    parts.inputs[path:], parts.biases[path:], parts.gains[path:] = INPUTS, BIASES, GAINS
    return groups


@functools.lru_cache(16)
def _input_positions(layout: Layout) -> Ints:
    """Nonlinear units x features."""
    return layout.split(np.arange(layout.n_weights)).inputs[layout.n_outputs :]
