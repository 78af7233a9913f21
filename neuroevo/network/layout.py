"""Where each weight and switch of a network lies in its flat vectors.

    y = bias + sum over units j of  on_j * gain_j * activation_j(connected_j * w_j, x)

Weights are the output biases, then for each unit its input weights, two bias slots and one gain
an output. Switches are, for each unit, its own and then one an input. Growth only appends.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from neuroevo.common.arrays import Bools, Ints
from neuroevo.common.compiler import compiled
from neuroevo.common.errors import unknown_name
from neuroevo.common.limits import MAX_WEIGHTS, check_limit

# With s = w.x and the biases b and a:
#   linear s + b | tanh tanh(s + b) | sigmoid 1 / (1 + exp(-(s + b))) | sinusoid sin(s + b)
#   wavelet (s + a) exp(-(s + b)^2 / 2)
#   product exp(clip(w.log(p), -PRODUCT_LIMIT, PRODUCT_LIMIT)), p = max(1 + slope x, PRODUCT_FLOOR)
ACTIVATIONS = ("linear", "tanh", "sigmoid", "sinusoid", "wavelet", "product")
LINEAR, TANH, SIGMOID, SINUSOID, WAVELET, PRODUCT = range(len(ACTIVATIONS))
BIAS_SLOTS = 2
PRODUCT_FLOOR = 1e-3
PRODUCT_CEILING = 1e30  # on p, so that its logarithm is finite in float32
PRODUCT_LIMIT = 30.0


class Weights(NamedTuple):
    """Views into weight vectors. Any leading axes, such as individuals, come first."""

    bias: np.ndarray[Any, Any]  # outputs
    inputs: np.ndarray[Any, Any]  # units x inputs
    biases: np.ndarray[Any, Any]  # units x 2: b, then the wavelet's a
    gains: np.ndarray[Any, Any]  # units x outputs


class Switches(NamedTuple):
    """Views into masks. Any leading axes come first."""

    units: Bools  # units
    connections: Bools  # units x inputs


@compiled
def _mark_live(masks: Bools, codes: Ints, n_inputs: int, n_outputs: int, live: Bools) -> None:
    """`masks` and `live` are those of any number of networks, end to end."""
    switch = at = 0
    while at < len(live):
        for output in range(n_outputs):
            live[at + output] = True
        at += n_outputs
        for code in codes:
            on = masks[switch]
            for i in range(n_inputs + BIAS_SLOTS + n_outputs):
                live[at + i] = on and (i >= n_inputs or masks[switch + 1 + i])
            live[at + n_inputs] &= code != PRODUCT
            live[at + n_inputs + 1] &= code == WAVELET
            switch, at = switch + 1 + n_inputs, at + n_inputs + BIAS_SLOTS + n_outputs


@dataclass(frozen=True)
class Layout:
    """The shape of a network."""

    n_inputs: int
    n_outputs: int
    activations: tuple[str, ...]  # of each unit
    node_size: int = 1  # this many units in a row make one node

    def __post_init__(self) -> None:
        for name in set(self.activations) - set(ACTIVATIONS):
            raise unknown_name("activation", name, list(ACTIVATIONS))
        check_limit("weights", self.n_weights, MAX_WEIGHTS, "Use fewer nodes, inputs or lags.")

    @cached_property
    def n_units(self) -> int:
        return len(self.activations)

    @cached_property
    def n_weights(self) -> int:
        return self.n_outputs + self.n_units * self.unit_size

    @cached_property
    def n_switches(self) -> int:
        return self.n_units * (1 + self.n_inputs)

    @property
    def unit_size(self) -> int:
        """The number of weights that one unit takes up."""
        return self.n_inputs + BIAS_SLOTS + self.n_outputs

    @cached_property
    def codes(self) -> Ints:
        """Each unit's activation as its index in `ACTIVATIONS`."""
        return np.array([ACTIVATIONS.index(name) for name in self.activations], dtype=np.int64)

    @cached_property
    def kernel_shape(self) -> tuple[Ints, int, int]:
        """How a layout is passed to a kernel."""
        return self.codes, self.n_inputs, self.n_outputs

    @cached_property
    def has_products(self) -> bool:
        return "product" in self.activations

    def grown(self, activations: tuple[str, ...]) -> Layout:
        """This layout with more units at its end."""
        return replace(self, activations=self.activations + activations)

    def split(self, weights: np.ndarray[Any, Any]) -> Weights:
        """The parts of weight vectors. Writing to them writes to `weights`."""
        shape = (*weights.shape[:-1], self.n_units, self.unit_size)
        units = weights[..., self.n_outputs :].reshape(shape)
        gains_at = self.n_inputs + BIAS_SLOTS
        return Weights(
            weights[..., : self.n_outputs],
            units[..., : self.n_inputs],
            units[..., self.n_inputs : gains_at],
            units[..., gains_at:],
        )

    def switches(self, mask: Bools) -> Switches:
        """The parts of masks. Writing to them writes to `mask`."""
        units = mask.reshape(*mask.shape[:-1], self.n_units, 1 + self.n_inputs)
        return Switches(units[..., 0], units[..., 1:])

    def live(self, mask: Bools) -> Bools:
        """Which weights reach an output. Their count is a model's `n_parameters`."""
        if mask.shape[-1] != self.n_switches:  # compiled code checks no index
            raise ValueError(f"expected {self.n_switches} switches, got {mask.shape[-1]}")
        live = np.empty((*mask.shape[:-1], self.n_weights), np.bool_)
        _mark_live(np.ascontiguousarray(mask, np.bool_).ravel(), *self.kernel_shape, live.ravel())
        return live

    def count_nodes(self, mask: Bools) -> int:
        """The nodes of one network that have a unit switched on."""
        return len(
            {unit // self.node_size for unit in self.switches(mask).units.nonzero()[0].tolist()}
        )
