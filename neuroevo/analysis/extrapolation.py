"""Whether a model is being used far from the data that it was trained on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.text import first_few
from neuroevo.data.checks.codes import plain_codes
from neuroevo.data.dataset import Record
from neuroevo.network.model import Model

_FAR = 0.25  # of the training range's width, beyond either end


def far_outside(model: Model, *sides: Floats) -> str | None:
    """A sentence on the signal that lies farthest out, given rows of inputs and perhaps outputs."""
    scaling, columns = model.scaling, [column for side in sides for column in side.T]
    read = {signal for signal, _ in model.reads} | {*range(len(model.input_names), len(columns))}
    found = []
    for signal in read & {*range(len(columns))}:
        low, high, column = scaling.lowest[signal], scaling.highest[signal], columns[signal]
        least, most = np.fmin.reduce(column, initial=high), np.fmax.reduce(column, initial=low)
        with np.errstate(over="ignore"):
            beyond = max(low - least, most - high) / (high - low or scaling.scale[signal])
        if beyond > _FAR:
            found.append((beyond, signal, least if low - least > most - high else most))
    if not found:
        return None
    _, signal, value = max(found)
    return (
        f"{(model.input_names + model.output_names)[signal]!r} reaches {value:.6g}, far outside "
        f"its training range of {scaling.lowest[signal]:.6g} to {scaling.highest[signal]:.6g}. "
        "The model extrapolates there."
    )


def without_codes(model: Model, record: Record) -> tuple[Record, str | None]:
    """The record with NaN for plain missing-value codes that training never saw, and a sentence."""
    values, scaling = np.hstack([record.inputs, record.outputs]), model.scaling
    coded = np.column_stack([np.isin(column, plain_codes(column)) for column in values.T])
    margin = _FAR * (scaling.highest - scaling.lowest)
    coded &= (values < scaling.lowest - margin) | (values > scaling.highest + margin)
    coded &= (values < 0) | (values >= 100)  # new data may well reach a real 99
    if not coded.any():
        return record, None
    codes = first_few([f"{code:.10g}" for code in np.unique(values[coded])])
    inputs, outputs = np.hsplit(np.where(coded, np.nan, values), [record.inputs.shape[1]])
    said = f"Took {codes} for a missing value in {coded.sum():,} cell(s)."
    return replace(record, inputs=inputs.copy(), outputs=outputs.copy()), said
