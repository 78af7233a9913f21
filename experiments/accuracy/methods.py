"""The methods that the table compares. Each sees the test rows only to be scored on them."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import NamedTuple

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from experiments import peers
from experiments.accuracy import table_peers
from experiments.accuracy.plants import PLANTS
from neuroevo import Dataset, Floats, use_threads
from neuroevo.analysis.scoring import compare
from neuroevo.fit import fit
from neuroevo.tasks.plan import plan_for

SERIES_PEERS = {
    "ARX": peers.fit_arx,
    "jax-sysid": peers.fit_jax_sysid,
    "fastcan": peers.fit_fastcan,
    "SysIdentPy": peers.fit_sysidentpy,
}
TABLE_PEERS = {"LightGBM": table_peers.boosted_trees, "MLP": table_peers.perceptron}


class Trial(NamedTuple):
    errors: list[Floats]  # of each test record after its warm-up, rows x outputs
    seconds: float
    n_parameters: int


def _trial(dataset: Dataset, recipe: str, seed: int, seconds: float | None = None) -> Trial:
    plan = plan_for(recipe, {"budget": {"seconds": seconds}})
    found = fit(replace(dataset, test=()), plan, seed)
    model = found.outcome.solution
    # The papers' plants, which set no warm-up, are scored one step ahead as the papers do.
    runs_free = dataset.dynamics and dataset.dynamics.warmup
    errors = [
        (each.free_run if runs_free else each.predicted) - each.measured
        for each in compare(model, dataset.test, dataset.warmup)
    ]
    return Trial(errors, found.result["seconds"], model.n_parameters)


@functools.cache
def _load_kernels() -> None:
    """Compiling would otherwise count in the first fit's seconds, and favour its rival."""
    fit(PLANTS["short"](), plan_for("auto"), 0)


def auto_and_restarts(dataset: Dataset, seed: int) -> tuple[Trial, Trial]:
    """`auto`, and then `lm_restarts` for as long, each on one thread."""
    with use_threads(1):
        _load_kernels()
        auto = _trial(dataset, "auto", seed)
        return auto, _trial(dataset, "lm_restarts", seed, auto.seconds)


def _peer_outputs(
    name: str, train: peers.Records, test: peers.Records, warmup: int, python: str | None
) -> list[Floats]:
    """It takes and gives plain arrays, so that its cache outlives any change to neuroevo."""
    if name in TABLE_PEERS:
        ((x, y),) = train
        return [TABLE_PEERS[name](x, y[:, 0]).predict(inputs)[:, None] for inputs, _ in test]
    others = (python,) if name == "SysIdentPy" else ()
    return SERIES_PEERS[name](train, test, warmup, *others).free_runs


def peer_errors(name: str, dataset: Dataset, cache: str | None, python: str | None) -> list[Floats]:
    """Of each test record. `python` is an interpreter that has SysIdentPy."""
    train, test = (
        [(np.array(each.inputs, order="C"), np.array(each.outputs, order="C")) for each in records]
        for records in (dataset.train, dataset.test)
    )
    outputs = joblib.Memory(cache, verbose=0).cache(_peer_outputs, ignore=["python"])
    with threadpool_limits(1):
        found = outputs(name, train, test, int(dataset.warmup), python)
    return [(own - y)[dataset.warmup :] for own, (_, y) in zip(found, test, strict=True)]


def mean_errors(dataset: Dataset) -> list[Floats]:
    """Of always answering the training outputs' mean."""
    mean = np.concatenate([record.outputs for record in dataset.train]).mean(axis=0)
    return [mean - record.outputs[dataset.warmup :] for record in dataset.test]
