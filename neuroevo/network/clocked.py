"""Running a dynamic model on frames whose index is a clock: on its own grid, and back."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.limits import MAX_ROWS
from neuroevo.data.clock import Clock, index_clock
from neuroevo.data.dataset import Record
from neuroevo.data.grid import Grid, describe, even_grid
from neuroevo.data.timeline import put_in_order
from neuroevo.network.columns import as_columns, as_record

if TYPE_CHECKING:
    from neuroevo.network.model import Model


def longest_gap(model: Model) -> int:
    """A gap in the inputs ends a run. A model that reads none runs on, and must keep its time."""
    is_driven = any(read.signal < len(model.input_names) for read in model.reads)
    return max(1, model.max_lag) if is_driven else MAX_ROWS


def samples(model: Model, inputs: Any, outputs: Any, clock: Clock | None) -> tuple[Record, Grid]:
    """The rows at the model's sample time. Resampling them is warned of."""
    if outputs is None:
        inputs = as_columns(inputs, model.input_names, "inputs")
        outputs = np.broadcast_to(np.nan, (len(inputs), len(model.output_names)))
    record = Record(*as_record(inputs, outputs, model.input_names, model.output_names))
    if clock is None or len(record) < 2:
        return record, Grid()
    grid = even_grid(put_in_order(clock, record), model.sample_time, longest_gap(model))
    if grid.is_resampled:
        warnings.warn(describe(clock.name, grid.step, grid.done), stacklevel=4)
    return grid.samples(record), grid


def predict(model: Model, inputs: Any, outputs: Any, steps: int, clock: Clock) -> Floats:
    """`Model.predict`, with one row for each row that was passed, in their order."""
    record, grid = samples(model, inputs, outputs, clock)
    measured = None if outputs is None else record.outputs
    return grid.at_rows(model.predict(record.inputs, measured, steps))


def simulate(model: Model, inputs: Any, first_outputs: Any, clock: Clock) -> Floats:
    """`Model.simulate`, where `first_outputs` belong to the earliest rows."""
    record, grid = samples(model, inputs, None, clock)
    start = as_columns(first_outputs, model.output_names, "first outputs")
    if own := index_clock(first_outputs):
        start = start[np.argsort(own.times, kind="stable")]
    start = grid.first_samples(start, model.longest_lag)
    is_flat = np.ndim(first_outputs) < 2
    return grid.at_rows(model.simulate(record.inputs, start[:, 0] if is_flat else start))
