"""A model as one update function: (state, inputs) -> (next state, outputs), with its derivatives.

The state is one flat vector in the data's units. It holds each signal's past, newest first: the
inputs', the outputs', the innovations', and then the hidden states.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from neuroevo.common.arrays import Floats, Ints
from neuroevo.common.compiler import compiled
from neuroevo.common.limits import MAX_CELLS, check_limit
from neuroevo.network import layout
from neuroevo.network.description import Description

# Besides the activations, a node may be the clipped logarithm that product units read.
KINDS = (*layout.ACTIVATIONS, "base")
_BASE = KINDS.index("base")


class Program(NamedTuple):
    """A description's sums in order, as arrays. Operands are its x, and then the sums' results."""

    reads: Ints  # for each x: its signal, its lag, and where the signal starts in the state
    offsets: Floats  # for each x
    nodes: Ints  # for each sum: its kind, and its first term and the one after its last
    constants: Floats  # for each sum: its constant, and a wavelet's gap
    operands: Ints  # for each term
    coefficients: Floats  # for each term
    starts: Ints  # of each signal in the state, and then the state's size


@compiled
def _activate(kind: int, z: float, gap: float) -> tuple[float, float]:
    """The value and the slope."""
    if kind == layout.TANH:
        value = math.tanh(z)
        return value, 1 - value * value
    if kind == layout.SIGMOID:
        value = 1 / (1 + math.exp(-z))
        return value, value * (1 - value)
    if kind == layout.SINUSOID:
        return math.sin(z), math.cos(z)
    if kind == layout.WAVELET:
        bell = math.exp(-0.5 * z * z)
        return (z + gap) * bell, (1 - z * (z + gap)) * bell
    if kind == layout.HINGE:
        root = math.sqrt(z * z + layout.HINGE_ROUNDING)
        return (z + root) / 2, (1 + z / root) / 2
    if kind == layout.PRODUCT:
        if abs(z) > layout.PRODUCT_LIMIT:
            return math.exp(math.copysign(layout.PRODUCT_LIMIT, z)), 0.0
        return math.exp(z), math.exp(z)
    if kind == _BASE:
        if z < layout.PRODUCT_FLOOR:
            return math.log(layout.PRODUCT_FLOOR), 0.0
        if z > layout.PRODUCT_CEILING:
            return math.log(layout.PRODUCT_CEILING), 0.0
        return math.log(z), 1 / z
    return z, 1.0


@compiled
def _evaluate(program: Program, values: Floats, slopes: Floats) -> None:
    """Fill in the `values` that follow the x."""
    first = len(program.offsets)
    for node in range(len(program.nodes)):
        values[first + node] = 0
        total = values[first + node]  # of the program's own precision
        for term in range(program.nodes[node, 1], program.nodes[node, 2]):
            total += program.coefficients[term] * values[program.operands[term]]
        total += program.constants[node, 0]
        value, slope = _activate(program.nodes[node, 0], total, program.constants[node, 1])
        values[first + node], slopes[node] = value, slope


@compiled
def _run(
    program: Program, state: Floats, inputs: Floats, measured: Floats, outputs: Floats, rows: int
) -> None:
    """Advance the state. Rows lie end to end, and run free where `measured` ends or is NaN."""
    reads, starts = program.reads, program.starts
    n_inputs, n_outputs = len(inputs) // rows, len(outputs) // rows
    values = np.empty(len(reads) + len(program.nodes), state.dtype)
    slopes = np.empty(len(program.nodes), state.dtype)
    results = len(values) - (len(starts) - 1 - n_inputs - n_outputs)
    for row in range(rows):
        for x in range(len(reads)):
            signal, lag = reads[x, 0], reads[x, 1]
            read = state[reads[x, 2] + lag - 1] if lag else inputs[row * n_inputs + signal]
            values[x] = read - program.offsets[x]
        _evaluate(program, values, slopes)
        at = row * n_outputs
        seen = at < len(measured)
        for output in range(n_outputs):
            outputs[at + output] = values[results + output]
            seen = seen and not math.isnan(measured[at + output])
        passed = measured if seen else outputs
        for signal in range(len(starts) - 1):
            newest, own = starts[signal], signal - n_inputs
            for place in range(starts[signal + 1] - 1, newest, -1):
                state[place] = state[place - 1]
            if starts[signal + 1] == newest:
                continue
            if own < 0:
                state[newest] = inputs[row * n_inputs + signal]
            elif own < n_outputs:
                state[newest] = passed[at + own]
            elif own < 2 * n_outputs:
                state[newest] = passed[at + own - n_outputs] - outputs[at + own - n_outputs]
            else:
                state[newest] = values[results + own - n_outputs]


@compiled
def _differentiate(program: Program, x: Floats, results: Floats, jacobians: Floats) -> None:
    """For each row of x, the last sums and their derivatives, by a backward pass for each."""
    first, n_nodes, n_results = x.shape[1], len(program.nodes), results.shape[1]
    values, slopes, shares = np.empty(first + n_nodes), np.empty(n_nodes), np.empty(first + n_nodes)
    for row in range(len(x)):
        for i in range(first):
            values[i] = x[row, i]
        _evaluate(program, values, slopes)
        for result in range(n_results):
            own = first + n_nodes - n_results + result
            results[row, result] = values[own]
            for i in range(len(shares)):
                shares[i] = i == own
            for node in range(n_nodes - 1, -1, -1):
                share = shares[first + node] * slopes[node]
                if share != 0:
                    for term in range(program.nodes[node, 1], program.nodes[node, 2]):
                        shares[program.operands[term]] += share * program.coefficients[term]
            for i in range(first):
                jacobians[row, result, i] = shares[i]


def _program(description: Description, dtype: Any) -> Program:
    values, units, sums = description.values, description.units, description.sums
    firsts = {"x": 0, "p": len(values), "h": len(values) + len(description.bases)}
    heads = [("base", 0.0)] * len(description.bases) + [(u.activation, u.gap) for u in units]
    heads += [("linear", 0.0)] * (len(sums) - len(heads))
    names, gaps = zip(*heads, strict=True)
    ends = np.cumsum([0, *(len(total.terms) for total in sums)])
    reads = [(signal, lag, description.starts[signal]) for signal, lag, _ in values]
    return Program(
        np.array(reads, np.int64).reshape(-1, 3),
        np.array([value.offset for value in values], dtype),
        np.column_stack([[KINDS.index(name) for name in names], ends[:-1], ends[1:]]),
        np.column_stack([[total.constant for total in sums], gaps]).astype(dtype),
        np.array([firsts[letter] + at for total in sums for letter, at in total.terms], np.int64),
        np.array([factor for total in sums for factor in total.terms.values()], dtype),
        np.array(description.starts, np.int64),
    )


class Update:
    """The update function of one model. It trusts the shapes that it is given.

    A *sample* has a value for each signal, and the *results* are the outputs and the next hidden
    states.
    """

    def __init__(self, description: Description, precision: str = "float64") -> None:
        self.description, self.model = description, description.model
        self.dtype = np.dtype(precision)
        self.program = _program(description, self.dtype)
        self.n_inputs, self.n_outputs = len(self.model.input_names), len(self.model.output_names)
        self.size, self.n_signals = description.starts[-1], len(description.depths)
        self.outputs = slice(self.n_inputs, self.n_inputs + self.n_outputs)
        # The signal that each result is.
        self.results = np.r_[self.outputs, self.model.first_state : self.n_signals]
        self._unmeasured = np.empty(0, self.dtype)

    def step(self, state: Floats, inputs: Floats) -> Floats:
        """The outputs of one sample of a free run. The state is advanced in place."""
        outputs = np.empty(self.n_outputs, self.dtype)
        _run(self.program, state, inputs, self._unmeasured, outputs, 1)
        return outputs

    def run(self, state: Floats, inputs: Floats, measured: Floats | None = None) -> Floats:
        """The model's outputs for rows of inputs. The state is advanced in place."""
        outputs = np.empty((len(inputs), self.n_outputs), self.dtype)
        if len(inputs):
            given = (inputs, self._unmeasured if measured is None else measured)
            flat = [np.array(each, self.dtype, order="C").ravel() for each in given]
            _run(self.program, state, flat[0], flat[1], outputs.ravel(), len(inputs))
        return outputs

    def holding(self, sample: Floats) -> Floats:
        """The state in which each signal has always had this value. Those left out are zero."""
        whole = np.zeros(self.n_signals, self.dtype)
        whole[: len(sample)] = sample
        return np.repeat(whole, self.description.depths)

    def latest(self, state: Floats) -> Floats:
        """The hidden states within a state."""
        return state[self.size - self.model.n_states :]

    def started(self, inputs: Floats, measured: Floats) -> Floats:
        """The state after the first rows of a record, of which there are `longest_lag` or more."""
        state, first = np.zeros(self.size, self.dtype), self.model.longest_lag
        self.run(state, inputs[:first], measured[:first])
        state[self.description.starts[self.outputs.stop] :] = 0
        self.run(state, inputs[first:], measured[first:])
        return state

    def slopes(self, samples: Floats) -> tuple[Floats, Floats]:
        """The results, and their derivatives by each x, if every signal has long been constant.

        From rows x signals, to rows x results and rows x results x the description's values.
        """
        x = np.ascontiguousarray(samples[:, self.program.reads[:, 0]] - self.program.offsets)
        results = np.empty((len(x), len(self.results)))
        jacobians = np.empty((*results.shape, x.shape[1]))
        _differentiate(self.program, x, results, jacobians)
        return results, jacobians

    def matrices(self, jacobian: Floats, inputs: bool = True) -> tuple[Floats, ...]:
        """A, B, C and D from one row of `slopes`. Without `inputs`, their past is left out."""
        starts = self.program.starts - (0 if inputs else self.program.starts[self.n_inputs])
        signals, lags, _ = self.program.reads.T
        size, kept = int(starts[-1]), inputs | (signals >= self.n_inputs)
        check_limit("values in a state matrix", size**2, MAX_CELLS, "Fit fewer lags.")
        # By the state, and then by the inputs.
        sample = np.zeros((self.n_signals, size + self.n_inputs))
        sample[: self.n_inputs, size:] = np.eye(self.n_inputs)
        places = np.where(lags > 0, starts[signals] + lags - 1, size + signals)
        sample[np.ix_(self.results, places[kept])] = jacobian[:, kept]
        following = np.eye(size, size + self.n_inputs, -1)
        remembered = (np.diff(starts) > 0) & (starts[:-1] >= 0)
        following[starts[:-1][remembered]] = sample[remembered]
        return (*np.hsplit(following, [size]), *np.hsplit(sample[self.outputs], [size]))
