"""A model as a few weighted sums in the data's own units, from which every export is written.

x_i = signal(k - lag) - offset
p_i = log(clip(sum over x, PRODUCT_FLOOR, PRODUCT_CEILING))    what product units read
z_j = sum over x, or over p;  h_j = activation(z_j)
y_o = sum over x and h                                          linear units and fixed terms in x
s_n = sum over x and h                                          the next hidden states

Signals are numbered as in `Regressor`, and an innovation is in its output's units.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neuroevo.common.errors import require
from neuroevo.data.dataset import Category
from neuroevo.network.terms import Regressor

if TYPE_CHECKING:
    from neuroevo.network.model import Model

# A signal this many standard deviations from zero keeps an offset. Folding that into the
# constants would cost digits.
_FAR_FROM_ZERO = 10.0


class Operand(NamedTuple):
    """One of the x, p or h."""

    letter: str
    number: int  # from 0


class Value(NamedTuple):
    """An x."""

    signal: int
    lag: int
    offset: float


class Sum(NamedTuple):
    """The constant plus each operand times its coefficient."""

    terms: dict[Operand, float]
    constant: float


class Unit(NamedTuple):
    """A z and its h."""

    activation: str  # never linear
    argument: Sum
    gap: float  # a wavelet is (z + gap) exp(-z^2 / 2)


@dataclass(frozen=True)
class Description:
    """The sums, and the model for its names and sizes."""

    model: Model
    values: list[Value]
    bases: list[Sum]  # of the p
    units: list[Unit]
    outputs: list[Sum]
    states: list[Sum]

    @cached_property
    def depths(self) -> list[int]:
        """How many past samples of each signal the model remembers."""
        depths = [0] * (self.model.first_state + len(self.states))
        for signal, lag, _ in self.values:
            depths[signal] = max(depths[signal], lag)
        return depths

    @cached_property
    def starts(self) -> list[int]:
        """Where each signal's past lies in the flat state, newest first. The last is its size."""
        return [0, *itertools.accumulate(self.depths)]

    @cached_property
    def columns(self) -> list[Category]:
        """The inputs as their user knows them. A column of numbers has no labels."""
        categories = {each.first: each for each in self.model.categories}
        later = {each.first + i for each in categories.values() for i in range(1, len(each.labels))}
        return [
            categories.get(at, Category(name, (), at))
            for at, name in enumerate(self.model.input_names)
            if at not in later
        ]

    @property
    def sums(self) -> list[Sum]:
        """All of them, in the order in which they are worked out."""
        return [*self.bases, *(unit.argument for unit in self.units), *self.outputs, *self.states]


def describe(model: Model) -> Description:
    """Fold the scaling, the linear units and the fixed terms into the weights."""
    centre, scale = model.scaling.centre.tolist(), model.scaling.scale.tolist()
    parts = model.layout.split(np.where(model.layout.live(model.mask), model.weights, 0.0))
    n_inputs, in_use = len(model.input_names), parts.gains.any(axis=1)
    n_outputs, reads = len(model.output_names), sorted({*model.reads, *model.regressors})
    gives = list(zip(centre[n_inputs:], scale[n_inputs:], strict=True))
    gives += [(0.0, 1.0)] * model.n_states
    centre += [0.0] * (n_outputs + model.n_states)
    scale += [size for _, size in gives]
    values = [Value(at, lag, _offset(centre[at], scale[at])) for at, lag in reads]
    x = {read: Operand("x", number) for number, read in enumerate(reads)}
    standardised = []
    for read in model.regressors:
        at, offset = read.signal, values[x[read].number].offset
        standardised.append(Sum({x[read]: 1 / scale[at]}, (offset - centre[at]) / scale[at]))
    products = np.array([name == "product" for name in model.layout.activations], dtype=np.bool_)
    in_products = np.flatnonzero(parts.inputs[products & in_use].any(axis=0)).tolist()
    bases = [_base(standardised[i], float(model.product_slopes[i])) for i in in_products]

    units: list[Unit] = []
    hidden: list[Sum] = []  # what each unit in use gives to the outputs
    for unit in np.flatnonzero(in_use):
        activation, weights = model.layout.activations[unit], parts.inputs[unit].tolist()
        bias, second_bias = parts.biases[unit].tolist()
        if activation == "product":
            powers = {Operand("p", p): weights[i] for p, i in enumerate(in_products) if weights[i]}
            argument = Sum(powers, 0.0)
        else:
            argument = _combined(list(zip(weights, standardised, strict=True)), bias)
        if activation == "linear":
            hidden.append(argument)
        else:
            hidden.append(Sum({Operand("h", len(units)): 1.0}, 0.0))
            units.append(Unit(activation, argument, second_bias - bias))

    outputs = []
    for output, (middle, size) in enumerate(gives):
        shares = list(zip((size * parts.gains[in_use, output]).tolist(), hidden, strict=True))
        for term in model.fixed_terms:
            if term.output == output:
                source = x[Regressor(term.input, term.lag)]
                shares.append((term.gain, Sum({source: 1.0}, values[source.number].offset)))
        outputs.append(_combined(shares, middle + size * float(parts.bias[output])))
    return Description(model, values, bases, units, outputs[:n_outputs], outputs[n_outputs:])


def _offset(centre: float, scale: float) -> float:
    """Zero, or a short number near the centre."""
    if abs(centre) <= _FAR_FROM_ZERO * scale:
        return 0.0
    return round(centre, -math.floor(math.log10(scale)))


def _base(standardised: Sum, slope: float) -> Sum:
    base = _combined([(slope, standardised)], 1.0)
    # With the origin at zero, as in a power law, only rounding is left of the constant.
    return base._replace(constant=0.0) if abs(base.constant) < 1e-15 else base


def _combined(shares: list[tuple[float, Sum]], constant: float) -> Sum:
    """The constant plus each sum times its factor, with like terms collected."""
    addends: dict[Operand, list[float]] = {}
    constants = [constant]
    for factor, part in shares:
        constants.append(factor * part.constant)
        for operand, coefficient in part.terms.items():
            addends.setdefault(operand, []).append(factor * coefficient)
    require(
        all(math.isfinite(sum(each)) for each in (constants, *addends.values())),
        "The model's weights overflow in the data's units. Rescale the data and fit it again.",
    )
    totals = {operand: math.fsum(each) for operand, each in addends.items()}
    return Sum({operand: total for operand, total in totals.items() if total}, math.fsum(constants))
