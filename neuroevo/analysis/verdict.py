"""What a model's scores mean, in plain sentences: what went wrong, why, and what to try."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from neuroevo.analysis import scoring
from neuroevo.common.arrays import Floats
from neuroevo.common.text import first_few
from neuroevo.data.categories import source_columns
from neuroevo.data.checks.signals import tail_limit
from neuroevo.data.dataset import Dataset, Record
from neuroevo.network.equilibria import rest_points
from neuroevo.network.model import Model

# A model has to beat the mean by this factor to have learnt anything.
_CLEARLY = 0.97
# Beyond this share of the training range, in this share of the rows, test data is well outside.
_MARGIN, _MANY = 0.1, 0.02
# A pole that doubles a deviation in more than about 700 samples counts as an integrator's.
_UNSTABLE = 1.001
_ROWS_SHUFFLED = 2000


def input_effects(model: Model, dataset: Dataset) -> dict[str, Any]:
    """For a table, each column that the model reads and its share of the effect; then the rest.

    The effect is the variance by which the predictions move when the column is shuffled.
    """
    rng, rows = np.random.default_rng(0), Record.joined(dataset.train).inputs
    read = {term.signal for term in model.reads}
    rows = rows[np.isfinite(rows[:, sorted(read)]).all(axis=1)]
    rows = rows[rng.permutation(len(rows))[:_ROWS_SHUFFLED]]
    usual, effects = model.predict(rows), {}
    columns = source_columns(model.input_names, model.categories)
    for name, own in columns.items():
        if read.intersection(own):
            shuffled = rows.copy()
            shuffled[:, own] = np.roll(rows[:, own], 1, axis=0)
            moves = (model.predict(shuffled) - usual) / model.scaling.scale[rows.shape[1] :]
            effects[name] = float(np.mean(moves**2))
    total = sum(effects.values()) or 1.0
    ranked = sorted(effects.items(), key=lambda pair: -pair[1])
    return {
        "input_effects": [{"name": name, "share": effect / total} for name, effect in ranked],
        "idle_inputs": [name for name in columns if name not in effects],
    }


def verdict(model: Model, dataset: Dataset, result: Mapping[str, Any]) -> list[str]:
    """Sentences on a model with these scores. A good model of ordinary data gets none."""
    lines = []
    growth = _growth(model) if dataset.feedback or _has_diverged(result) else 0.0
    if growth > _UNSTABLE:
        lines.append(
            f"The model is unstable, with a pole of size {growth:.4g}."
            + " A plant under control may well be, and then no free run can follow the data."
            * bool(dataset.feedback)
        )
    outside, far = list(_outside(model, dataset.test)), _far_rows(model, dataset)
    if outside:
        lines.append(
            f"The test data lies well outside the training range: {first_few(outside, most=3)}. "
            "The model extrapolates there."
        )
    if far:  # those rows hide how the model compares with others
        return [*lines, far]
    failed: dict[str, list[str]] = {}
    for name, *errors in _judged_errors(model, dataset, result):
        if failure := _failure(model, *errors):
            failed.setdefault(failure, []).append(name)
    for failure, names in failed.items():
        if outside:
            cause = "The likely cause is that extrapolation: train on data that covers the range."
        else:
            cause = _cause(model, dataset, result, failure)
        lines.append(f"Warning: for {first_few(names)} the model {failure}. {cause}")
    return lines


_DIVERGES = "diverges"
_AS_MEAN = "is no better than the mean of the training data"
_WEAK = "explains little of the variation"
_AS_LINEAR = "is no better than the linear one"


def _judged_errors(
    model: Model, dataset: Dataset, result: Mapping[str, Any]
) -> Iterator[tuple[str, float, float, float]]:
    """Names, with the errors of the model, the linear one and the mean, held out if possible."""
    for output in result.get("test_outputs", ()):
        yield output["name"], output["rmse"], output["linear"]["rmse"], output["training_mean_rmse"]
    if "test_outputs" not in result:
        own = "train_free_run_rmse" if dataset.judged_in_free_run else "train_rmse"
        scaling, first = model.scaling, len(model.input_names)
        spread = scoring.pooled((scaling.scale * (scaling.highest > scaling.lowest))[first:])
        yield (
            first_few(model.output_names),
            result.get("validation_rmse", result.get(own, 0.0)),
            result.get("validation_linear_rmse", math.inf),
            result.get("validation_mean_rmse", spread),
        )


def _failure(model: Model, rmse: float, linear: float, mean: float) -> str | None:
    if not math.isfinite(rmse):
        return _DIVERGES
    if rmse >= _CLEARLY * mean > 0:
        return _AS_MEAN
    is_linear = set(model.layout.activations) <= {"linear"}
    if is_linear:
        return _WEAK if rmse > 0.8 * mean > 0 else None
    return _AS_LINEAR if rmse >= linear * (1 - 1e-6) else None


def _cause(model: Model, dataset: Dataset, result: Mapping[str, Any], failure: str) -> str:
    """The first explanation that the data and the errors bear out."""
    n_inputs, scaling = len(model.input_names), model.scaling
    spread = scoring.pooled(scaling.scale[n_inputs:])
    kind = "free_run_rmse" if dataset.judged_in_free_run else "rmse"
    trained = result.get(f"train_{kind}", math.nan)
    held_out = result.get(f"test_{kind}", result.get("validation_rmse", trained))
    if model.dynamic and not n_inputs:
        return "With no input, a free run cannot follow chance: predict a few steps ahead instead."
    if (scaling.lowest == scaling.highest)[:n_inputs].all():
        return "No input changes in the training data: log the plant while the inputs move."
    if trained < 0.5 * held_out and math.isfinite(held_out):
        return (
            "It fits the training data far better, so it has too little data for its size, or the "
            "conditions changed: give more and more varied data, or use fewer nodes."
        )
    if failure == _AS_LINEAR and held_out < 0.3 * spread:
        return (
            "Both are good, so the plant is probably close to linear: use a linear model "
            "(network.activations=[linear]), or search for longer."
        )
    if not model.dynamic and _has_memory(model, dataset):
        return (
            "Its errors carry over from row to row, so the rows are probably a time series: use "
            "--dynamic, or NarxRegressor."
        )
    if dataset.judged_in_free_run and result.get("train_rmse", math.inf) < 0.3 * min(
        trained, spread
    ):
        return (
            "It predicts one step well and drifts in free run, so it was probably trained on one "
            "step, or something that is not logged moves the output: try "
            "objective.error=free_run or a longer max_lag, or add the missing input."
        )
    return (
        "The inputs probably say little about the output, or noise hides it: check the columns, "
        "add the input that is missing, or move the inputs further."
    )


def _has_memory(model: Model, dataset: Dataset) -> bool:
    parts = scoring.compare(model, dataset.train, 0)
    errors = np.concatenate([part.predicted - part.measured for part in parts])
    return len(errors) > 30 and bool(np.var(np.diff(errors, axis=0)) < 0.8 * np.var(errors))


def _has_diverged(result: Mapping[str, Any]) -> bool:
    return any(math.isinf(result.get(f"{role}_free_run_rmse", 0)) for role in ("train", "test"))


def _growth(model: Model) -> float:
    """The largest pole's size where the outputs, or else the inputs, are at their means."""
    is_input = np.arange(len(model.scaling.centre)) < len(model.input_names)
    for sought in (is_input, ~is_input):
        (rest,) = rest_points(model.update, np.where(sought, np.nan, model.scaling.centre)[None])
        if rest:
            return float(np.abs(rest.poles).max(initial=0))
    return 0.0


def _outside(model: Model, test: Sequence[Record]) -> Iterator[str]:
    if not test:
        return
    rows, n_inputs = Record.joined(test), len(model.input_names)
    names, columns = model.input_names + model.output_names, (*rows.inputs.T, *rows.outputs.T)
    for signal in sorted({*(term.signal for term in model.reads), *range(n_inputs, len(names))}):
        low, high = model.scaling.lowest[signal], model.scaling.highest[signal]
        values = columns[signal][np.isfinite(columns[signal])]
        excess = np.maximum(low - values, values - high)
        is_many = (excess > _MARGIN * (high - low)).sum() > max(2, _MANY * len(values))
        # One far input is enough to spoil an error. One far output is more likely an outlier.
        if is_many or (signal < n_inputs and (excess > high - low).any()):
            yield (
                f"{names[signal]} spans {values.min():.4g} to {values.max():.4g} against "
                f"{low:.4g} to {high:.4g}"
            )


def _far_rows(model: Model, dataset: Dataset) -> str | None:
    """Test rows are never left out as outliers, so say when a few of them make the error."""
    if not (parts := scoring.compare(model, dataset.test, dataset.warmup)):
        return None
    judged = "free_run" if dataset.judged_in_free_run else "predicted"
    errors: Floats = np.concatenate([getattr(part, judged) - part.measured for part in parts])
    if not np.isfinite(errors).all() or np.abs(errors).max() > 1e100:
        return None
    sizes = np.abs(errors / model.scaling.scale[len(model.input_names) :]).max(axis=1)
    far = sizes > tail_limit(sizes, 0.1)
    whole, rest = (scoring.pooled(scoring.output_rmse([e])) for e in (errors, errors[~far]))
    is_settling = model.dynamic and far[:2].all()  # from its start, which is the model's fault
    if is_settling or far.mean() > 0.15 or rest >= 0.5 * whole:
        return None
    numbers = np.concatenate([dataset.test[part.record].row_numbers[part.rows] for part in parts])
    shown = first_few([str(number) for number in numbers[far][:6]], int(far.sum()))
    return (
        f"Most of the test error comes from {far.sum():,} row(s) that may be outliers ({shown}). "
        f"Without them it is {rest:.4g}. If they are wrong, empty their cells."
    )
