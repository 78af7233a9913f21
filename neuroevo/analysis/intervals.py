"""Prediction intervals from the errors on held-out rows (split conformal prediction).

The errors are kept beside the model and not in it, so that a model holds nothing of test rows.
"""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.data.dataset import Dataset, Record
from neuroevo.network.model import Model

FILE_NAME = "held_out_errors.json"
# Of a long list of errors, this many are kept evenly, and as many again towards the largest.
_RANKS_KEPT = 200
_REMEDY = "Give --calibrate FILE, with measured rows that the model was not trained on."


@dataclass(frozen=True, eq=False)
class HeldOutErrors:
    """Absolute errors in rising order, thinned if there are many."""

    ranks: Ints  # from 1; the last is the number of rows
    errors: Floats  # ranks x outputs; infinite where a run diverged

    @classmethod
    def measure(
        cls, model: Model, records: Sequence[Record], steps: int | None, warmup: int | None = None
    ) -> HeldOutErrors:
        """Predicting `steps` ahead, or in free run if that is None."""
        pieces = [np.empty((0, len(model.output_names)))]
        for record in records:
            predicted, answered = answers(model, record, steps, warmup)
            scored = answered & np.isfinite(record.outputs).all(axis=1)
            pieces.append(np.abs(predicted[scored] - record.outputs[scored]))
        errors = np.concatenate(pieces)
        errors[np.isnan(errors)] = np.inf
        errors.sort(axis=0)
        count = len(errors)
        ranks = np.arange(1, count + 1)
        if count > 2 * _RANKS_KEPT:
            even = np.linspace(0, count, _RANKS_KEPT + 1)[1:]
            largest = count + 1 - np.geomspace(1, count, _RANKS_KEPT)
            ranks = np.unique(np.append(even, largest).round().astype(np.int64))
        return cls(ranks, errors[ranks - 1])

    @property
    def count(self) -> int:
        """The rows that the errors were measured on."""
        return int(self.ranks.max(initial=0))

    def half_widths(self, level: float) -> Floats:
        """For each output, the error that a new row stays within with a chance of `level`."""
        require(0 < level < 1, f"An interval's level lies between 0 and 1, as 0.9 does: {level:g}.")
        rank = math.ceil(round((self.count + 1) * level, 9))
        require(
            rank <= self.count,
            f"A {100 * level:g}% interval needs {math.ceil(round(level / (1 - level), 9))} "
            f"held-out rows, and there are {self.count}. Lower the level, or calibrate on more.",
        )
        widths: Floats = self.errors[np.searchsorted(self.ranks, rank)]
        require(
            np.isfinite(widths).all(),
            "The model diverged on the held-out rows, so no interval covers its errors. Fit it "
            "again, or predict fewer steps ahead.",
        )
        return widths


def answers(
    model: Model, record: Record, steps: int | None, warmup: int | None = None
) -> tuple[Floats, Bools]:
    """The model's values, rows x outputs, and the rows at which they are its own work."""
    if steps is None:
        return model.simulate_across_gaps(record.inputs, record.outputs, warmup)
    predicted = model.predict(record.inputs, record.outputs, steps).reshape(record.outputs.shape)
    return predicted, ~np.asarray(np.isnan(predicted).any(axis=1))


def refuse_training_rows(model: Model, record: Record, remedy: str = _REMEDY) -> None:
    """Refuse to calibrate on the very data that the model's scaling was learnt from."""
    columns = [column[~np.isnan(column)] for column in (*record.inputs.T, *record.outputs.T)]
    trained = model.scaling
    same = all(
        len(column)
        and (column.min(), column.max()) == (trained.lowest[at], trained.highest[at])
        and abs(column.mean() - trained.centre[at]) <= 1e-6 * trained.scale[at]
        for at, column in enumerate(columns)
        if at >= len(model.input_names) or at in {term.signal for term in model.reads}
    )
    require(not same, f"Errors on the training data would make the interval too narrow. {remedy}")


def encode_held_out_errors(model: Model, dataset: Dataset) -> bytes:
    """The model's errors on the test records, as a run's folder holds them."""
    dynamics = dataset.dynamics
    horizons = dict.fromkeys([1, dynamics.steps_ahead or 1, None] if dynamics else [1])
    warmup = dynamics.warmup if dynamics else None
    tables = {}
    for steps in horizons:
        held = HeldOutErrors.measure(model, dataset.test, steps, warmup)
        rows = np.where(np.isfinite(held.errors), held.errors, np.array(None))
        tables[_key(steps)] = {"ranks": held.ranks.tolist(), "absolute_errors": rows.tolist()}
    document = {"model_sha256": model.fingerprint(), **tables}
    return json.dumps(document, allow_nan=False).encode()


def load_held_out_errors(folder: Path, model: Model, steps: int | None) -> HeldOutErrors:
    """Read what `encode_held_out_errors` gave for this very model."""
    path = folder / FILE_NAME
    require(
        path.is_file(), f"An interval needs {FILE_NAME} beside the model, and none is. {_REMEDY}"
    )
    try:
        document = json.loads(path.read_bytes())
        owner = document["model_sha256"]
        tables = {
            key: HeldOutErrors(
                np.array(table["ranks"], dtype=np.int64).reshape(-1),
                np.array(table["absolute_errors"], dtype=np.float64),
            )
            for key, table in document.items()
            if key == _key(steps)
        }
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise NeuroevoError(f"{path} is damaged. {_REMEDY}") from error
    require(owner == model.fingerprint(), f"{path} belongs to another model. {_REMEDY}")
    require(tables, f"{path} has no errors of the kind {_key(steps)}. {_REMEDY}")
    held = tables[_key(steps)]
    whole = not held.count or held.errors.shape == (len(held.ranks), len(model.output_names))
    require(whole, f"{path} is damaged. {_REMEDY}")
    return held


def _key(steps: int | None) -> str:
    return "free_run" if steps is None else f"{steps}_step"
