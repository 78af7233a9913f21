"""How good a model is: its errors in the data's units, in float64."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.errors import require
from neuroevo.data.dataset import Dataset, Record
from neuroevo.network.model import Model


@dataclass(frozen=True, eq=False)
class Comparison:
    """A model beside one gapless stretch of data, on the rows after the warm-up."""

    record: int  # the number of the record that it is part of
    rows: slice  # within that record
    inputs: Floats  # rows x inputs
    measured: Floats  # rows x outputs, as are the rest
    predicted: Floats  # one step ahead, for a dynamic model
    free_run: Floats | None


def stretches(record: Record, warmup: int) -> Iterator[slice]:
    """The gapless parts of a record that are longer than the warm-up."""
    known = np.zeros(len(record) + 2, np.bool_)
    known[1:-1] = record.complete
    edges = (known[1:] != known[:-1]).nonzero()[0].reshape(-1, 2)
    return (slice(start, stop) for start, stop in edges.tolist() if stop - start > warmup)


def check_scorable(records: Sequence[Record], warmup: int, role: str) -> None:
    """Refuse records that would leave no row to score."""
    for number, record in enumerate(records, 1):
        require(
            any(stretches(record, warmup)),
            f"Too few rows in the {role} record {record.name or number}: it has no gapless stretch "
            f"longer than the warm-up of {warmup}. Give more data, or lower the warm-up and the "
            "lags.",
        )


def compare(model: Model, records: Sequence[Record], warmup: int) -> list[Comparison]:
    """Predict, and simulate if the model is dynamic, every stretch of the records."""
    comparisons = []
    for number, record in enumerate(records):
        for rows in stretches(record, warmup):
            inputs, measured = record.inputs[rows], record.outputs[rows]
            predicted = model.predict(inputs, measured).reshape(measured.shape)[warmup:]
            run = model.simulate(inputs, measured[:warmup])[warmup:] if model.dynamic else None
            scored = slice(rows.start + warmup, rows.stop)
            comparisons.append(
                Comparison(number, scored, inputs[warmup:], measured[warmup:], predicted, run)
            )
    return comparisons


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
    return output_rmse([getattr(each, attribute) - each.measured for each in comparisons])


def score(model: Model, dataset: Dataset, linear: Callable[[], Model]) -> dict[str, Any]:
    """The errors that `result.json` holds. Those of the test are left out if there is none.

    `linear` fits the baseline that a test shows beside the model.
    """
    span = (model.scaling.highest - model.scaling.lowest)[len(model.input_names) :]
    scores: dict[str, Any] = {"n_parameters": model.n_parameters, "n_nodes": model.n_nodes}
    for role, records in (("train", dataset.train), ("test", dataset.test)):
        # The training rows of a short or broken record may not outlast the test's warm-up.
        warmup = dataset.warmup if role == "test" else model.max_lag
        if not (comparisons := compare(model, records, warmup)):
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
    """By output and by record, in free run for a dynamic model, beside the linear baseline."""
    judged = "free_run" if model.dynamic else "predicted"
    measured = np.concatenate([each.measured for each in comparisons])
    spread = output_rmse([measured - measured.mean(axis=0)])
    baseline = compare(linear_model, dataset.test, dataset.warmup)

    def quality(rmse: float, output: int) -> dict[str, float]:
        ratio = rmse / float(spread[output]) if spread[output] else math.nan
        return {"rmse": rmse, "r2": 1 - ratio * ratio, "fit_percent": 100 * (1 - ratio)}

    ours, linear = _errors(comparisons, judged).tolist(), _errors(baseline, judged).tolist()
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
        pieces = [r.rows(rows) for r in dataset.test for rows in stretches(r, first)]
        errors = [
            (model.predict(p.inputs, p.outputs, steps).reshape(len(p), -1) - p.outputs)[first:]
            for p in pieces
        ]
        details["test_steps_ahead_rmse"] = pooled(output_rmse(errors))
    return details
