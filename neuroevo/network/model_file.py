"""The format of `model.json`."""

from __future__ import annotations

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.limits import MAX_LAG, MAX_ROWS, MAX_WEIGHTS
from neuroevo.data.dataset import Category, FixedTerm
from neuroevo.network.layout import Layout
from neuroevo.network.terms import Regressor, Scaling

FORMAT = "neuroevo-model"
VERSION = 2
# A file with one of these is taken for an export of that format, so no model is saved under it.
EXPORT_SUFFIXES = {
    ".txt": "equation",
    ".tex": "latex",
    ".py": "python",
    ".m": "matlab",
    ".c": "c",
    ".h": "c",
    ".onnx": "onnx",
    ".fmu": "fmu",
}
# What version 2 added, with the values that a file of version 1 stands for.
_ADDED: dict[str, Any] = {"states": 0, "warmup": 0, "categories": []}


def encode(model: dict[str, Any]) -> bytes:
    """A model's fields as the file holds them."""
    return json.dumps(_document(model), indent=1, allow_nan=False).encode()


def identity(model: dict[str, Any]) -> bytes:
    """What a fingerprint hashes. Other files name a model by it, so no new version changes it."""
    document = _document(model) | {"version": 1}
    telling = {k: value for k, value in document.items() if k not in _ADDED or value != _ADDED[k]}
    return json.dumps(telling, allow_nan=False).encode()


def _document(model: dict[str, Any]) -> dict[str, Any]:
    layout: Layout = model["layout"]
    weights, switches = layout.split(model["weights"]), layout.switches(model["mask"])
    return {
        "format": FORMAT,
        "version": VERSION,
        "inputs": model["input_names"],
        "outputs": model["output_names"],
        "dynamic": model["dynamic"],
        "sample_time": model["sample_time"] and float(model["sample_time"]),
        "states": layout.n_states,
        "warmup": int(model["warmup"]),
        "categories": [each._asdict() for each in model["categories"]],
        "n_nodes": int(model["n_nodes"]),
        "scaling": {name: values.tolist() for name, values in vars(model["scaling"]).items()},
        "regressors": [{"signal": int(at), "lag": int(lag)} for at, lag in model["regressors"]],
        "fixed_terms": [
            {"input": int(source), "lag": int(lag), "output": int(output), "gain": float(gain)}
            for source, lag, output, gain in model["fixed_terms"]
        ],
        "bias": weights.bias.tolist(),
        "units": [
            {
                "activation": activation,
                "on": bool(switches.units[unit]),
                "connected": switches.connections[unit].tolist(),
                "weights": weights.inputs[unit].tolist(),
                "biases": weights.biases[unit].tolist(),
                "gains": weights.gains[unit].tolist(),
                **({"feeds": switches.gains[unit].tolist()} if layout.gain_switches else {}),
            }
            for unit, activation in enumerate(layout.activations)
        ],
    }


def read(path: Path) -> dict[str, Any]:
    """Read a model's fields. Kernels trust their indices, so all of them are checked here."""
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise NeuroevoError(
            f"Cannot read the model {path}: {error.strerror}. Check its path."
        ) from error
    except (ValueError, RecursionError) as error:
        raise _damaged(path, error) from error
    require(
        isinstance(document, dict) and document.get("format") == FORMAT,
        f"{path} is not a neuroevo model. Give the model.json of a run.",
    )
    version = document.get("version")
    require(
        not isinstance(version, int) or version <= VERSION,
        f"{path} has model format {version}, and this neuroevo reads up to {VERSION}. Upgrade it.",
    )
    try:
        require(version in (1, VERSION), "it has no valid version")
        return _fields(document | _ADDED if version == 1 else document)
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> NeuroevoError:
    cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
    return NeuroevoError(f"The model {path} is damaged: {cause}. Restore it or fit it again.")


def _numbers(values: Any, count: int, what: str) -> Any:
    array = np.array(values, dtype=np.float64)
    require(array.shape == (count,) and np.isfinite(array).all(), f"{what} needs {count} numbers")
    return array


def _index(value: Any, lowest: int, highest: int, what: str) -> int:
    require(type(value) is int and lowest <= value <= highest, f"{value!r} is not a valid {what}")
    return int(value)


def _names(values: Any) -> tuple[str, ...]:
    require(
        isinstance(values, list) and all(isinstance(v, str) for v in values), "names must be text"
    )
    return tuple(values)


def _fields(document: dict[str, Any]) -> dict[str, Any]:
    inputs, outputs = _names(document["inputs"]), _names(document["outputs"])
    dynamic, sample_time = document["dynamic"], document["sample_time"]
    if sample_time is not None:
        sample_time = float(_numbers([sample_time], 1, "sample_time")[0])
        require(sample_time > 0, "sample_time must be positive")
    require(outputs, "it has no output")
    require(isinstance(dynamic, bool), "dynamic must be true or false")
    n_inputs, n_signals, longest = len(inputs), len(inputs + outputs), MAX_LAG if dynamic else 0
    n_states = _index(document["states"], 0, MAX_WEIGHTS if dynamic else 0, "number of states")
    first_state, regressors = n_signals + len(outputs), []
    for entry in document["regressors"]:
        signal = _index(entry["signal"], 0, first_state + n_states - 1, "signal")
        regressors.append(
            Regressor(signal, _index(entry["lag"], signal >= n_inputs, longest, "lag"))
        )
    fed_back = [regressor.signal >= n_inputs for regressor in regressors]
    require(fed_back == sorted(fed_back), "lags of outputs must follow lags of inputs")
    states = [Regressor(first_state + state, 1) for state in range(n_states)]
    hidden = [regressor for regressor in regressors if regressor.signal >= first_state]
    require(
        hidden == states == regressors[len(regressors) - n_states :],
        "the last regressors must be the states, in order, at lag 1",
    )
    categories = []
    require(isinstance(document["categories"], list), "categories must be a list")
    for entry in document["categories"]:
        labels = _names(entry["labels"])
        first = _index(entry["first"], 0, n_inputs - len(labels), "input")
        categories.append(Category(_names([entry["name"]])[0], labels, first))
    fixed_terms = tuple(
        FixedTerm(
            _index(entry["input"], 0, n_inputs - 1, "input"),
            _index(entry["lag"], 0, longest, "lag"),
            _index(entry["output"], 0, len(outputs) - 1, "output"),
            float(_numbers([entry["gain"]], 1, "gain")[0]),
        )
        for entry in document["fixed_terms"]
    )
    stored = document["scaling"]
    scaling = Scaling(*(_numbers(stored[f.name], n_signals, f.name) for f in fields(Scaling)))
    require((scaling.scale > 0).all(), "scales must be positive")
    require((scaling.lowest <= scaling.highest).all(), "a training range is upside down")
    units = document["units"]
    layout = Layout(
        len(regressors),
        len(outputs) + n_states,
        tuple(unit["activation"] for unit in units),
        n_states=n_states,
        gain_switches=any("feeds" in unit for unit in units),
    )
    weights, mask = np.zeros(layout.n_weights), np.zeros(layout.n_switches, dtype=np.bool_)
    parts, switches = layout.split(weights), layout.switches(mask)
    parts.bias[...] = _numbers(document["bias"], layout.n_outputs, "bias")
    for number, unit in enumerate(units):
        switches.units[number] = _numbers([unit["on"]], 1, "on")[0]
        for part, key in (
            (switches.connections, "connected"),
            (parts.inputs, "weights"),
            (parts.biases, "biases"),
            (parts.gains, "gains"),
            *([(switches.gains, "feeds")] if layout.gain_switches else []),
        ):
            part[number] = _numbers(unit[key], part.shape[1], f"{key} of unit {number}")
    return {
        "input_names": inputs,
        "output_names": outputs,
        "dynamic": dynamic,
        "regressors": tuple(regressors),
        "layout": layout,
        "weights": weights,
        "mask": mask,
        "scaling": scaling,
        "n_nodes": _index(document["n_nodes"], 0, len(units), "n_nodes"),
        "fixed_terms": fixed_terms,
        "sample_time": sample_time,
        "warmup": _index(document["warmup"], 0, MAX_ROWS if dynamic else 0, "warm-up"),
        "categories": tuple(categories),
    }
