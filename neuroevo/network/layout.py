"""Where each weight and switch of a network lies in its flat vectors.

    y = bias + sum over units j of  on_j * gain_j * activation_j(connected_j * w_j, x)

Weights are the output biases, then for each unit its input weights, two bias slots and one gain
an output. Switches are, for each unit, its own, one an input and, with `gain_switches`, one an
output. Growth only appends. The last `n_states` outputs are states, which nobody measured.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from neuroevo.common.arrays import Bools, Ints
from neuroevo.common.compiler import compiled
from neuroevo.common.errors import unknown_name
from neuroevo.common.limits import MAX_WEIGHTS, check_limit

# With s = w.x and the biases b and a:
#   linear s + b | tanh tanh(s + b) | sigmoid 1 / (1 + exp(-(s + b))) | sinusoid sin(s + b)
#   wavelet (s + a) exp(-(s + b)^2 / 2) | hinge (z + sqrt(z^2 + HINGE_ROUNDING)) / 2, z = s + b
#   product exp(clip(w.log(p), -PRODUCT_LIMIT, PRODUCT_LIMIT)), p = max(1 + slope x, PRODUCT_FLOOR)
ACTIVATIONS = ("linear", "tanh", "sigmoid", "sinusoid", "wavelet", "hinge", "product")
LINEAR, TANH, SIGMOID, SINUSOID, WAVELET, HINGE, PRODUCT = range(len(ACTIVATIONS))
BIAS_SLOTS = 2
HINGE_ROUNDING = 1 / 16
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
    gains: Bools  # units x outputs; not to be written to in a layout without `gain_switches`


class Part(NamedTuple):
    """Some of a network, and where it lies in the whole."""

    layout: Layout
    weights: Ints
    switches: Ints
    units: Ints
    inputs: Ints
    outputs: Ints


@compiled
def _mark_live(
    masks: Bools, codes: Ints, n_inputs: int, n_outputs: int, n_gains: int, live: Bools
) -> None:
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
            for i in range(n_gains):
                live[at + n_inputs + BIAS_SLOTS + i] &= masks[switch + 1 + n_inputs + i]
            live[at + n_inputs] &= code != PRODUCT
            live[at + n_inputs + 1] &= code == WAVELET
            switch += 1 + n_inputs + n_gains
            at += n_inputs + BIAS_SLOTS + n_outputs


@compiled
def _places(flags: Bools) -> Ints:
    places, count = np.empty(len(flags), np.int64), 0
    for i in range(len(flags)):
        places[count] = i
        count += flags[i]
    return places[:count]


@compiled
def _working_part(
    mask: Bools, n_inputs: int, n_outputs: int, n_states: int
) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    (n_units, stride), size = mask.shape, n_inputs + BIAS_SLOTS + n_outputs
    gated = stride > 1 + n_inputs
    units, inputs = np.zeros(n_units, np.bool_), np.zeros(n_inputs, np.bool_)
    outputs, found = np.zeros(n_outputs, np.bool_), True
    while found:  # each round goes one step further back in time
        found = False
        for output in range(n_outputs):
            is_measured = output < n_outputs - n_states
            if outputs[output] or not (is_measured or inputs[n_inputs - n_outputs + output]):
                continue
            outputs[output] = found = True
            for unit in range(n_units):
                if mask[unit, 0] and (not gated or mask[unit, 1 + n_inputs + output]):
                    units[unit] = True
                    for i in range(n_inputs):
                        inputs[i] |= mask[unit, 1 + i]
    weights = np.zeros(n_outputs + n_units * size, np.bool_)
    switches = np.zeros(n_units * stride, np.bool_)
    for output in range(n_outputs):
        weights[output] = outputs[output]
    for unit in _places(units):
        at, switch = n_outputs + unit * size, unit * stride
        switches[switch] = weights[at + n_inputs] = weights[at + n_inputs + 1] = True
        for i in range(n_inputs):
            weights[at + i] = switches[switch + 1 + i] = inputs[i]
        for output in range(n_outputs):
            weights[at + n_inputs + BIAS_SLOTS + output] = outputs[output]
            if gated:
                switches[switch + 1 + n_inputs + output] = outputs[output]
    return _places(units), _places(inputs), _places(outputs), _places(weights), _places(switches)


@dataclass(frozen=True)
class Layout:
    """The shape of a network."""

    n_inputs: int
    n_outputs: int
    activations: tuple[str, ...]  # of each unit
    node_size: int = 1  # this many units in a row make one node
    n_states: int = 0  # of the outputs
    gain_switches: bool = False  # without them, a unit that is on feeds every output

    def __post_init__(self) -> None:
        for name in set(self.activations) - set(ACTIVATIONS):
            raise unknown_name("activation", name, list(ACTIVATIONS))
        check_limit("weights", self.n_weights, MAX_WEIGHTS, "Use fewer nodes, inputs or lags.")

    def __setstate__(self, state: dict[str, Any]) -> None:
        # What was cached, such as the activations' codes, may be another version's.
        vars(self).update({f.name: state[f.name] for f in fields(self) if f.name in state})

    @property
    def n_measured(self) -> int:
        """The outputs that are not states."""
        return self.n_outputs - self.n_states

    @cached_property
    def n_units(self) -> int:
        return len(self.activations)

    @cached_property
    def n_weights(self) -> int:
        return self.n_outputs + self.n_units * self.unit_size

    @cached_property
    def n_switches(self) -> int:
        return self.n_units * self._switches_a_unit

    @property
    def _switches_a_unit(self) -> int:
        return 1 + self.n_inputs + self.gain_switches * self.n_outputs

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

    @cached_property
    def turns_back(self) -> Bools:
        """For each unit, whether it both rises and falls."""
        return np.isin(self.codes, (SINUSOID, WAVELET))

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
        units = mask.reshape(*mask.shape[:-1], self.n_units, self._switches_a_unit)
        gains = units[..., 1 + self.n_inputs :]
        if not self.gain_switches:
            gains = np.broadcast_to(np.True_, (*units.shape[:-1], self.n_outputs))
        return Switches(units[..., 0], units[..., 1 : 1 + self.n_inputs], gains)

    def live(self, mask: Bools) -> Bools:
        """Which weights reach an output. Their count is a model's `n_parameters`."""
        if mask.shape[-1] != self.n_switches:  # compiled code checks no index
            raise ValueError(f"expected {self.n_switches} switches, got {mask.shape[-1]}")
        live = np.empty((*mask.shape[:-1], self.n_weights), np.bool_)
        masks = np.ascontiguousarray(mask, np.bool_).ravel()
        _mark_live(masks, *self.kernel_shape, self.gain_switches * self.n_outputs, live.ravel())
        return live

    def working_part(self, mask: Bools) -> Part:
        """The units, inputs and states of one network that reach a measured output.

        The last `n_states` inputs must be the states.
        """
        if mask.shape != (self.n_switches,):  # compiled code checks no index
            raise ValueError(f"expected {self.n_switches} switches, got {mask.shape}")
        units, inputs, outputs, weights, switches = _working_part(
            np.array(mask, np.bool_).reshape(self.n_units, self._switches_a_unit),
            self.n_inputs,
            self.n_outputs,
            self.n_states,
        )
        names = tuple([self.activations[unit] for unit in units.tolist()])
        n_states = len(outputs) - self.n_measured
        layout = _layout(len(inputs), len(outputs), names, 1, n_states, self.gain_switches)
        return Part(layout, weights, switches, units, inputs, outputs)

    def count_nodes(self, mask: Bools) -> int:
        """The nodes of one network that have a unit switched on."""
        return len(
            {unit // self.node_size for unit in self.switches(mask).units.nonzero()[0].tolist()}
        )


# A search meets the same shapes again and again, and each caches what it has worked out.
_layout = lru_cache(4096)(Layout)
