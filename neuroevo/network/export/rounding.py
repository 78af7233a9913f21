"""What a lower precision costs, measured by running the model in both."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.network.update import Update

if TYPE_CHECKING:
    from neuroevo.network.model import Model

_RUNS, _ROWS, _LONGEST_HOLD = 8, 2500, 500


def largest_difference(model: Model, precision: str) -> Floats:
    """For each output, under random steps of the inputs across their training range.

    A dynamic model runs free, for as long as it stays near its training range.
    """
    exact, rounded = model.update, Update(model.update.description, precision)
    scaling, rng = model.scaling, np.random.default_rng(0)
    low, high = scaling.lowest[exact.outputs], scaling.highest[exact.outputs]
    span, largest = np.maximum(high - low, scaling.scale[exact.outputs]), np.zeros(exact.n_outputs)
    for _ in range(_RUNS):
        levels = rng.uniform(scaling.lowest, scaling.highest, (_ROWS, len(scaling.scale)))
        for _, labels, first in model.categories:
            flags = np.eye(len(labels))[rng.integers(len(labels), size=_ROWS)]
            levels[:, first : first + len(labels)] = flags
        holds = (_LONGEST_HOLD ** (model.dynamic * rng.random(_ROWS))).astype(np.int64)
        inputs = levels[
            np.searchsorted(holds.cumsum(), np.arange(_ROWS), "right"), : exact.n_inputs
        ]
        runs = [each.run(each.holding(scaling.centre), inputs) for each in (exact, rounded)]
        near = np.asarray(((low - span < runs[0]) & (runs[0] < high + span)).all(axis=1))
        rows = np.logical_and.accumulate(near) if model.dynamic else near
        rows[0] = True
        differences = np.nan_to_num(
            np.abs(runs[1][rows] - runs[0][rows]), nan=np.inf, posinf=np.inf
        )
        largest = np.maximum(largest, differences.max(axis=0))
    return largest
