"""Problem and plan in, model out: the one fitting function behind every interface."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neuroevo.analysis import scoring
from neuroevo.common.errors import require
from neuroevo.common.settings import check_range
from neuroevo.common.threads import single_threaded_blas
from neuroevo.data.dataset import Dataset, Record
from neuroevo.search.run import CurvePoint, Listener, Run
from neuroevo.search.strategy import Outcome
from neuroevo.tasks.function import FunctionTask
from neuroevo.tasks.network_task import NetworkTask
from neuroevo.tasks.plan import Plan


@dataclass(frozen=True)
class Fit:
    """A finished or interrupted fit."""

    outcome: Outcome  # its solution is a `Model`, or a point for a function
    # What `result.json` holds, but for the names of the algorithm and the problem, and the seed.
    result: dict[str, Any]
    curve: list[CurvePoint]
    notes: list[str]  # sentences for the summary


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a fit that had something to show."""

    def __init__(self, fit: Fit) -> None:
        super().__init__()
        self.fit = fit


def fit(
    problem: Dataset | FunctionTask,
    plan: Plan,
    seed: int | None,
    listeners: Sequence[Listener] = (),
    checkpoint: Run | None = None,
) -> Fit:
    """Search, then score the answer. A `checkpoint` is an unpickled run of the same arguments."""
    with single_threaded_blas:
        run = checkpoint or _new_run(problem, plan, seed)
        try:
            finished = _conclude(problem, run, run.advance(listeners))
            if isinstance(problem, Dataset) and problem.folds:
                finished.result["cv_rmse"] = _cross_validated_rmse(problem, plan, seed)
        except KeyboardInterrupt:
            if run.curve and math.isfinite(run.strategy.error()):
                raise Interrupted(_conclude(problem, run, "interrupted")) from None
            raise
    return finished


def _new_run(problem: Dataset | FunctionTask, plan: Plan, seed: int | None) -> Run:
    if isinstance(problem, FunctionTask):
        return Run(problem.fresh(), plan.recipe, seed)
    task = NetworkTask(replace(problem, test=()), plan.network, plan.objective)
    ahead = (problem.dynamics.steps_ahead or 1) if problem.dynamics else 1
    scoring.check_scorable(problem.test, task.data.warmup + ahead - 1, "test")
    if problem.folds:
        _folds(problem)
    return Run(task, plan.recipe, seed)


def _conclude(problem: Dataset | FunctionTask, run: Run, reason: str) -> Fit:
    require(
        math.isfinite(run.strategy.error()),
        "No candidate had a finite error: all were NaN or infinite. Check the function or the "
        "data, narrow the bounds, or shorten objective.horizon.",
    )
    outcome = run.strategy.outcome(run)
    result: dict[str, Any] = {
        "evaluations": run.meter.counter.evaluations,
        "generations": run.meter.generations,
        "seconds": run.meter.seconds,
        "stop_reason": reason,
    }
    if isinstance(problem, Dataset) and isinstance(run.task, NetworkTask):
        result |= scoring.score(outcome.solution, problem, run.task.data)
        return Fit(outcome, result, run.curve, [*problem.notes, *outcome.notes])
    result |= {"best_value": run.strategy.error(), "x": outcome.solution.tolist()}
    return Fit(outcome, result, run.curve, outcome.notes)


def _folds(dataset: Dataset) -> tuple[Record, Any]:
    """The training rows as one table, and each row's fold, which no run's seed changes."""
    from neuroevo.data.folds import assign_folds, related_rows  # SciPy's graphs load slowly

    assert dataset.folds is not None
    require(
        dataset.dynamics is None, "folds are for regression. Give a series test records instead."
    )
    table = Record(
        np.concatenate([record.inputs for record in dataset.train]),
        np.concatenate([record.outputs for record in dataset.train]),
    )
    labels = related_rows(table.inputs, dataset.groups)
    check_range("folds", dataset.folds, 2, int(labels.max()) + 1)
    return table, assign_folds(labels, dataset.folds, np.random.default_rng(0))


def _cross_validated_rmse(dataset: Dataset, plan: Plan, seed: int | None) -> float:
    """Repeat the whole fit without each fold, and score the fold."""
    table, folds = _folds(dataset)
    errors = []
    for fold in np.unique(folds):
        kept, held = folds != fold, table.rows(folds == fold)
        groups = None if dataset.groups is None else dataset.groups[kept]
        rest = replace(dataset, train=(table.rows(kept),), test=(), groups=groups, folds=None)
        model = fit(rest, plan, seed).outcome.solution
        errors.append(model.predict(held.inputs).reshape(held.outputs.shape) - held.outputs)
    return scoring.pooled(scoring.output_rmse(errors))
