"""Run folders with models whose weights are chosen, so that no search is needed."""

import json

import numpy as np

from neuroevo.data.dataset import Dataset, Dynamics, Record
from neuroevo.network.layout import Layout
from neuroevo.network.model import Model
from neuroevo.network.terms import Regressor, Scaling


def record(rows, inputs=1, outputs=1, seed=0):
    """y(k) = 0.5 y(k-1) + the inputs at k-1 + noise."""
    rng = np.random.default_rng(seed)
    u, y = rng.normal(size=(rows, inputs)), 0.1 * rng.normal(size=(rows, outputs))
    for k in range(1, rows):
        y[k] += 0.5 * y[k - 1] + u[k - 1].sum()
    return Record(u, y)


def series(train, test, input_names=("u",), output_names=("y",)):
    lags = ((1,),) * len(input_names), ((1,),) * len(output_names)
    return Dataset(tuple(train), tuple(test), input_names, output_names, Dynamics(*lags, warmup=5))


def model_of(dataset, activations, regressors, fill, **fields):
    """`fill(weights, switches)` sets the network, which sees the signals unscaled."""
    count = len(dataset.input_names + dataset.output_names)
    layout = Layout(len(regressors), len(dataset.output_names), activations)
    weights, mask = np.zeros(layout.n_weights), np.ones(layout.n_switches, dtype=bool)
    fill(layout.split(weights), layout.switches(mask))
    scaling = Scaling(np.zeros(count), np.ones(count), -np.ones(count), np.ones(count))
    names = dataset.input_names, dataset.output_names
    regressors = tuple(Regressor(*each) for each in regressors)
    dynamic = dataset.dynamics is not None
    return Model(*names, dynamic, regressors, layout, weights, mask, scaling, 0, **fields)


def linear_model(dataset, feedback=0.5, **fields):
    """The plant of `record`, if the feedback is left as it is."""
    inputs, outputs = len(dataset.input_names), len(dataset.output_names)

    def fill(weights, _):
        weights.inputs[...] = np.hstack([np.ones((outputs, inputs)), feedback * np.eye(outputs)])
        weights.gains[...] = np.eye(outputs)

    regressors = [(signal, 1) for signal in range(inputs + outputs)]
    return model_of(dataset, ("linear",) * outputs, regressors, fill, **fields)


def run_folder(folder, model, errors=(3.0, 0.4, 0.1), scores=None):
    folder.mkdir(parents=True, exist_ok=True)
    rows = [f"{g},{20 * (g + 1)},{0.01 * (g + 1)},{error}" for g, error in enumerate(errors)]
    (folder / "curve.csv").write_text("\n".join(["generation,evaluations,seconds,error", *rows]))
    result = {"best_value": errors[-1]}
    if model:
        model.save(folder / "model.json")
        result = {"n_parameters": model.n_parameters, "train_rmse": 0.1, "test_rmse": None}
    (folder / "result.json").write_text(json.dumps(scores or result))
    return folder
