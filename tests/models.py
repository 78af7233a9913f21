"""Random models of every shape, and what they should give by a plain loop."""

from dataclasses import replace

import numpy as np

from neuroevo import ACTIVATIONS, FixedTerm, Layout, Model, Regressor
from neuroevo.data.dataset import Category
from neuroevo.network.terms import Scaling
from tests import reference

HOSTILE = (
    "flow (m3/s)",
    'a*/ b"\\',
    "x\n%{ end\u2028'''\r",
    "=1+2??/",
    "$_#&{{ 7 }}^~",
    "h1",
    "°C",
)


def random_model(
    activations=ACTIVATIONS,
    inputs=("u", "v"),
    outputs=("y",),
    lags=None,
    fixed=(),
    centre=2.0,
    scale=0.7,
    density=1.0,
    seed=0,
    states=0,
    innovation_lags=(),
    warmup=0,
):
    """`lags` has a list for each signal, and makes the model dynamic."""
    rng, n_signals = np.random.default_rng(seed), len(inputs + outputs)
    each = [[0]] * len(inputs) if lags is None else lags
    each = [*each, *[innovation_lags] * len(outputs), *[[1]] * states]
    regressors = tuple(Regressor(signal, lag) for signal, own in enumerate(each) for lag in own)
    layout = Layout(
        len(regressors), len(outputs) + states, tuple(activations), 1, states, states > 0
    )
    scales = scale * rng.uniform(0.5, 1.5, n_signals)
    centres = centre + scales * rng.uniform(-1, 1, n_signals)
    mask = rng.random(layout.n_switches) < density
    return Model(
        inputs,
        outputs,
        lags is not None,
        regressors,
        layout,
        rng.uniform(-0.4, 0.4, layout.n_weights),
        mask,
        Scaling(centres, scales, centres - 2 * scales, centres + 2 * scales),
        layout.count_nodes(mask),
        tuple(FixedTerm(*term) for term in fixed),
        None if lags is None else 0.25,
        warmup,
    )


def from_equation(linear, tanh=(), constant=0.0, sample_time=1.0):
    """y = linear + sum of gain * tanh(terms) + constant, for u and y from -2 to 2.

    Terms are coefficients by name and lag, as in {("y", 1): 0.9}.
    """
    units = [(1.0, linear), *tanh]
    reads = sorted({read for _, terms in units for read in terms})
    layout = Layout(len(reads), 1, ("linear", *["tanh"] * len(tanh)))
    weights = np.zeros(layout.n_weights)
    parts = layout.split(weights)
    parts.bias[0], parts.gains[:, 0] = constant, [gain for gain, _ in units]
    parts.inputs[...] = [[terms.get(read, 0) for read in reads] for _, terms in units]
    return Model(
        ("u",),
        ("y",),
        True,
        tuple(Regressor("uy".index(name), lag) for name, lag in reads),
        layout,
        weights,
        np.ones(layout.n_switches, bool),
        Scaling(np.zeros(2), np.ones(2), np.full(2, -2.0), np.full(2, 2.0)),
        len(units),
        sample_time=sample_time,
    )


def with_category(labels=("A", "B", "C"), name="grade", **options):
    """A model of the inputs u, a category and v."""
    model = random_model(inputs=("u", *(f"{name}={label}" for label in labels), "v"), **options)
    own, scaling = slice(1, 1 + len(labels)), model.scaling
    scaling.centre[own], scaling.lowest[own], scaling.highest[own] = 1 / len(labels), 0, 1
    return replace(model, categories=(Category(name, labels, 1),))


def random_record(model, rows=40, seed=1, reach=1.9):
    """Inputs and outputs. They lie in the training range while `reach` is below 2."""
    scaling = model.scaling
    draws = np.random.default_rng(seed).uniform(-reach, reach, (rows, len(scaling.scale)))
    signals = scaling.centre + scaling.scale * draws
    for _, labels, first in model.categories:
        own = slice(first, first + len(labels))
        signals[:, own] = np.eye(len(labels))[draws[:, own].argmax(axis=1)]
    return np.hsplit(signals, [len(model.input_names)])


def plain_row(model, signals, k):
    """The outputs of row k, from the signals as they stand."""
    centre, scale, n_inputs = model.scaling.centre, model.scaling.scale, len(model.input_names)
    x = np.array([(signals[k - lag, at] - centre[at]) / scale[at] for at, lag in model.regressors])
    y = reference.predict(model.layout, model.weights, model.mask, x, model.product_slopes)
    y = centre[n_inputs:] + scale[n_inputs:] * y
    for source, lag, output, gain in model.fixed_terms:
        y[output] += gain * signals[k - lag, source]
    return y


def plain_observer(model, inputs, first_outputs):
    """A model's own outputs from its longest lag on, following `first_outputs` while they last."""
    centre, scale, n_inputs = model.scaling.centre, model.scaling.scale, inputs.shape[1]
    n_outputs, own = len(model.output_names), slice(inputs.shape[1], None)
    signals = np.hstack([inputs, np.zeros((len(inputs), n_outputs))])
    signals[: len(first_outputs), own] = first_outputs
    signals, fixed = (signals - centre) / scale, np.zeros((len(inputs), n_outputs))
    rows = np.arange(model.longest_lag, len(inputs))
    for source, lag, output, gain in model.fixed_terms:
        fixed[rows, output] += gain * inputs[rows - lag, source] / scale[n_inputs + output]

    def network(x):
        return reference.predict(model.layout, model.weights, model.mask, x, model.product_slopes)

    observed = (rows < len(first_outputs)) & ~np.isnan(signals[rows, own]).any(axis=1)
    run = reference.free_run(
        network, signals, model.regressors, rows, rows == rows[0], fixed, None, observed
    )
    outputs = np.full((len(inputs), n_outputs), np.nan)
    outputs[rows] = centre[own] + scale[own] * run[:, :n_outputs]
    return outputs


def plain_run(model, inputs, first_outputs):
    if model.is_observer:
        run = plain_observer(model, inputs, first_outputs)
        return np.vstack([first_outputs, run[len(first_outputs) :]])
    signals = np.hstack([inputs, np.zeros((len(inputs), len(model.output_names)))])
    outputs = signals[:, inputs.shape[1] :]
    outputs[: len(first_outputs)] = first_outputs
    for k in range(len(first_outputs), len(inputs)):
        outputs[k] = plain_row(model, signals, k)
    return outputs
