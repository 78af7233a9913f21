"""A run's model as an MLflow model, which loads and is served where neuroevo is not installed."""

from __future__ import annotations

import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuroevo.network.export import export
from neuroevo.network.model import Model, load
from neuroevo.tracking.run_folder import MODEL, PACKAGE

if TYPE_CHECKING:
    from mlflow.models import ModelSignature

# These follow the exported Python, whose names they use.
_STATIC = """
        predicted = predict(model_input[INPUTS])"""
_DYNAMIC = """
        inputs, measured, params = model_input[INPUTS], model_input[OUTPUTS], params or {}
        if params.get("simulate"):
            predicted = simulate(inputs, measured[: params.get("warmup", MAX_LAG)])
        else:
            predicted = predict(inputs, measured)"""
_WRAPPER = """

import mlflow
import pandas as pd


class Network(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input: pd.DataFrame, params=None):{}
        return pd.DataFrame(predicted, columns=OUTPUTS, index=model_input.index)


mlflow.models.set_model(Network())
"""


def write_model_package(folder: Path) -> Path:
    """Write `mlflow_model/` from the folder's `model.json`."""
    import mlflow.pyfunc

    model, package = load(folder / MODEL), folder / PACKAGE
    wrapper = _WRAPPER.format(_DYNAMIC if model.dynamic else _STATIC)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        # An example would be users' data, and the signature is already exact.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        code = Path(scratch, "network.py")
        code.write_bytes(export(model, "python") + wrapper.encode())
        mlflow.pyfunc.save_model(
            str(package),
            python_model=str(code),
            signature=_signature(model),
            # Inferring these would start another process.
            pip_requirements=[f"{name}=={version(name)}" for name in ("mlflow", "numpy", "pandas")],
            metadata={"sample_time": model.sample_time, "model_sha256": model.fingerprint()},
        )
    return package


def _signature(model: Model) -> ModelSignature:
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import AnyType

    # MLflow refuses int64 for a double, and pandas reads a column of whole numbers as int64.
    whole = (model.scaling.lowest % 1 == 0) & (model.scaling.highest % 1 == 0)
    kinds: list[Any] = [AnyType() if each else "double" for each in whole]
    takes = [
        ColSpec("string" if labels else kinds[at], name)
        for name, labels, at in model.update.description.columns
    ]
    if model.dynamic:
        takes += map(ColSpec, kinds[len(model.input_names) :], model.output_names)
    gives = [ColSpec("double", name) for name in model.output_names]
    options = [ParamSpec("simulate", "boolean", False), ParamSpec("warmup", "long", model.max_lag)]
    return ModelSignature(
        Schema(list(takes)) if takes else None,
        Schema(list(gives)),
        ParamSchema(options) if model.dynamic else None,  # type: ignore[arg-type]
    )
