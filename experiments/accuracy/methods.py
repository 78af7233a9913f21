"""The methods that the table compares. Each sees the test rows only to be scored on them."""

from __future__ import annotations

import itertools
import math
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from experiments import peers
from neuroevo import Dataset, Floats, Model, Record, use_threads
from neuroevo.analysis.scoring import compare, output_rmse
from neuroevo.data.dataset import signal_lags
from neuroevo.fit import fit
from neuroevo.tasks.plan import plan_for


class Trial(NamedTuple):
    errors: list[Floats]  # of each test record after its warm-up, rows x outputs
    seconds: float
    n_parameters: float = math.nan


def on_one_thread(method: Callable[..., Trial], dataset: Dataset, *arguments: object) -> Trial:
    with use_threads(1), threadpool_limits(1):
        return method(dataset, *arguments)


def _runs_free(dataset: Dataset) -> bool:
    """The papers' plants, which set no warm-up, are scored one step ahead as the papers do."""
    return bool(dataset.dynamics and dataset.dynamics.warmup)


def _errors(model: Model, dataset: Dataset, records: tuple[Record, ...]) -> list[Floats]:
    comparisons = compare(model, records, dataset.warmup)
    return [
        (each.free_run if _runs_free(dataset) else each.predicted) - each.measured
        for each in comparisons
    ]


def auto(dataset: Dataset, seed: int) -> Trial:
    found = fit(replace(dataset, test=()), plan_for("auto"), seed)
    model = found.outcome.solution
    errors = _errors(model, dataset, dataset.test)
    return Trial(errors, found.result["seconds"], model.n_parameters)


def lm_restarts(dataset: Dataset, seconds: float) -> Trial:
    """`lm` from random weights, over sizes, lags and errors, judged on a held-out quarter."""
    rng, fitted, held_out = np.random.default_rng(0), [], []
    for record in dataset.train:
        order = np.arange(len(record)) if dataset.dynamics else rng.permutation(len(record))
        cut = len(record) * 3 // 4
        fitted.append(record.rows(order[:cut]))
        held_out.append(record.rows(order[cut - dataset.warmup :]))
    rest = replace(dataset, train=tuple(fitted), test=())
    scale = np.concatenate([record.outputs for record in fitted]).std(axis=0)
    errors = ("free_run", "one_step") if _runs_free(dataset) else ("one_step",)
    choices = itertools.cycle(itertools.product((4, 8, 2, 16), (3, 8, 2, 5), errors))
    started, scored = time.perf_counter(), []
    for seed, (nodes, lags, error) in enumerate(choices):
        if (left := seconds - (time.perf_counter() - started)) <= 0:
            break
        if _runs_free(dataset):
            dynamics = replace(
                dataset.dynamics,
                input_lags=signal_lags([*range(lags + 1)], len(dataset.input_names), "lags", 0),
                output_lags=signal_lags(lags, len(dataset.output_names), "lags", 1),
            )
            rest = replace(rest, dynamics=dynamics)
        plan = plan_for("lm", {"network": {"nodes": nodes}, "objective": {"error": error}})
        recipe = replace(plan.recipe, budget=replace(plan.recipe.budget, seconds=left))
        model = fit(rest, replace(plan, recipe=recipe), seed).outcome.solution
        rmse = output_rmse(_errors(model, dataset, tuple(held_out)))
        scored.append((float(np.mean(rmse / scale)), model))
    best = min(scored, key=lambda pair: pair[0])[1]
    errors = _errors(best, dataset, dataset.test)
    return Trial(errors, time.perf_counter() - started, best.n_parameters)


def polynomial(dataset: Dataset, sysidentpy_python: str | None = None) -> Trial:
    """fastcan, or SysIdentPy in the interpreter that is given."""
    train, test = (
        [(record.inputs, record.outputs) for record in records]
        for records in (dataset.train, dataset.test)
    )
    warmup = dataset.dynamics.warmup
    if sysidentpy_python:
        found = peers.fit_sysidentpy(train, test, warmup, sysidentpy_python)
    else:
        found = peers.fit_fastcan(train, test, warmup)
    errors = [(run - y)[warmup:] for run, (_, y) in zip(found.free_runs, test, strict=True)]
    return Trial(errors, found.seconds)


def mlp(dataset: Dataset) -> Trial:
    """scikit-learn's network of 50 units, by L-BFGS, on standardised inputs and targets."""
    (train,), (test,) = dataset.train, dataset.test
    network = MLPRegressor(hidden_layer_sizes=50, solver="lbfgs", max_iter=1000, random_state=0)
    regressor = make_pipeline(StandardScaler(), network)
    regressor = TransformedTargetRegressor(regressor, transformer=StandardScaler())
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):  # that it ran out of iterations
        regressor.fit(train.inputs, train.outputs[:, 0])
    seconds = time.perf_counter() - started
    return Trial([regressor.predict(test.inputs)[:, None] - test.outputs], seconds)


def training_mean(dataset: Dataset) -> Trial:
    mean = np.concatenate([record.outputs for record in dataset.train]).mean(axis=0)
    warmup = dataset.warmup
    return Trial([mean - record.outputs[warmup:] for record in dataset.test], 0.0)
