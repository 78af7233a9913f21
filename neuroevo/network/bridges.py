"""The update function in the terms of python-control and of CasADi, which are optional."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.errors import NeuroevoError
from neuroevo.common.text import distinct
from neuroevo.network import layout
from neuroevo.network.update import KINDS, Update


def _optional(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise NeuroevoError(
            f"This needs the package {package}. Install it with: pip install {package}"
        ) from error


def to_control(update: Update) -> Any:
    """A discrete `control.NonlinearIOSystem`."""
    control, model = _optional("control"), update.model

    def stepped(state: Any, inputs: Any) -> tuple[Floats, Floats]:
        following = np.array(state if update.size else (), np.float64).reshape(update.size)
        given = np.array(inputs if update.n_inputs else (), np.float64).reshape(update.n_inputs)
        return following, update.step(following, given)

    # To python-control a dot parts a system's name from a signal's.
    names = distinct([name.replace(".", "_") for name in model.input_names + model.output_names])
    return control.NonlinearIOSystem(
        (lambda _time, state, inputs, _params: stepped(state, inputs)[0]) if update.size else None,
        lambda _time, state, inputs, _params: stepped(state, inputs)[1],
        inputs=names[: update.n_inputs],
        outputs=names[update.n_inputs :],
        states=update.size or None,
        dt=(model.sample_time or 1) if model.dynamic else None,
    )


def to_casadi(update: Update) -> Any:
    """A `casadi.Function` of scalar operations, which CasADi differentiates and compiles."""
    casadi, program = _optional("casadi"), update.program
    state, inputs = casadi.SX.sym("state", update.size), casadi.SX.sym("inputs", update.n_inputs)

    def clip(z: Any, lowest: float, highest: float) -> Any:
        return casadi.fmin(casadi.fmax(z, lowest), highest)

    activations: dict[str, Callable[[Any, float], Any]] = {
        "linear": lambda z, _: z,
        "tanh": lambda z, _: casadi.tanh(z),
        "sigmoid": lambda z, _: (1 + casadi.tanh(z / 2)) / 2,  # whose derivative cannot overflow
        "sinusoid": lambda z, _: casadi.sin(z),
        "wavelet": lambda z, gap: (z + gap) * casadi.exp(-z * z / 2),
        "hinge": lambda z, _: (z + casadi.sqrt(z * z + layout.HINGE_ROUNDING)) / 2,
        "product": lambda z, _: casadi.exp(clip(z, -layout.PRODUCT_LIMIT, layout.PRODUCT_LIMIT)),
        "base": lambda z, _: casadi.log(clip(z, layout.PRODUCT_FLOOR, layout.PRODUCT_CEILING)),
    }
    values = [
        (state[start + lag - 1] if lag else inputs[signal]) - offset
        for (signal, lag, start), offset in zip(
            program.reads.tolist(), program.offsets.tolist(), strict=True
        )
    ]
    terms = list(zip(program.coefficients.tolist(), program.operands.tolist(), strict=True))
    for (kind, first, end), (constant, gap) in zip(
        program.nodes.tolist(), program.constants.tolist(), strict=True
    ):
        total = sum((factor * values[at] for factor, at in terms[first:end]), casadi.SX(constant))
        values.append(activations[KINDS[kind]](total, gap))
    results = values[-len(update.results) :]
    outputs = casadi.vertcat(*results[: update.n_outputs])
    if not update.model.dynamic:
        return casadi.Function("predict", [inputs], [outputs], ["inputs"], ["outputs"])
    sample = [inputs[at] for at in range(update.n_inputs)] + [0.0] * (
        update.n_signals - update.n_inputs
    )
    for signal, result in zip(update.results.tolist(), results, strict=True):
        sample[signal] = result
    following = [
        state[start + lag - 1] if lag else newest
        for newest, start, depth in zip(
            sample, update.description.starts, update.description.depths, strict=False
        )
        for lag in range(depth)
    ]
    return casadi.Function(
        "step",
        [state, inputs],
        [casadi.vertcat(casadi.SX(0, 1), *following), outputs],
        ["state", "inputs"],
        ["next_state", "outputs"],
    )
