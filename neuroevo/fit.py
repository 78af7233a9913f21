"""Problem and plan in, model out: the one fitting function behind every interface."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from neuroevo.common.errors import require
from neuroevo.common.threads import single_threaded_blas
from neuroevo.data.dataset import Dataset
from neuroevo.network.model import Model
from neuroevo.search.run import CurvePoint, Listener, Run
from neuroevo.search.strategy import Outcome
from neuroevo.search.task import Task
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
    problem: Dataset | Task,
    plan: Plan,
    seed: int | None,
    listeners: Sequence[Listener] = (),
    checkpoint: Run | None = None,
    start: Model | None = None,
) -> Fit:
    """Search, then score the answer. A `checkpoint` is an unpickled run of the same arguments.

    `start` is among the first individuals. The fits of a cross-validation do without it, as it
    may have seen the rows that they hold out.
    """
    task = plan.task(problem)
    plan.check(task)
    if start is not None:
        task.check_start(start)
    with single_threaded_blas:
        run = checkpoint or Run(task.fresh(), plan.recipe, seed, start)
        try:
            finished = _conclude(task, run, run.advance(listeners))
            finished.result.update(task.score_method(lambda part: fit(part, plan, seed).outcome))
        except KeyboardInterrupt:
            if run.curve and math.isfinite(run.strategy.error()):
                raise Interrupted(_conclude(task, run, "interrupted")) from None
            raise
    return finished


def _conclude(task: Task, run: Run, reason: str) -> Fit:
    require(math.isfinite(run.strategy.error()), run.task.failure)
    outcome = run.strategy.outcome(run)
    result = {
        "evaluations": run.meter.counter.evaluations,
        "generations": run.meter.generations,
        "seconds": run.meter.seconds,
        "stop_reason": reason,
        "judged_by": task.judged_by,
        **task.score(outcome, run.strategy.error()),
    }
    return Fit(outcome, result, run.curve, [*task.notes, *outcome.notes])
