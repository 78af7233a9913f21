"""How good a model is: its errors in the data's units, in float64."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuroevo.common.arrays import Floats, Ints
from neuroevo.common.errors import require
from neuroevo.data.checks.signals import held
from neuroevo.data.dataset import Dataset, Record
from neuroevo.network.model import Model

# A free run goes on through up to this many missing outputs in a row, and else starts again.
_LONGEST_HOLE = 30


@dataclass(frozen=True, eq=False)
class Comparison:
    """A model beside one stretch of data, on the measured rows after the warm-up."""

    record: int  # the number of the record that it is part of
    rows: Ints  # within that record
    inputs: Floats  # rows x inputs
    measured: Floats  # rows x outputs, as are the rest
    predicted: Floats  # one step ahead, for a dynamic model
    free_run: Floats | None


def stretches(record: Record, warmup: int) -> Iterator[slice]:
    """The parts of a record that are longer than the warm-up, and that one free run can cross.

    A gap in an input ends one. A few missing outputs do not, as the inputs drive the run on.
    """
    if not len(rows := np.flatnonzero(record.complete)):
        return iter(())
    undriven = np.cumsum(np.isnan(record.inputs.sum(axis=1)))
    holes = np.diff(rows) - 1
    ends = (holes > _LONGEST_HOLE * bool(record.inputs.size)) | (np.diff(undriven[rows]) > 0)
    starts, stops = rows[np.append(True, ends)], rows[np.append(ends, True)] + 1
    pairs = zip(starts.tolist(), stops.tolist(), strict=True)
    return (slice(start, stop) for start, stop in pairs if stop - start > warmup)


def check_scorable(records: Sequence[Record], warmup: int, role: str) -> None:
    """Refuse records of a series that would leave no row to score."""
    for number, record in enumerate(records, 1):
        require(
            any(stretches(record, warmup)),
            f"Too few rows in the {role} record {record.name or number}: it has no gapless stretch "
            f"longer than the warm-up of {warmup}. Give more data, or lower the warm-up and the "
            "lags.",
        )


def compare(
    model: Model, records: Sequence[Record], warmup: int, steps: int = 1
) -> list[Comparison]:
    """Predict, and simulate if the model is dynamic, every stretch of the records."""
    comparisons = []
    for number, record in enumerate(records):
        if not model.dynamic:
            # A table's empty cell costs its row only if the model reads it.
            read = Record(record.inputs[:, [term.signal for term in model.reads]], record.outputs)
            if len(rows := np.flatnonzero(read.complete)):
                inputs, measured = record.inputs[rows], record.outputs[rows]
                predicted = model.predict(inputs).reshape(measured.shape)
                comparisons.append(Comparison(number, rows, inputs, measured, predicted, None))
            continue
        for stretch in stretches(record, warmup):
            inputs, measured = record.inputs[stretch], record.outputs[stretch]
            rows = warmup + np.flatnonzero(~np.isnan(measured[warmup:].sum(axis=1)))
            known = _filled(model, inputs, measured)
            predicted = model.predict(inputs, known, steps).reshape(measured.shape)
            run = model.simulate(inputs, known[:warmup])
            values = (each[rows] for each in (inputs, measured, predicted, run))
            comparisons.append(Comparison(number, stretch.start + rows, *values))
    return comparisons


def _filled(model: Model, inputs: Floats, measured: Floats) -> Floats:
    """The outputs with the model's own predictions for those that are missing."""
    if not (missing := np.isnan(measured)).any():
        return measured
    filled = held(measured)
    for _ in range(_LONGEST_HOLE):  # each pass settles one more row of every hole
        predicted = model.predict(inputs, filled).reshape(measured.shape)
        before, filled = filled, np.where(missing & np.isfinite(predicted), predicted, filled)
        if np.allclose(before, filled, rtol=1e-9, atol=0):
            break
    return filled


def output_rmse(errors: Sequence[Floats]) -> Floats:
    """The RMSE of each output over pieces of rows x outputs. A run that diverged has infinity."""
    columns = np.concatenate(errors).T
    with np.errstate(over="ignore", invalid="ignore"):
        largest = np.abs(columns).max(axis=1, keepdims=True, initial=1e-300)  # keeps squares finite
        rmse = largest[:, 0] * np.sqrt(np.square(columns / largest).mean(axis=1))
    return np.where(np.isnan(rmse), np.inf, rmse)


def pooled(rmse: Floats) -> float:
    """One RMSE over all outputs."""
    return math.hypot(*rmse) / math.sqrt(len(rmse))


def _errors(comparisons: Sequence[Comparison], attribute: str) -> Floats:
    if not comparisons:  # every row lacks a column that this model reads
        return np.full(1, np.nan)
    return output_rmse([getattr(each, attribute) - each.measured for each in comparisons])


def score(model: Model, dataset: Dataset, linear: Callable[[], Model]) -> dict[str, Any]:
    """The errors that `result.json` holds. Those of the test are left out if there is none.

    `linear` fits the baseline that a test shows beside the model.
    """
    span = (model.scaling.highest - model.scaling.lowest)[len(model.input_names) :]
    scores: dict[str, Any] = {"n_parameters": model.n_parameters, "n_nodes": model.n_nodes}
    if model.dynamic:
        scores |= {"n_states": model.n_states, "feedback": dataset.feedback is not None}
    for role, records in (("train", dataset.train), ("test", dataset.test)):
        # The training rows of a short or broken record may not outlast the test's warm-up.
        warmup = dataset.warmup if role == "test" else model.max_lag
        if not (comparisons := compare(model, records, warmup)):
            require(
                role == "train" or not records,
                "Every test row lacks a value that the model needs. Fill its empty cells.",
            )
            continue
        rmse = _errors(comparisons, "predicted")
        scores[f"{role}_rmse"] = pooled(rmse)
        scores[f"{role}_mse"] = pooled(rmse) * pooled(rmse)
        scores[f"{role}_nrmse"] = pooled(rmse / np.where(span > 0, span, 1.0))
        if model.dynamic:
            scores[f"{role}_free_run_rmse"] = pooled(_errors(comparisons, "free_run"))
        if role == "test":
            scores |= _test_details(model, dataset, linear(), comparisons)
    return scores


def _test_details(
    model: Model, dataset: Dataset, linear_model: Model, comparisons: list[Comparison]
) -> dict[str, Any]:
    """By output and by record, beside the linear baseline. An open-loop series runs free."""
    judged = "free_run" if model.dynamic and not dataset.feedback else "predicted"
    measured = np.concatenate([each.measured for each in comparisons])
    spread = output_rmse([measured - measured.mean(axis=0)])
    baseline = compare(linear_model, dataset.test, dataset.warmup)

    def quality(rmse: float, output: int) -> dict[str, float]:
        ratio = rmse / float(spread[output]) if spread[output] else math.nan
        return {"rmse": rmse, "r2": 1 - ratio * ratio, "fit_percent": 100 * (1 - ratio)}

    ours = _errors(comparisons, judged).tolist()
    linear = np.broadcast_to(_errors(baseline, judged), len(ours)).tolist()
    mean = output_rmse([measured - model.scaling.centre[len(model.input_names) :]]).tolist()
    details: dict[str, Any] = {
        "test_outputs": [
            {
                "name": name,
                **quality(ours[i], i),
                "linear": quality(linear[i], i),
                "training_mean_rmse": mean[i],
            }
            for i, name in enumerate(model.output_names)
        ],
        "test_records": [
            {
                "name": record.name,
                "rmse": pooled(_errors([c for c in comparisons if c.record == i], judged)),
            }
            for i, record in enumerate(dataset.test)
        ],
    }
    if dataset.dynamics and (steps := dataset.dynamics.steps_ahead):
        first = max(dataset.warmup, model.max_lag + steps - 1)
        ahead = compare(model, dataset.test, first, steps)
        details["test_steps_ahead_rmse"] = pooled(_errors(ahead, "predicted"))
    return details
